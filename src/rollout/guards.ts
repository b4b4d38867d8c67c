// What is refused before the first step.

import { listed } from "../base/listed.ts";
import { error, type Problem, warning } from "../base/problems.ts";
import { share } from "../spec/pools.ts";
import { compareVersions, minorOf } from "../spec/units.ts";
import { type Fleet, faultOf, hasJoined, healthOf, type Machine, type PoolTarget } from "./fleet.ts";
import type { Intents } from "./intents.ts";
import { checkRemoval } from "./quorum.ts";

const VERSION = ["spec", "kubernetes", "version"];

/** The versions on the control plane, oldest first. A machine that never joined has changed nothing. */
export function runningVersions(fleet: Fleet): string[] {
  return fleet.machines
    .filter((each) => each.role === "controlPlane" && hasJoined(each))
    .flatMap(({ version }) => version ?? [])
    .sort(compareVersions);
}

export function checkSkew(fleet: Fleet, wanted: string): Problem[] {
  const running = runningVersions(fleet);
  // A newer machine that does not work must not bar the way back to the version of those that do.
  const working = runningVersions({ ...fleet, machines: fleet.machines.filter(({ node }) => node?.ready) });
  const [oldest, newest] = [running[0], working.at(-1) ?? running.at(-1)];
  if (!oldest || !newest) return [];
  if (compareVersions(wanted, newest) < 0) {
    const hint = `Set it to ${newest} or later. To go back, restore a backup from before the upgrade.`;
    return [
      error("version-downgraded", `The control plane runs ${newest}, and cannot go back to ${wanted}.`, {
        hint,
        path: VERSION,
      }),
    ];
  }
  if (minorOf(wanted) > minorOf(oldest) + 1) {
    const hint = `Upgrade to v1.${minorOf(oldest) + 1} first.`;
    return [
      error("version-skew", `The control plane runs ${oldest}, and ${wanted} would skip a minor version.`, {
        hint,
        path: VERSION,
      }),
    ];
  }
  const behind = fleet.machines.filter(
    (each) => each.version && hasJoined(each) && minorOf(wanted) - minorOf(each.version) > 3,
  );
  if (behind.length === 0) return [];
  const message = `${listed(behind.map(({ name }) => name))} would be more than three minor versions behind ${wanted}.`;
  return [error("version-skew", message, { hint: "Upgrade those pools first.", path: VERSION })];
}

/** Kubernetes 1.34 brings etcd 3.6, which wants 3.5.24 before it, and that came with 1.33.6. */
export function checkEtcdStep(fleet: Fleet, wanted: string): Problem[] {
  const [oldest] = runningVersions(fleet);
  if (!oldest || minorOf(oldest) !== 33 || minorOf(wanted) !== 34 || compareVersions(oldest, "v1.33.6") >= 0) return [];
  const message = `The control plane runs ${oldest}, whose etcd may refuse the members of ${wanted} if the cluster began before v1.33.`;
  return [warning("etcd-outdated", message, { hint: "Upgrade to v1.33.6 or a later v1.33 first.", path: VERSION })];
}

/** kubeadm promises a join only at the version that last upgraded the cluster. */
export function checkOlderPools([controlPlane, ...workers]: PoolTarget[], { adding }: Intents): Problem[] {
  const minor = controlPlane ? minorOf(controlPlane.version) : 0;
  return workers
    .filter(({ name, version }) => minorOf(version) < minor && adding.some(({ pool }) => pool === name))
    .map(({ name, version }) => {
      // Before 1.31, kubeadm cannot read the configuration that later versions keep in the cluster.
      const report = minorOf(version) < 31 && minor >= 31 ? error : warning;
      const message = `The pool ${name} gets new machines at ${version}, which kubeadm may refuse to join to v1.${minor}.`;
      return report("version-skew", message, { hint: "Upgrade the pool first.", path: VERSION });
    });
}

export function checkControlPlaneRoll(
  fleet: Fleet,
  target: PoolTarget,
  intents: Intents,
  endpointType: string,
): Problem[] {
  const ours = fleet.machines.filter((each) => each.role === "controlPlane" && each.server !== "gone");
  const leaving = ours.filter((each) => intents.leaving.some(({ name }) => name === each.name));
  if (!fleet.online || leaving.length === 0) return [];
  if (endpointType === "node") {
    const message = `${leaving[0]?.name} cannot be replaced, because the endpoint of type node is that machine's port.`;
    const hint = "Revert the file. Or take a backup and restore it with the changed file, which interrupts the API.";
    return [error("endpoint-cannot-roll", message, { hint, path: ["spec", "endpoint", "type"] })];
  }
  if (
    target.maxSurge === 0 &&
    target.replicas === 1 &&
    leaving.filter(hasJoined).length === ours.filter(hasJoined).length
  ) {
    const message = "A single control-plane machine cannot be replaced with no surge: etcd would lose its only member.";
    return [
      error("quorum-at-stake", message, { hint: "Set maxSurge to 1.", path: ["spec", "controlPlane", "maxSurge"] }),
    ];
  }
  return [];
}

interface Repairs {
  toReplace: Map<string, string>;
  problems: Problem[];
}

/** `overdue` names the machines that have had their time to join. */
export function repairsFor(
  fleet: Fleet,
  targets: PoolTarget[],
  maxUnhealthy: number | string,
  overdue: Set<string>,
): Repairs {
  const isSick = (each: Machine): boolean =>
    healthOf(each, fleet) === "broken" || (fleet.online && !hasJoined(each) && overdue.has(each.name));
  // A server that is migrating, or in a state that Davit does not know, is never replaced for that.
  const sick = fleet.machines.filter((each) => isSick(each) && each.server !== "stopped" && each.server !== "busy");
  const busy = fleet.machines.filter((each) => isSick(each) && each.server === "busy");
  const problems = [
    ...targets.flatMap((target) =>
      checkRepair(
        fleet,
        target,
        sick.filter((each) => each.pool === target.name),
        maxUnhealthy,
      ),
    ),
    ...busy.map((each) =>
      warning("server-busy", `${each.name} ${faultOf(each)}, but its server is in a state that Davit leaves alone.`, {
        hint: `Wait for the cloud, or run \`davit replace\` for ${each.name}.`,
      }),
    ),
  ];
  return { toReplace: new Map(sick.map((each) => [each.name, `it ${faultOf(each)}`])), problems };
}

function checkRepair(fleet: Fleet, target: PoolTarget, sick: Machine[], maxUnhealthy: number | string): Problem[] {
  for (const { name } of sick) {
    const verdict = checkRemoval(fleet, name);
    const hint = "Rebuild the control plane with `davit restore`.";
    if (!verdict.safe)
      return [error("quorum-at-stake", `Davit will not replace ${name}: ${verdict.reason}.`, { hint })];
  }
  const most = Math.max(1, share(maxUnhealthy, target.replicas, Math.floor));
  if (sick.length <= most) return [];
  const message = `${sick.length} of the ${target.replicas} machines of the pool ${target.name} are unhealthy, and repair replaces at most ${most}.`;
  const hint =
    "This many failures usually share a cause that would break new machines too. Find the cause, or use `davit replace`.";
  return [error("pool-unhealthy", message, { hint, path: ["spec", "health", "maxUnhealthy"] })];
}
