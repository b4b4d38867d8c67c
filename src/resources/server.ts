import { error, type Problem } from "../base/problems.ts";
import { compare } from "../engine/kind.ts";
import { OpenStackError } from "../openstack/errors.ts";
import type { Server } from "../openstack/nova.ts";
import { clusterTag, inUseFirst, META } from "./marker.ts";
import { port } from "./port.ts";
import type { Cloud, CloudKind, Scope } from "./scope.ts";
import { listServers } from "./server-listing.ts";

export interface ServerSpec {
  name: string;
  flavorID: string;
  /** Either an image to boot from, or the first of the volumes. */
  imageID?: string;
  volumeIDs: string[];
  portIDs: string[];
  zone?: string;
  keypair?: string;
  groupID?: string;
  configDrive?: boolean;
  metadata: Record<string, string>;
  tags: readonly string[];
  /** Called only to create it, so that no secret lies in a spec. */
  userData(): string | Promise<string>;
}

export interface Instance {
  id: string;
  /** The name that Davit gave it, even if someone has renamed it. */
  name: string;
  status: string;
  deleting: boolean;
  zone?: string;
  metadata: Record<string, string>;
  created?: string;
  /** When Nova last changed it, as by starting it. */
  updated?: string;
  /** Only its id before microversion 2.47. */
  size?: Server["flavor"];
  /** Not set for one that boots from a volume. */
  imageID?: string;
  /** False only where Nova shows that it never ran. */
  booted: boolean;
  fault?: string;
  hasVolumes: boolean;
}

export const server: CloudKind<ServerSpec, Instance> = {
  name: "server",
  holdsData: true,
  deletesAsync: true,
  async list(cache) {
    const { servers } = cache.context;
    const listed = (await listServers(cache.context)).filter((each) => isOurs(each, cache.context));
    const all = [...(await withFaults(cache.context, listed)), ...(await findUnlisted(cache, listed))];
    for (const each of all) if (servers.get(each.id) !== "deleted") servers.set(each.id, "seen");
    const portNames = new Map((await cache.current(port)).map((each) => [each.device_id, each.name]));
    const instances = [
      ...all.map((each) => instanceOf(each, portNames.get(each.id))),
      ...(await findUnconfirmed(cache, all)),
    ];
    return inUseFirst(instances, (each) => portNames.has(each.id) && each.status !== "ERROR");
  },
  key: (live) => live.name,
  state(live) {
    if (live.status === "ERROR") return { failed: serverFault(live) };
    return live.status === "BUILD" ? { waiting: "building" } : "ready";
  },
  diff: ({ metadata }, live) =>
    Object.keys({ ...metadata, ...live.metadata })
      .filter((key) => key.startsWith(META.shape))
      .flatMap((key) => compare(key.slice(META.shape.length), live.metadata[key], metadata[key], true)),
  async create({ context: { os, id, servers } }, spec) {
    const metadata = { ...spec.metadata, [META.cluster]: id, [META.name]: spec.name };
    const body = {
      name: spec.name,
      flavorRef: spec.flavorID,
      imageRef: spec.imageID,
      networks: spec.portIDs.map((port) => ({ port })),
      block_device_mapping_v2: blockDevices(spec),
      availability_zone: spec.zone,
      key_name: spec.keypair,
      config_drive: spec.configDrive,
      user_data: await spec.userData(),
      metadata,
      tags: (await os.nova.supports("2.52")) ? [clusterTag(id), ...spec.tags] : undefined,
    };
    const made = await os.nova.servers.create(body, { group: spec.groupID });
    servers.set(made.id, "seen");
    const { name, zone, volumeIDs } = spec;
    return {
      ...made,
      name,
      zone,
      metadata,
      status: "BUILD",
      deleting: false,
      booted: true,
      hasVolumes: volumeIDs.length > 0,
    };
  },
  async delete({ context: { os, servers } }, live) {
    servers.set(live.id, "deleted");
    await os.nova.servers[live.status === "SOFT_DELETED" ? "forceDelete" : "delete"](live.id).catch((thrown) => {
      // The others that we deleted would wait for this one to leave the listing.
      if (thrown instanceof OpenStackError && !thrown.uncertain) servers.set(live.id, "seen");
      throw thrown;
    });
  },
};

function isOurs(each: Server, { id }: Scope): boolean {
  return each.metadata[META.cluster] === id && each.status !== "DELETED";
}

