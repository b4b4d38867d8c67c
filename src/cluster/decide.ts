// What is to become of the machines, for each kind of run. Pure.

import { listed } from "../base/listed.ts";
import { error, type Problem, warning } from "../base/problems.ts";
import { splitName, stemOf } from "../blueprint/names.ts";
import { type Fleet, healthOf, type Machine, type PoolTarget } from "../rollout/fleet.ts";
import { checkControlPlaneRoll, checkEtcdStep, checkOlderPools, checkSkew } from "../rollout/guards.ts";
import { type Intents, initNeverRan, intentsFor, type Wishes } from "../rollout/intents.ts";
import { uncertainInit, unhealthy } from "../rollout/next.ts";
import { isInitialised, type Observed } from "./observe.ts";

export interface Decision {
  intents: Intents;
  problems: Problem[];
  /** The machines are planned only once Kubernetes has answered. */
  deferred?: boolean;
  /** For a command that goes on with a second plan, so that preflight covers both before the first write. */
  stages?: Milestone[];
}

/** All that a command has done by the end of one of its plans. */
export interface Milestone {
  intents: Intents;
  /** The most control-plane servers at once during that plan. Default: the replicas and their surge. */
  mostInControlPlane?: number;
}

/** How a command chooses the machines that leave and come. */
export type Decide = (observed: Observed, targets: PoolTarget[]) => Decision;

export const NO_INTENTS: Intents = { leaving: [], adding: [] };

/** Turns wishes into intents, unless it is unsafe to act on them now. */
export function decideRollout(observed: Observed, wishes: Wishes, until: "servers" | "ready" = "ready"): Decision {
  const { anchor, fleet, record, source } = observed;
  // A run that lifts `protect` does nothing else, and is the only way to a destroy, so no state of the machines may stop it.
  if (anchor?.protect && !source.cluster.spec.protect) return { intents: NO_INTENTS, problems: [] };
  const initialised = isInitialised(observed);
  const lost = initialised && controlPlaneLost(record.name, fleet);
  if (lost) return { intents: NO_INTENTS, problems: [lost] };

  const intents = intentsFor(fleet, wishes);
  if (initialised && !fleet.online) {
    const changesMachines = until === "servers" && intents.leaving.length + intents.adding.length > 0;
    return { intents: NO_INTENTS, problems: changesMachines ? [needsKubernetes(observed)] : checkLoneMember(observed) };
  }
  // The cluster may have come up and been put to use, and then its workers need draining.
  const leavingNames = new Set(intents.leaving.map(({ name }) => name));
  const leaving = fleet.machines.filter(({ name }) => leavingNames.has(name));
  const endsRunning = leaving.some(mayServe);
  const deferred = until === "ready" && !fleet.online && !initNeverRan(fleet) && endsRunning;
  // Only a mended endpoint may let it answer, and that is worth waiting for if the file keeps the init machine.
  const mayAnswer = deferred && fleet.machines.some((each) => each.init && mayServe(each) && !leaving.includes(each));
  const unsure = fleet.online || mayAnswer ? undefined : uncertainInit(fleet, leaving);
  const problems = [...(unsure ? [unsure] : []), ...objections(observed, wishes.targets, intents)];
  if (!deferred) return { intents, problems };
  return { intents: NO_INTENTS, problems: [...problems, ...(unsure ? [] : [postponed(leaving)])], deferred };
}

function postponed(leaving: Machine[]): Problem {
  const names = listed(leaving.map(({ name }) => name));
  return warning("machines-postponed", `Once Kubernetes answers, apply will plan the machines and delete ${names}.`, {
    hint: "Davit will ask again then, unless you pass --yes.",
  });
}

/** A control-plane machine that is being built may be a member of etcd by the time that it is removed. */
function mayServe({ server, role }: Machine): boolean {
  return server === "running" || (server === "building" && role === "controlPlane");
}

function objections({ fleet, source }: Observed, targets: PoolTarget[], intents: Intents): Problem[] {
  const { spec } = source.cluster;
  const [controlPlane] = targets;
  const leaving = new Set(intents.leaving.map(({ name }) => name));
  const broken = fleet.machines.filter((each) => !leaving.has(each.name) && healthOf(each, fleet) === "broken");
  return [
    ...checkSkew(fleet, spec.kubernetes.version),
    ...checkEtcdStep(fleet, spec.kubernetes.version),
    ...checkOlderPools(targets, intents),
    ...(controlPlane ? checkControlPlaneRoll(fleet, controlPlane, intents, spec.endpoint.type) : []),
    ...(broken.length > 0 ? [{ ...unhealthy(broken), severity: "warning" as const }] : []),
  ];
}

/** For a cluster that has been initialised. */
export function controlPlaneLost(name: string, { machines }: Fleet): Problem | undefined {
  if (machines.some(({ role, server }) => role === "controlPlane" && server !== "gone")) return undefined;
  return error("control-plane-lost", `Every control-plane server of ${name} is gone, along with etcd's data.`, {
    hint: "Run `davit restore`, or destroy the cluster and apply again.",
  });
}

/** A silent API, one control-plane server, and the port of a second: etcd may be waiting for a vote that is gone. */
function checkLoneMember({ api, cloud, fleet, record }: Observed): Problem[] {
  const [only, other] = fleet.machines.filter(({ role }) => role === "controlPlane");
  if (!("reason" in api) || !only || other) return [];
  const stem = stemOf(record.name, only.pool);
  const lost = cloud.ports.find(({ name }) => name !== only.name && splitName(name)?.stem === stem);
  if (!lost) return [];
  const message = `The server of ${lost.name} is gone. If it was a voting etcd member, ${only.name} has lost its quorum.`;
  const hint = `${only.name} should recover by itself after a minute. If the API is still down after five minutes, run \`davit restore\`.`;
  return [warning("quorum-at-stake", message, { hint })];
}

function needsKubernetes({ record }: Observed): Problem {
  return error(
    "stage-too-early",
    `The machines of ${record.name} would change, and --until servers does not talk to Kubernetes.`,
    {
      hint: "Apply without --until, so that Davit can drain nodes and keep etcd's quorum.",
    },
  );
}
