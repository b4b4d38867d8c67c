import { randomUUID } from "node:crypto";
import { z } from "zod";
import { byId, type Cloud, discard, exceeds, microTime, quotasOf, schedule, shown, sum } from "./cloud.ts";
import { findImage } from "./glance.ts";
import {
  type Call,
  type OpenCall,
  ok,
  parser,
  type Reply,
  type Routes,
  refuse,
  type Service,
  unwrap,
} from "./http/api.ts";
import { fieldFilter, listBody, paginate } from "./http/lists.ts";
import { fixedUUID } from "./ids.ts";
import type { Job, Volume } from "./state.ts";

const DELETABLE = ["available", "error", "error_restoring", "error_extending", "error_managing"];

const parse = parser(({ field, reason }) => `Invalid input for field/attribute ${field}. ${reason}`);
const text = z.string().max(255);
const metadata = z.record(text.min(1), text);
const volumeSchema = z.object({
  size: z.coerce.number().int().min(1),
  name: text.nullish(),
  description: text.nullish(),
  availability_zone: text.nullish(),
  volume_type: text.nullish(),
  imageRef: text.nullish(),
  metadata: metadata.nullish(),
});
const changeSchema = z.strictObject({ name: text, description: text, metadata }).partial();

const snapshotSchema = z.object({ volume_id: text, name: text.nullish(), force: z.boolean().optional() });

const snapshotsOf = ({ id, hidden }: Volume): { id: string; volume_id: string; status: string }[] =>
  (hidden.snapshots ?? []).map((each) => ({ ...each, volume_id: id, status: "available" }));
const typeId = (name: string): string => fixedUUID(`volume type ${name}`);
const volumesOf = ({ state, project }: Call): Volume[] =>
  state.volumes.filter((volume) => volume["os-vol-tenant-attr:tenant_id"] === project);

export const findVolume = (call: Call, id: string | undefined): Volume | undefined => byId(volumesOf(call), id);

const addressed = (call: Call): Volume =>
  findVolume(call, call.params.id) ?? refuse(404, `Volume ${call.params.id} could not be found.`);

export function createVolume(call: Call, fields: z.infer<typeof volumeSchema>): Volume {
  const { volumeZones, volumeTypes } = call.cloud.profile;
  const zone = fields.availability_zone ?? volumeZones[0] ?? "";
  if (!volumeZones.includes(zone)) refuse(400, `Availability zone '${zone}' is invalid.`);
  const type =
    volumeTypes.find((name) => [name, typeId(name)].includes(fields.volume_type ?? name)) ??
    refuse(404, `Volume type with name ${fields.volume_type} could not be found.`);
  const image = fields.imageRef
    ? (findImage(call, fields.imageRef) ?? refuse(400, "Invalid image identifier or unable to access requested image."))
    : undefined;
  if (image && image.min_disk > fields.size) {
    refuse(
      400,
      `Invalid input received: Volume size ${fields.size}GB cannot be smaller than the image minDisk size ${image.min_disk}GB.`,
    );
  }
  checkQuota(call, fields.size);
  const now = microTime(call.cloud.now());
  const volume: Volume = {
    id: randomUUID(),
    name: fields.name ?? null,
    description: fields.description ?? null,
    size: fields.size,
    status: "creating",
    availability_zone: zone,
    volume_type: type,
    bootable: "false",
    metadata: fields.metadata ?? {},
    attachments: [],
    ...(image && { volume_image_metadata: { image_id: image.id, image_name: image.name } }),
    user_id: call.token.user_id,
    created_at: now,
    updated_at: now,
    "os-vol-tenant-attr:tenant_id": call.project,
    hidden: { delete_on_termination: false },
  };
  call.state.volumes.push(volume);
  schedule(call.cloud, call.cloud.delays.change, { action: "volume.create", id: volume.id });
  return volume;
}

function usage(call: Call): { volumes: number; gigabytes: number } {
  const volumes = volumesOf(call);
  return { volumes: volumes.length, gigabytes: sum(volumes.map(({ size }) => size)) };
}

function checkQuota(call: Call, size: number): void {
  const [limits, used] = [quotasOf(call.cloud, call.project), usage(call)];
  if (exceeds(limits.gigabytes, used.gigabytes + size)) {
    refuse(
      413,
      `VolumeSizeExceedsAvailableQuota: Requested volume or snapshot exceeds allowed gigabytes quota. Requested ${size}G, quota is ${limits.gigabytes}G and ${used.gigabytes}G has been consumed.`,
    );
  }
  if (exceeds(limits.volumes, used.volumes + 1)) {
    refuse(
      413,
      `VolumeLimitExceeded: Maximum number of volumes allowed (${limits.volumes}) exceeded for quota 'volumes'.`,
    );
  }
}

export function deleteVolume(cloud: Cloud, volume: Volume): void {
  volume.status = "deleting";
  schedule(cloud, cloud.delays.change, { action: "volume.delete", id: volume.id });
}

export function finishVolumeJob({ state }: Cloud, { action, id }: Job): void {
  const volume = byId(state.volumes, id);
  if (!volume) return;
  if (action === "volume.delete") discard(state.volumes, (other) => other === volume);
  if (volume.status === "creating") volume.status = "available";
  if (volume.volume_image_metadata) volume.bootable = "true";
}

function view(volume: Volume): object {
  // An attachment shows only once the server has taken the volume up.
  const attachments = volume.status === "reserved" ? [] : volume.attachments;
  return { ...shown(volume), attachments, encrypted: false, multiattach: false, snapshot_id: null };
}

