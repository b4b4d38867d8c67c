// Gives an adopted cluster back. Davit's own machines leave in an ordinary rollout, and only then does the rest follow.

import { listed } from "../base/listed.ts";
import { DavitError, error, type Problem, warning } from "../base/problems.ts";
import { unreachable } from "../cluster/api-state.ts";
import { changeOf, plainChange } from "../cluster/changes.ts";
import { listResources } from "../cluster/cloud-resources.ts";
import { connectCluster } from "../cluster/connection.ts";
import { type Context, withContext } from "../cluster/context.ts";
import { NO_INTENTS } from "../cluster/decide.ts";
import { appliedSource } from "../cluster/existing.ts";
import { isStale, saveRecord, staleStore } from "../cluster/generation.ts";
import { cacheOf, explainNotFound, type Identity, identify, keysMissing, markerOf } from "../cluster/identity.ts";
import { engineOf } from "../cluster/locked.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Outcome } from "../cluster/results.ts";
import type { Check, Locked, Planner, Task } from "../cluster/task.ts";
import { deleteAll } from "../engine/delete.ts";
import { diff, type Found, survey } from "../engine/diff.ts";
import { balancerPort } from "../resources/balancer-port.ts";
import { floatingIPs } from "../resources/floating-ip.ts";
import { KINDS } from "../resources/kinds.ts";
import { isAdopted, META } from "../resources/marker.ts";
import { routerInterface } from "../resources/router.ts";
import type { Cloud, Scope } from "../resources/scope.ts";
import { securityGroup } from "../resources/security-group.ts";
import { server } from "../resources/server.ts";
import { isHalfRemoved } from "../rollout/fleet.ts";
import { runningVersions } from "../rollout/guards.ts";
import { type Command, proposer } from "../runner/propose.ts";
import { type Proposal, Runner } from "../runner/run.ts";
import type { Spec } from "../spec/cluster.ts";
import { CONTROL_PLANE } from "../spec/pools.ts";
import type { ClusterSource } from "../spec/source.ts";
import { minorOf } from "../spec/units.ts";
import type { Adoption, ClusterRecord } from "../store/record.ts";
import { removeRecord } from "../store/records.ts";
import { backupBeforeChange } from "../tasks/backup.ts";
import { removeSpentTokens } from "../tasks/join-tokens.ts";
import { rollout } from "../tasks/rollout.ts";
import { releaseImages } from "./images.ts";
import { assertSameCluster, checkKeysKept } from "./keys.ts";
import { describe, inManagement, type Management, type ManagementOptions, readObjects } from "./management.ts";
import { putBack } from "./marks.ts";
import { adopterOf, checkAdopter, unpause } from "./pause.ts";
import { plainPlan, remarks } from "./plan.ts";
import { putBackRunning } from "./running.ts";

type Adopted = ClusterRecord & { adoption: Adoption };

const ADOPTING = { adopting: true };

/** Gives a cluster back to Cluster API as it was, for as long as it has all the machines that it came with. */
export function undoAdoption(name: string, options: ManagementOptions = {}): Promise<Outcome> {
  return inManagement(options, (given) =>
    withContext(name, options, async (context) => {
      const identity = await identify(context, ADOPTING);
      const { anchor, record } = identity;
      if (!record) throw anchor ? keysMissing(context) : await explainNotFound(context);
      const management = { ...given, namespace: options.namespace ?? adopted(record).adoption.namespace };
      await assertSameCluster(management, record);
      return new Runner(context, identity, ADOPTING).run((now) => propose(context, management, now));
    }),
  );
}

function adopted(record: ClusterRecord): Adopted {
  const { adoption, name } = record;
  if (adoption && adoption.stage !== "finishing") return { ...record, adoption };
  const why = record.adopted ? "Cluster API's objects for it have been removed" : "it did not come from Cluster API";
  throw new DavitError([irreversible(name, why)]);
}

function irreversible(name: string, why: string): Problem {
  return error("adoption-irreversible", `The cluster ${name} cannot be given back: ${why}.`, {
    hint: `It stays Davit's. \`davit adopt ${name} --finish\` removes what is left of it in the management cluster.`,
  });
}

