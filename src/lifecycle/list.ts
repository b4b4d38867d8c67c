import { bastionName } from "../blueprint/names.ts";
import { withContext } from "../cluster/context.ts";
import type { Options } from "../cluster/options.ts";
import type { ClusterSummary } from "../cluster/results.ts";
import { listAnchors } from "../resources/anchor.ts";
import { META } from "../resources/marker.ts";
import { CONTROL_PLANE } from "../spec/pools.ts";
import { compareVersions } from "../spec/units.ts";

/** Every cluster in the project, whichever store holds its keys. */
export function list(options: Options = {}): Promise<{ clusters: ClusterSummary[] }> {
  return withContext("", options, async ({ os, store }) => {
    const [anchors, servers, stored] = await Promise.all([listAnchors(os), os.nova.servers.list(), store.clusterIDs()]);
    const clusters = anchors
      .filter(({ phase }) => phase !== "claimed")
      .map(({ name, id, phase, protect, destroying = false }): ClusterSummary => {
        const machines = servers
          .map(({ metadata }) => metadata)
          .filter((each) => each[META.cluster] === id && each[META.name] !== bastionName(name));
        const controlPlane = machines.filter((each) => each[META.pool] === CONTROL_PLANE);
        const version = controlPlane.flatMap((each) => each[META.version] ?? []).sort(compareVersions)[0] ?? null;
        const workers = machines.length - controlPlane.length;
        return {
          name,
          id,
          initialised: phase === "initialised",
          halfDestroyed: destroying,
          protect,
          controlPlane: controlPlane.length,
          workers,
          version,
          inStore: stored.includes(id),
        };
      });
    return { clusters: clusters.sort((a, b) => a.name.localeCompare(b.name)) };
  });
}