function list(call: Call, show: (volume: Volume) => object): Reply {
  const fields = fieldFilter(call.query, ["name", "status", "bootable", "availability_zone"]);
  // Cinder reads this filter as a Python literal, which JSON's strings also are.
  const literal = call.query.get("metadata") ?? "{}";
  const entries = Object.entries(
    parse(metadata, JSON.parse(literal.includes('"') ? literal : literal.replaceAll("'", '"'))),
  );
  const wanted = (volume: Volume): boolean =>
    fields(volume) && entries.every(([key, value]) => volume.metadata[key] === value);
  return ok(listBody("volumes", paginate(call, volumesOf(call).reverse(), wanted), show));
}

const routes: Routes = {
  "GET /volumes": (call) => list(call, ({ id, name }) => ({ id, name })),
  "GET /volumes/detail": (call) => list(call, view),
  "GET /volumes/:id": (call) => ok({ volume: view(addressed(call)) }),
  "POST /volumes": (call) => ({
    status: 202,
    body: { volume: view(createVolume(call, parse(volumeSchema, unwrap(call.body, "volume")))) },
  }),
  "PUT /volumes/:id": (call) =>
    ok({ volume: view(Object.assign(addressed(call), parse(changeSchema, unwrap(call.body, "volume")))) }),
  "POST /volumes/:id/metadata": (call) =>
    ok({ metadata: Object.assign(addressed(call).metadata, parse(metadata, unwrap(call.body, "metadata"))) }),
  "DELETE /volumes/:id/metadata/:child"(call) {
    const { id, metadata: all } = addressed(call);
    const key = call.params.child ?? "";
    if (!Object.hasOwn(all, key)) refuse(404, `Volume ${id} has no metadata with key ${key}.`);
    delete all[key];
    return { status: 200 };
  },
  "DELETE /volumes/:id"(call) {
    const volume = addressed(call);
    if (!DELETABLE.includes(volume.status) || volume.attachments.length > 0 || volume.hidden.snapshots?.length) {
      refuse(
        400,
        `Invalid volume: Volume status must be ${DELETABLE.join(" or ")} and must not be migrating, attached, belong to a group, have snapshots, awaiting a transfer, or be disassociated from snapshots after volume transfer.`,
      );
    }
    deleteVolume(call.cloud, volume);
    return { status: 202 };
  },
  "GET /snapshots"(call) {
    const all = volumesOf(call).flatMap(snapshotsOf);
    return ok(listBody("snapshots", paginate(call, all, fieldFilter(call.query, ["volume_id"]))));
  },
  "POST /snapshots"(call) {
    const { volume_id, name = null, force } = parse(snapshotSchema, unwrap(call.body, "snapshot"));
    const volume = findVolume(call, volume_id) ?? refuse(404, `Volume ${volume_id} could not be found.`);
    if (volume.status !== "available" && !force)
      refuse(400, `Invalid volume: Volume ${volume_id} status must be available.`);
    volume.hidden.snapshots = [...(volume.hidden.snapshots ?? []), { id: randomUUID(), name }];
    return { status: 202, body: { snapshot: snapshotsOf(volume).at(-1) } };
  },
  "DELETE /snapshots/:id"(call) {
    const { id } = call.params;
    const { hidden } =
      volumesOf(call).find((each) => byId(snapshotsOf(each), id)) ?? refuse(404, `Snapshot ${id} could not be found.`);
    discard(hidden.snapshots ?? [], (each) => each.id === id);
    return { status: 202 };
  },
  "GET /types"(call) {
    const types = call.cloud.profile.volumeTypes.map((name) => ({ id: typeId(name), name, is_public: true }));
    return ok(listBody("volume_types", paginate(call, types)));
  },
  "GET /os-availability-zone": ({ cloud }) =>
    ok({
      availabilityZoneInfo: cloud.profile.volumeZones.map((zoneName) => ({ zoneName, zoneState: { available: true } })),
    }),
  "GET /limits"(call) {
    const [limits, used] = [quotasOf(call.cloud, call.project), usage(call)];
    const absolute = {
      maxTotalVolumes: limits.volumes,
      maxTotalVolumeGigabytes: limits.gigabytes,
      totalVolumesUsed: used.volumes,
      totalGigabytesUsed: used.gigabytes,
    };
    return ok({ limits: { rate: [], absolute } });
  },
  "GET /os-quota-sets/:id"(call) {
    const [limits, used] = [quotasOf(call.cloud, call.project), usage(call)];
    const entry = (key: keyof typeof used): unknown =>
      /true/i.test(call.query.get("usage") ?? "")
        ? { limit: limits[key], in_use: used[key], reserved: 0 }
        : limits[key];
    return ok({ quota_set: { id: call.project, volumes: entry("volumes"), gigabytes: entry("gigabytes") } });
  },
};

const versions = ({ root }: OpenCall): object => ({
  versions: [
    {
      id: "v3.0",
      status: "CURRENT",
      min_version: "3.0",
      version: "3.70",
      links: [{ rel: "self", href: `${root}/v3/` }],
    },
  ],
});

/** Only v3 answers, so that a client which takes `volumev2` from the catalog is found out. */
export const cinder: Service = {
  offered: (profile) => profile.volumeServices.length > 0,
  open: { "GET /": (call) => ({ status: 300, body: versions(call) }), "GET /v3": (call) => ok(versions(call)) },
  routes: Object.fromEntries(Object.entries(routes).map(([route, run]) => [route.replace(" ", " /v3/:project"), run])),
  admit: (call) => (call.params.project === call.project ? undefined : refuse(400, "Malformed request url")),
};
