import { error, type Problem } from "../base/problems.ts";
import { clusterFacts } from "../blueprint/machines.ts";
import type { Resolved, ResolvedPool } from "../blueprint/resolved.ts";
import { machineFiles, packParcel } from "../bootstrap/parcel.ts";
import { userData } from "../bootstrap/user-data.ts";

const LIMIT = 65_535;
/** For what is not known yet: ids, addresses, and the first machine's certificate. */
const MARGIN = 1600;
/** A Secret holds 1 MiB. */
const PARCEL_LIMIT = 1_000_000;

/** Renders the largest user data that one of the pool's machines could get. */
export function checkUserData(resolved: Resolved, pool: ResolvedPool): Problem[] {
  const addresses = resolved.network.cidrs.map((cidr) => cidr.replace(/\/.*/, ""));
  const [sample] = addresses;
  if (!sample) return [];
  const volumes = (pool.volumes ?? []).flatMap(({ name, mountPath }) => (mountPath ? [{ id: name, mountPath }] : []));
  const tasks = pool.role === "controlPlane" ? (["init", "join"] as const) : (["join"] as const);
  const cluster = clusterFacts(resolved, sample);
  const machine = { name: pool.name, pool, tokenLabel: "", addresses, volumes };
  const parcel = packParcel(machineFiles(cluster, { ...machine, task: "join" }).parcel).length;
  if (parcel > PARCEL_LIMIT) {
    const message = `The secret files of the pool ${pool.name} take about ${parcel} bytes once compressed, and a Secret holds ${PARCEL_LIMIT}.`;
    return [error("user-data-too-large", message, { hint: "Shorten its `contentFrom` files.", path: pool.path })];
  }
  const sizes = tasks.map((task) => userData(cluster, { ...machine, task }).length);
  const size = Math.max(...sizes) + MARGIN;
  if (size <= LIMIT) return [];
  const message = `The user data of the pool ${pool.name} takes about ${size} bytes once compressed, and Nova allows ${LIMIT}.`;
  const hint = "Shorten its files or trustedCAs: put them in the image, or fetch them in preKubeadmCommands.";
  return [error("user-data-too-large", message, { hint, path: pool.path })];
}
