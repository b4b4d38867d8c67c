// Drives the pure rollout through random edits, failures and kills, against a model of machines and etcd.
import fc from "fast-check";
import { expect, test } from "vitest";
import { healthOf, votes } from "./fleet.ts";
import { checkControlPlaneRoll, repairsFor } from "./guards.ts";
import { intentsFor } from "./intents.ts";
import { next } from "./next.ts";
import { checkAddition, checkRemoval } from "./quorum.ts";

const edit = fc.record({
  controlPlane: fc.constantFrom(1, 3, 5),
  controlPlaneSurge: fc.constantFrom(0, 1),
  workers: fc.nat(6),
  maxSurge: fc.nat(3),
  maxUnavailable: fc.nat(2),
  generation: fc.nat(2),
});

/** What happens before a step: mostly nothing. */
const event = fc.oneof(
  { weight: 12, arbitrary: fc.constant({ type: "none" }) },
  fc.record({ type: fc.constantFrom("delete", "stop", "error", "kill", "hang"), victim: fc.nat(20) }),
);

const life = fc.array(fc.record({ edit, repair: fc.boolean(), events: fc.array(event, { maxLength: 25 }) }), {
  minLength: 1,
  maxLength: 6,
});

class Model {
  machines = [];
  numbers = { "control-plane": 0, general: 0 };
  hangNext = false;

  constructor() {
    this.add({ name: "control-plane-1", pool: "control-plane", role: "controlPlane" }, 0);
    this.settle();
  }

  add(machine, generation) {
    const number = Number(machine.name.split("-").at(-1));
    expect(number, "a name is used once").toBeGreaterThan(this.numbers[machine.pool]);
    this.numbers[machine.pool] = number;
    this.machines.push({
      ...machine,
      number,
      generation,
      server: "running",
      booted: true,
      init: false,
      hangs: this.hangNext,
    });
    this.hangNext = false;
  }

  /** Lets the machines that can join do so, and says whether any did. */
  settle() {
    const joining = this.machines.filter((each) => each.server === "running" && !each.node && !each.hangs);
    for (const each of joining) {
      each.node = { ready: true, since: 0, leaving: false };
      if (each.role === "controlPlane") each.member = { healthy: true, learner: false };
    }
    return joining.length > 0;
  }

  suffer({ type, victim }) {
    const machine = this.machines[victim % this.machines.length];
    const server = { delete: "gone", stop: "stopped", error: "error" }[type];
    if (type === "hang") this.hangNext = true;
    if (!server || machine.server === "gone") return;
    machine.server = server;
    if (machine.node) machine.node.ready = false;
    if (machine.member) machine.member.healthy = false;
    if (server === "gone" && !machine.node) this.machines.splice(this.machines.indexOf(machine), 1);
  }

  get hasQuorum() {
    const voters = this.machines.filter(votes);
    return voters.filter(({ member }) => member.healthy).length > voters.length / 2;
  }

  fleet(generation) {
    const machines = this.machines.map((each) => ({
      ...structuredClone(each),
      outdated: each.generation === generation ? [] : ["image"],
    }));
    return { machines, online: true, foreignMembers: [], notReadyCutoff: 1 };
  }

  targets({ controlPlane, controlPlaneSurge, workers, maxSurge, maxUnavailable }) {
    const target = (name, role, replicas, surge, unavailable) => ({
      name,
      role,
      stem: name,
      replicas,
      version: "v1.34.3",
      maxSurge: surge,
      maxUnavailable: surge === 0 ? Math.max(1, unavailable) : unavailable,
      zones: ["a", "b", "c"],
      lastNumber: this.numbers[name],
    });
    return [
      target("control-plane", "controlPlane", controlPlane, controlPlaneSurge, 0),
      target("general", "workers", workers, maxSurge, maxUnavailable),
    ];
  }
}

/** One apply or repair. Answers with how it ended. */
function run(model, { edit, repair, events }) {
  const targets = model.targets(edit);
  const start = model.fleet(edit.generation);
  const repairs = repairsFor(start, targets, "100%", new Set(start.machines.map(({ name }) => name)));
  const intents = intentsFor(start, { targets, followFile: true, toReplace: repair ? repairs.toReplace : new Map() });
  if (checkControlPlaneRoll(start, targets[0], intents, "loadBalancer").length > 0) return "refused";

  for (let count = 0; count < 200; count++) {
    const happening = events[count] ?? { type: "none" };
    model.suffer(happening);
    if (!model.hasQuorum) return "no answer";
    const fleet = model.fleet(edit.generation);
    const step = next(fleet, targets, intents);
    if (step.do === "finish") return checkFinished(fleet, targets);
    if (step.do === "stop") return step.problem.code;
    if (step.do === "wait" && !model.settle()) return "timed out";
    if (step.do === "add") add(model, step, targets, intents, edit);
    if (step.do === "remove") remove(model, step, targets, intents, happening.type === "kill");
    expect(model.hasQuorum, "Davit's own step keeps the quorum").toBe(true);
    if (happening.type === "kill") return "killed";
  }
  throw new Error("The rollout does not end");
}

