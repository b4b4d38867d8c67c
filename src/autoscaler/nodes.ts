// The provider's writes to Nodes. None of it takes the lease.

import { SECOND } from "../base/clock.ts";
import { hasFlavor } from "../blueprint/flavors.ts";
import type { Resolved } from "../blueprint/resolved.ts";
import { isProviderMade, RELEASED } from "../cluster/sizes.ts";
import { inTurns } from "../engine/turns.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { approveKubeletCertificates } from "../kubernetes/csr.ts";
import { ignoring } from "../kubernetes/errors.ts";
import { type Node, nodePath, syncNode } from "../kubernetes/nodes.ts";
import { addressesOf } from "../resources/port.ts";
import { POOL_LABEL } from "../spec/pools.ts";
import { wantedNode } from "../tasks/sync-nodes.ts";
import type { Worker } from "./ledger.ts";
import type { ProviderOptions } from "./options.ts";
import { cloudLabels, gpuLabels } from "./template.ts";

export async function tendNodes(options: ProviderOptions, workers: Worker[], until: AbortSignal): Promise<void> {
  const { kubernetes: k, settings, os } = options;
  const { resolved } = settings;
  await inTurns(
    workers,
    async (worker) => {
      const { node, machine } = worker;
      // Only once, since a later `apply` may know better than these settings.
      if (node && isProviderMade(worker) && !(POOL_LABEL in node.labels))
        await syncNode(k, node, wantedNode({ resolved }, machine));
      await matchTemplate(k, resolved, worker, os.region);
    },
    until,
  );
  if (!resolved.spec.kubernetes.signedKubeletCertificates) return;
  const named = workers.filter(isProviderMade).map(({ machine, standing }) => ({
    name: machine.name,
    addresses: standing?.ports.flatMap(addressesOf) ?? [],
  }));
  await approveKubeletCertificates(k, named);
}

/** The cordon outlasts the autoscaler's own taint, which that takes off whenever it starts. */
export async function markReleased(k: Kubernetes, { name }: Node): Promise<void> {
  const patch = { metadata: { annotations: { [RELEASED]: "true" } }, spec: { unschedulable: true } };
  await k.patch(nodePath(name), patch, { patience: 10 * SECOND }).catch(ignoring(404));
}

/** Gives a node the labels that its group's template promised, and that nobody else sets. */
async function matchTemplate(k: Kubernetes, { spec }: Resolved, worker: Worker, region: string): Promise<void> {
  const { node, machine, standing, group } = worker;
  if (!node || !group.pool.autoscaling) return;
  const isAlone = spec.addons.cloudController === "none";
  const wanted = { ...(isAlone && cloudLabels(group.pool, machine.zone, region)), ...gpuLabels(group.pool) };
  const isCurrent = standing !== undefined && hasFlavor(group.pool, standing.server);
  const lacking = Object.entries(wanted).filter(([key]) => isCurrent && !(key in node.labels));
  if (lacking.length === 0) return;
  const patch = { metadata: { labels: Object.fromEntries(lacking) } };
  await k.patch(nodePath(node.name), patch).catch(ignoring(404));
}
