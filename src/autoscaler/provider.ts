// Makes the cloud follow the ledger, one pass at a time. Each pass starts from what it lists, so it may be killed anywhere.

import { readBounds } from "../addons/autoscaler/bounds.ts";
import { SECOND } from "../base/clock.ts";
import { failure, messageOf } from "../base/problems.ts";
import type { Lease } from "../cluster/lease.ts";
import { all } from "../engine/delete.ts";
import { isLocalTo, listBoundVolumes } from "../kubernetes/local-volumes.ts";
import { deleteNode } from "../kubernetes/nodes.ts";
import { readRetired, retire } from "../kubernetes/retired.ts";
import { choresOf, isChanging, isJoining } from "./chores.ts";
import { type Group, nodeGroupsOf } from "./groups.ts";
import { findDead, type HealthVerdict } from "./health.ts";
import { underLease } from "./lease.ts";
import { Ledger, type NodeName, type Worker } from "./ledger.ts";
import { markReleased, tendNodes } from "./nodes.ts";
import type { ProviderOptions } from "./options.ts";
import { fillOrders } from "./orders.ts";
import { Tickets } from "./tickets.ts";
import { IDLE, View } from "./view.ts";

const BUSY = 5 * SECOND;
const AFTER_FAILURE = 30 * SECOND;
const OUTDATED = "The cluster has been restored, and the provider does nothing until `davit apply` has updated it.";

export class Provider {
  readonly options: ProviderOptions;
  readonly ledger: Ledger;
  readonly #view: View;
  readonly #tickets: Tickets;
  #lease: Lease | undefined;
  #dead: HealthVerdict["dead"] = [];
  #warned = new Set<string>();
  #alarm = new AbortController();

  constructor(options: ProviderOptions) {
    this.options = options;
    this.ledger = new Ledger(nodeGroupsOf(options.settings.resolved));
    this.#view = new View(options, this.ledger, async () => this.#lease?.keep());
    this.#tickets = new Tickets(options.settings, options.kubernetes);
  }