function add(model, { machines }, targets, intents, { generation }) {
  expect(machines.filter(({ role }) => role === "controlPlane").length).toBeLessThanOrEqual(1);
  for (const machine of machines) {
    model.add(machine, generation);
    const { replicas, maxSurge } = targets.find(({ name }) => name === machine.pool);
    expect(model.machines.filter(({ pool }) => pool === machine.pool).length, "within the surge").toBeLessThanOrEqual(
      replicas + maxSurge,
    );
  }
  intents.adding = intents.adding.filter((each) => !machines.includes(each));
}

function remove(model, { machines }, [, workers], intents, killed) {
  const available = () => model.machines.filter(({ role, node }) => role === "workers" && node?.ready).length;
  const before = available();
  for (const { name, server } of machines) {
    expect(server === "gone" || intents.leaving.some((each) => each.name === name), "only what the plan listed").toBe(
      true,
    );
    const machine = model.machines.find((each) => each.name === name);
    // A kill leaves it drained and out of etcd, with its server still there.
    if (killed && machine.member)
      Object.assign(machine, { member: undefined, node: { ready: false, since: 0, leaving: true } });
    else model.machines.splice(model.machines.indexOf(machine), 1);
  }
  expect(available(), "within maxUnavailable").toBeGreaterThanOrEqual(
    Math.min(before, workers.replicas - workers.maxUnavailable),
  );
}

function checkFinished(fleet, targets) {
  for (const { name, replicas } of targets)
    expect(fleet.machines.filter(({ pool }) => pool === name)).toHaveLength(replicas);
  expect(fleet.machines.filter((each) => each.outdated.length > 0 || healthOf(each, fleet) !== "healthy")).toEqual([]);
  return "finished";
}

test("through any life, the quorum and the bounds hold, and it converges or stops with a reason", () => {
  const endings = new Set();
  const property = fc.property(life, (runs) => {
    const model = new Model();
    for (const each of runs) endings.add(run(model, each));
    if (!model.hasQuorum) return;
    // Once the bad luck ends, a repair brings everything back.
    for (const each of model.machines.filter(({ server }) => server === "stopped")) each.server = "error";
    model.hangNext = false;
    expect(run(model, { edit: { ...runs.at(-1).edit, controlPlaneSurge: 1 }, repair: true, events: [] })).toBe(
      "finished",
    );
  });
  fc.assert(property, { numRuns: 1000 });
  expect([...endings]).toEqual(
    expect.arrayContaining(["finished", "killed", "timed out", "machine-unhealthy", "plan-outdated", "no answer"]),
  );
});

test("workers that are all NotReady for a moment are not all removed at once", () => {
  const model = new Model();
  const edit = { controlPlane: 1, controlPlaneSurge: 1, workers: 4, maxSurge: 0, maxUnavailable: 1, generation: 0 };
  run(model, { edit, events: [] });
  for (const each of model.machines.slice(1)) Object.assign(each, { generation: 1, node: { ready: false, since: 2 } });
  const [fleet, targets] = [model.fleet(0), model.targets(edit)];
  const intents = intentsFor(fleet, { targets, followFile: true, toReplace: new Map() });
  expect(next(fleet, targets, intents)).toMatchObject({ do: "remove", machines: [{ name: "general-1" }] });
});

const fleetOf = (health) => ({
  machines: [...health].map((mark, index) => ({
    name: `m${index}`,
    member: { healthy: mark !== "-", learner: mark === "L" },
  })),
  foreignMembers: [],
});

test.each([
  ["+++", true, true],
  ["-++", true, false],
  ["++-", false, false],
  ["++", true, true],
  ["+", false, true],
  ["--+", false, false],
  ["L+", true, true],
  ["+L", false, true],
  ["-++-+", true, false],
])("with members %s, removing the first is safe: %s, and adding one: %s", (health, removal, addition) => {
  expect([checkRemoval(fleetOf(health), "m0").safe, checkAddition(fleetOf(health)).safe]).toEqual([removal, addition]);
});
