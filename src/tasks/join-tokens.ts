// A machine's join token opens its parcel, and stays in its user data for good. So the token is put only while the
// machine's ticket is open, and a ticket is opened only when its machine cannot have joined yet.

import { DAY } from "../base/clock.ts";
import { isUnique } from "../bootstrap/labels.ts";
import { packParcel } from "../bootstrap/parcel.ts";
import { isDelegated, joinToken } from "../bootstrap/tokens.ts";
import { plainChange } from "../cluster/changes.ts";
import { fetchConsole } from "../cluster/console.ts";
import type { Context } from "../cluster/context.ts";
import { type Desired, staying } from "../cluster/desired.ts";
import type { MachineState } from "../cluster/machine-state.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Planner } from "../cluster/task.ts";
import { inTurns } from "../engine/turns.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { listNodes } from "../kubernetes/nodes.ts";
import { bindTicket, closeTicket, listTickets, type Owner, openTicket, putParcel } from "../kubernetes/tickets.ts";
import { listJoinTokens, putJoinToken, removeJoinToken } from "../kubernetes/tokens.ts";
import { META } from "../resources/marker.ts";
import { hasJoined, healthOf } from "../rollout/fleet.ts";
import { labelOf, parcelOf } from "./deliver-parcel.ts";

const LIFE = DAY;

export const removeSpentTokens: Planner = async (desired, observed, { context }) => {
  const { api } = observed;
  const tokens = api.state === "up" && new JoinTokens({ context, desired, kubernetes: api.connection.kubernetes });
  const spent = tokens ? await tokens.listSpent(observed) : [];
  return [
    {
      changes: spent.map((id) => plainChange("delete", "joinToken", id, "machines")),
      run: (cluster) => new JoinTokens(cluster).reconcile(cluster.state),
    },
  ];
};

interface Handles {
  context: Context;
  desired: Desired;
  kubernetes: Kubernetes;
}

/** What the cluster holds, by the tokens' ids. */
interface Issued {
  tickets: Map<string, Owner>;
  /** Until when each token works. */
  tokens: Map<string, number>;
}

type Joiner = ObservedMachine & { label: string; id: string };

export class JoinTokens {
  readonly #handles: Handles;
  /** Tickets whose servers may not be listed yet. */
  readonly #ahead = new Set<string>();
  /** By label. A rollout asks for every machine's in each round. */
  readonly #ids = new Map<string, string>();
  #known: Promise<Issued> | undefined;

  constructor(handles: Handles) {
    this.#handles = handles;
  }

