// Restarts the pods that use the API, while the cluster takes both their old tokens and authority and the new ones.

import { MINUTE, SECOND } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { poll } from "../base/poll.ts";
import { failure, type Problem, warning } from "../base/problems.ts";
import { plainChange } from "../cluster/changes.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Change } from "../cluster/results.ts";
import {
  type APIClient,
  listAPIClients,
  restartOnce,
  type Workload,
  wasRestartedAt,
} from "../kubernetes/api-clients.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { listDistrusting } from "../kubernetes/keys.ts";
import { isReady, listPods, type Pod, podName } from "../kubernetes/pods.ts";
import { milliseconds } from "../spec/units.ts";
import type { Rotation } from "../store/record.ts";

/** Kubernetes' own client library reads its token's file again once a minute. */
const TOKEN_RELOAD = MINUTE;
/** A pod that was not Ready before may never get a successor that is. */
const UNREADY_PATIENCE = 30 * SECOND;

export interface Clients {
  restarted: Required<APIClient>[];
  left: Pod[];
}

/** Without `everywhere` only the cluster's own are restarted: no pod has a network or DNS without them. */
export async function findClients(
  kubernetes: Kubernetes,
  { names, startedAt }: Pick<Rotation, "names"> & Partial<Rotation>,
  everywhere: boolean,
): Promise<Clients> {
  const clients: Clients = { restarted: [], left: [] };
  if (!names.includes("authorities") && !names.includes("service-account")) return clients;
  for (const { pod, workload } of await listAPIClients(kubernetes)) {
    if (startedAt && wasRestartedAt(pod, startedAt)) continue;
    if (workload && (everywhere || workload.namespace.startsWith("kube-"))) clients.restarted.push({ pod, workload });
    else clients.left.push(pod);
  }
  return clients;
}

export function restartChanges({ restarted }: Clients): Change[] {
  return workloadsOf(restarted).map(({ kind, namespace, name }) =>
    plainChange("update", "workload", `${namespace}/${name}`, "addons", { summary: `${kind}; restarts its pods` }),
  );
}

/** One that started after every machine trusted the new authority has it already. */
export function checkLeft({ left }: Clients, { names, trustedAt }: Pick<Rotation, "names" | "trustedAt">): Problem[] {
  const stale = left.filter(({ metadata }) => !(Date.parse(metadata.creationTimestamp) > Date.parse(trustedAt ?? "")));
  if (stale.length === 0) return [];
  const fate = names.includes("authorities") ? "lose the API" : "lose the API if they read their token only once";
  const message = `Davit does not restart these pods, which ${fate}: ${listed(stale.map(podName), Infinity)}.`;
  const hint = names.includes("authorities")
    ? "Restart them afterwards. To avoid the interruption, stop with --until trust, restart them, and then finish the rotation."
    : "Restart them afterwards.";
  return [warning("pods-not-restarted", message, { hint })];
}

/** For when the kubelets have just fetched new tokens. */
export async function restartClients(cluster: LockedCluster, rotation: Rotation, everywhere: boolean): Promise<void> {
  const { context, kubernetes } = cluster;
  const { clock, timeline } = context;
  const reloaded = clock.now() + TOKEN_RELOAD;
  const { restarted, left } = await findClients(kubernetes, rotation, everywhere);
  if (restarted.length > 0) {
    await timeline.span({ title: "restart the pods that use the API" }, async (onWait) => {
      const pods = restarted.map(({ pod }) => pod);
      await awaitAuthority(cluster, pods);
      for (const workload of workloadsOf(restarted)) await restartOnce(kubernetes, workload, rotation.startedAt);
      await awaitGone(cluster, pods, onWait);
    });
  }
  if (left.length === 0 || !rotation.names.includes("service-account")) return;
  await timeline.span({ title: "let the other pods read their new tokens" }, () =>
    poll(context, { every: SECOND }, async () => clock.now() >= reloaded),
  );
}

/** Until the successors of these pods would be given the authority that is in use. */
export async function awaitAuthority({ context, kubernetes, desired }: LockedCluster, pods: Pod[]): Promise<void> {
  const namespaces = new Set(pods.map(({ metadata }) => metadata.namespace));
  let behind: string[] = [];
  await poll(context, { every: SECOND, timeout: 5 * MINUTE }, async () => {
    behind = (await listDistrusting(kubernetes, desired.record.keys.ca.public)).filter((each) => namespaces.has(each));
    return behind.length === 0;
  });
  if (behind.length === 0) return;
  throw failure("pods-not-restarted", `kube-root-ca.crt lacks the cluster's CA in ${listed(behind)}.`, {
    hint: "The controller manager writes it from its --root-ca-file. Check that it runs, and run the command again.",
  });
}

/** It waits for as long as they keep going, since a DaemonSet goes over its nodes one by one. */
async function awaitGone(cluster: LockedCluster, old: Pod[], onWait: (reason: string) => void): Promise<void> {
  const { context, kubernetes, desired } = cluster;
  const uids = new Set(old.map(({ metadata }) => metadata.uid));
  const timeout = milliseconds(desired.resolved.spec.addons.timeout);
  let progress = { count: Infinity, at: 0 };
  await poll(context, { every: ({ waited }) => (waited < MINUTE ? 1 : 5) * SECOND }, async () => {
    const pods = (await listPods(kubernetes)).filter(
      ({ metadata }) => uids.has(metadata.uid) && !metadata.deletionTimestamp,
    );
    if (pods.length < progress.count) progress = { count: pods.length, at: context.clock.now() };
    const stalled = context.clock.now() - progress.at;
    const serving = pods.filter(isReady).map(podName);
    if (pods.length === 0 || (serving.length === 0 && stalled > UNREADY_PATIENCE)) return true;
    onWait(listed(pods.map(podName), 3));
    if (stalled < timeout || serving.length === 0) return false;
    throw failure(
      "pods-not-restarted",
      `These pods were not replaced, so the old keys still work: ${listed(serving)}.`,
      {
        hint: "Find out why their replacements are not Ready, and run the command again. --no-restart skips the pods in your own namespaces.",
      },
    );
  });
}

function workloadsOf(clients: Required<APIClient>[]): Workload[] {
  return [...new Set(clients.map(({ workload }) => workload))];
}
