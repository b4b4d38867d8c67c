// Both of CoreDNS's pods land on the first node to be Ready, whose loss would then end DNS.

import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { type Problem, warning } from "../base/problems.ts";
import { plainChange } from "../cluster/changes.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Planner } from "../cluster/task.ts";
import { checkCoreDNSSpread, spreadCoreDNS } from "../kubernetes/coredns.ts";

const TIMEOUT = 3 * MINUTE;

export const spreadDNS: Planner = async (_, { api }) => {
  const spread = api.state !== "up" || (await checkCoreDNSSpread(api.connection.kubernetes));
  const summary = "is spread over the nodes";
  return [{ changes: spread ? [] : [plainChange("update", "addon", "coredns", "addons", { summary })], run }];
};

async function run({ context, kubernetes }: LockedCluster): Promise<Problem[]> {
  if (await spreadCoreDNS(kubernetes)) return [];
  const spread = await context.timeline.span({ title: "spread CoreDNS over the nodes" }, () =>
    poll(context, { every: SECOND, timeout: TIMEOUT }, async ({ number }) => number > 0 && spreadCoreDNS(kubernetes)),
  );
  const hint = "Look at its pods in kube-system. The next apply tries again.";
  return spread ? [] : [warning("coredns-not-spread", "CoreDNS is not yet Ready on more than one node.", { hint })];
}
