import { sha256 } from "../base/sha256.ts";

/**
 * A name as a DNS label of at most `length` characters, so that Nova, the host and Kubernetes all keep it as it is.
 * One that had to change ends in a hash, which keeps `a.b` apart from `a-b`.
 */
function label(name: string, length: number): string {
  if (name.length <= length && !name.includes(".")) return name;
  const hash = sha256(name).slice(0, 5);
  return `${name
    .replaceAll(".", "-")
    .slice(0, length - 6)
    .replace(/-+$/, "")}-${hash}`;
}

/** How the names of a cluster's resources start. */
export function prefixOf(clusterName: string): string {
  return label(clusterName, 32);
}

/** How the names of a pool's machines start. With a dash and five digits they are within a host name's 63. */
export function stemOf(clusterName: string, poolName: string): string {
  return `${prefixOf(clusterName)}-${label(poolName, 24)}`;
}

export function splitName(machineName: string): { stem: string; number: number } | undefined {
  const [, stem, number] = /^(.+)-(\d+)$/.exec(machineName) ?? [];
  return stem ? { stem, number: Number(number) } : undefined;
}

/** People may leave the cluster's name off the front of a machine's. */
export function fullName(clusterName: string, typed: string, known: readonly string[]): string {
  const prefixed = `${prefixOf(clusterName)}-${typed}`;
  return !known.includes(typed) && known.includes(prefixed) ? prefixed : typed;
}

/** Has no number, so that it cannot be taken for a machine. */
export function bastionName(clusterName: string): string {
  return `${prefixOf(clusterName)}-bastion`;
}
