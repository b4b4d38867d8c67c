// Both of CoreDNS's pods land on the first node to be Ready, whose loss would then end DNS.

import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { type Problem, warning } from "../base/problems.ts";
import { splitName, stemOf } from "../blueprint/names.ts";
import { plainChange } from "../cluster/changes.ts";
import type { Desired } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Planner } from "../cluster/task.ts";
import { checkCoreDNSSpread, spreadCoreDNS } from "../kubernetes/coredns.ts";
import type { Node } from "../kubernetes/nodes.ts";

const TIMEOUT = 3 * MINUTE;

export const spreadDNS: Planner = async (desired, { api }) => {
  const spread = api.state !== "up" || (await checkCoreDNSSpread(api.connection.kubernetes, staysIn(desired)));
  const summary = "is spread over the nodes";
  return [{ changes: spread ? [] : [plainChange("update", "addon", "coredns", "addons", { summary })], run }];
};

function staysIn({ resolved: { name, pools } }: Desired): (node: Node) => boolean {
  const mayEmpty = pools.filter(({ autoscaling }) => autoscaling?.min === 0).map((pool) => stemOf(name, pool.name));
  return (node) => !mayEmpty.includes(splitName(node.name)?.stem ?? "");
}

async function run({ context, desired, kubernetes }: LockedCluster): Promise<Problem[]> {
  const step = (): Promise<boolean> => spreadCoreDNS(kubernetes, staysIn(desired));
  if (await step()) return [];
  const spread = await context.timeline.span({ title: "spread CoreDNS over the nodes" }, () =>
    poll(context, { every: SECOND, timeout: TIMEOUT }, async ({ number }) => number > 0 && step()),
  );
  const hint = "Look at its pods in kube-system. The next apply tries again.";
  return spread ? [] : [warning("coredns-not-spread", "CoreDNS is not yet Ready on more than one node.", { hint })];
}