  /** Until the signal aborts. */
  async run(): Promise<void> {
    const { clock, signal, log } = this.options;
    signal?.addEventListener("abort", () => this.#alarm.abort());
    while (!signal?.aborted) {
      const pause = await this.pass().catch((thrown) => {
        if (!signal?.aborted) log(`error: ${messageOf(thrown)}`);
        return AFTER_FAILURE;
      });
      await clock.sleep(pause, this.#alarm.signal).catch(() => {});
    }
  }

  increase(group: Group, delta: number): void {
    this.#assertCurrent();
    this.ledger.increase(group, delta);
    this.#alarm.abort();
  }

  /** The autoscaler has drained them and never asks twice, so they are marked before it gets its answer. */
  async remove(group: Group, nodes: NodeName[]): Promise<void> {
    this.#assertCurrent();
    const workers = this.ledger.release(group, nodes);
    await all(workers.map((each) => this.#release(each))).finally(() => this.#alarm.abort());
  }

  /** Gives the time until the next. */
  async pass(): Promise<number> {
    const { ledger } = this;
    this.#alarm = new AbortController();
    // An order waits for no listing but those under the lease.
    const isUrgent = choresOf(ledger).toMake.length > 0 && !this.#view.isOutdated;
    if (!isUrgent) await this.look();
    if (this.#view.isOutdated) return IDLE;
    try {
      if (this.#hasChores() && !(await underLease(this.options, (lease) => this.#act(lease))) && isUrgent)
        await this.look();
    } finally {
      // A server that cannot be deleted must not keep the new ones out.
      if (!this.#view.isOutdated) await this.#tend();
    }
    if (ledger.workers.some(isChanging)) return Math.min(this.#view.serversEvery(), BUSY);
    const isBusy =
      this.#hasChores() || this.#view.isUnsure() || ledger.workers.some(isJoining) || this.#tickets.areOpen;
    return isBusy ? BUSY : IDLE;
  }

  /** It writes nothing. */
  async look(everything = false): Promise<void> {
    const { kubernetes, clock, settings, log } = this.options;
    const [bounds] = await Promise.all([readBounds(kubernetes), this.#view.look(everything, this.#tickets.list())]);
    this.ledger.bounds = bounds;

    const { dead, problems } = findDead(settings.resolved, this.ledger.staying, clock.now());
    const volumes = dead.length > 0 ? await listBoundVolumes(kubernetes) : [];
    const spared = dead.filter(({ worker: { node } }) => volumes.some((each) => node && isLocalTo(each, node, [])));
    this.#dead = dead.filter((each) => !spared.includes(each));
    const warnings = [
      ...(this.#view.isOutdated ? [OUTDATED] : []),
      ...problems.map(({ message }) => message),
      ...spared.map(
        ({ worker }) => `${worker.machine.name} is dead, but has a local volume, so only \`davit repair\` replaces it.`,
      ),
    ];
    for (const line of warnings) if (!this.#warned.has(line)) log(`warning: ${line}`);
    this.#warned = new Set(warnings);
  }

  #assertCurrent(): void {
    if (this.#view.isOutdated) throw failure("restore-unfinished", OUTDATED, { hint: "Run `davit apply`." });
  }

  /** What needs no lease. It gives way to a call from the autoscaler, whose pass follows at once and does the rest. */
  async #tend(): Promise<void> {
    const { staying } = this.ledger;
    const { signal: called } = this.#alarm;
    await all([
      this.#tickets.admit(staying, called),
      tendNodes(this.options, staying, called),
      ...(this.#view.isUnsure() ? [] : [this.#tickets.closeSpent(staying, called)]),
    ]);
  }

  #hasChores(): boolean {
    const chores = [...Object.values(choresOf(this.ledger)), this.#dead, this.#view.leftovers()];
    return chores.some(({ length }) => length > 0) || this.#shortGroup() !== undefined;
  }

  async #act(lease: Lease): Promise<void> {
    const { options, ledger } = this;
    const [view, tickets] = [this.#view, this.#tickets];
    const hasOrders = ledger.orders.length > 0;
    this.#lease = lease;
    try {
      const [retired] = await Promise.all([
        readRetired(options.kubernetes),
        this.look(true),
        hasOrders && view.cloud.listGroups(),
      ]);
      if (view.isOutdated) return;
      await this.#orderReplacements();
      for (let group = this.#shortGroup(); group; group = this.#shortGroup()) ledger.order(group);
      ledger.dropExcess();
      const { toMake } = choresOf(ledger);
      if (toMake.length > 0) {
        if (!hasOrders) await view.cloud.listGroups();
        await fillOrders({ options, ledger, view, tickets }, toMake, retired).finally(() => tickets.list());
      }
      await this.#clear();
    } finally {
      this.#lease = undefined;
      view.wrote();
    }
  }

  async #orderReplacements(): Promise<void> {
    const { ledger, options } = this;
    const lost = choresOf(ledger).lost.map((worker) => ({ worker, reason: "its server is gone" }));
    for (const { worker, reason } of [...this.#dead.splice(0), ...lost]) {
      const { machine, node, group } = worker;
      options.log(`giving up ${machine.name}: ${reason}`);
      await this.#release(worker);
      // One that never joined is asked for again by the autoscaler, or by its pool's `min`.
      if (node && !node.leaving && !ledger.backsOff(group, options.clock.now())) ledger.order(group, machine.name);
    }
  }

  /** Where a pool that is below its `min` gets its next machine. */
  #shortGroup(): Group | undefined {
    const { settings, clock } = this.options;
    if (this.#view.isUnsure()) return undefined;
    return settings.resolved.pools
      .filter((pool) => this.ledger.sizeOf(pool) < this.ledger.boundsOf(pool).min)
      .flatMap((pool) => this.ledger.placeIn(pool, clock.now()) ?? [])[0];
  }

  async #release({ machine, node }: Worker): Promise<void> {
    this.ledger.released.add(machine.name);
    try {
      if (node) await markReleased(this.options.kubernetes, node);
    } catch (thrown) {
      this.ledger.released.delete(machine.name);
      throw thrown;
    }
  }

  /** Servers first, then their Nodes and parts, over as many passes as the cloud takes. */
  async #clear(): Promise<void> {
    const { kubernetes, log } = this.options;
    const view = this.#view;
    const [{ serversToDelete, nodesToDelete }, parts] = [choresOf(this.ledger), view.leftovers()];
    if (serversToDelete.length + nodesToDelete.length + parts.length === 0) return;
    await retire(kubernetes, await view.highestNumbers());
    for (const { machine } of serversToDelete) log(`removing ${machine.name}`);
    await all([
      ...serversToDelete.map(({ standing }) => view.cloud.deleteServer(standing?.server.id ?? "")),
      ...nodesToDelete.map(({ machine }) => deleteNode(kubernetes, machine.name)),
      view.cloud.sweep(parts),
    ]);
    await this.look(true);
  }
}
