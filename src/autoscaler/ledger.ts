// The groups' sizes: the machines last seen, and what has been asked for since. It does no I/O.
// An order lives only here. If the provider dies with one, the pods are still pending, and the autoscaler asks again.

import { randomUUID } from "node:crypto";
import type { Bounds } from "../addons/autoscaler/bounds.ts";
import { MINUTE } from "../base/clock.ts";
import { groupBy } from "../base/node20.ts";
import { type DavitError, failure, type Problem } from "../base/problems.ts";
import type { ResolvedPool } from "../blueprint/resolved.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import { neverRan } from "../cluster/sizes.ts";
import { isHalfRemoved } from "../rollout/fleet.ts";
import { type Group, nodeGroupOf } from "./groups.ts";

/** For how long a failure is shown, and its group avoided. The autoscaler's first back-off is as long. */
const BACK_OFF = 5 * MINUTE;

export interface Worker extends ObservedMachine {
  group: Group;
  /** As its Node has it, or will. */
  providerID: string;
}

/** A machine that has no server yet. */
export interface Order {
  id: string;
  group: Group;
  /** Set while it is being made. */
  name?: string;
  /** The dead machine that must first give back its quota. */
  replaces?: string;
}

export interface Failure {
  code: string;
  message: string;
  kind: "outOfResources" | "other";
}

export interface GroupMember {
  id: string;
  status: { state: "running" | "creating" | "deleting"; failure?: Failure };
}

export interface NodeName {
  providerID: string;
  name: string;
}

export class Ledger {
  readonly groups: Group[];
  workers: Worker[] = [];
  orders: Order[] = [];
  /** By pool, of the file that was last applied, which may be newer than the groups. */
  bounds: Map<string, Bounds> | undefined;
  /** The machines that are to go. One that has a Node is marked there too, which outlives this process. */
  readonly released = new Set<string>();
  /** The autoscaler backs off from a group when it sees one of these, and then deletes it. */
  #failures: { id: string; group: Group; failure: Failure; at: number }[] = [];
  readonly #failedAt = new Map<Group, number>();
  #byName = new Map<string, Worker>();

  constructor(groups: Group[]) {
    this.groups = groups;
  }