  /** For machines whose servers are about to be made. */
  async open(labels: string[]): Promise<void> {
    const ids = labels.map((label) => this.#idOf(label));
    for (const id of ids) this.#ahead.add(id);
    await this.#open(ids);
  }

  /** For the machines that booted with the first. It comes before the anchor is marked, and their tokens come after. */
  async openFirst(state: MachineState): Promise<void> {
    const nodes = new Set((await listNodes(this.#handles.kubernetes)).map(({ name }) => name));
    const joiners = this.#joiners(state).filter(({ machine }) => !nodes.has(machine.name));
    await this.#open(joiners.flatMap(({ label, id }) => (isUnique(label) ? [id] : [])));
    for (const joiner of joiners.filter(({ label }) => !isUnique(label)))
      if (!(await this.#works(joiner)) && !(await fetchConsole(this.#handles.context.os, joiner)).done)
        await this.#put(joiner);
  }

  /** A snapshot may hold tokens that have been spent since, and lacks the tickets of workers that were made since. */
  async reopenAfterRestore(state: MachineState): Promise<void> {
    const { tickets, tokens } = await this.#list();
    await this.#close([...new Set([...tickets.keys(), ...tokens.keys()])]);
    await this.openForWaiting(state);
  }

  /** Only its console tells a machine that has not joined from one whose Node a snapshot lacks. */
  async openForWaiting(state: MachineState): Promise<void> {
    for (const joiner of this.#joiners(state).filter(({ node, label }) => !node && isUnique(label)))
      if ((await fetchConsole(this.#handles.context.os, joiner)).waiting) await this.#open([joiner.id]);
  }

  /** Lets the machines with open tickets in. */
  async admit(state: MachineState): Promise<void> {
    const { tickets } = await this.#list();
    const due = this.#joiners(state).filter(({ machine, id }) => !hasJoined(machine) && tickets.has(id));
    await inTurns(due, (joiner) => this.#admit(joiner, tickets.get(joiner.id)));
  }

  async reconcile(state: MachineState): Promise<void> {
    await this.admit(state);
    await this.#admitTicketless(state);
    await this.#close(await this.listSpent(state));
  }

  /** Keeps a machine out until the next run. Its ticket stays open. */
  async suspend(seen: ObservedMachine): Promise<void> {
    const label = labelOf(seen);
    if (label) await removeJoinToken(this.#handles.kubernetes, this.#idOf(label));
    this.#known = undefined;
  }

  /** A join that fails late starts over, so a token stays for as long as its machine is coming. */
  async listSpent(state: MachineState): Promise<string[]> {
    const { tickets, tokens } = await this.#list();
    // A server in a cell that is down shows no label, and closing its ticket could not be undone.
    const unsure = state.machines.some((each) => each.standing && !labelOf(each) && !hasJoined(each.machine));
    const joiners = this.#joiners(state);
    for (const { id } of joiners) this.#ahead.delete(id);
    const waiting = joiners.filter(({ machine }) => !hasJoined(machine) || healthOf(machine, state.fleet) === "coming");
    const needed = new Set([...this.#ahead, ...waiting.map(({ id }) => id)]);
    const ours = new Set(joiners.map(({ id }) => id));
    return [...new Set([...tickets.keys(), ...tokens.keys()])].filter(
      (id) => !needed.has(id) && (ours.has(id) || !unsure),
    );
  }

  async #admit(joiner: Joiner, ticket: Owner | undefined): Promise<void> {
    const { kubernetes, desired } = this.#handles;
    if (ticket && !(await this.#works(joiner))) {
      await bindTicket(kubernetes, joiner.id, ticket);
      const files = parcelOf(desired, joiner);
      // The token works only once all is there. An outdated machine may wait for files that its pool no longer has.
      if (files.length > 0 || joiner.machine.outdated.length > 0)
        await putParcel(kubernetes, joiner.id, packParcel(files), await this.#put(joiner, ticket, false));
    }
    await this.#renew(joiner, ticket);
  }

  /** A machine of 0.1.0 has no ticket, and only its console tells one that waits from one that has lost its Node. */
  async #admitTicketless(state: MachineState): Promise<void> {
    for (const joiner of this.#joiners(state).filter(({ machine, label }) => !hasJoined(machine) && !isUnique(label)))
      if ((await this.#works(joiner)) || (await fetchConsole(this.#handles.context.os, joiner)).waiting)
        await this.#renew(joiner);
  }

  async #works({ id }: Joiner, forAtLeast = 0): Promise<boolean> {
    return ((await this.#list()).tokens.get(id) ?? 0) > this.#handles.kubernetes.clock.now() + forAtLeast;
  }

  async #renew(joiner: Joiner, ticket?: Owner): Promise<void> {
    if (!(await this.#works(joiner, LIFE / 2))) await this.#put(joiner, ticket);
  }

  async #put({ label, id }: Joiner, owner?: Owner, works = true): Promise<Owner> {
    const { kubernetes, desired } = this.#handles;
    const expires = kubernetes.clock.now() + LIFE;
    const options = { owner, works, delegated: isDelegated(label) };
    const token = await putJoinToken(kubernetes, joinToken(desired.record.keys, label), expires, options);
    (await this.#list()).tokens.set(id, works ? expires : 0);
    return token;
  }

  async #open(ids: string[]): Promise<void> {
    const { tickets } = await this.#list();
    const { kubernetes, desired } = this.#handles;
    const founder = this.#idOf(desired.record.deliveredTo ?? "");
    const missing = ids.filter((id) => !tickets.has(id));
    await inTurns(missing, async (id) => tickets.set(id, await openTicket(kubernetes, id, founder)));
  }

  /** The token is deleted too, since the cluster's garbage collector may be behind. */
  async #close(ids: string[]): Promise<void> {
    const { kubernetes } = this.#handles;
    const { tickets, tokens } = await this.#list();
    await inTurns(ids, async (id) => {
      if (tickets.delete(id)) await closeTicket(kubernetes, id);
      if (tokens.delete(id)) await removeJoinToken(kubernetes, id);
    });
  }

  #joiners(state: MachineState): Joiner[] {
    return staying(this.#handles.desired, state).flatMap((seen) => {
      const label = seen.standing?.server.metadata[META.task] === "join" && labelOf(seen);
      return label ? [{ ...seen, label, id: this.#idOf(label) }] : [];
    });
  }

  #list(): Promise<Issued> {
    const { kubernetes } = this.#handles;
    this.#known ??= Promise.all([listTickets(kubernetes), listJoinTokens(kubernetes)]).then(([tickets, tokens]) => ({
      tickets,
      tokens,
    }));
    return this.#known;
  }

  #idOf(label: string): string {
    const id = this.#ids.get(label) ?? joinToken(this.#handles.desired.record.keys, label).reveal().slice(0, 6);
    this.#ids.set(label, id);
    return id;
  }
}
