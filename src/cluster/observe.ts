// The first half of a plan: what there is. Nothing here writes.

import { bastionName } from "../blueprint/names.ts";
import { survey } from "../engine/diff.ts";
import type { Anchor } from "../resources/anchor.ts";
import { KINDS } from "../resources/kinds.ts";
import { addressesOf } from "../resources/port.ts";
import type { Cloud } from "../resources/scope.ts";
import { namedServerGroup } from "../resources/server-group.ts";
import { poolsOf } from "../spec/pools.ts";
import type { ClusterSource } from "../spec/source.ts";
import { milliseconds } from "../spec/units.ts";
import type { ClusterRecord } from "../store/record.ts";
import { type APIState, askAPI } from "./api-state.ts";
import { type CloudResources, listResources } from "./cloud-resources.ts";
import { connectCluster } from "./connection.ts";
import type { Context } from "./context.ts";
import { cacheOf, createRecord, type Identity, keysMissing } from "./identity.ts";
import { type MachineState, observeMachines } from "./machine-state.ts";
import type { Expected } from "./machines.ts";

/** A cluster at one moment, seen through a file. */
export interface Observed extends MachineState {
  source: ClusterSource;
  expected: Expected;
  /** There is no store, and the record is a guess. */
  keyless?: boolean;
  anchor?: Anchor;
  /** As the store holds it, or new. */
  record: ClusterRecord;
  cache: Cloud;
  api: APIState;
}

/** Whether kubeadm init is known to have succeeded. */
export function isInitialised({ anchor, api }: Observed): boolean {
  return anchor?.phase === "initialised" || api.state === "up";
}

/** The record and the listings of the cluster that a file names, or of a new one. A restore `keepsKeys`. */
export async function locate(
  context: Context,
  source: ClusterSource,
  { anchor, record, keepsKeys }: Identity & { keepsKeys?: boolean },
): Promise<Pick<Observed, "source" | "anchor" | "record" | "cache">> {
  if (anchor && !record) throw keysMissing(context);
  const { spec } = source.cluster;
  if (record) {
    const cache = cacheOf(context, record.id, [spec, record.cluster.spec]);
    const checkForResources = async (): Promise<boolean> =>
      (await survey(cache, KINDS)).some(({ kind }) => kind.delete);
    // The keys of a cluster that was destroyed through another store must not open the next one.
    if (anchor || keepsKeys || (await checkForResources())) return { source, anchor, record, cache };
  }
  const fresh = await createRecord(context, source);
  const cache = cacheOf(context, fresh.id, [spec]);
  const namesGroup = poolsOf(spec).some(({ serverGroup }) => serverGroup !== false && serverGroup.name);
  cache.assumeEmpty(KINDS.filter((kind) => !(namesGroup && kind === namedServerGroup)));
  return { source, record: fresh, cache };
}

/** `patiently` gives a cluster that has answered before a second chance. */
export type Asking = "no" | "once" | "patiently";

export async function observe(
  context: Context,
  known: Omit<Observed, keyof MachineState | "api">,
  asking: Asking,
): Promise<Observed> {
  const { source, anchor, cache, expected } = known;
  const cloud = await listResources(cache);
  const record = withAddresses(known.record, cloud);
  const marked = anchor?.phase === "initialised";
  const hasMachines = marked || cloud.servers.some(({ name }) => name !== bastionName(record.name));
  if (!hasMachines || asking === "no") {
    const api: APIState = { state: hasMachines ? "notAsked" : "absent" };
    return { ...known, record, api, ...(await observeMachines(cache, expected)) };
  }

  const notReadyCutoff = context.clock.now() - milliseconds(source.cluster.spec.health.notReadyFor);
  const connection = await connectCluster(context, { source, record, cloud });
  const { api, value } = await askAPI(connection, marked && asking === "patiently", () =>
    observeMachines(cache, expected, connection, notReadyCutoff),
  );
  return { ...known, record, api, ...(value ?? (await observeMachines(cache, expected))) };
}

/** The cloud knows the addresses even if the run that got them died before it wrote them down. */
export function withAddresses(record: ClusterRecord, { endpointPort, floatingIP }: CloudResources): ClusterRecord {
  const { pinned } = record;
  const endpointIP = endpointPort ? addressesOf(endpointPort)[0] : pinned.endpointIP;
  return { ...record, pinned: { ...pinned, endpointIP, floatingIP: floatingIP?.name ?? pinned.floatingIP } };
}
