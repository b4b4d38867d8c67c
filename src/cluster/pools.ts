import { DavitError, type Problem } from "../base/problems.ts";
import { splitName, stemOf } from "../blueprint/names.ts";
import type { ShapedPool } from "../blueprint/resolved.ts";
import { poolShape } from "../blueprint/shape.ts";
import { machineOf } from "../resources/marker.ts";
import type { PoolTarget } from "../rollout/fleet.ts";
import type { MachineFile } from "../spec/machine.ts";
import { type Pool, pathOf, poolsOf } from "../spec/pools.ts";
import type { ClusterSource } from "../spec/source.ts";
import type { ClusterRecord } from "../store/record.ts";
import type { Context } from "./context.ts";
import { readContent } from "./local-files.ts";
import type { MachineState } from "./machine-state.ts";

/** The pools with their files read. A file that cannot be read goes to `problems`. */
export function readPools(
  { env, options }: Context,
  source: ClusterSource,
  id: string,
  problems: Problem[],
): Promise<ShapedPool[]> {
  async function read(pool: Pool, { contentFrom, ...file }: MachineFile, index: number): Promise<MachineFile> {
    if (!contentFrom) return file;
    const content = await readContent({ directory: source.directory, env, options }, contentFrom).catch((thrown) => {
      if (!(thrown instanceof DavitError)) throw thrown;
      problems.push(...thrown.problems.map((each) => ({ ...each, path: [...pathOf(pool, "files"), index] })));
      return "";
    });
    return { ...file, content };
  }
  const { spec } = source.cluster;
  return Promise.all(
    poolsOf(spec).map(async (written) => {
      const files =
        written.files && (await Promise.all(written.files.map((file, index) => read(written, file, index))));
      const pool = { ...written, files };
      return { ...pool, shape: poolShape(id, spec, pool) };
    }),
  );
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
