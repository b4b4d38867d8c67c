// A snapshot from before a rotation holds what the old keys made, and its control plane has today's.

import { bundleOf, trusted } from "../bootstrap/trust.ts";
import { plainChange } from "../cluster/changes.ts";
import { findAhead, oldKeysRestored } from "../cluster/key-status.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Planner } from "../cluster/task.ts";
import { listAPIClients } from "../kubernetes/api-clients.ts";
import { limitClientAuthorities, publishAuthorities, renewTokenSecrets, rewriteSecrets } from "../kubernetes/keys.ts";
import { controllerOf, podPath } from "../kubernetes/pods.ts";
import { META } from "../resources/marker.ts";
import type { KeyName } from "../spec/key-names.ts";
import type { ClusterKeys, ClusterRecord } from "../store/record.ts";
import { awaitAuthority } from "./restart-clients.ts";

/** Before the snapshot is sent, so that any command can finish a restore that is cut off. */
export function noteRestoredKeys({ keys: old }: ClusterRecord): Planner {
  return ({ record, intents }, { machines }, { context }) => {
    const { name, keys } = record;
    const [stale, machine] = [differing(keys, old), intents.adding[0]?.name];
    // Of a bundle, kubeadm init publishes only the first.
    record.staleSnapshot = machine && (stale.length > 0 || keys.rotation) ? { machine, keys: stale } : undefined;
    // The store has lost the keys that a rotation made, and the backup's are all that there is.
    const isBehind = findAhead(record, machines).length > 0;
    if (isBehind) record.oldKeysRestoredAt = new Date(context.clock.now()).toISOString();
    return [{ changes: [], problems: isBehind ? [oldKeysRestored(name)] : [], run: (cluster) => cluster.saveRecord() }];
  };
}

/** Epochs cannot tell: a cluster that came back with old keys counts the same ones again. */
function differing(keys: ClusterKeys, old: ClusterKeys): KeyName[] {
  const signers = trusted(keys, "serviceAccount");
  return [
    old.ca.public !== keys.ca.public && ("authorities" as const),
    trusted(old, "serviceAccount").some((each) => !signers.includes(each)) && ("service-account" as const),
    (keys.encryptionKeyName !== old.encryptionKeyName || old.rotation !== undefined) && ("encryption" as const),
  ].filter((name) => name !== false);
}

/** A restore that was undone has left the cluster as it was, and its machine has no Node there. */
export const updateRestoredKeys: Planner = ({ record: { name, staleSnapshot } }, { api, machines }) => {
  const { node, standing } = machines.find(({ machine }) => machine.name === staleSnapshot?.machine) ?? {};
  const isRestored = node && standing?.server.metadata[META.task] === "restore";
  if (!staleSnapshot || api.state !== "up" || !isRestored) return [];
  const changes = [plainChange("update", "key", name, "cluster", { summary: "replace the keys in the snapshot" })];
  const run = (cluster: LockedCluster): Promise<void> =>
    cluster.context.timeline.span({ title: "write the current keys into the restored cluster" }, () =>
      update(cluster, staleSnapshot.keys),
    );
  return [{ changes, mayHealNodes: true, run }];
};

async function update(cluster: LockedCluster, stale: KeyName[]): Promise<void> {
  const { kubernetes, desired } = cluster;
  const { keys } = desired.record;
  await publishAuthorities(kubernetes, bundleOf(keys));
  await limitClientAuthorities(kubernetes, bundleOf(keys), bundleOf(keys, "frontProxyCA"));
  if (stale.includes("encryption")) await rewriteSecrets(kubernetes);
  if (stale.includes("service-account")) await renewTokenSecrets(kubernetes);
  if (stale.includes("authorities")) await replaceClients(cluster);
  desired.record.staleSnapshot = undefined;
  await cluster.saveRecord();
}

/** The kubelets start the snapshot's pods before its kube-root-ca.crt is put right, and those never reach the API. */
async function replaceClients(cluster: LockedCluster): Promise<void> {
  const { kubernetes } = cluster;
  const findPods = async () => (await listAPIClients(kubernetes)).map(({ pod }) => pod).filter(controllerOf);
  await awaitAuthority(cluster, await findPods());
  for (const pod of await findPods()) await kubernetes.remove(podPath(pod));
}
