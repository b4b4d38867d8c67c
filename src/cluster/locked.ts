import PQueue from "p-queue";
import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { type DavitError, failure } from "../base/problems.ts";
import { blueprint } from "../blueprint/blueprint.ts";
import { converge } from "../engine/converge.ts";
import { addressOf } from "../engine/graph.ts";
import type { Engine } from "../engine/writes.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { KubernetesError } from "../kubernetes/errors.ts";
import type { NodeWatch } from "../kubernetes/node-watch.ts";
import { KINDS } from "../resources/kinds.ts";
import { loadBalancer } from "../resources/load-balancer.ts";
import { machineOf } from "../resources/marker.ts";
import type { Cloud, Scope } from "../resources/scope.ts";
import { server } from "../resources/server.ts";
import { healthOf, type NewMachine } from "../rollout/fleet.ts";
import { listResources } from "./cloud-resources.ts";
import { type ClusterConnection, connectCluster } from "./connection.ts";
import type { Context } from "./context.ts";
import { type Desired, machinesOf, type Selection } from "./desired.ts";
import { saveRecord } from "./generation.ts";
import { isRetryable, type Lease } from "./lease.ts";
import { type MachineState, observeMachines } from "./machine-state.ts";
import { isInitialised, type Observed, withAddresses } from "./observe.ts";
import { needsNodePorts, outsideBalancer } from "./traffic.ts";

const SILENCE = 5 * MINUTE;

export interface Refresh {
  /** Servers change more rarely than nodes, and each listing of them costs a request. */
  servers?: boolean;
  /** Takes the nodes from there. Such a state may be behind, so it serves only to go on waiting. */
  watch?: NodeWatch;
}

export function engineOf(
  { clock, timeline, signal, heartbeat }: Context,
  cache: Cloud,
  mayDestroy: (address: string) => boolean,
): Engine<Scope> {
  return {
    cache,
    kinds: KINDS,
    clock,
    timeline,
    signal,
    isRetryable,
    beforeWrite: heartbeat,
    beforeDestroying(kind, key) {
      if (!mayDestroy(addressOf({ kind, key }))) throw planOutdated(`${kind.name} ${key}`);
    },
  };
}

export function planOutdated(what: string): DavitError {
  const message = `Since the plan was made, the cloud has changed so that ${what} would be deleted too.`;
  return failure("plan-outdated", message, { hint: "Run the command again to see the new plan." });
}

/** A cluster under the lease, while an approved plan is carried out. */
export class LockedCluster {
  readonly context: Context;
  readonly lease: Lease;
  readonly desired: Desired;
  /** As it was when the plan was made. */
  readonly observed: Observed;
  readonly engine: Engine<Scope>;
  /** As of the latest `refresh`. */
  state: MachineState;
  /** Set once Kubernetes has answered. */
  connection: ClusterConnection | undefined;
  /** The planned machines that are not yet made. */
  toAdd: NewMachine[];
  notReadyCutoff: number;
  /** The label of the founder that this run has seen take its parcel and go on. */
  released: string | undefined;
  /** Two saves at once would both count the same generation. */
  readonly #saves = new PQueue({ concurrency: 1 });
  /** Control-plane machines that join a running cluster. The balancer gets each once it has been healthy. */
  #unproven: Set<string> | undefined;

  constructor(context: Context, lease: Lease, desired: Desired, observed: Observed) {
    const { api, cache, fleet } = observed;
    const ending = desired.steps.filter(({ action }) => action === "delete" || action === "replace");
    const approved = new Set(ending.map(addressOf));
    this.context = context;
    this.lease = lease;
    this.desired = desired;
    this.observed = observed;
    this.engine = engineOf(context, cache, (address) => approved.has(address));
    this.state = observed;
    this.connection = api.state === "up" ? api.connection : undefined;
    this.toAdd = desired.intents.adding;
    this.notReadyCutoff = fleet.notReadyCutoff;
  }

  /** For the tasks that follow `awaitAPI`. */
  get kubernetes(): Kubernetes {
    if (!this.connection) throw new Error("A task needs Kubernetes before it has answered");
    return this.connection.kubernetes;
  }

