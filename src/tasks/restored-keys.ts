// A snapshot from before a rotation holds what the old keys made, and its control plane has today's.

import { bundleOf, trusted } from "../bootstrap/trust.ts";
import { plainChange } from "../cluster/changes.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Planner } from "../cluster/task.ts";
import { listAPIClients } from "../kubernetes/api-clients.ts";
import { limitClientAuthorities, publishAuthorities, renewTokenSecrets, rewriteSecrets } from "../kubernetes/keys.ts";
import { controllerOf, podPath } from "../kubernetes/pods.ts";
import type { ClusterKeys, ClusterRecord } from "../store/record.ts";
import { awaitAuthority } from "./restart-clients.ts";

export function updateRestoredKeys({ keys: old }: ClusterRecord): Planner {
  return ({ record: { name, keys } }, { api }) => {
    // Of a bundle, kubeadm init publishes only the first.
    if (api.state !== "up" || (areSame(keys, old) && !keys.rotation && !old.rotation)) return [];
    const summary = "take the place of the snapshot's";
    const changes = [plainChange("update", "key", name, "cluster", { summary })];
    const run = (cluster: LockedCluster): Promise<void> =>
      cluster.context.timeline.span({ title: "give the snapshot today's keys" }, () => update(cluster, keys, old));
    return [{ changes, mayHealNodes: true, run }];
  };
}

/** Epochs cannot tell: a cluster that came back with old keys counts the same ones again. */
function areSame(one: ClusterKeys, other: ClusterKeys): boolean {
  return (
    one.ca.public === other.ca.public &&
    one.serviceAccount.public === other.serviceAccount.public &&
    one.encryptionKeyName === other.encryptionKeyName
  );
}

async function update(cluster: LockedCluster, keys: ClusterKeys, old: ClusterKeys): Promise<void> {
  const { kubernetes } = cluster;
  await publishAuthorities(kubernetes, bundleOf(keys));
  await limitClientAuthorities(kubernetes, bundleOf(keys), bundleOf(keys, "frontProxyCA"));
  if (keys.encryptionKeyName !== old.encryptionKeyName || old.rotation) await rewriteSecrets(kubernetes);
  const signers = trusted(keys, "serviceAccount");
  if (trusted(old, "serviceAccount").some((each) => !signers.includes(each))) await renewTokenSecrets(kubernetes);
  if (old.ca.public !== keys.ca.public) await replaceClients(cluster);
}

/** The kubelets start the snapshot's pods before its kube-root-ca.crt is put right, and those never reach the API. */
async function replaceClients(cluster: LockedCluster): Promise<void> {
  const { kubernetes } = cluster;
  const findPods = async () => (await listAPIClients(kubernetes)).map(({ pod }) => pod).filter(controllerOf);
  await awaitAuthority(cluster, await findPods());
  for (const pod of await findPods()) await kubernetes.remove(podPath(pod));
}
