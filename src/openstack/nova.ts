import { z } from "zod";
import { type Collection, collection, type Readable, readable, under } from "./collection.ts";
import {
  absoluteLimits,
  id,
  list,
  nullable,
  optional,
  type Quota,
  strings,
  text,
  timestamp,
  type Zone,
  zoneList,
} from "./fields.ts";
import { microversionHeaders, microversionMinor, negotiate } from "./microversion.ts";
import { allPages } from "./paging.ts";
import { once, path, type Service } from "./service.ts";

// Nearly everything is optional: a server in a cell that is down comes as its id and the status UNKNOWN.
const server = z
  .object({
    id,
    name: text,
    status: z.string(),
    description: text,
    tenant_id: text,
    metadata: strings,
    tags: list(z.string()),
    created: timestamp,
    updated: timestamp,
    key_name: nullable(z.string()),
    hostId: text,
    locked: optional(z.boolean()),
    fault: optional(z.object({ code: optional(z.number()), message: text })),
    /** Not set for a server that boots from a volume. */
    image: optional(z.union([z.object({ id }), z.unknown().transform(() => undefined)])),
    /** Its id before microversion 2.47, and the other fields from then on. */
    flavor: z
      .object({
        id: z.coerce.string(),
        original_name: z.string(),
        vcpus: z.number(),
        ram: z.number(),
        disk: z.number(),
      })
      .partial()
      .default({}),
    addresses: z.record(z.string(), z.array(z.object({ addr: z.string() }))).default({}),
    "OS-EXT-AZ:availability_zone": text,
    "OS-EXT-STS:task_state": nullable(z.string()),
    "OS-SRV-USG:launched_at": timestamp,
    "os-extended-volumes:volumes_attached": list(z.object({ id, delete_on_termination: optional(z.boolean()) })),
  })
  .transform(
    ({
      "OS-EXT-AZ:availability_zone": zone,
      "OS-EXT-STS:task_state": task_state,
      "OS-SRV-USG:launched_at": launched_at,
      "os-extended-volumes:volumes_attached": volumes_attached,
      ...plain
    }) => ({ ...plain, zone, task_state, launched_at, volumes_attached }),
  );

const flavor = z.object({
  id: z.coerce.string(),
  name: z.string(),
  vcpus: z.number(),
  /** MiB. */
  ram: z.number(),
  /** GiB; 0 needs a root volume. */
  disk: z.number(),
  extra_specs: strings,
});

const keypairFields = z
  .object({ name: z.string(), public_key: text, fingerprint: text })
  .transform((fields) => ({ ...fields, id: fields.name }));
// In a list, each keypair is wrapped once more.
const keypair = z.union([keypairFields, under("keypair", keypairFields)]);

const serverGroup = z
  .object({ id, name: text, policy: text, policies: list(z.string()), members: list(z.string()) })
  .transform(({ policy, policies, ...rest }) => ({ ...rest, policy: policy || (policies[0] ?? "") }));

export type Server = z.output<typeof server>;
export type Flavor = z.output<typeof flavor>;
export type ServerGroup = z.output<typeof serverGroup>;
type Keypair = z.output<typeof keypair>;

interface NewServer {
  name: string;
  flavorRef: string;
  imageRef?: string;
  networks?: readonly object[];
  block_device_mapping_v2?: readonly object[];
  availability_zone?: string;
  key_name?: string;
  /** Base64. */
  user_data?: unknown;
  config_drive?: boolean;
  metadata?: Readonly<Record<string, string>>;
  /** From 2.19. */
  description?: string;
  /** From 2.52. */
  tags?: readonly string[];
  /** From 2.90. */
  hostname?: string;
}

export interface Nova {
  /** Whether requests are made at this microversion or a later one. Nova is asked once. */
  supports(microversion: string): Promise<boolean>;
  /** Beware that the filter `name` is a regular expression, and that Nova ignores `tags` before 2.26. */
  servers: Omit<Collection<Server>, "create"> & {
    create(body: NewServer, schedulerHints?: { group?: string; [hint: string]: unknown }): Promise<{ id: string }>;
    start(id: string): Promise<void>;
    stop(id: string): Promise<void>;
    reboot(id: string, type?: "SOFT" | "HARD"): Promise<void>;
    /** Deletes at once, where the cloud would keep a deleted server for a while. Succeeds too if it is gone. */
    forceDelete(id: string): Promise<void>;
    attachPort(id: string, portID: string): Promise<void>;
    /** Only begins it. Succeeds too if the server does not have the port. */
    detachPort(id: string, portID: string): Promise<void>;
    /** Sets these keys, and leaves the others. */
    setMetadata(id: string, metadata: Readonly<Record<string, string>>): Promise<void>;
    /** Removes all keys but these. */
    replaceMetadata(id: string, metadata: Readonly<Record<string, string>>): Promise<void>;
    /** Replaces all tags. From 2.26. */
    setTags(id: string, tags: readonly string[]): Promise<void>;
    /** Succeeds too if the key is gone. */
    deleteMetadata(id: string, key: string): Promise<void>;
    consoleLog(id: string, lines?: number): Promise<string>;
  };
  flavors: Readable<Flavor>;
  /** A keypair's id is its name. */
  keypairs: Omit<Collection<Keypair>, "update">;
  serverGroups: Pick<Collection<ServerGroup>, "get" | "delete"> & {
    list(): Promise<ServerGroup[]>;
    create(group: { name: string; policy: string }): Promise<ServerGroup>;
  };
  zones(): Promise<Zone[]>;
  /** By `instances`, `cores`, `ram` (MiB), `server_groups`, and `server_group_members` (in each group). */
  limits(): Promise<Quota>;
}

