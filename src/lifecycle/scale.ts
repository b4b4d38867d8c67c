import { error, type Problem } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import { fullName } from "../blueprint/names.ts";
import { unreachable } from "../cluster/api-state.ts";
import { type Target, withContext } from "../cluster/context.ts";
import type { Observed } from "../cluster/observe.ts";
import type { RepairOptions } from "../cluster/options.ts";
import type { Outcome } from "../cluster/results.ts";
import { intentsFor } from "../rollout/intents.ts";
import { confirmSize } from "../tasks/size-notes.ts";
import { type Choose, replacing } from "./commands.ts";
import { runAsApplied } from "./repair.ts";

export interface ScaleOptions extends RepairOptions {
  /** The machines that go first. Default: those that cost least to lose. */
  remove?: readonly string[];
}

/** Sets the size of an autoscaled pool, within its bounds. It works from the file as it was last applied. */
export function scale(target: Target, pool: string, count: number, options: ScaleOptions = {}): Promise<Outcome> {
  return withContext(target, options, (context) => {
    const choose: Choose = (observed, targets) => {
      const own = observed.fleet.machines.filter((each) => each.pool === pool);
      const known = own.map(({ name }) => name);
      const named = new Set(options.remove?.map((typed) => fullName(context.name, typed, known)));
      const refusal = checkPool(observed, pool, count) ?? checkNamed(pool, named, known, count);
      if (refusal) return { toReplace: new Map(), problems: [refusal] };
      // What is outdated is `apply`'s to replace.
      const others = own.filter(({ name }) => !named.has(name)).map((each) => ({ ...each, outdated: [] }));
      const wishes = { targets: targets.filter(({ name }) => name === pool), toReplace: new Map(), followFile: true };
      const { leaving } = intentsFor({ ...observed.fleet, machines: others }, wishes);
      const chosen = [...named].map((name) => ({ name, reason: "you chose it" }));
      return { toReplace: new Map([...chosen, ...leaving].map(({ name, reason }) => [name, reason])), problems: [] };
    };
    const sizes = new Map(Number.isInteger(count) ? [[pool, count]] : []);
    return runAsApplied(context, { ...replacing(choose, [confirmSize(pool)]), name: "scale", sizes });
  });
}

function checkPool({ source, api, record }: Observed, name: string, count: number): Problem | undefined {
  const { workers } = source.cluster.spec;
  const pool = workers.find((each) => each.name === name);
  if (!pool) {
    const names = workers.map((each) => each.name);
    return error("machine-not-found", `The cluster has no pool of workers "${name}".`, {
      hint: didYouMean(name, names),
    });
  }
  if (!pool.autoscaling) {
    const hint = "Edit its `replicas` in the cluster file, and apply that.";
    return error("pool-not-autoscaled", `The pool ${name} is not autoscaled.`, { hint });
  }
  const { min, max } = pool.autoscaling;
  if (!Number.isInteger(count) || count < min || count > max) {
    const hint = "Change its `autoscaling` bounds in the cluster file, and apply.";
    return error("size-out-of-bounds", `The pool ${name} may have ${min} to ${max} machines, not ${count}.`, { hint });
  }
  return "reason" in api ? unreachable(record.name, api.reason) : undefined;
}

function checkNamed(pool: string, named: Set<string>, known: string[], count: number): Problem | undefined {
  const stranger = [...named].find((name) => !known.includes(name));
  if (stranger !== undefined)
    return error("machine-not-found", `The pool ${pool} has no machine "${stranger}".`, {
      hint: didYouMean(stranger, known),
    });
  if (named.size === 0 || known.length - named.size >= count) return undefined;
  const message = `Without ${[...named].join(", ")} the pool ${pool} would have ${known.length - named.size} machines, not ${count}.`;
  return error("size-out-of-bounds", message, {
    hint: "Lower the count. To replace a machine instead, use `davit replace`.",
  });
}
