// What the unit davit-regain-quorum does: the older of two members goes on alone after a minute without a leader.
import { MINUTE } from "../../../base/clock.ts";
import { byId } from "../../cloud.ts";
import { elect } from "../etcd/members.ts";
import { find } from "../objects.ts";
import { type Cluster, isUp, type Scene, stir } from "../world.ts";
import { hasUnit } from "./user-data.ts";

export function regainQuorum({ state, world }: Scene, cluster: Cluster): void {
  const { brokenAt = Infinity, etcd } = cluster;
  const at = brokenAt + MINUTE;
  if (at > world.at || etcd.members.length !== 2 || etcd.members.some(({ learner }) => learner)) return;
  const [older] = etcd.members.toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const machine = older && world.machines[older.machine];
  // An etcd that starts without a quorum answers no client, so it cannot be asked.
  if (!older || !isUp(machine) || machine.started > brokenAt) return;
  if (find(cluster, "nodes", { name: older.name })?.metadata.annotations?.["davit.dev/leaving"]) return;
  if (!hasUnit(byId(state.servers, machine.id)?.hidden.user_data ?? "", machine, "davit-regain-quorum.service")) return;
  etcd.members = [older];
  elect(world, cluster, at, `${older.name} went on alone`);
  stir(world, cluster, at);
}
