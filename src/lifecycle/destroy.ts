import { planHash } from "../cluster/changes.ts";
import { type Context, located, type Target, withContext } from "../cluster/context.ts";
import { type Identity, identify } from "../cluster/identity.ts";
import { observeMachines } from "../cluster/machine-state.ts";
import type { DestroyOptions } from "../cluster/options.ts";
import type { Change, Outcome, Plan } from "../cluster/results.ts";
import type { Locked } from "../cluster/task.ts";
import { topologyOf } from "../cluster/topology.ts";
import { type Proposal, Runner } from "../runner/run.ts";
import { poolsOf } from "../spec/pools.ts";
import { markInherited } from "../tasks/inherited.ts";
import { planKeptVolumes, rememberVolumes } from "../tasks/kept-volumes.ts";
import { backupBeforeDestroy } from "../tasks/last-backup.ts";
import {
  type DestroyPlanner,
  deleteAddons,
  deleteAnchorAndKeys,
  deleteResources,
  markDestroying,
  observeRemains,
} from "../tasks/teardown.ts";

const PLANNERS: DestroyPlanner[] = [
  backupBeforeDestroy,
  markInherited,
  markDestroying,
  deleteAddons,
  deleteResources,
  rememberVolumes,
  deleteAnchorAndKeys,
];
const FORGIVING = { forgiving: true };

/** What `destroy` would delete. It writes nothing. */
export function planDestroy(target: Target, options: DestroyOptions = {}): Promise<Plan> {
  return withContext(target, options, async (context) => {
    return (await propose(context, await identify(context, FORGIVING), options)).plan;
  });
}

/** Deletes all that is the cluster's, and puts back what it borrowed. It needs neither the store nor Kubernetes. */
export function destroy(target: Target, options: DestroyOptions = {}): Promise<Outcome> {
  return withContext(target, options, async (context) => {
    const runner = new Runner(context, await identify(context, FORGIVING), FORGIVING);
    return runner.run((identity) => propose(context, identity, options));
  });
}

async function propose(context: Context, identity: Identity, options: DestroyOptions): Promise<Proposal<Locked>> {
  const { name, source } = context;
  const remains = await observeRemains(context, identity, options);
  const { id, anchor, record, claims, cache } = remains;
  const kept = options.deleteVolumes && !id && claims.length === 0 ? await planKeptVolumes(context) : undefined;
  const tasks = kept?.tasks ?? (await Promise.all(PLANNERS.map((planner) => planner(remains, context)))).flat();
  const spec = record?.cluster.spec;
  const state = await observeMachines(cache, { name, spec, pools: spec ? poolsOf(spec) : [] });
  const network = { cidrs: state.cloud.subnets.map(({ cidr }) => cidr) };
  const place = ({ purpose }: Change): number => ["addons", "cluster"].indexOf(purpose);
  const changes = tasks.flatMap((task) => task.changes).sort((a, b) => place(a) - place(b));
  const problems = located(
    tasks.flatMap((task) => task.problems ?? []),
    source,
  );
  const plan = {
    name,
    problems,
    changes,
    quota: [],
    hash: planHash(id, changes),
    ...topologyOf({ id, name, record, network }, state),
  };
  // An anchor that is made only to hold the lease must not protect what is already gone.
  const unprotected = record && {
    ...record,
    cluster: { ...record.cluster, spec: { ...record.cluster.spec, protect: false } },
  };
  // A claim whose creator died serves for the lease as well as an anchor does.
  return {
    plan,
    tasks,
    clusterID: id,
    anchor: anchor ?? claims[0],
    record: unprotected,
    marker: kept?.marker,
    open: (lease) => ({ context, lease }),
  };
}
