// Which cluster a name stands for: its anchor in the cloud, and its record in the store.

import { randomBytes } from "node:crypto";
import { cloudClusterName } from "../addons/catalog/names.ts";
import { DavitError, failure, type Problem } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import { prefixOf } from "../blueprint/names.ts";
import { caHash, createKeys } from "../bootstrap/keys.ts";
import { ResourceCache } from "../engine/cache.ts";
import { type Anchor, listAnchors, type Marker } from "../resources/anchor.ts";
import type { Cloud } from "../resources/scope.ts";
import type { Spec } from "../spec/cluster.ts";
import { isHeldAddress } from "../spec/network.ts";
import { poolsOf } from "../spec/pools.ts";
import type { ClusterSource } from "../spec/source.ts";
import { listStoredBackups } from "../store/backup.ts";
import { findClusters } from "../store/lineage.ts";
import { type ClusterRecord, foundingCAOf } from "../store/record.ts";
import { findRecords, readRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { Context } from "./context.ts";
import { nextGeneration } from "./generation.ts";

export interface Identity {
  anchor?: Anchor;
  /** Without an anchor, a record is left from a run that died, or from a cluster whose anchor someone deleted. */
  record?: ClusterRecord;
  /** Anchors whose creators have not yet seen whether they won. */
  claims: Anchor[];
  /** Why a forgiven record could not be read. */
  unreadable?: readonly Problem[];
}

export interface Leniency {
  /** A record that cannot be read counts as none, for the calls that work from the cloud alone. */
  forgiving?: boolean;
  /** A cluster that is half adopted is no error, for the calls that mend that. */
  adopting?: boolean;
}

export async function identify(context: Context, { forgiving, adopting }: Leniency = {}): Promise<Identity> {
  const { os, store, name } = context;
  const all = await listAnchors(os, name);
  const claims = all.filter((each) => each.phase === "claimed");
  const [anchor, twin] = all.filter((each) => each.phase !== "claimed");
  if (anchor && twin) {
    throw failure("anchor-ambiguous", `Two clusters are named ${name}, with the ids ${anchor.id} and ${twin.id}.`, {
      hint: `Rename one of the security groups ${anchor.groupID} and ${twin.groupID}, then destroy it under that name.`,
    });
  }
  if (anchor?.phase === "adopting" && !adopting) throw halfAdopted(name);
  const record = await (anchor ? readRecord(store, anchor.id) : findAnchorlessRecord(context)).catch((thrown) => {
    if (forgiving && thrown instanceof DavitError && (anchor || thrown.code === "store-damaged")) return thrown;
    throw thrown;
  });
  if (record instanceof DavitError) return { anchor, claims, unreadable: record.problems };
  if (anchor && record && fingerprint(record) !== anchor.ca) {
    throw failure("keys-mismatch", `The keys in ${store.location} do not belong to the cluster ${name}.`, {
      hint: "Point --state at the store that the cluster was created with.",
    });
  }
  return { anchor, record, claims };
}

/** Any other call would take the resources that are not yet marked for lost. */
export function halfAdopted(name: string): DavitError {
  return failure("adoption-interrupted", `The adoption of ${name}, or its --undo, was interrupted.`, {
    hint: `Run \`davit adopt ${name}\` again, or with --undo.`,
  });
}

/** Credentials for another project never mean that the cluster is gone, or that a second one is wanted. */
async function findAnchorlessRecord({ os, store, name, source }: Context): Promise<ClusterRecord | undefined> {
  const records = await findRecords(store, name);
  const isHere = ({ pinned }: ClusterRecord): boolean =>
    pinned.projectID === os.project.id && pinned.region === os.region;
  const isMeant = ({ cluster }: ClusterRecord): boolean =>
    !source ||
    (cluster.spec.cloud === source.cluster.spec.cloud &&
      cluster.metadata.namespace === source.cluster.metadata.namespace);
  const here = records.find(isHere);
  const { pinned } = (here ? undefined : records.find(isMeant)) ?? {};
  if (!pinned) return here;
  const there = `the project ${pinned.projectID} in ${pinned.region || "its region"} of ${pinned.authURL}`;
  throw failure(
    "project-mismatch",
    `The cluster ${name} is in ${there}, but these credentials are for ${os.project.name} (${os.project.id}) in ${os.region}.`,
    {
      hint: "Use the cluster's own credentials. For a second cluster of this name, name its cloud in spec.cloud or use another --state.",
    },
  );
}

/** A rotation leaves it as it is. */
export function fingerprint({ keys }: ClusterRecord): string {
  return shortCAHash(foundingCAOf(keys));
}

export function shortCAHash(certificate: string): string {
  return caHash(certificate).replace("sha256:", "").slice(0, 16);
}

export function markerOf(record: ClusterRecord, phase: Marker["phase"]): Marker {
  return {
    id: record.id,
    ca: fingerprint(record),
    protect: record.cluster.spec.protect,
    phase,
    generation: record.generation,
  };
}

export async function createRecord(
  { os, name, clock }: Context,
  { cluster, directory }: ClusterSource,
): Promise<ClusterRecord> {
  const pinned = { authURL: os.config.authURL, projectID: os.project.id, region: os.region };
  const id = randomBytes(6).toString("hex");
  return {
    id,
    name,
    keys: await createKeys(clock),
    keysUnexposed: true,
    rotationGeneration: cluster.spec.operator.rotation?.generation,
    cluster,
    directory,
    pinned,
    generation: nextGeneration(),
    retired: {},
    credentials: [],
  };
}

/** The file as it was last applied. */
export function lastSource({ cluster, directory, contents = {} }: ClusterRecord): ClusterSource {
  return { cluster, directory, contents, problems: [], locate: () => ({}) };
}

/** `specs` says what the cluster may have; with none, everything is looked for. */
export function cacheOf(context: Context, id: string, specs: Spec[]): Cloud {
  const { os, name, clock, signal, heartbeat } = context;
  const uses = (test: (spec: Spec) => unknown): boolean => specs.length === 0 || specs.some(test);
  const scope = {
    os,
    id,
    prefix: prefixOf(name),
    cloudName: cloudClusterName(name, id),
    uses: {
      anything: specs.length === 0,
      // With Cinder CSI, this listing is how a plan learns that Cinder is down.
      volumes: uses(
        (spec) => spec.addons.cinderCSI || poolsOf(spec).some((pool) => pool.rootVolume || pool.volumes?.length),
      ),
      borrowed: uses(({ endpoint }) => endpoint.existingPort || isHeldAddress(endpoint.floatingIP)),
    },
    hasBalancer: specs.some(({ endpoint }) => endpoint.type === "loadBalancer"),
    apiPorts: specs.map(({ endpoint }) => endpoint.port),
    servers: new Map(),
  };
  return new ResourceCache(scope, { clock, signal, heartbeat });
}

export async function explainNotFound({ os, store, name }: Context): Promise<DavitError> {
  const names = (await listAnchors(os)).map((each) => each.name);
  const hasBackups = await checkForBackups(store, name).catch(() => false);
  const usual = names.length > 0 ? didYouMean(name, names) : "Create it with `davit apply`.";
  return failure("cluster-not-found", `There is no cluster ${name} in the project ${os.project.name}.`, {
    hint: hasBackups ? `The store has backups of that cluster. To recreate it, run \`davit restore ${name}\`.` : usual,
  });
}

async function checkForBackups(store: Store, name: string): Promise<boolean> {
  const lists = (await findClusters(store, name)).map(({ id }) => listStoredBackups(store, id));
  return (await Promise.all(lists)).flat().length > 0;
}

export function keysMissing({ name, store }: Context): DavitError {
  return failure("keys-missing", `The cluster ${name} exists, but its keys are not in ${store.location}.`, {
    hint: "Point --state at the cluster's store, or recover the keys from a backup with `davit restore --keys-only`. list, status, logs and destroy work without the keys.",
  });
}
