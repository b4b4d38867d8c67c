import { z } from "zod";
import { type Collection, collection, type Readable, readable } from "./collection.ts";
import { OpenStackError } from "./errors.ts";
import {
  absoluteLimits,
  id,
  list,
  nullable,
  type Quota,
  strings,
  text,
  timestamp,
  type Zone,
  zoneList,
} from "./fields.ts";
import { path, type Query, type Service } from "./service.ts";

const volume = z.object({
  id,
  name: text,
  description: text,
  status: z.string(),
  /** GiB. */
  size: z.number(),
  volume_type: nullable(z.string()),
  availability_zone: text,
  bootable: z
    .unknown()
    .optional()
    .transform((value) => String(value).toLowerCase() === "true"),
  metadata: strings,
  /** `image_id` is the image that it was made from. */
  volume_image_metadata: strings,
  attachments: list(z.object({ server_id: text, device: text })),
  created_at: timestamp,
});

const snapshot = z.object({ id, name: text, volume_id: id, status: text });
const volumeType = z.object({ id, name: text });

export type Volume = z.output<typeof volume>;

export interface Cinder {
  volumes: Omit<Collection<Volume, "imageRef" | "snapshot_id" | "source_volid">, "list"> & {
    /** `metadata` keeps the volumes that have all of these entries. */
    list(
      query?: Query | { name?: string; status?: string; limit?: number; metadata: Readonly<Record<string, string>> },
    ): Promise<Volume[]>;
    /** Sets these keys, and leaves the others. */
    setMetadata(id: string, metadata: Readonly<Record<string, string>>): Promise<void>;
    /** Succeeds too if the key is gone. */
    deleteMetadata(id: string, key: string): Promise<void>;
  };
  snapshots: Collection<z.output<typeof snapshot>, "force">;
  types: Readable<z.output<typeof volumeType>>;
  zones(): Promise<Zone[]>;
  /** By `volumes` and `gigabytes`. */
  limits(): Promise<Quota>;
}

const limits = absoluteLimits({
  volumes: ["maxTotalVolumes", "totalVolumesUsed"],
  gigabytes: ["maxTotalVolumeGigabytes", "totalGigabytesUsed"],
});

export function cinder(service: Service): Cinder {
  const shape = { path: "/volumes", listPath: "/volumes/detail", one: "volume", schema: volume, exact: ["name"] };
  const volumes = collection<Volume, string>(service, shape);
  // Before 3.46, an image that is the snapshot of a volume-backed server gives an empty volume.
  const headers = async (): Promise<Record<string, string>> => ({ "openstack-api-version": "volume 3.46" });
  const followingSnapshots = collection<Volume, string>(service.with({ headers }), shape);
  return {
    volumes: {
      ...volumes,
      create: (body) =>
        followingSnapshots.create(body).catch((thrown) => {
          if (thrown instanceof OpenStackError && thrown.status === 406) return volumes.create(body);
          throw thrown;
        }),
      setMetadata: async (id, metadata) =>
        service.write({ method: "POST", path: path`/volumes/${id}/metadata`, json: { metadata } }),
      deleteMetadata: async (id, key) =>
        service.write({ method: "DELETE", path: path`/volumes/${id}/metadata/${key}`, allow: [404] }),
      async list({ metadata, ...query } = {}) {
        const wanted = Object.entries(typeof metadata === "object" ? metadata : {});
        const found = await volumes.list({ ...query, metadata: wanted.length ? JSON.stringify(metadata) : undefined });
        // An operator can turn the filter off, and Cinder then ignores it.
        return found.filter((each) => wanted.every(([key, value]) => each.metadata[key] === value));
      },
    },
    snapshots: collection(service, { path: "/snapshots", one: "snapshot", schema: snapshot, exact: ["volume_id"] }),
    types: readable(service, { path: "/types", one: "volume_type", schema: volumeType }),
    zones: () => service.json(zoneList, { path: "/os-availability-zone" }),
    limits: () => service.json(limits, { path: "/limits" }),
  };
}
