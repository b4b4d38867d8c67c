import { clusterFacts } from "../blueprint/machines.ts";
import type { ClusterFacts, MachineFacts } from "../bootstrap/input.ts";
import { META } from "../resources/marker.ts";
import type { Desired } from "./desired.ts";
import type { ObservedMachine } from "./machines.ts";

/** What a machine that exists would be told if it were made today. */
export function factsOf(
  { resolved, record }: Desired,
  { machine: { name, pool: poolName }, standing, addresses }: ObservedMachine,
): { cluster: ClusterFacts; machine: MachineFacts } {
  const pool = resolved.pools.find((each) => each.name === poolName);
  if (!pool || !standing) throw new Error(`${name} has no server, or no pool in the file`);
  const { endpointIP = resolved.spec.endpoint.host ?? "", floatingIP } = record.pinned;
  const { [META.task]: given, [META.token]: tokenLabel = name } = standing.server.metadata;
  const task = given === "init" || given === "restore" ? given : "join";
  const volumes = (pool.volumes ?? []).flatMap(({ name: own, mountPath }) => {
    const id = standing.volumes.find((each) => (each.metadata[META.name] ?? each.name) === `${name}.volume-${own}`)?.id;
    return id && mountPath ? [{ id, mountPath }] : [];
  });
  return {
    cluster: clusterFacts(resolved, endpointIP, floatingIP),
    machine: { name, pool, task, tokenLabel, addresses, volumes },
  };
}