/** A listing has the faults of one cell only, which may not be the cell of the servers that found no host. */
function withFaults({ os }: Scope, listed: Server[]): Promise<Server[]> {
  const isUnexplained = ({ status, fault }: Server): boolean => status === "ERROR" && !fault;
  return Promise.all(listed.map(async (each) => (isUnexplained(each) && (await os.nova.servers.get(each.id))) || each));
}

/**
 * A listing leaves out a server that is soft-deleted, renamed or in a cell that is down, and may simply be stale.
 * So one that we have seen, or that holds one of our ports, counts as gone only when Nova says so of that server.
 */
async function findUnlisted(cache: Cloud, listed: Server[]): Promise<Server[]> {
  const { os, servers } = cache.context;
  const present = new Set(listed.map((each) => each.id));
  const holders = async (fresh: boolean): Promise<string[]> =>
    (await (fresh ? cache.poll(port) : cache.current(port)))
      .filter((each) => each.device_owner.startsWith("compute:"))
      .map((each) => each.device_id);
  // Those that we deleted are looked into together, when the last of them has left the listing.
  const settled = listed.some(({ id }) => servers.get(id) === "deleted") ? ["gone", "deleted"] : ["gone"];
  const missing = [...new Set([...servers.keys(), ...(await holders(false))])].filter(
    (id) => !present.has(id) && !settled.includes(servers.get(id) ?? "seen"),
  );
  // Of those that we deleted, only one that still holds its ports is worth a request of its own.
  const holding = new Set(missing.some((id) => servers.get(id) === "deleted") ? await holders(true) : []);

  const found = await Promise.all(
    missing.map(async (id) => {
      const deleted = servers.get(id) === "deleted";
      const live = deleted && !holding.has(id) ? undefined : await os.nova.servers.get(id);
      if (deleted && live?.status === "SOFT_DELETED") await os.nova.servers.forceDelete(id);
      if (live && (isOurs(live, cache.context) || live.status === "UNKNOWN")) return [live];
      servers.set(id, "gone");
      return [];
    }),
  );
  return found.flat();
}

/** Those that we deleted and that have left the listing, as last seen. They may be soft-deleted, so they are not yet gone. */
async function findUnconfirmed(cache: Cloud, found: Server[]): Promise<Instance[]> {
  const { servers } = cache.context;
  const present = new Set(found.map((each) => each.id));
  const open = new Set([...servers].flatMap(([id, state]) => (state === "deleted" && !present.has(id) ? [id] : [])));
  return open.size > 0 ? (await cache.current(server)).filter(({ id }) => open.has(id)) : [];
}

export function instanceOf(live: Server, portName?: string): Instance {
  return {
    id: live.id,
    name: live.metadata[META.name] ?? portName ?? live.name,
    status: live.status,
    deleting: live.task_state === "deleting" || live.status === "SOFT_DELETED",
    zone: live.zone || undefined,
    metadata: live.metadata,
    created: live.created,
    updated: live.updated,
    size: live.flavor,
    imageID: live.image?.id,
    booted: live.status !== "ERROR" || live.launched_at !== undefined,
    fault: live.fault?.message,
    hasVolumes: live.volumes_attached.length > 0,
  };
}

function blockDevices({ imageID, volumeIDs }: ServerSpec): object[] | undefined {
  if (volumeIDs.length === 0) return undefined;
  const common = { delete_on_termination: true };
  const image = imageID
    ? [{ ...common, uuid: imageID, source_type: "image", destination_type: "local", boot_index: 0 }]
    : [];
  const volumes = volumeIDs.map((uuid, index) => ({
    ...common,
    uuid,
    source_type: "volume",
    destination_type: "volume",
    boot_index: !imageID && index === 0 ? 0 : -1,
  }));
  return [...image, ...volumes];
}

export function serverFault({ name, fault = "Nova gives no reason." }: Instance): Problem {
  if (/no valid host/i.test(fault)) {
    return error("server-not-scheduled", `Nova found no host for the server ${name}: ${fault}`, {
      hint:
        "The server group policy anti-affinity needs a separate host for each machine, including a rollout's " +
        "surge: use soft-anti-affinity, maxSurge: 0 or fewer replicas. Otherwise try another zone or flavor.",
    });
  }
  return error("server-failed", `The server ${name} is in ERROR: ${fault}`, {
    hint: "The next apply replaces it. If it fails again, ask the cloud's operator.",
  });
}
