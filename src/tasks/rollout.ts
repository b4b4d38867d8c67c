// Adds and removes machines, by taking the rollout's steps until there is none left.

import { SECOND } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { poll, type Round } from "../base/poll.ts";
import { DavitError } from "../base/problems.ts";
import { createLabel } from "../bootstrap/labels.ts";
import { machineChanges } from "../cluster/changes.ts";
import { withDataVolumes } from "../cluster/data-volumes.ts";
import type { Desired } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import { isInitialised, type Observed } from "../cluster/observe.ts";
import { outdatedFields } from "../cluster/outdated.ts";
import { targetsOf } from "../cluster/pools.ts";
import type { Change } from "../cluster/results.ts";
import { newcomersOf, without } from "../cluster/sizes.ts";
import type { Planner } from "../cluster/task.ts";
import { pollDelay } from "../engine/cache.ts";
import { listBoundVolumes } from "../kubernetes/local-volumes.ts";
import { NodeWatch } from "../kubernetes/node-watch.ts";
import { followingServers } from "../resources/server-listing.ts";
import { faultOf, type Machine, type NewMachine, type PoolTarget, votes } from "../rollout/fleet.ts";
import { next, type Step } from "../rollout/next.ts";
import { poolsOf } from "../spec/pools.ts";
import { phaseChange } from "./anchor.ts";
import { BootWatch } from "./boot-watch.ts";
import { checkLosses, lossesOn, lossesText, readPodsOn } from "./drain.ts";
import { prepareTakeover } from "./handover.ts";
import { JoinTokens } from "./join-tokens.ts";
import { writeKubeadmConfig } from "./kubeadm-config.ts";
import { approveAndRefresh } from "./kubelet-certificates.ts";
import { removeMachines, withdrawFromEtcd } from "./remove-machines.ts";
import { noteStep } from "./size-notes.ts";
import { syncNodes } from "./sync-nodes.ts";

const SERVERS_EVERY = 10 * SECOND;
const NODES_EVERY = 3 * SECOND;
/** With fewer machines, whole listings cost no more than following their changes. */
const MANY = 20;

/** Before Kubernetes has ever answered, all machines boot at once. This ends when their servers are active. */
export const firstBoot: Planner = (desired, observed) =>
  isInitialised(observed) || desired.deferred ? [] : [{ changes: rolloutChanges(desired, observed), run: roll }];

/** For a run that stops at the servers, and was cut off while they were being built. */
export const awaitServers: Planner = (_, { anchor, fleet }) => {
  const building = anchor && fleet.machines.some(({ server }) => server === "building");
  return building ? [{ changes: [phaseChange(anchor, "servers active")], run: async () => {} }] : [];
};

/** After a first boot, all that is left is to wait for the machines to join. */
export const rollout: Planner = async (desired, observed, read) => {
  const { api, fleet, machines } = observed;
  if (api.state !== "up") return [{ changes: fleet.online ? rolloutChanges(desired, observed) : [], run: roll }];
  const leavingNames = new Set(desired.intents.leaving.map(({ name }) => name));
  const leaving = machines.filter(({ machine }) => leavingNames.has(machine.name));
  const volumes = leaving.length > 0 ? await listBoundVolumes(api.connection.kubernetes) : [];
  const drains = await Promise.all(
    leaving.map(async (seen) => ({ seen, losses: lossesOn(seen, await readPodsOn(read, seen.machine.name), volumes) })),
  );
  const lost = new Map(drains.map(({ seen, losses }) => [seen.machine.name, lossesText(losses)]));
  const changes = rolloutChanges(desired, observed).map((change) =>
    lost.get(change.name) ? { ...change, reason: `${change.reason}; loses ${lost.get(change.name)}` } : change,
  );
  const { forceDrain } = read.context.options;
  const problems = drains.flatMap(({ seen, losses }) => checkLosses(seen, fleet, losses, forceDrain));
  return [{ changes, problems, run: roll }];
};

export function rolloutChanges({ intents, resolved }: Desired, observed: Observed): Change[] {
  const byName = new Map(observed.machines.map((seen) => [seen.machine.name, seen]));
  const changes = machineChanges(intents, resolved, (name) => {
    const seen = byName.get(name);
    return seen && outdatedFields(seen, observed);
  });
  return withDataVolumes(changes, observed.cloud.volumes);
}

function nextStep({ desired, observed, state, toAdd }: LockedCluster): Step {
  const { intents, resolved } = desired;
  const [fleet, targets] = without(newcomersOf(resolved.spec, intents, state), state.fleet, desired.targets);
  return next(fleet, [...targets, ...removedPools(targets, observed)], { ...intents, adding: toAdd });
}

