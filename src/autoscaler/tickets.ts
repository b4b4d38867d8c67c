// Lets the provider's machines in, with the same tickets, tokens and parcels as any other. It may create these and never
// read a Secret, and an admission policy holds it to ids that no machine of `apply` has.

import type { ProviderSettings } from "../addons/autoscaler/settings.ts";
import { DAY } from "../base/clock.ts";
import { clusterFacts } from "../blueprint/machines.ts";
import type { ResolvedPool } from "../blueprint/resolved.ts";
import { machineFiles, packParcel } from "../bootstrap/parcel.ts";
import type { NodeFile } from "../bootstrap/text.ts";
import { createDelegatedLabel, DELEGATED_ID, isDelegated, joinToken } from "../bootstrap/tokens.ts";
import { inTurns } from "../engine/turns.ts";
import type { KubeObject } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { ignoring } from "../kubernetes/errors.ts";
import {
  bindingObject,
  closeTicket,
  listTickets,
  type Owner,
  parcelObject,
  ticketObject,
} from "../kubernetes/tickets.ts";
import { tokenObject } from "../kubernetes/tokens.ts";
import { META } from "../resources/marker.ts";
import type { Worker } from "./ledger.ts";

export class Tickets {
  readonly #settings: ProviderSettings;
  readonly #kubernetes: Kubernetes;
  #open = new Map<string, Owner>();
  readonly #admitted = new Set<string>();
  /** By pool. It is the same for all of its machines, and finding out renders one's files. */
  readonly #hasParcel = new Map<string, boolean>();

  constructor(settings: ProviderSettings, kubernetes: Kubernetes) {
    this.#settings = settings;
    this.#kubernetes = kubernetes;
  }

  /** For a machine whose server is about to be made. Gives its label. */
  async open(name: string, pool: ResolvedPool): Promise<string> {
    const label = createDelegatedLabel(name);
    const ticket = ticketObject(this.#idOf(label), "autoscaler", { parcel: this.#needsParcel(name, pool) });
    // A conflict is another machine's id, or this very request after a lost reply. That ticket is then closed as unused.
    return (await this.#create(ticket)) ? label : this.open(name, pool);
  }

  get areOpen(): boolean {
    return this.#open.size > 0;
  }

  /** Call it before the servers are listed, so that every ticket seen here is older than that listing. */
  async list(): Promise<void> {
    this.#open = new Map([...(await listTickets(this.#kubernetes))].filter(([id]) => id.startsWith(DELEGATED_ID)));
    for (const id of this.#admitted) if (!this.#open.has(id)) this.#admitted.delete(id);
  }

  /** A token is put only while its ticket is open, so one that is spent never comes back. */
  async admit(workers: Worker[], until: AbortSignal): Promise<void> {
    const { keys } = this.#settings.resolved;
    await inTurns(
      this.#holders(workers),
      async ({ worker: { machine, node, group, addresses }, label, id }) => {
        const ticket = this.#open.get(id);
        if (!ticket || node || this.#admitted.has(id)) return;
        await this.#create(bindingObject(id, ticket));
        if (this.#needsParcel(machine.name, group.pool))
          await this.#create(parcelObject(id, packParcel(this.#parcelOf(machine.name, group.pool, addresses)), ticket));
        const expires = this.#kubernetes.clock.now() + DAY;
        await this.#create(tokenObject(joinToken(keys, label), expires, { owner: ticket, delegated: true }));
        this.#admitted.add(id);
      },
      until,
    );
  }

  /** A machine closes its own once it has joined. This is for those that never will. */
  async closeSpent(staying: Worker[], until: AbortSignal): Promise<void> {
    // A server in a cell that is down shows no label, and closing its ticket could not be undone.
    if (staying.some(({ standing, node }) => !node && !standing?.server.metadata[META.token])) return;
    const needed = new Set(this.#holders(staying).flatMap(({ worker, id }) => (worker.node?.ready ? [] : [id])));
    const spent = [...this.#open.keys()].filter((id) => !needed.has(id));
    await inTurns(spent, (id) => closeTicket(this.#kubernetes, id), until);
  }

  #holders(workers: Worker[]): { worker: Worker; label: string; id: string }[] {
    return (this.#open.size > 0 ? workers : []).flatMap((worker) => {
      const label = worker.standing?.server.metadata[META.token] ?? "";
      return isDelegated(label) ? [{ worker, label, id: this.#idOf(label) }] : [];
    });
  }

  #needsParcel(name: string, pool: ResolvedPool): boolean {
    const has = this.#hasParcel.get(pool.name) ?? this.#parcelOf(name, pool, []).length > 0;
    this.#hasParcel.set(pool.name, has);
    return has;
  }

  #parcelOf(name: string, pool: ResolvedPool, addresses: string[]): NodeFile[] {
    const { resolved, endpointHost } = this.#settings;
    const machine = {
      name,
      pool,
      addresses,
      task: "join" as const,
      tokenLabel: createDelegatedLabel(name),
      volumes: [],
    };
    return machineFiles(clusterFacts(resolved, endpointHost), machine).parcel;
  }

  /** Undefined if it is there already. */
  #create(object: KubeObject): Promise<unknown> {
    const { apiVersion, kind, metadata } = object;
    const api = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
    const collection = `${api}/namespaces/${metadata.namespace}/${kind.toLowerCase()}s`;
    return this.#kubernetes.create(collection, object).catch(ignoring(409));
  }

  #idOf(label: string): string {
    return joinToken(this.#settings.resolved.keys, label).reveal().slice(0, 6);
  }
}
