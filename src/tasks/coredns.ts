// Both of CoreDNS's pods land on the first node to be Ready, whose loss would then end DNS.

import { UNINITIALIZED } from "../addons/catalog/objects.ts";
import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { type Problem, warning } from "../base/problems.ts";
import { splitName, stemOf } from "../blueprint/names.ts";
import { plainChange } from "../cluster/changes.ts";
import type { Desired } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Planner, Task } from "../cluster/task.ts";
import { checkCoreDNSSpread, type DNSNode, spreadCoreDNS } from "../kubernetes/coredns.ts";
import { healthOf, type Machine } from "../rollout/fleet.ts";

const TIMEOUT = 3 * MINUTE;

export const spreadDNS: Planner = (desired, observed) => plan(desired, observed, []);

/** For a command that starts the stopped machines. */
export const spreadDNSOverStarted: Planner = (desired, observed) =>
  plan(
    desired,
    observed,
    observed.fleet.machines.filter(({ server }) => server === "stopped"),
  );

type Arrival = Pick<Machine, "name" | "pool">;

async function plan(desired: Desired, { api, fleet, machines }: Observed, started: Arrival[]): Promise<Task[]> {
  // Until a node runs pods, spreading them is part of their start.
  if (api.state !== "up" || !machines.some(({ node }) => node?.ready && !isUninitialised(node)))
    return [{ changes: [], run }];
  const { adding, leaving } = desired.intents;
  const joining = machines
    .filter(({ machine, node }) => (node?.ready ? isUninitialised(node) : healthOf(machine, fleet) === "coming"))
    .map(({ machine }) => machine);
  const arriving = [...adding, ...joining, ...started].map((each) => asHost(desired, each));
  const gone = new Set(leaving.map(({ name }) => name));
  const coming = new Set(arriving.map(({ name }) => name));
  const afterwards = (nodes: readonly DNSNode[]): DNSNode[] =>
    lasting(desired, [...nodes.filter(({ name }) => !coming.has(name)), ...arriving]).filter(
      ({ name }) => !gone.has(name),
    );
  if (await checkCoreDNSSpread(api.connection.kubernetes, afterwards))
    // A drain may gather the pods on one node. With no drain and no row, no pod may move.
    return leaving.length > 0 ? [{ changes: [], run }] : [];
  return [
    { changes: [plainChange("update", "addon", "coredns", "addons", { summary: "is spread over the nodes" })], run },
  ];
}

function isUninitialised({ taints }: DNSNode): boolean {
  return taints.some(({ key }) => key === UNINITIALIZED.key);
}

function asHost({ resolved }: Desired, { name, pool }: Arrival): DNSNode {
  const { labels, taints = [] } = resolved.pools.find((each) => each.name === pool) ?? {};
  return { name, ready: true, unschedulable: false, labels: { "kubernetes.io/os": "linux", ...labels }, taints };
}

/** CoreDNS is not sent to a node that the autoscaler is to remove again. */
function lasting({ resolved: { name, pools } }: Desired, hosts: readonly DNSNode[]): DNSNode[] {
  const mayEmpty = pools.filter(({ autoscaling }) => autoscaling?.min === 0).map((pool) => stemOf(name, pool.name));
  return hosts.filter((host) => !mayEmpty.includes(splitName(host.name)?.stem ?? ""));
}

async function run({ context, desired, kubernetes }: LockedCluster): Promise<Problem[]> {
  const step = (): Promise<boolean> => spreadCoreDNS(kubernetes, (nodes) => lasting(desired, nodes));
  if (await step()) return [];
  const spread = await context.timeline.span({ title: "spread CoreDNS over the nodes" }, () =>
    poll(context, { every: SECOND, timeout: TIMEOUT }, async ({ number }) => number > 0 && step()),
  );
  const hint = "Look at its pods in kube-system. The next apply tries again.";
  return spread ? [] : [warning("coredns-not-spread", "CoreDNS is not yet Ready on more than one node.", { hint })];
}