const created = under("server", z.object({ id }));
const consoleOutput = under("output", text);
const groupList = under("server_groups", z.array(serverGroup));
const limits = absoluteLimits({
  instances: ["maxTotalInstances", "totalInstancesUsed"],
  cores: ["maxTotalCores", "totalCoresUsed"],
  ram: ["maxTotalRAMSize", "totalRAMUsed"],
  server_groups: ["maxServerGroups", "totalServerGroupsUsed"],
  server_group_members: ["maxServerGroupMembers"],
});

/** Under unified limits, one that nobody has set reads as 0. Since 2025.1 that forbids nothing, except for servers. */
function withoutDoubtfulZeros(quota: Quota): Quota {
  return Object.fromEntries(Object.entries(quota).filter(([name, each]) => name === "instances" || each?.limit !== 0));
}

export function nova(unversioned: Service): Nova {
  const minors = once(() => negotiate(unversioned));
  const supports = async (microversion: string): Promise<boolean> =>
    (await minors()).spoken >= microversionMinor(microversion);
  const service = unversioned.with({ headers: async () => microversionHeaders((await minors()).spoken) });
  const action = (id: string, json: object) => ({ method: "POST", path: path`/servers/${id}/action`, json }) as const;

  // Server groups come with no link to a next page. But one cap holds for all of Nova's lists, so a page
  // that is shorter than another one seen is the last.
  let longestPage = 1;
  const onPage = (size: number): void => {
    longestPage = Math.max(longestPage, size);
  };
  function listGroups(): Promise<ServerGroup[]> {
    const seen = new Set<string>();
    return allPages(service, async (position) => {
      const items = await service.json(groupList, { path: "/os-server-groups", query: position });
      onPage(items.length);
      const more = items.length >= longestPage && items.some(({ id }) => !seen.has(id));
      for (const { id } of items) seen.add(id);
      return { items, next: more ? { offset: Number(position.offset ?? 0) + items.length } : undefined };
    });
  }
  const groups = collection<ServerGroup, "policies">(service, {
    path: "/os-server-groups",
    one: "server_group",
    schema: serverGroup,
  });

  return {
    supports,
    servers: {
      ...collection(service, { path: "/servers", listPath: "/servers/detail", one: "server", schema: server, onPage }),
      create(body, hints = {}) {
        const hinted = Object.values(hints).some((hint) => hint !== undefined);
        const json = { server: body, ...(hinted && { "os:scheduler_hints": hints }) };
        return service.json(created, { method: "POST", path: "/servers", json });
      },
      start: async (id) => service.write(action(id, { "os-start": null })),
      stop: async (id) => service.write(action(id, { "os-stop": null })),
      reboot: async (id, type = "SOFT") => service.write(action(id, { reboot: { type } })),
      forceDelete: async (id) => service.write({ ...action(id, { forceDelete: null }), allow: [404] }),
      attachPort: async (id, port_id) =>
        service.write({
          method: "POST",
          path: path`/servers/${id}/os-interface`,
          json: { interfaceAttachment: { port_id } },
        }),
      detachPort: async (id, portID) =>
        service.write({ method: "DELETE", path: path`/servers/${id}/os-interface/${portID}`, allow: [404] }),
      setMetadata: async (id, metadata) =>
        service.write({ method: "POST", path: path`/servers/${id}/metadata`, json: { metadata } }),
      replaceMetadata: async (id, metadata) =>
        service.write({ method: "PUT", path: path`/servers/${id}/metadata`, json: { metadata } }),
      setTags: async (id, tags) => service.write({ method: "PUT", path: path`/servers/${id}/tags`, json: { tags } }),
      deleteMetadata: async (id, key) =>
        service.write({ method: "DELETE", path: path`/servers/${id}/metadata/${key}`, allow: [404] }),
      consoleLog: async (id, lines) =>
        service.json(consoleOutput, {
          ...action(id, { "os-getConsoleOutput": { length: lines } }),
          readOnly: true,
          dispensable: true,
        }),
    },
    flavors: readable(service, {
      path: "/flavors",
      listPath: "/flavors/detail",
      one: "flavor",
      schema: flavor,
      onPage,
    }),
    keypairs: collection(service, { path: "/os-keypairs", one: "keypair", schema: keypair }),
    serverGroups: {
      list: listGroups,
      get: groups.get,
      delete: groups.delete,
      create: async ({ name, policy }) =>
        groups.create((await supports("2.64")) ? { name, policy } : { name, policies: [policy] }),
    },
    zones: () => service.json(zoneList, { path: "/os-availability-zone" }),
    async limits() {
      const quota = await service.json(limits, { path: "/limits" });
      return (await minors()).offered >= microversionMinor("2.100") ? withoutDoubtfulZeros(quota) : quota;
    },
  };
}
