// What is to become of the machines, for each kind of run. Pure.
import { DAY } from "../../base/clock.ts";
import { error, type Problem, warning } from "../../base/problems.ts";
import { listed } from "../../base/suggest.ts";
import type { Stage } from "../../cluster/results.ts";
import { certificatesExpire } from "../../cluster/topology.ts";
import { conditionOf, type Fleet, type Machine, type PoolTarget } from "../../rollout/fleet.ts";
import { checkControlPlaneRoll, checkEtcdStep, checkOlderPools, checkSkew } from "../../rollout/guards.ts";
import { type Intents, initNeverRan, intentsFor } from "../../rollout/intents.ts";
import { uncertainInit, unhealthy } from "../../rollout/next.ts";
import type { Situation } from "../observe/situation.ts";

/** What a run is for. */
export interface Aim {
  until: Stage;
  /** False for repairs, which neither roll what is outdated nor touch the add-ons. */
  followFile: boolean;
  /** Look up refs that the changes do not need, for the news that they may hold. */
  thorough?: boolean;
  /** Picks machines to replace or to start. */
  choose?(situation: Situation, targets: PoolTarget[]): Choice;
  /** Instead of the rollout's own. */
  intents?(situation: Situation, targets: PoolTarget[]): Intents;
}

export interface Choice {
  toReplace: Map<string, string>;
  start: Machine[];
  problems: Problem[];
}

export interface Decision {
  intents: Intents;
  start: Machine[];
  problems: Problem[];
  /** The machines are planned only once Kubernetes has answered. */
  deferred?: boolean;
}

const NOTHING: Intents = { leaving: [], adding: [] };
const RENEW_WITHIN = 60 * DAY;

export function decide(situation: Situation, targets: PoolTarget[], aim: Aim, now: number): Decision {
  if (aim.intents) return { intents: aim.intents(situation, targets), start: [], problems: [] };
  const { fleet } = situation.observation;
  const { toReplace = new Map(), start = [], problems: chosen = [] } = aim.choose?.(situation, targets) ?? {};
  const idle = { intents: NOTHING, start, problems: [...chosen, ...expiringCertificates(situation, now)] };
  if (aim.until === "prerequisites") return idle;
  const lost = situation.initialised && controlPlaneLost(situation.record.name, fleet);
  if (lost) return { ...idle, problems: [lost] };

  const intents = intentsFor(fleet, { targets, toReplace, followFile: aim.followFile });
  if (situation.initialised && !fleet.online) {
    const changesMachines = aim.until === "servers" && intents.leaving.length + intents.adding.length > 0;
    return changesMachines ? { ...idle, problems: [needsKubernetes(situation)] } : idle;
  }
  // The cluster may have come up and been put to use, and then its workers need draining.
  const leaving = fleet.machines.filter(({ name }) => intents.leaving.some((each) => each.name === name));
  const endsRunning = leaving.some(mayServe);
  const deferred = aim.until === "ready" && !fleet.online && !initNeverRan(fleet) && endsRunning;
  // Only a mended endpoint may let it answer, and that is worth waiting for if the file keeps the init machine.
  const mayAnswer = deferred && fleet.machines.some((each) => each.init && mayServe(each) && !leaving.includes(each));
  const unsure = fleet.online || mayAnswer ? undefined : uncertainInit(fleet, leaving);
  const problems = [...idle.problems, ...(unsure ? [unsure] : []), ...objections(situation, targets, intents)];
  if (!deferred) return { intents, start, problems };
  return { intents: NOTHING, start, problems: [...problems, ...(unsure ? [] : [postponed(leaving)])], deferred };
}

function postponed(leaving: Machine[]): Problem {
  const names = listed(leaving.map(({ name }) => name));
  return warning("machines-postponed", `Once Kubernetes answers, apply plans the machines, and removes ${names}.`, {
    hint: "It asks again then, unless you pass --yes.",
  });
}

/** A control-plane machine that is being built may be a member of etcd by the time that it is removed. */
function mayServe({ server, role }: Machine): boolean {
  return server === "running" || (server === "building" && role === "controlPlane");
}

function objections({ observation: { fleet }, source }: Situation, targets: PoolTarget[], intents: Intents): Problem[] {
  const { spec } = source.cluster;
  const [controlPlane] = targets;
  const doomed = new Set(intents.leaving.map(({ name }) => name));
  const broken = fleet.machines.filter((each) => !doomed.has(each.name) && conditionOf(each, fleet) === "broken");
  return [
    ...checkSkew(fleet, spec.kubernetes.version),
    ...checkEtcdStep(fleet, spec.kubernetes.version),
    ...checkOlderPools(targets, intents),
    ...(controlPlane ? checkControlPlaneRoll(fleet, controlPlane, intents, spec.endpoint.type) : []),
    ...(broken.length > 0 ? [{ ...unhealthy(broken), severity: "warning" as const }] : []),
  ];
}

export function expiringCertificates({ observation }: Pick<Situation, "observation">, now: number): Problem[] {
  const soon = observation.sightings.filter((each) => (certificatesExpire(each) ?? Infinity) < now + RENEW_WITHIN);
  if (soon.length === 0) return [];
  const first = new Date(Math.min(...soon.map((each) => certificatesExpire(each) ?? Infinity)))
    .toISOString()
    .slice(0, 10);
  const message = `The certificates of ${listed(soon.map(({ machine }) => machine.name))} expire from ${first}.`;
  return [
    warning("certificates-expiring", message, {
      hint: "Renew them before then with `davit replace CLUSTER control-plane`.",
    }),
  ];
}

/** For a cluster that has been initialised. */
export function controlPlaneLost(name: string, { machines }: Fleet): Problem | undefined {
  if (machines.some(({ role, server }) => role === "controlPlane" && server !== "gone")) return undefined;
  return error("control-plane-lost", `Every control-plane server of ${name} is gone, and its data with them.`, {
    hint: "Bring it back from a backup with `davit restore`, or destroy the cluster and apply again.",
  });
}

function needsKubernetes({ record }: Situation): Problem {
  return error(
    "stage-too-early",
    `The machines of ${record.name} would change, and --until servers does not talk to Kubernetes.`,
    {
      hint: "Apply without --until, so that nodes are drained and etcd is kept whole.",
    },
  );
}