async function propose(context: Context, management: Management, identity: Identity): Promise<Proposal<Locked>> {
  const { anchor } = identity;
  if (!identity.record) throw keysMissing(context);
  const record = adopted(identity.record);
  const objects = await readObjects(management, record.name);
  const deleted = objects.members.filter(({ metadata }) => metadata.deletionTimestamp).map(describe);
  const problems = [
    ...checkAdopter(objects, adopterOf(record)),
    ...(deleted.length > 0 ? [irreversible(record.name, `Cluster API would go on to delete ${listed(deleted)}`)] : []),
    ...(isStale(record, anchor) ? [staleStore(context)] : []),
    ...(await checkKeysKept(management, record.name)),
    ...checkAddons(record),
  ];
  const rest = [
    releaseImages(management, objects, record.id),
    unpause(management, objects),
    dissolve(record),
    remarks(problems),
  ];

  if (anchor?.phase === "initialised") {
    const giveBack: Planner = async (desired, { cache }) => [await restore(context, desired.record, cache), ...rest];
    const proposal = await proposer(context, shrunk(context, record), undoing(giveBack))(identity);
    // The cluster is no longer there to be looked at afterwards.
    return { ...(proposal as Proposal<Locked>), conclude: undefined, finish: undefined };
  }
  // No apply has run on a cluster whose adoption never ended.
  if (!record.adoption.stage) record.adoption = { ...record.adoption, kubeadmConfig: undefined };
  const cache = cacheOf(context, record.id, []);
  const own = (await cache.current(server)).filter((each) => each.metadata[META.pool] && !isAdopted(each));
  if (own.length > 0) problems.push(irreversible(record.name, "it has machines of Davit's, and has lost its anchor"));
  const tasks = [await restore(context, record, cache), ...rest];
  const plan = await plainPlan(context, record, tasks);
  const marker = markerOf(record, "adopting");
  return { plan, tasks, clusterID: record.id, anchor, record, marker, open: (lease) => ({ context, lease }) };
}

/** The file with no more machines than the cluster came with. */
function shrunk(context: Context, record: ClusterRecord): ClusterSource {
  const source = appliedSource(context, record);
  const { spec } = source.cluster;
  const count = (pool: string): number => Object.values(record.adopted ?? {}).filter((each) => each === pool).length;
  const controlPlane = { ...spec.controlPlane, replicas: count(CONTROL_PLANE) as Spec["controlPlane"]["replicas"] };
  const workers = spec.workers.map((pool) => ({ ...pool, autoscaling: undefined, replicas: count(pool.name) }));
  return { ...source, cluster: { ...source.cluster, spec: { ...spec, controlPlane, workers } } };
}

function undoing(giveBack: Planner): Command {
  const ownOf = ({ machines, record }: Observed): string[] =>
    machines.map(({ machine }) => machine.name).filter((name) => !Object.hasOwn(record.adopted ?? {}, name));
  const ifAnyLeaves =
    (planner: Planner): Planner =>
    (desired, ...rest) =>
      desired.intents.leaving.length > 0 ? planner(desired, ...rest) : [];
  const ifAnswering: Planner = (desired, observed, read) =>
    observed.api.state === "up" ? removeSpentTokens(desired, observed, read) : [];
  return {
    name: "adopt --undo",
    planners: [ifAnyLeaves(backupBeforeChange), ifAnyLeaves(rollout), ifAnswering, giveBack],
    decide(observed) {
      const leaving = ownOf(observed).map((name) => ({ name, reason: "Cluster API does not know it" }));
      const { api, record } = observed;
      if (leaving.length === 0 || !("reason" in api)) return { intents: { leaving, adding: [] }, problems: [] };
      return { intents: NO_INTENTS, problems: [unreachable(record.name, api.reason)] };
    },
    checks: [checkWhole],
    leavesMachines: true,
    askKubernetes: true,
  };
}