  /** An order is settled in the same moment in which its machine shows, so that no size counts both or neither. */
  update(machines: ObservedMachine[], now: number): void {
    this.workers = machines.flatMap((seen) => {
      const providerID = seen.node?.providerID || `openstack:///${seen.standing?.server.id ?? seen.machine.name}`;
      const group = nodeGroupOf(this.groups, seen);
      return group ? [{ ...seen, group, providerID }] : [];
    });
    this.#byName = new Map(this.workers.map((each) => [each.machine.name, each]));
    this.orders = this.orders.filter(({ name }) => !this.#byName.has(name ?? ""));
    this.#failures = this.#failures.filter(({ at }) => now - at < BACK_OFF);
    for (const name of this.released) if (!this.#byName.has(name)) this.released.delete(name);
    for (const each of this.workers) if (each.machine.node?.released) this.released.add(each.machine.name);
  }

  /** The groups that the autoscaler may resize. */
  get offered(): Group[] {
    return this.groups.filter(({ pool }) => pool.autoscaling);
  }

  group(id: string): Group {
    const found = this.offered.find((group) => group.id === id);
    if (found) return found;
    const hint = `There are ${this.offered.map((group) => group.id).join(", ")}.`;
    throw failure("node-group-not-found", `There is no node group "${id}".`, { hint });
  }

  /** The machines that count towards their pool's size. */
  get staying(): Worker[] {
    return this.workers.filter((each) => this.#stays(each));
  }

  boundsOf({ name, autoscaling, replicas }: ResolvedPool): Bounds {
    if (!this.bounds) return autoscaling ?? { min: replicas, max: replicas };
    return this.bounds.get(name) ?? { min: 0, max: 0 };
  }

  sizeOf({ name }: ResolvedPool): number {
    return [...this.staying, ...this.orders].filter(({ group }) => group.pool.name === name).length;
  }

  targetOf(group: Group): number {
    return [...this.staying, ...this.orders, ...this.#failures].filter((each) => each.group === group).length;
  }

  /** A pool's bounds hold for its groups together, so each may move by what the pool has left. */
  limitsOf(group: Group): { min: number; max: number } {
    const [{ min, max }, size, target] = [this.boundsOf(group.pool), this.sizeOf(group.pool), this.targetOf(group)];
    return { min: Math.max(0, target - Math.max(0, size - min)), max: target + Math.max(0, max - size) };
  }

  membersOf(group: Group): GroupMember[] {
    const own = <Item extends { group: Group }>(items: Item[]): Item[] => items.filter((each) => each.group === group);
    const stateOf = (worker: Worker): GroupMember["status"]["state"] =>
      !this.#stays(worker) ? "deleting" : worker.node ? "running" : "creating";
    // A server that failed is listed as that failure, also while it is being deleted.
    const failed = new Set(this.#failures.map(({ id }) => id));
    const workers = own(this.workers).filter(
      (each) => each.standing && !neverRan(each) && !failed.has(each.providerID),
    );
    return [
      ...workers.map((each) => ({ id: each.providerID, status: { state: stateOf(each) } })),
      ...own(this.orders).map(({ id }) => ({ id, status: { state: "creating" as const } })),
      ...own(this.#failures).map(({ id, failure }) => ({ id, status: { state: "creating" as const, failure } })),
    ];
  }

  /** The autoscaler names a member that has no Node by its id alone. */
  find({ providerID, name }: NodeName): { id: string; group: Group } | Worker | undefined {
    const named = this.#byName.get(name);
    if (named && (!providerID || providerID === named.providerID)) return named;
    const unmade = [...this.#failures, ...this.orders].find(({ id }) => id === providerID);
    return unmade ?? this.workers.find((each) => each.providerID === providerID);
  }

  increase(group: Group, delta: number): void {
    const { pool } = group;
    if (delta <= 0) throw refusal(`${group.id} cannot grow by ${delta}.`);
    const [size, { max }] = [this.sizeOf(pool), this.boundsOf(pool)];
    if (size + delta > max)
      throw refusal(`The pool ${pool.name} has ${size} machines, and ${delta} more would exceed its max of ${max}.`);
    for (let count = 0; count < delta; count++) this.order(group);
  }

  order(group: Group, replaces?: string): void {
    this.orders.push({ id: `davit:///${randomUUID()}`, group, replaces });
  }

  /** Takes back what was asked for and has not come. It never removes a machine. */
  decrease(group: Group, delta: number): void {
    const open = [...this.#failures, ...this.orders.filter(({ name }) => !name)].filter((each) => each.group === group);
    if (delta >= 0 || -delta > open.length)
      throw refusal(
        `${group.id} cannot change by ${delta}, as ${open.length} of its machines are still to be created.`,
      );
    this.forget(open.slice(0, -delta));
  }

  /** Refuses all or none. Gives the machines that the caller is to mark as released, at once. */
  release(group: Group, nodes: NodeName[]): Worker[] {
    const found = nodes.map((node) => {
      const each = this.find(node);
      if (each?.group === group) return each;
      throw failure("machine-not-found", `${node.name || node.providerID} is not in the group ${group.id}.`, {
        hint: "`davit status` shows each machine's pool and zone.",
      });
    });
    const begun = this.orders.find((order) => order.name && found.includes(order));
    if (begun) throw refusal(`${begun.name} is still being created.`);
    const workers = this.staying.filter((each) => found.includes(each));
    // A machine that never joined may go in any case, and the provider makes up for it.
    const serving = workers.filter(({ node }) => node).length;
    const { name } = group.pool;
    const [size, { min }] = [this.sizeOf(group.pool), this.boundsOf(group.pool)];
    if (serving > 0 && size - serving < min)
      throw refusal(`The pool ${name} has ${size} machines, and ${serving} fewer would be below its min of ${min}.`);
    this.forget(found);
    return workers;
  }

  forget(unmade: object[]): void {
    this.orders = this.orders.filter((each) => !unmade.includes(each));
    this.#failures = this.#failures.filter((each) => !unmade.includes(each));
  }

  /** Someone else may have grown a pool since an order was taken. */
  dropExcess(): void {
    for (const order of this.orders.toReversed())
      if (this.sizeOf(order.group.pool) > this.boundsOf(order.group.pool).max) this.forget([order]);
  }

  fail({ id, group }: Order, problem: Problem, at: number): void {
    const kind = isOutOfResources(problem) ? "outOfResources" : "other";
    this.orders = this.orders.filter((order) => order.id !== id);
    this.#failures.push({ id, group, at, failure: { code: problem.code, message: problem.message, kind } });
    this.#failedAt.set(group, at);
  }

  /** Where the provider's own next machine goes: the emptiest zone, in its first flavor that has not just failed. */
  placeIn({ name }: ResolvedPool, now: number): Group | undefined {
    const own = [...this.staying, ...this.orders].filter(({ group }) => group.pool.name === name);
    const byZone = groupBy(own, ({ group }) => group.zone ?? "");
    const crowd = ({ zone = "" }: Group): number => byZone.get(zone)?.length ?? 0;
    return this.groups
      .filter((group) => group.pool.name === name && !this.backsOff(group, now))
      .sort((a, b) => crowd(a) - crowd(b))[0];
  }

  backsOff(group: Group, now: number): boolean {
    return now - (this.#failedAt.get(group) ?? -Infinity) < BACK_OFF;
  }

  #stays(worker: Worker): boolean {
    return !this.released.has(worker.machine.name) && !isHalfRemoved(worker.machine) && !neverRan(worker);
  }
}

export function isOutOfResources({ code, message }: Problem): boolean {
  return /quota|no valid host|zone is not available|exhausted|no more ip addresses/i.test(`${code} ${message}`);
}

function refusal(message: string): DavitError {
  return failure("size-out-of-bounds", message, {
    hint: "The pool's `autoscaling` in the cluster file sets its bounds.",
  });
}