/** They go within the bounds that they had. One that the record has lost too goes one machine at a time. */
function removedPools(targets: PoolTarget[], observed: Observed): PoolTarget[] {
  const removed = poolsOf(observed.record.cluster.spec).filter(
    ({ name }) => !targets.some((each) => each.name === name),
  );
  return targetsOf(observed.record, removed, observed).map((target) => ({ ...target, replicas: 0 }));
}

function roll(cluster: LockedCluster): Promise<void> {
  const work = (): Promise<void> => takeSteps(cluster);
  return isLarge(cluster) ? followingServers(cluster.observed.cache.context, work) : work();
}

function isLarge({ state, toAdd }: LockedCluster): boolean {
  return state.machines.length + toAdd.length >= MANY;
}

async function takeSteps(cluster: LockedCluster): Promise<void> {
  const watch = new BootWatch(cluster);
  const tokens = cluster.connection && new JoinTokens(cluster);
  await approveAndRefresh(cluster);
  for (let step = nextStep(cluster); step.do !== "finish"; step = nextStep(cluster)) {
    await cluster.admitToBalancer();
    if (step.do === "stop") throw new DavitError([step.problem]);
    if (step.do === "wait") {
      await waitForChange(cluster, step.machines, watch, tokens).catch(async (thrown) => {
        if (thrown instanceof DavitError) await withdrawSecondVote(cluster, watch.failed, tokens);
        throw thrown;
      });
      continue;
    }
    // A drain may need the machines that were made before it.
    await tokens?.admit(cluster.state);
    if (step.do === "remove" && cluster.connection) await prepareTakeover(cluster);
    await noteStep(cluster, step);
    await (step.do === "add" ? addMachines(cluster, step.machines, tokens) : removeMachines(cluster, step.machines));
    await approveAndRefresh(cluster);
  }
  await cluster.admitToBalancer();
  await keepUp(cluster, tokens);
}

/** Of two members etcd needs both. A failed machine may well be deleted by hand, so it must not be left as the second. */
async function withdrawSecondVote(cluster: LockedCluster, names: Set<string>, tokens?: JoinTokens): Promise<void> {
  const { connection, state } = cluster;
  const { machines, foreignMembers } = state.fleet;
  const failed = machines.filter(({ name, role, node }) => names.has(name) && role === "controlPlane" && !node);
  const others = machines.filter((each) => !failed.includes(each) && votes(each));
  if (!connection || failed.length === 0 || others.length + foreignMembers.length !== 1) return;
  for (const seen of state.machines) if (failed.includes(seen.machine)) await tokens?.suspend(seen);
  for (const machine of failed) await withdrawFromEtcd(cluster, connection, machine);
}

async function addMachines(cluster: LockedCluster, machines: NewMachine[], tokens?: JoinTokens): Promise<void> {
  const planned = machines.map((each) => ({ ...each, tokenLabel: createLabel(each.name) }));
  if (cluster.connection && machines.some(({ role }) => role === "controlPlane")) await writeKubeadmConfig(cluster);
  await tokens?.open(planned.map(({ tokenLabel }) => tokenLabel));
  await cluster.converge({ planned });
}

/** Machines that are joining need their tokens, and pods may wait for a node's labels. */
async function keepUp(cluster: LockedCluster, tokens?: JoinTokens): Promise<void> {
  if (!tokens) return;
  await tokens.reconcile(cluster.state);
  await syncNodes(cluster);
}

async function waitForChange(
  cluster: LockedCluster,
  first: Machine[],
  watch: BootWatch,
  tokens?: JoinTokens,
): Promise<void> {
  const { context } = cluster;
  const [only, other] = first;
  const every = ({ waited }: Round): number => Math.min(pollDelay(waited), tokens ? NODES_EVERY : Infinity);
  let awaited = first;
  let serversListed = 0;
  const nodes = cluster.connection && isLarge(cluster) ? new NodeWatch(cluster.kubernetes) : undefined;
  await context.timeline.span({ title: `await ${only && !other ? only.name : `${first.length} machines`}` }, (onWait) =>
    poll(context, { every }, async ({ number, waited }) => {
      if (number > 0) {
        const servers = awaited.some(({ server }) => server === "building") || waited - serversListed > SERVERS_EVERY;
        if (servers) serversListed = waited;
        await approveAndRefresh(cluster, { servers, watch: nodes });
        if (nodes && nextStep(cluster).do !== "wait") await approveAndRefresh(cluster);
        const step = nextStep(cluster);
        if (step.do !== "wait") return true;
        awaited = step.machines;
      }
      const faults = awaited.map((each) => `${each.name} ${faultOf(each)}`);
      onWait(listed(faults, 3));
      await keepUp(cluster, tokens);
      await watch.check(awaited.map(({ name }) => name));
      return false;
    }).finally(() => nodes?.close()),
  );
}
