// Both calls work from the file as it was last applied, so that a repair never starts a rollout.

import { error, failure } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import { fullName } from "../blueprint/names.ts";
import { type Context, type Target, withContext } from "../cluster/context.ts";
import { appliedSource, identifyWithKeys } from "../cluster/existing.ts";
import type { RepairOptions } from "../cluster/options.ts";
import { overdueAmong } from "../cluster/overdue.ts";
import type { Outcome } from "../cluster/results.ts";
import { repairsFor } from "../rollout/guards.ts";
import { type Command, proposer } from "../runner/propose.ts";
import { Runner } from "../runner/run.ts";
import { backupBeforeChange } from "../tasks/backup.ts";
import { spreadDNSOverStarted } from "../tasks/coredns.ts";
import { checkUnfinishedRestore } from "../tasks/standby.ts";
import { startMachines } from "../tasks/start-machines.ts";
import { awaitingReboot } from "../tasks/unknown-workers.ts";
import { type Choose, replacing } from "./commands.ts";

/** Starts stopped machines, and replaces those that are gone, in ERROR, or NotReady for too long. */
export function repair(target: Target, options: RepairOptions = {}): Promise<Outcome> {
  return withContext(target, options, (context) => {
    const choose: Choose = (observed, targets) => {
      const { fleet, machines, source } = observed;
      const { joinTimeout, maxUnhealthy } = source.cluster.spec.health;
      // A worker that a restored snapshot does not know gets its time from its reboot.
      const unknown = awaitingReboot(machines, observed);
      const known = machines.filter(({ standing }) => standing && !unknown.includes(standing.server));
      const repairs = repairsFor(fleet, targets, maxUnhealthy, overdueAmong(known, joinTimeout, context.clock.now()));
      // Stopped machines may be what keeps Kubernetes from answering, and nothing is replaced until it does.
      return fleet.online ? repairs : { ...repairs, problems: [] };
    };
    const command = replacing(choose, [backupBeforeChange, startMachines], spreadDNSOverStarted);
    return runAsApplied(context, { ...command, name: "repair" });
  });
}

/** Replaces the named machines, or all machines of the named pools, within the bounds of a rollout. */
export function replace(
  target: Target,
  machinesOrPools: readonly string[],
  options: RepairOptions = {},
): Promise<Outcome> {
  return withContext(target, options, (context) => {
    const choose: Choose = ({ fleet }, targets) => {
      const known = [...targets, ...fleet.machines].map(({ name }) => name);
      const names = machinesOrPools.map((typed) => fullName(context.name, typed, known));
      const problems = names
        .filter((name) => !known.includes(name))
        .map((name) =>
          error("machine-not-found", `The cluster has no machine or pool "${name}".`, {
            hint: didYouMean(name, known),
          }),
        );
      const chosen = fleet.machines.filter(({ name, pool }) => names.includes(name) || names.includes(pool));
      return { problems, toReplace: new Map(chosen.map(({ name }) => [name, "you asked for it"])) };
    };
    return runAsApplied(context, { ...replacing(choose, [backupBeforeChange]), name: "replace" });
  });
}

export async function runAsApplied(context: Context, command: Command): Promise<Outcome> {
  const identity = await identifyWithKeys(context);
  const { anchor, record } = identity;
  if (anchor.phase !== "initialised") {
    throw failure("cluster-not-initialised", `The cluster ${context.name} has not come up yet.`, {
      hint: "Finish it with `davit apply`.",
    });
  }
  const checks = [...(command.checks ?? []), checkUnfinishedRestore];
  return new Runner(context, identity).run(proposer(context, appliedSource(context, record), { ...command, checks }));
}
