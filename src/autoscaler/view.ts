// Keeps the ledger in step with the cloud and the cluster, with as few requests as that takes. It writes to neither.

import { MINUTE, SECOND } from "../base/clock.ts";
import { lastRestorer } from "../blueprint/restorer.ts";
import { joinMachines } from "../cluster/machines.ts";
import { neverRan } from "../cluster/sizes.ts";
import { LAG } from "../engine/cache.ts";
import type { Found } from "../engine/diff.ts";
import { listNodes, type Node } from "../kubernetes/nodes.ts";
import type { Scope } from "../resources/scope.ts";
import { serverFault } from "../resources/server.ts";
import { isChanging } from "./chores.ts";
import { WorkerCloud } from "./cloud.ts";
import type { Ledger } from "./ledger.ts";
import type { ProviderOptions } from "./options.ts";

export const IDLE = MINUTE;
/** A part with no server may be that of a server which the listing does not show yet. */
const GRACE = 2 * LAG;

export class View {
  cloud: WorkerCloud;
  /** The cluster has been restored since these settings were written. */
  isOutdated = false;
  readonly #options: ProviderOptions;
  readonly #ledger: Ledger;
  readonly #newCloud: () => WorkerCloud;
  #nodes: Node[] = [];
  #leftovers: (Found<Scope> & { since: number })[] = [];
  #listedAt = -Infinity;
  /** Set for as long as listings may lag behind what the provider wrote. */
  #wroteAt: number | undefined;

  constructor(options: ProviderOptions, ledger: Ledger, heartbeat: () => Promise<void>) {
    this.#options = options;
    this.#ledger = ledger;
    this.#newCloud = () => new WorkerCloud(options.settings, { ...options, heartbeat });
    this.cloud = this.#newCloud();
  }

  /** At rest, it asks the cloud one question a minute. The cloud is asked only once `tickets` have been listed. */
  async look(everything: boolean, tickets: Promise<void>): Promise<void> {
    const now = this.#options.clock.now();
    const { workers } = this.#ledger;
    if (!everything && now - (this.#wroteAt ?? now) >= IDLE && !workers.some(isChanging)) {
      this.cloud = this.#newCloud();
      this.#wroteAt = undefined;
      this.#listedAt = -Infinity;
    }
    // Nodes come before servers, so that none is taken for one that has lost its server.
    const [all] = await Promise.all([listNodes(this.#options.kubernetes), tickets]);
    const nodes = all.filter(({ name }) => this.cloud.placeOf(name));
    if (everything || now - this.#listedAt >= this.serversEvery()) {
      const serverIDs = nodes.flatMap(({ providerID }) => providerID?.split("/").at(-1) || []);
      await this.cloud.list(everything ? "all" : "servers", serverIDs);
      this.#listedAt = now;
      this.#nodes = nodes;
    } else {
      const known = new Set(workers.map(({ machine }) => machine.name));
      this.#nodes = nodes.filter(({ name }) => known.has(name));
    }
    await this.update();
  }

  /** From the listings that it has, with the provider's own writes. */
  async update(): Promise<void> {
    const { clock, settings, log } = this.#options;
    const ledger = this.#ledger;
    const [cloud, leftovers] = await Promise.all([this.cloud.list("nothing"), this.cloud.leftovers()]);
    const now = clock.now();
    this.isOutdated = (lastRestorer(cloud.servers)?.id ?? settings.restorer) !== settings.restorer;
    const report = { nodes: this.#nodes, members: [], readyControlPlanes: new Set<string>() };
    ledger.update(joinMachines(cloud, report, settings.resolved), now);
    const since = new Map(this.#leftovers.map((each) => [each.live.id, each.since]));
    this.#leftovers = leftovers.map((each) => ({ ...each, since: since.get(each.live.id) ?? now }));
    for (const { machine, standing, group, providerID } of ledger.workers.filter(neverRan)) {
      if (!standing || ledger.released.has(machine.name)) continue;
      const problem = serverFault(standing.server);
      log(`error: ${problem.message}`);
      ledger.released.add(machine.name);
      ledger.fail({ id: providerID, group }, problem, now);
    }
  }

  wrote(): void {
    this.#wroteAt = this.#options.clock.now();
  }

  /** While servers are built or deleted it looks often at first, and ever more rarely. */
  serversEvery(): number {
    const waited = this.#options.clock.now() - (this.#wroteAt ?? -Infinity);
    return this.#ledger.workers.some(isChanging) ? Math.min(Math.max(waited / 3, 2 * SECOND), 20 * SECOND) : IDLE;
  }

  /** The parts that have had no server for long enough. */
  leftovers(): Found<Scope>[] {
    return this.#leftovers.filter(({ since }) => this.#options.clock.now() - since >= GRACE);
  }

  /** Whether a machine may exist that is not listed yet. */
  isUnsure(): boolean {
    return this.leftovers().length < this.#leftovers.length;
  }

  /** By pool, of every server, part and Node. */
  async highestNumbers(): Promise<Record<string, number>> {
    const names = [...(await this.cloud.parts()).map(({ key }) => key), ...this.#nodes.map(({ name }) => name)];
    const places = names.flatMap((name) => this.cloud.placeOf(name) ?? []).sort((a, b) => a.number - b.number);
    return Object.fromEntries(places.map(({ pool, number }) => [pool, number]));
  }
}
