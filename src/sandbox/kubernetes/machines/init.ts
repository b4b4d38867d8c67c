// `kubeadm init`, on an empty etcd or on a restored one.
import { hasQuorum, newID } from "../etcd/members.ts";
import { type Cluster, machinesOf, stir, type World } from "../world.ts";
import { furnish } from "./addons.ts";
import { apiServerFor, newMember } from "./control-plane.ts";
import { newKeyring } from "./keyring.ts";
import { register } from "./kubelet.ts";
import { forgetTokens } from "./parcel.ts";
import { finish, type Step } from "./step.ts";
import { seedToken } from "./tokens.ts";

/** So that no client has seen a later revision than the restored cluster's. */
const REVISION_BUMP = 1_000_000_000;

export function found(step: Step): void {
  const { world, machine, setup, at } = step;
  const { snapshot } = machine;
  const member = newMember(step, false);
  const cluster: Cluster = {
    id: machine.id,
    name: String(setup.documents.ClusterConfiguration?.clusterName ?? "kubernetes"),
    caHash: setup.controlPlane?.ca?.hash ?? "",
    objects: snapshot?.objects ?? {},
    encryptedWith: snapshot?.encryptedWith,
    revision: snapshot ? snapshot.revision + REVISION_BUMP : 0,
    etcd: { id: newID(), members: [member], leader: member.id, term: 2 },
    restoredAt: snapshot && at,
    silentSince: {},
    time: at,
    wake: null,
  };
  setup.keyring = newKeyring(machine, [], cluster.caHash);
  const sharesKeys = (other: Cluster): boolean =>
    machinesOf(world, other).some(({ userData }) =>
      (userData.node?.keyring?.trusts ?? [other.caHash]).includes(cluster.caHash),
    );
  for (const earlier of Object.values(world.clusters).filter(sharesKeys)) {
    if (snapshot ? hasQuorum(world, earlier) : earlier.etcd.members.some((each) => world.machines[each.machine])) {
      const message = `${machine.name} founded a cluster beside one with the same keys that still has a control plane.`;
      world.breaches.push({ kind: "second-init", cluster: cluster.name, at, message });
    }
    if (snapshot) adoptWorkers(world, earlier, cluster);
  }
  world.clusters[cluster.id] = cluster;
  Object.assign(machine, {
    cluster: cluster.id,
    snapshot: undefined,
    apiServer: apiServerFor(step, setup.documents.ClusterConfiguration),
  });
  furnish(cluster, setup);
  forgetTokens(cluster);
  for (const seed of setup.seeds) seedToken(cluster, seed);
  register(cluster, machine);
  stir(world, cluster, at);
  finish(step);
}

/** Their certificates still hold. One that the snapshot does not know registers again only when it reboots. */
function adoptWorkers(world: World, earlier: Cluster, restored: Cluster): void {
  for (const machine of machinesOf(world, earlier))
    if (!machine.userData.node?.controlPlane) machine.cluster = restored.id;
  if (machinesOf(world, earlier).length === 0) delete world.clusters[earlier.id];
}
