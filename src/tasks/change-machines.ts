// Takes a change over running machines: the control plane one at a time, and then each pool.

import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { DavitError, error, failure, type Problem } from "../base/problems.ts";
import type { MachineChange } from "../bootstrap/change.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import { all } from "../engine/delete.ts";
import { META } from "../resources/marker.ts";
import { healthOf } from "../rollout/fleet.ts";
import { checkRestart } from "../rollout/quorum.ts";
import { type ChangeOutcome, tryChange } from "./try-change.ts";

export interface Campaign {
  /** A verb, which the machine's name follows. */
  title: string;
  changeOf(seen: ObservedMachine): MachineChange | Promise<MachineChange>;
  /** Before the machine is touched. */
  begin?(seen: ObservedMachine): Promise<void>;
  /** It has confirmed the change. */
  done(seen: ObservedMachine): Promise<void>;
  /** It is known to be as it was. */
  undone?(seen: ObservedMachine): Promise<void>;
  /** After the first worker, all go side by side, whatever their pools allow. */
  together?: boolean;
}

const MOST_AT_ONCE = 20;
/** For the member that restarted last to be seen healthy. */
const SETTLING = MINUTE;

/** Throws at the first machine that the change breaks. Gives an error for each that it had to leave as it is. */
export async function changeMachines(
  cluster: LockedCluster,
  machines: readonly ObservedMachine[],
  campaign: Campaign,
): Promise<Problem[]> {
  const left: Problem[] = [];
  async function attempt(seen: ObservedMachine): Promise<boolean> {
    try {
      await changeMachine(cluster, seen, campaign);
      return true;
    } catch (thrown) {
      if (!(thrown instanceof Left)) throw thrown;
      left.push(...thrown.problems);
      return false;
    }
  }

  for (const seen of machines.filter(({ machine }) => machine.role === "controlPlane")) await attempt(seen);
  const workers = machines.filter(({ machine }) => machine.role === "workers");
  const groupOf = ({ machine }: ObservedMachine): string => (campaign.together ? "" : machine.pool);
  for (const group of new Set(workers.map(groupOf))) {
    const waiting = workers.filter((seen) => groupOf(seen) === group);
    const atOnce = Math.min(MOST_AT_ONCE, campaign.together ? Infinity : allowance(cluster, group));
    // They go alone until one has taken the change.
    for (let proven = false; waiting.length > 0; )
      proven = (await all(waiting.splice(0, proven ? atOnce : 1).map(attempt))).includes(true) || proven;
  }
  return left;
}

/** With a `maxUnavailable` of 0 they still go one by one: their pods run on. */
function allowance({ desired, state: { fleet } }: LockedCluster, pool: string): number {
  const { maxUnavailable = 0 } = desired.targets.find(({ name }) => name === pool) ?? {};
  const missing = fleet.machines.filter((each) => each.pool === pool && healthOf(each, fleet) !== "healthy");
  return Math.max(1, maxUnavailable - missing.length);
}

/** The machine has not been touched. */
class Left extends DavitError {}

function changeMachine(cluster: LockedCluster, seen: ObservedMachine, campaign: Campaign): Promise<void> {
  const { name, role } = seen.machine;
  return cluster.context.timeline.span({ title: `${campaign.title} ${name}` }, async (onWait) => {
    const change = await campaign.changeOf(seen);
    const risk = role === "controlPlane" && mayRestartPods(change) && (await awaitTurn(cluster, name, onWait));
    if (risk) {
      const hint = "Bring the other control-plane machines back with `davit repair`, and run the command again.";
      throw new Left([error("quorum-at-stake", `Davit did not change ${name}: ${risk}.`, { hint })]);
    }
    const trial = await tryChange(cluster, seen, { change, onWait, begin: async () => campaign.begin?.(seen) });
    if (trial.outcome === "confirmed") return campaign.done(seen);
    if (trial.outcome === "unreached") {
      const message = `Davit cannot reach ${name}, and has not changed it. ${trial.reason}`;
      const hint = `Run the command again once it answers, or \`davit replace ${cluster.context.name} ${name}\`.`;
      throw new Left([error("machine-unreached", message, { hint })]);
    }
    if (trial.outcome === "undone") await campaign.undone?.(seen);
    throw changeFailed(cluster.context.name, name, trial);
  });
}

/** Keys and the programs of a first boot are read by none of them. */
function mayRestartPods({ files = [], remove, kubeadm, script, restart, enable }: MachineChange): boolean {
  const lists = [files.filter(({ path }) => path.startsWith("/etc/kubernetes/")), remove, restart, enable];
  return Boolean(kubeadm || script) || lists.some((list) => list?.length);
}

/** A run was cut off in its change, which it may restart at any moment to undo. */
export function isCutOff({ standing }: ObservedMachine): boolean {
  const { [META.changing]: fields, [META.rekeying]: sent, [META.keys]: has } = standing?.server.metadata ?? {};
  return Boolean(fields) || Number(sent) > Number(has ?? 0);
}

/** An empty change has a machine undo the one before it at once, whichever command sent that. */
async function awaitTurn(
  cluster: LockedCluster,
  name: string,
  onWait: (reason: string) => void,
): Promise<string | undefined> {
  const risk = await awaitQuorum(cluster, name, onWait);
  const unsettled = cluster.state.machines.filter(
    (each) => each.member && each.machine.name !== name && isCutOff(each),
  );
  if (risk || unsettled.length === 0) return risk;
  for (const other of unsettled) {
    const { outcome } = await tryChange(cluster, other, { change: {}, onWait, begin: async () => {} });
    if (outcome !== "confirmed") return `${other.machine.name} may be rolling back an interrupted change`;
  }
  return awaitQuorum(cluster, name, onWait);
}

/** Gives the reason if the others could not carry the cluster meanwhile. */
async function awaitQuorum(
  cluster: LockedCluster,
  name: string,
  onWait: (reason: string) => void,
): Promise<string | undefined> {
  let risk: string | undefined;
  await poll(cluster.context, { every: SECOND, timeout: SETTLING }, async () => {
    const verdict = checkRestart((await cluster.refreshPatiently()).fleet, name);
    risk = verdict.safe ? undefined : verdict.reason;
    if (risk) onWait(risk);
    return verdict.safe;
  });
  return risk;
}

function changeFailed(
  cluster: string,
  name: string,
  trial: Exclude<ChangeOutcome, { outcome: "confirmed" }>,
): DavitError {
  const reason = trial.reason.replaceAll("\n", "\n  ");
  if (trial.outcome === "undone") {
    return failure("change-failed", `${name} has rolled back its change, and the run has stopped there:\n  ${reason}`, {
      hint: "Correct or revert the file, and run the command again.",
    });
  }
  const how =
    trial.outcome === "stuck" ? "has rolled back its change, but is not healthy" : "has not answered since its change";
  return failure("change-failed", `${name} ${how}, and the run has stopped there:\n  ${reason}`, {
    hint: `See \`davit status ${cluster}\`. Then run the command again, or \`davit replace ${cluster} ${name}\`.`,
  });
}
