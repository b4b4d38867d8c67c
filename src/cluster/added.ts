// The security groups, address pairs and metadata that Davit has put on a pool's machines. Others add such entries too,
// so the record lists each before it is added, and until it has been taken off again.

import { singleAddress } from "../base/addresses.ts";
import { splitName, stemOf } from "../blueprint/names.ts";
import type { Resolved, ResolvedPool } from "../blueprint/resolved.ts";
import { isSegment } from "../openstack/service.ts";
import { resolveSecurityGroups } from "../preflight/pools.ts";
import type { Inquiry } from "../preflight/refs.ts";
import { META, machineOf } from "../resources/marker.ts";
import type { MachineSettings } from "../spec/machine.ts";
import type { CloudEntries, ClusterRecord } from "../store/record.ts";
import type { MachineState } from "./machine-state.ts";
import type { Observed } from "./observe.ts";

export async function withFormerEntries(
  inquiry: Inquiry,
  observed: Observed,
  pool: ResolvedPool,
): Promise<ResolvedPool> {
  const { record, machines } = observed;
  const listed = record.added?.[pool.name];
  const had = machines.flatMap(({ machine, settings }) =>
    machine.pool === pool.name ? settings.filter(({ changed }) => changed) : [],
  );
  // A record of format 1 lists nothing, but the servers' hashes tell which file made them.
  const made = listed
    ? []
    : [...new Set(had)].map(({ field, had }) => entriesOfEarlier(inquiry, pool, { [field]: had?.value }));
  const { securityGroups, allowedAddressPairs, metadata } = joined([
    ...(listed ? [listed] : []),
    ...(await Promise.all(made)),
  ]);
  const wanted = entriesOf(pool);
  const former = {
    securityGroups: Object.fromEntries(Object.entries(securityGroups).filter(([id]) => !(id in wanted.securityGroups))),
    allowedAddressPairs: allowedAddressPairs.filter((each) => !wanted.allowedAddressPairs.includes(each)),
    metadata: metadata.filter((each) => !wanted.metadata.includes(each)),
  };
  return isEmpty(former) ? pool : { ...pool, former };
}

async function entriesOfEarlier(inquiry: Inquiry, pool: ResolvedPool, earlier: MachineSettings): Promise<CloudEntries> {
  const aside: Inquiry = { ...inquiry, problems: [] };
  const groups = await resolveSecurityGroups(aside, { ...pool, securityGroups: earlier.securityGroups });
  const hint =
    "The machines were created with this group. If it was renamed and you want it removed, remove it from their ports yourself.";
  inquiry.problems.push(...aside.problems.map((each) => ({ ...each, severity: "warning" as const, hint })));
  return entriesOf({ ...earlier, groups });
}

/** For the record: what the file wants, and what it no longer wants and a machine still has. */
export function addedEntries({ name, pools }: Resolved, state: MachineState): ClusterRecord["added"] {
  const all = pools.map((pool) => [pool.name, joined([entriesOf(pool), ...remaining(name, pool, state)])] as const);
  const some = all.filter(([, entries]) => !isEmpty(entries));
  return some.length > 0 ? Object.fromEntries(some) : undefined;
}

function remaining(
  clusterName: string,
  { name, role, former }: ResolvedPool,
  { cloud, machines }: MachineState,
): CloudEntries[] {
  if (!former) return [];
  const standing = machines.flatMap(({ machine, standing }) => (standing && machine.pool === name ? [standing] : []));
  const ports = [
    ...standing.flatMap((each) => each.ports),
    // An interrupted run may have made the ports of a machine that is yet to come.
    ...cloud.ports.filter((each) => splitName(machineOf(each.name))?.stem === stemOf(clusterName, name)),
    ...(role === "controlPlane" && cloud.endpointPort ? [cloud.endpointPort] : []),
  ];
  const groups = new Set(ports.flatMap((each) => each.security_groups));
  const pairs = new Set(
    ports.flatMap((each) => each.allowed_address_pairs.map(({ ip_address }) => singleAddress(ip_address))),
  );
  // A server in a cell that is down shows no metadata, and may have any.
  const mayHave = (key: string): boolean =>
    standing.some(({ server: { metadata } }) => Object.hasOwn(metadata, key) || !metadata[META.pool]);
  return [
    {
      securityGroups: Object.fromEntries(Object.entries(former.securityGroups).filter(([id]) => groups.has(id))),
      allowedAddressPairs: former.allowedAddressPairs.filter((each) => pairs.has(each)),
      metadata: former.metadata.filter(mayHave),
    },
  ];
}

function entriesOf({
  groups,
  allowedAddressPairs = [],
  metadata = {},
}: Pick<ResolvedPool, "groups" | "allowedAddressPairs" | "metadata">): CloudEntries {
  // Nova has no call that removes the key "." or "..".
  return {
    securityGroups: groups,
    allowedAddressPairs: allowedAddressPairs.map(singleAddress),
    metadata: Object.keys(metadata).filter(isSegment),
  };
}

/** In one order, so that the record does not change for another. */
function joined(all: CloudEntries[]): CloudEntries {
  const union = (key: "allowedAddressPairs" | "metadata"): string[] =>
    [...new Set(all.flatMap((each) => each[key]))].sort();
  return {
    securityGroups: Object.fromEntries(all.flatMap((each) => Object.entries(each.securityGroups)).sort()),
    allowedAddressPairs: union("allowedAddressPairs"),
    metadata: union("metadata"),
  };
}

function isEmpty(entries: CloudEntries): boolean {
  return Object.values(entries).every((each) => Object.keys(each).length === 0);
}