const checkWhole: Check = async ({ record, fleet, cache }) => {
  const stands = (name: string): boolean => fleet.machines.some((each) => each.name === name && !isHalfRemoved(each));
  const ids = new Set((await survey(cache, KINDS)).map(({ live }) => live.id));
  const gone = [
    ...Object.keys(record.adopted ?? {}).filter((name) => !stands(name)),
    ...(record.adoption?.resources ?? [])
      .filter(
        ({ kind, id }) => ["network", "securityGroup", "loadBalancer", "floatingIP"].includes(kind) && !ids.has(id),
      )
      .map(({ name }) => name),
  ];
  if (gone.length > 0) return [irreversible(record.name, `it no longer has ${listed(gone)}`)];
  const isUpgraded = new Set(runningVersions(fleet).map(minorOf)).size > 1;
  return isUpgraded ? [irreversible(record.name, "a control-plane machine of a later minor version has joined")] : [];
};

function checkAddons({ cluster: { spec } }: ClusterRecord): Problem[] {
  const { cni, cloudController, cinderCSI, manifests } = spec.addons;
  const scales = spec.workers.some(({ autoscaling }) => autoscaling);
  if (cni === "none" && cloudController === "none" && !cinderCSI && manifests.length === 0 && !scales) return [];
  const message = "Add-ons that Davit has installed stay in the cluster, and so do their application credentials.";
  return [
    warning("adoption-leaves", message, { hint: "To have them removed, remove them from the file and apply first." }),
  ];
}

/** What Davit has made since the adoption. A machine's own parts go with it. */
async function findOwn(cache: Cloud, { resources }: Adoption): Promise<Found<Scope>[]> {
  const isFormer = (id: string): boolean => resources.some((each) => each.id === id);
  // These stand for a part of the router or of the balancer.
  const kinds = KINDS.filter((kind) => kind.delete && kind !== routerInterface && kind !== balancerPort);
  return (await survey(cache, kinds)).filter(({ live }) => !isFormer(live.id));
}

async function restore(context: Context, stored: ClusterRecord, cache: Cloud): Promise<Task<Locked>> {
  const { id, name, adoption } = adopted(stored);
  const shown = diff([], await findOwn(cache, adoption));
  const changes = [
    plainChange("update", "resources", name, "cluster", {
      summary: "lose Davit's marks, and get their former settings",
    }),
    ...shown
      .map((step) => changeOf(step, name))
      .filter(({ purpose, kind }) => purpose !== "machines" || kind === "serverGroup"),
  ];
  async function run({ lease }: Locked): Promise<void> {
    const save = (change: Partial<Adoption>): Promise<void> => {
      stored.adoption = { ...adoption, stage: "undoing", ...change };
      return saveRecord(context, lease, stored);
    };
    await save({});
    await lease.mark({ phase: "adopting" });
    await context.timeline.span({ title: "restore the resources' former settings" }, async () => {
      const fresh = cacheOf(context, id, []);
      const [own, cloud] = [await findOwn(fresh, adoption), await listResources(fresh)];
      const ownGroups = own.filter(({ kind }) => kind === securityGroup).map(({ live }) => live.id);
      await putBack(context, id, adoption.resources, ownGroups);
      // After the firewall, which may be what keeps the API from answering, and before a bastion goes.
      if (adoption.kubeadmConfig) {
        // A run that was cut off may have taken its mark off already.
        cloud.floatingIP ??= (await fresh.current(floatingIPs.whole)).find(
          (each) => each.name === stored.pinned.floatingIP,
        );
        const connection = await connectCluster(context, {
          source: appliedSource(context, stored),
          record: stored,
          cloud,
        });
        if (!connection) throw new DavitError([unreachable(name, "the way to it has no address")]);
        await putBackRunning(connection.kubernetes, adoption.kubeadmConfig);
        await save({ kubeadmConfig: undefined });
      }
      await deleteAll(
        engineOf(context, fresh, () => true),
        own,
      );
    });
  }
  return { changes, run };
}

function dissolve({ id, name }: ClusterRecord): Task<Locked> {
  const summary = "and Davit's copy of the keys; its backups stay";
  async function run({ context, lease }: Locked): Promise<void> {
    await lease.dissolve();
    await removeRecord(context.store, id);
  }
  return { changes: [plainChange("delete", "anchor", name, "cluster", { summary })], run };
}
