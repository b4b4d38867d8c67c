import { DavitError, error, type Problem } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import { splitName, stemOf } from "../blueprint/names.ts";
import type { ShapedPool } from "../blueprint/resolved.ts";
import { type Hasher, poolSettings, shapeOf } from "../blueprint/shape.ts";
import { machineOf } from "../resources/marker.ts";
import type { PoolTarget } from "../rollout/fleet.ts";
import type { ContentSource } from "../spec/addons.ts";
import type { MachineFile } from "../spec/machine.ts";
import { type Pool, pathOf, poolsOf } from "../spec/pools.ts";
import type { ClusterSource } from "../spec/source.ts";
import type { ClusterRecord } from "../store/record.ts";
import type { Context } from "./context.ts";
import { readContent } from "./local-files.ts";
import type { MachineState } from "./machine-state.ts";
import type { Observed } from "./observe.ts";

/** A file's pools, with their `contentFrom` entries read. Those stay, and mark the contents as secret. */
export interface ReadPools {
  pools: ShapedPool[];
  /** By source, as the record keeps them. */
  contents: Record<string, Secret>;
  problems: Problem[];
}

export async function readPools({ env, options }: Context, source: ClusterSource, hasher: Hasher): Promise<ReadPools> {
  const { spec } = source.cluster;
  const contents = new Map<string, Secret>();
  const problems: Problem[] = [];
  async function read(pool: Pool, file: MachineFile, index: number): Promise<MachineFile> {
    const { contentFrom } = file;
    if (!contentFrom) return file;
    const key = contentKey(contentFrom);
    const content =
      source.contents?.[key]?.reveal() ??
      (await readContent({ directory: source.directory, env, options }, contentFrom).catch((thrown) => {
        if (!(thrown instanceof DavitError)) throw thrown;
        problems.push(...thrown.problems.map((each) => ({ ...each, path: [...pathOf(pool, "files"), index] })));
        return "";
      }));
    contents.set(key, new Secret(content));
    return { ...file, content };
  }
  const pools = await Promise.all(
    poolsOf(spec).map(async (written) => {
      const files =
        written.files && (await Promise.all(written.files.map((file, index) => read(written, file, index))));
      const pool = { ...written, files };
      const settings = poolSettings(spec, pool);
      const otherFlavors = pool.autoscaling?.flavors
        ?.filter((flavor) => flavor !== pool.flavor)
        .map((flavor) => ({ flavor, shape: shapeOf(hasher, { ...settings, flavor }) }));
      return { ...pool, settings, shape: shapeOf(hasher, settings), otherFlavors };
    }),
  );
  // In one order, whichever was read first, so that the record does not change for that.
  return { pools, problems, contents: Object.fromEntries([...contents].sort(([a], [b]) => (a < b ? -1 : 1))) };
}

export function contentKey({ file, env, secret }: ContentSource): string {
  return file ? `file:${file}` : secret ? `secret:${secret.name}/${secret.key}` : `env:${env}`;
}

/** A record of format 1 has no contents, so they are read again. The machines' hashes tell if they are still those applied. */
export function checkAppliedContents({ source, record, machines }: Observed): Problem[] {
  if (record.contents) return [];
  return poolsOf(source.cluster.spec).flatMap((pool) => {
    const own = machines.filter(({ machine, standing }) => standing && machine.pool === pool.name);
    const edited = own.length > 0 && own.every(({ machine }) => machine.outdated.includes("files"));
    if (!edited || !pool.files?.some(({ contentFrom }) => contentFrom)) return [];
    const message = `A \`contentFrom\` of the pool ${pool.name} has been edited since it was applied, and new machines would get the edit.`;
    return [error("content-not-applied", message, { hint: "Revert that edit, or apply the cluster's file first." })];
  });
}

export function targetsOf(record: ClusterRecord, pools: readonly Pool[], { cloud, fleet }: MachineState): PoolTarget[] {
  // A port or volume that an interrupted run made is taken over by the machine of its name. One that has served is not.
  const used = [
    ...fleet.machines,
    ...cloud.ports.filter((each) => each.device_id),
    ...cloud.volumes.filter((each) => !["available", "creating", "downloading"].includes(each.status)),
  ].flatMap(({ name }) => splitName(machineOf(name)) ?? []);
  return pools.map(({ name, role, replicas, version, maxSurge, maxUnavailable, zones }) => {
    const stem = stemOf(record.name, name);
    const lastNumber = used.reduce(
      (last, each) => (each.stem === stem ? Math.max(last, each.number) : last),
      record.retired[name] ?? 0,
    );
    return { name, role, stem, replicas, version, maxSurge, maxUnavailable, zones, lastNumber };
  });
}