  /** A way to the cluster, whether or not anything answers there yet. */
  async connect(): Promise<ClusterConnection> {
    const { source, cache } = this.observed;
    const where = { source, record: this.desired.record, cloud: await listResources(cache) };
    const connection = await connectCluster(this.context, where);
    if (!connection) throw new Error("The endpoint has no address after it was made");
    return connection;
  }

  /** Observes the machines again. */
  async refresh({ servers, watch }: Refresh = {}): Promise<MachineState> {
    const { cache, expected } = this.observed;
    await this.lease.keep();
    if (servers) await cache.poll(server);
    this.state = await observeMachines(cache, expected, this.connection, this.notReadyCutoff, watch);
    return this.state;
  }

  /** While etcd changes its members, or a machine behind the endpoint goes, a refresh may fail. */
  refreshPatiently({ before, ...how }: Refresh & { before?(): Promise<void> } = {}): Promise<MachineState> {
    const deadline = this.context.clock.now() + SILENCE;
    return poll(this.context, { every: SECOND }, async () => {
      try {
        await before?.();
        return await this.refresh(how);
      } catch (thrown) {
        if (!(thrown instanceof KubernetesError) || this.context.clock.now() > deadline) throw thrown;
        return undefined;
      }
    });
  }

  /** Brings the cloud in line with the machines that there are, plus and minus those given. */
  async converge(selection: Selection = {}): Promise<void> {
    const { resolved, record } = this.desired;
    const made = new Set(selection.planned?.map(({ name }) => name));
    const later = this.toAdd.filter(({ name }) => !made.has(name));
    // The plan counts on the ports and volumes that an interrupted run made for machines whose turn is yet to come.
    const laterNames = new Set(later.map(({ name }) => name));
    const spared = (key: string): boolean => laterNames.has(machineOf(key));
    const unproven = await this.#findUnproven();
    for (const name of this.#proven(unproven)) unproven.delete(name);
    const resting = new Set([...unproven, ...(selection.resting ?? [])]);
    const keepNodePorts = isInitialised(this.observed) && needsNodePorts(this.state);
    const machines = { ...machinesOf(this.state, record.name, { ...selection, resting }), resting };
    await converge(this.engine, blueprint({ ...resolved, keepNodePorts }, machines), spared);
    this.toAdd = later;
    await this.pinAddresses();
  }

  /** Writes the endpoint's addresses to the record, once the cloud has given them. */
  async pinAddresses(): Promise<void> {
    const { record } = this.desired;
    const { pinned } = withAddresses(record, await listResources(this.observed.cache));
    if (pinned.endpointIP === record.pinned.endpointIP && pinned.floatingIP === record.pinned.floatingIP) return;
    record.pinned = pinned;
    await this.saveRecord();
  }

  /** Gives the balancer the control-plane machines that have become healthy. */
  async admitToBalancer(): Promise<void> {
    if (this.#proven(await this.#findUnproven()).length > 0) await this.converge();
  }

  /** A listing of balancers has no members. The plan has read them, so this costs no request. */
  async #findUnproven(): Promise<Set<string>> {
    if (this.#unproven) return this.#unproven;
    const { observed, desired } = this;
    const { cache, cloud, fleet } = observed;
    const balancer = fleet.online && cloud.balancer && (await cache.inspect(loadBalancer, cloud.balancer));
    const joining = desired.intents.adding.filter(({ role, task }) => role === "controlPlane" && task === "join");
    this.#unproven = new Set(
      balancer
        ? [...outsideBalancer({ ...observed, cloud: { ...cloud, balancer } }), ...joining.map(({ name }) => name)]
        : [],
    );
    return this.#unproven;
  }

  #proven(unproven: Set<string>): string[] {
    const { fleet } = this.state;
    const healthy = fleet.machines.filter((each) => healthOf(each, fleet) === "healthy");
    return healthy.map(({ name }) => name).filter((name) => unproven.has(name));
  }

  saveRecord(): Promise<void> {
    return this.#saves.add(() => saveRecord(this.context, this.lease, this.desired.record));
  }
}
