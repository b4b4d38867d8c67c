// The line between what needs only the cloud and what needs Kubernetes.

import { MINUTE, SECOND } from "../base/clock.ts";
import type { Code } from "../base/codes/table.ts";
import { poll } from "../base/poll.ts";
import { DavitError, failure } from "../base/problems.ts";
import { unreachable } from "../cluster/api-state.ts";
import type { ClusterConnection } from "../cluster/connection.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Planner, TaskResult } from "../cluster/task.ts";
import { COREDNS } from "../kubernetes/coredns.ts";
import { phaseChange } from "./anchor.ts";
import { BootWatch } from "./boot-watch.ts";
import { type Deliver, prepareDelivery } from "./deliver-parcel.ts";
import { JoinTokens } from "./join-tokens.ts";
import { approveAndRefresh } from "./kubelet-certificates.ts";

/** For the balancer's monitor and the floating IP to catch up with a machine that answers. */
const CATCH_UP = 2 * MINUTE;
/** For the older of two members to go on alone, and its API server to start again. */
const REGAIN_QUORUM = 5 * MINUTE;
const WILL_NOT_PASS: Code[] = ["host-not-allowed", "bastion-key-missing"];

/** Waits for the API and marks the anchor. If the machines could not be planned without it, the plan is made again. */
export const awaitAPI: Planner = ({ deferred }, observed) => {
  const { anchor, api } = observed;
  const marked = anchor?.phase === "initialised";
  if (marked && api.state === "up") return [];
  async function run(cluster: LockedCluster): Promise<TaskResult> {
    const connection = cluster.connection ?? (await cluster.connect());
    const founder = marked ? undefined : cluster.state.fleet.machines.find(({ init }) => init)?.name;
    await awaitKubernetes(cluster, connection, founder, await prepareDelivery(cluster, connection, founder));
    if (!marked) {
      const tokens = new JoinTokens(cluster);
      await tokens.openFirst(cluster.state);
      await cluster.lease.mark({ phase: "initialised" });
      // They join while the add-ons are installed. A deferred plan has yet to say which of them stay.
      if (!deferred) await tokens.admit(cluster.state);
    }
    if (!marked && !deferred) return [];
    await approveAndRefresh(cluster);
    return "plan-again";
  }
  const forming = anchor && !marked && api.state !== "absent";
  return [{ changes: forming ? [phaseChange(anchor, "initialised")] : [], run }];
};

/**
 * Waits until Kubernetes answers, and makes the connection the cluster's. `founder` is the machine that is bringing it
 * up, whose console tells a failed boot from an endpoint that Davit cannot reach. `deliver` gives it its keys.
 */
export async function awaitKubernetes(
  cluster: LockedCluster,
  connection: ClusterConnection,
  founder?: string,
  deliver: Deliver = async () => true,
): Promise<void> {
  const { context } = cluster;
  const { clock } = context;
  const { kubernetes } = connection;
  const watch = new BootWatch(cluster);
  let answersSince = founder ? Infinity : clock.now();
  let delivered = false;
  const patience = cluster.desired.problems.some(({ code }) => code === "quorum-at-stake") ? REGAIN_QUORUM : CATCH_UP;
  // The plan's hint was for a cluster that had no machines yet.
  const foreseen = cluster.desired.problems
    .filter(({ code, severity }) => code === "router-missing" && severity === "warning")
    .map((problem) => ({ ...problem, hint: "If there is none, destroy the cluster and choose another endpoint." }));
  await context.timeline.span({ title: "await the Kubernetes API" }, (onWait) =>
    poll(context, { every: SECOND }, async () => {
      const probe = await kubernetes.probe();
      // CoreDNS is among the last things that kubeadm init makes.
      if (probe.up && (!founder || (await kubernetes.get(COREDNS)))) return true;
      const reason = probe.up ? "kubeadm init has not finished" : probe.reason;
      if (!probe.up && WILL_NOT_PASS.includes(probe.code))
        throw failure(probe.code, probe.reason, { hint: "Check spec.bastion, and the hosts that Davit may contact." });
      if (!delivered && !probe.up && (await deliver())) {
        delivered = true;
        if (founder) answersSince = Infinity;
      }
      if (clock.now() - answersSince > patience) throw new DavitError([unreachable(context.name, reason), ...foreseen]);
      const step = delivered ? "is starting Kubernetes" : "has not received its keys yet";
      onWait(answersSince === Infinity ? `${founder} ${step}` : reason);
      const [console] = founder && answersSince === Infinity ? await watch.check([founder]) : [];
      if (console?.done || (console?.waiting && !delivered)) answersSince = clock.now();
      return false;
    }),
  );
  cluster.connection = connection;
}
