// Adds and removes machines, by taking the rollout's steps until there is none left.

import { SECOND } from "../base/clock.ts";
import { poll, type Round } from "../base/poll.ts";
import { DavitError } from "../base/problems.ts";
import { listed } from "../base/suggest.ts";
import { clusterFacts } from "../blueprint/machines.ts";
import { clusterConfiguration } from "../bootstrap/kubeadm.ts";
import { machineChanges } from "../cluster/changes.ts";
import { type Desired, FIRST_BOOT } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import { isInitialised, type Observed } from "../cluster/observe.ts";
import { outdatedFields } from "../cluster/outdated.ts";
import type { Change } from "../cluster/results.ts";
import type { Planner } from "../cluster/task.ts";
import { pollDelay } from "../engine/cache.ts";
import { syncKubeadmConfig } from "../kubernetes/control-plane.ts";
import { faultOf, type Machine, type NewMachine } from "../rollout/fleet.ts";
import { next, type Step } from "../rollout/next.ts";
import { poolsOf } from "../spec/pools.ts";
import { phaseChange } from "./anchor.ts";
import { BootWatch } from "./boot-watch.ts";
import { JoinTokens } from "./join-tokens.ts";
import { approveAndRefresh } from "./kubelet-certificates.ts";
import { syncNodes } from "./nodes.ts";
import { removeMachines } from "./remove-machines.ts";

const SERVERS_EVERY = 10 * SECOND;
const NODES_EVERY = 3 * SECOND;

/** Before Kubernetes has ever answered, all machines boot at once. This ends when their servers are active. */
export const firstBoot: Planner = (desired, observed) =>
  isInitialised(observed) || desired.deferred ? [] : [{ changes: rolloutChanges(desired, observed), run: roll }];

/** For a run that stops at the servers, and was cut off while they were being built. */
export const awaitServers: Planner = (_, { anchor, fleet }) => {
  const building = anchor && fleet.machines.some(({ server }) => server === "building");
  return building ? [{ changes: [phaseChange(anchor, "servers active")], run: async () => {} }] : [];
};

/** After a first boot, all that is left is to wait for the machines to join. */
export const rollout: Planner = (desired, observed) => [
  { changes: observed.fleet.online ? rolloutChanges(desired, observed) : [], run: roll },
];

export function rolloutChanges({ intents, resolved }: Desired, { record, machines }: Observed): Change[] {
  const pools = { clusterID: record.id, applied: poolsOf(record.cluster.spec), wanted: resolved.pools };
  return machineChanges(intents, resolved, (name) => {
    const seen = machines.find(({ machine }) => machine.name === name);
    return seen && outdatedFields(seen, pools);
  });
}

function nextStep({ desired: { targets, intents }, state, toAdd }: LockedCluster): Step {
  return next(state.fleet, targets, { ...intents, adding: toAdd });
}

async function roll(cluster: LockedCluster): Promise<void> {
  const watch = new BootWatch(cluster);
  const tokens = cluster.connection && new JoinTokens(cluster.kubernetes, cluster.desired);
  await approveAndRefresh(cluster);
  for (let step = nextStep(cluster); step.do !== "finish"; step = nextStep(cluster)) {
    if (step.do === "stop") throw new DavitError([step.problem]);
    if (step.do === "wait") await waitForChange(cluster, step.machines, watch, tokens);
    else {
      await (step.do === "add" ? addMachines(cluster, step.machines, tokens) : removeMachines(cluster, step.machines));
      await approveAndRefresh(cluster);
    }
  }
  await keepUp(cluster, tokens);
}

async function addMachines(cluster: LockedCluster, machines: NewMachine[], tokens?: JoinTokens): Promise<void> {
  const planned = machines.map((each) => ({ ...each, tokenLabel: tokens ? each.name : FIRST_BOOT }));
  if (cluster.connection && machines.some(({ role }) => role === "controlPlane")) {
    const { resolved, record } = cluster.desired;
    const { endpointIP = resolved.spec.endpoint.host ?? "", floatingIP } = record.pinned;
    const facts = clusterFacts(resolved, endpointIP, floatingIP);
    await syncKubeadmConfig(cluster.kubernetes, clusterConfiguration(facts, resolved.spec.kubernetes.version));
  }
  await tokens?.put(planned.map(({ tokenLabel }) => tokenLabel));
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
  await context.timeline.span({ title: `await ${only && !other ? only.name : `${first.length} machines`}` }, (onWait) =>
    poll(context, { every }, async ({ number, waited }) => {
      if (number > 0) {
        const servers = awaited.some(({ server }) => server === "building") || waited - serversListed > SERVERS_EVERY;
        if (servers) serversListed = waited;
        await approveAndRefresh(cluster, { servers });
        const step = nextStep(cluster);
        if (step.do !== "wait") return true;
        awaited = step.machines;
      }
      const faults = awaited.map((each) => `${each.name} ${faultOf(each)}`);
      onWait(listed(faults, 3));
      await keepUp(cluster, tokens);
      await watch.check(awaited.map(({ name }) => name));
      return false;
    }),
  );
}
