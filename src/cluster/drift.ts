// How each server differs from the file. A server carries only hashes. The values behind them come from the file that
// was last applied, or from the record's notes, and one counts only where the hash bears it out.

import { groupBy } from "../base/node20.ts";
import { Secret } from "../base/secret.ts";
import { otherFlavorOf } from "../blueprint/flavors.ts";
import { type FieldEdit, methodOf, type UpdateMethod } from "../blueprint/in-place.ts";
import { bastionName } from "../blueprint/names.ts";
import type { ShapedPool } from "../blueprint/resolved.ts";
import {
  bastionSettings,
  type Hasher,
  isHashOf,
  meansTheSame,
  poolSettings,
  type Shape,
  type ShapeValues,
  shapeOf,
} from "../blueprint/shape.ts";
import { inquiry } from "../preflight/refs.ts";
import { isAdopted, META } from "../resources/marker.ts";
import type { Instance } from "../resources/server.ts";
import { poolsOf } from "../spec/pools.ts";
import { type ClusterRecord, type HashedValue, hashKeyOf } from "../store/record.ts";
import { listResources } from "./cloud-resources.ts";
import type { Context } from "./context.ts";
import type { Observed } from "./observe.ts";
import { contentKey, type ReadPools } from "./pools.ts";
import { namesWhatItHas } from "./same-refs.ts";

/** A field whose hash on a server is not the one that a new server would get. */
export interface Setting extends FieldEdit {
  /** The server's. Empty if it has none. */
  hash: string;
  /** False where the two mean the same. */
  changed: boolean;
  method: UpdateMethod;
}

export interface ServerDrift {
  settings: Setting[];
  /** Whether the server can take every change while it runs. */
  inPlace: boolean;
}

/** What the file wants of a pool's servers, or of the bastion. */
interface Template {
  pool?: ShapedPool;
  settings: ShapeValues;
  shape: Shape;
  applied?: ShapeValues;
  /** Most servers of a pool are alike, and are judged once. */
  judged: Map<string, Setting>;
}

type Known = Pick<Observed, "source" | "record" | "cache" | "keyless">;

export function hasherOf({ record, keyless }: Pick<Observed, "record" | "keyless">): Hasher {
  return { clusterID: record.id, key: keyless ? undefined : hashKeyOf(record) };
}

/** It asks the cloud only about refs that have been edited. What it returns is pure, and serves for the whole run. */
export async function readDrift(
  { os }: Context,
  known: Known,
  file: ReadPools,
): Promise<(server: Instance) => ServerDrift> {
  const comparison = new Comparison(known, file);
  const [cloud, questions, hasher] = [await listResources(known.cache), inquiry(os), hasherOf(known)];
  const edited = cloud.servers.flatMap((server) =>
    comparison.of(server).settings.flatMap((setting) => (setting.changed ? [{ server, setting }] : [])),
  );
  await Promise.all(
    edited.map(async ({ server, setting }) => {
      if (await namesWhatItHas({ inquiry: questions, hasher, cloud, server }, setting))
        comparison.accept(server, setting);
    }),
  );
  return (server) => comparison.of(server);
}

class Comparison {
  readonly #known: Known;
  readonly #pools: Map<string, Template>;
  readonly #bastion: Template;
  readonly #notes: Map<string, HashedValue>;
  readonly #accepted = new Set<string>();

