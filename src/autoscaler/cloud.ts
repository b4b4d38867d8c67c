// The provider's dealings with the cloud, through the same blueprint and engine as `apply`.

import type { ProviderSettings } from "../addons/autoscaler/settings.ts";
import type { Clock } from "../base/clock.ts";
import { failure } from "../base/problems.ts";
import { type PartGround, type PlannedMachine, plannedPart } from "../blueprint/machines.ts";
import { prefixOf, splitName, stemOf } from "../blueprint/names.ts";
import { networkPart } from "../blueprint/network.ts";
import type { ResolvedPool } from "../blueprint/resolved.ts";
import { groupUses } from "../blueprint/server-groups.ts";
import { type CloudResources, listResources } from "../cluster/cloud-resources.ts";
import { isRetryable } from "../cluster/lease.ts";
import { ResourceCache } from "../engine/cache.ts";
import { converge } from "../engine/converge.ts";
import { deleteAll } from "../engine/delete.ts";
import { type Found, survey } from "../engine/diff.ts";
import { given } from "../engine/graph.ts";
import { Timeline } from "../engine/timeline.ts";
import type { Engine } from "../engine/writes.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { ServerGroup } from "../openstack/nova.ts";
import { KINDS } from "../resources/kinds.ts";
import { machineOf, roleOf } from "../resources/marker.ts";
import { port } from "../resources/port.ts";
import type { Cloud, CloudKind, Scope } from "../resources/scope.ts";
import { securityGroup } from "../resources/security-group.ts";
import { server } from "../resources/server.ts";
import { namedServerGroup } from "../resources/server-group.ts";
import { trunk } from "../resources/trunk.ts";
import { volume } from "../resources/volume.ts";

const PARTS: CloudKind[] = [port, trunk, volume, server];
/** A server counts as made once Nova has taken the request, so that the lease is not held while it boots. */
const requestedServer: CloudKind = { ...server, state: () => "ready" };

export interface Handles {
  os: OpenStack;
  clock: Clock;
  signal?: AbortSignal;
  /** Keeps the lease, while the provider holds it. */
  heartbeat(): Promise<void>;
}

/** It knows the workers' servers and their parts, and nothing else of the cluster. */
export class WorkerCloud {
  readonly #settings: ProviderSettings;
  readonly #handles: Handles;
  readonly #cache: Cloud;
  readonly #pools: Map<string, string>;
  #isNew = true;

  constructor(settings: ProviderSettings, handles: Handles) {
    const { id, name, pools } = settings.resolved;
    const uses = { volumes: settings.usesVolumes, borrowed: false, anything: false };
    const scope = { os: handles.os, id, prefix: prefixOf(name), cloudName: "", uses, servers: new Map() };
    this.#settings = settings;
    this.#handles = handles;
    this.#pools = new Map(pools.map((pool) => [stemOf(name, pool.name), pool.name]));
    this.#cache = new ResourceCache<Scope>(scope, handles);
    // The control plane's volumes are none of its business, and its credential may not see them.
    this.#cache.assumeEmpty(KINDS.filter((kind) => !this.#kinds.includes(kind)));
  }

  /** `servers` is one request. Each of `expected` counts as gone only if Nova says so of that very server. */
  async list(what: "nothing" | "servers" | "all", expected: string[] = []): Promise<CloudResources> {
    const cache = this.#cache;
    const { servers } = cache.context;
    for (const id of expected) if (!servers.has(id)) servers.set(id, "seen");
    const polled = what === "all" || this.#isNew ? this.#kinds : what === "servers" ? [server] : [];
    await Promise.all(polled.map((kind) => cache.poll(kind)));
    this.#isNew = false;
    return listResources(cache);
  }

  /** What `create` needs, and `apply` makes. */
  async listGroups(): Promise<void> {
    const grouped = this.#settings.resolved.pools.some(({ serverGroup }) => serverGroup);
    await Promise.all([this.#cache.poll(securityGroup), grouped && this.#cache.poll(namedServerGroup)]);
  }

  /** The pool and number that a machine's or a part's name tells, if it is of these workers. */
  placeOf(name: string): { pool: string; number: number } | undefined {
    const { stem = "", number = 0 } = splitName(machineOf(name)) ?? {};
    const adopted = this.#settings.resolved.adopted?.[machineOf(name)];
    const pool = this.#pools.get(stem) ?? [...this.#pools.values()].find((each) => each === adopted);
    return pool ? { pool, number } : undefined;
  }

  async parts(): Promise<Found<Scope>[]> {
    return (await survey(this.#cache, this.#kinds)).filter(({ key }) => this.placeOf(key));
  }

  /** Parts that no server has, and a server that a repeated request made twice. */
  async leftovers(): Promise<Found<Scope>[]> {
    const parts = await this.parts();
    const servers = new Map(
      parts.toReversed().flatMap(({ kind, key, live }) => (kind === server ? [[key, live]] : [])),
    );
    return parts.filter(({ kind, key, live }) =>
      kind === server ? servers.get(key) !== live : !servers.has(machineOf(key)),
    );
  }

  async create(pool: ResolvedPool, machines: PlannedMachine[]): Promise<void> {
    const ground = await this.#ground();
    const group = await this.#serverGroupOf(pool);
    const wanted = machines.flatMap((machine) => {
      const part = plannedPart(ground, machine, pool, { group: group && given(group), after: [] });
      return part.wanted.map((each) => (each === part.server ? { ...each, kind: requestedServer } : each));
    });
    await converge(this.#engine(), wanted, () => true);
  }

  /** It does not wait, and leaves a server that the cloud keeps for a while: hurrying that takes the right to rescue any. */
  async deleteServer(id: string): Promise<void> {
    await this.#handles.heartbeat();
    await this.#handles.os.nova.servers.delete(id);
  }

  async sweep(leftovers: Found<Scope>[]): Promise<void> {
    for (const { kind, live } of leftovers) if (kind === server) await this.deleteServer(live.id);
    await deleteAll(
      this.#engine(),
      leftovers.filter(({ kind }) => kind !== server),
    );
  }

  get #kinds(): CloudKind[] {
    return PARTS.filter((kind) => kind !== volume || this.#settings.usesVolumes);
  }

  #engine(): Engine<Scope> {
    const { clock, signal, heartbeat } = this.#handles;
    const timeline = new Timeline(clock);
    const writing = { beforeWrite: heartbeat, beforeDestroying() {}, isRetryable };
    return { cache: this.#cache, kinds: this.#kinds, clock, signal, timeline, ...writing };
  }

  async #ground(): Promise<PartGround> {
    const { resolved, endpointHost } = this.#settings;
    const workers = (await this.#cache.current(securityGroup)).find((each) => roleOf(each) === "workers");
    if (!workers) throw missing("The workers' security group");
    const security = { groups: { workers: given(workers), controlPlane: given(workers) } };
    return { resolved, network: networkPart(resolved), security, endpoint: { host: () => endpointHost } };
  }

  async #serverGroupOf(pool: ResolvedPool): Promise<ServerGroup | undefined> {
    const [use] = groupUses(this.#settings.resolved, [pool]);
    if (!use) return undefined;
    const found = (await this.#cache.current(namedServerGroup)).find(({ id, name }) => [id, name].includes(use.name));
    if (!found) throw missing(`The server group ${use.name}`);
    return found;
  }
}

function missing(what: string): Error {
  return failure("resource-vanished", `${what} is gone.`, { hint: "Run `davit apply` to recreate it." });
}