  constructor(known: Known, { pools, contents }: ReadPools) {
    const { record, source } = known;
    const applied = appliedSettings(record, contents);
    const settings = bastionSettings(source.cluster.spec);
    const shape = shapeOf(hasherOf(known), settings);
    this.#known = known;
    this.#pools = new Map(
      pools.map((pool) => [
        pool.name,
        { pool, settings: pool.settings, shape: pool.shape, applied: applied.get(pool.name), judged: new Map() },
      ]),
    );
    this.#bastion = { settings, shape, applied: bastionSettings(record.cluster.spec), judged: new Map() };
    this.#notes = new Map(record.hashed?.flatMap((note) => note.servers.map((id) => [keyOf(id, note), note] as const)));
  }

  /** The edit only spells the server's refs in another way. */
  accept({ id }: Instance, setting: Setting): void {
    this.#accepted.add(keyOf(id, setting));
  }

  of(server: Instance): ServerDrift {
    const { id, name, metadata } = server;
    const isBastion = name === bastionName(this.#known.record.name);
    // A server in a cell that is down shows no metadata, and must not look outdated for that.
    const template = isBastion && metadata[META.cluster] ? this.#bastion : this.#pools.get(metadata[META.pool] ?? "");
    if (!template) return { settings: [], inPlace: false };
    // A change that was cut off may have been made or not, whatever the hash says.
    const unsure = metadata[META.changing]?.split(",") ?? [];
    const hashed = Object.keys(metadata).filter((key) => key.startsWith(META.shape));
    const fields = new Set([...Object.keys(template.settings), ...hashed.map((key) => key.slice(META.shape.length))]);
    const settings = [...fields].flatMap((field): Setting[] => {
      const hash = metadata[META.shape + field] ?? "";
      if (hash === (template.shape[META.shape + field] ?? "") && !unsure.includes(field)) return [];
      if (field === "flavor" && otherFlavorOf(template.pool, server)) return [];
      const setting = this.#judge(template, server, { field, hash });
      if (unsure.includes(field)) return [setting.changed ? setting : { ...setting, changed: true }];
      return [
        this.#accepted.has(keyOf(id, setting))
          ? { ...setting, had: { value: setting.wanted }, changed: false }
          : setting,
      ];
    });
    const inPlace = !isAdopted(server) && settings.every(({ changed, method }) => !changed || method !== "replace");
    return { settings, inPlace };
  }

  #judge(
    { pool, settings, applied, judged }: Template,
    server: Instance,
    { field, hash }: Pick<Setting, "field" | "hash">,
  ): Setting {
    const note = this.#notes.get(keyOf(server.id, { field, hash }));
    const key = keyOf(note?.servers[0] ?? "", { field, hash });
    const earlier = judged.get(key);
    if (earlier) return earlier;

    const wanted = settings[field];
    const fits = ({ value }: { value: unknown }): boolean => isHashOf(hasherOf(this.#known), hash, field, value);
    const noted = note && { value: note.value && JSON.parse(note.value.reveal()) };
    const guesses = [applied?.[field], undefined, shownBy(server)[field]].map((value) => ({ value }));
    const had = [{ value: wanted }].find(fits) ?? noted ?? guesses.find(fits);
    const edit = { field, had, wanted };
    // Only what is known can be taken off a machine. A plan with no store assumes that the record knows.
    const method = pool && (had || this.#known.keyless) ? methodOf(edit, pool) : "replace";
    const setting = { ...edit, hash, method, changed: !had || !meansTheSame(field, had.value, wanted) };
    judged.set(key, setting);
    return setting;
  }
}

function keyOf(serverID: string, { field, hash }: Pick<Setting, "field" | "hash">): string {
  return `${serverID} ${field} ${hash}`;
}

/** The values that Nova suggests. */
function shownBy({ metadata, size }: Instance): ShapeValues {
  return { version: metadata[META.version], image: metadata[META.image], flavor: size?.original_name ?? size?.id };
}

/** By pool. A record of format 1 has no contents, and today's may still be those. */
function appliedSettings(
  { cluster: { spec }, contents }: ClusterRecord,
  today: ReadPools["contents"],
): Map<string, ShapeValues> {
  return new Map(
    poolsOf(spec).map((pool) => {
      const files = pool.files?.map((file) =>
        file.contentFrom ? { ...file, content: (contents ?? today)[contentKey(file.contentFrom)]?.reveal() } : file,
      );
      return [pool.name, poolSettings(spec, { ...pool, files })];
    }),
  );
}

/** The notes that the record needs once it holds the new file. */
export function hashedValues({ cloud, expected, record }: Observed): HashedValue[] | undefined {
  const known = cloud.servers.flatMap((server) =>
    (expected.driftOf?.(server).settings ?? []).flatMap(({ field, hash, had }) =>
      had ? [{ field, hash, had, id: server.id }] : [],
    ),
  );
  const notes = [...groupBy(known, ({ field, hash }) => `${field} ${hash}`).values()].flatMap((alike) =>
    [...groupBy(alike, ({ had }) => had.value)].map(([value, [first, ...others]]): HashedValue => {
      const { field = "", hash = "", id = "" } = first ?? {};
      const servers = [id, ...others.map((each) => each.id)].sort();
      return { field, hash, value: value === undefined ? undefined : new Secret(JSON.stringify(value)), servers };
    }),
  );
  // A server in a cell that is down keeps its notes.
  const silent = new Set(cloud.servers.flatMap(({ id, metadata }) => (metadata[META.cluster] ? [] : [id])));
  const kept = (record.hashed ?? []).map((note) => ({ ...note, servers: note.servers.filter((id) => silent.has(id)) }));
  const all = [...notes, ...kept.filter(({ servers }) => servers.length > 0)];
  return all.length > 0 ? all : undefined;
}
