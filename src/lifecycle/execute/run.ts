import { blueprint } from "../../blueprint/blueprint.ts";
import type { PlannedMachine } from "../../blueprint/machines.ts";
import { listResources } from "../../cluster/cloud-resources.ts";
import { type ClusterConnection, linkTo } from "../../cluster/connection.ts";
import type { Context } from "../../cluster/context.ts";
import { isRetryable, type Lease } from "../../cluster/lease.ts";
import { converge } from "../../engine/converge.ts";
import { addressOf } from "../../engine/graph.ts";
import type { Engine } from "../../engine/writes.ts";
import { KINDS } from "../../resources/kinds.ts";
import { machineOf } from "../../resources/marker.ts";
import type { Cloud, Scope } from "../../resources/scope.ts";
import { server } from "../../resources/server.ts";
import type { NewMachine } from "../../rollout/fleet.ts";
import { next, type Step } from "../../rollout/next.ts";
import { writeRecord } from "../../store/records.ts";
import { type Assessment, machinesOf } from "../assess/assess.ts";
import { type Observation, observe } from "../observe/observe.ts";
import { withAddresses } from "../observe/situation.ts";
import { planOutdated } from "./approval.ts";
import { approveCertificates } from "./kubelet-certificates.ts";
import { Upkeep } from "./upkeep.ts";

export function engineOf(
  { clock, timeline, signal }: Context,
  cache: Cloud,
  lease: Lease,
  mayDestroy: (address: string) => boolean,
): Engine<Scope> {
  return {
    cache,
    kinds: KINDS,
    clock,
    timeline,
    signal,
    isRetryable,
    beforeWrite: () => lease.keep(),
    beforeDestroying(kind, key) {
      if (!mayDestroy(addressOf({ kind, key }))) throw planOutdated(`${kind.name} ${key}`);
    },
  };
}

/** An approved plan being carried out under the lease. */
export class Run {
  readonly context: Context;
  readonly assessment: Assessment;
  readonly lease: Lease;
  /** Set once Kubernetes has answered. */
  cluster: (ClusterConnection & { upkeep: Upkeep }) | undefined;
  observation: Observation;
  readonly #engine: Engine<Scope>;
  #toAdd: NewMachine[];

  constructor(context: Context, assessment: Assessment, lease: Lease) {
    const { cache, observation, link } = assessment.situation;
    this.context = context;
    this.assessment = assessment;
    this.lease = lease;
    this.observation = observation;
    this.#toAdd = assessment.intents.adding;
    this.#engine = engineOf(context, cache, lease, (address) => assessment.doomed.has(address));
    if (link) this.connected(link);
  }

  connected(link: ClusterConnection): void {
    this.cluster = { ...link, upkeep: new Upkeep(link.kubernetes, this.assessment.resolved, this.assessment.intents) };
  }

  /** A way to the cluster, whether or not anything answers there yet. */
  async link(): Promise<ClusterConnection> {
    const { situation, record } = this.assessment;
    const where = { source: situation.source, record, cloud: await listResources(situation.cache) };
    const link = await linkTo(this.context, where, () => this.lease.keep());
    if (!link) throw new Error("The endpoint has no address after it was made");
    return link;
  }

  nextStep(): Step {
    const { targets, intents } = this.assessment;
    return next(this.observation.fleet, targets, { ...intents, adding: this.#toAdd });
  }

  /** Looks at the machines again. Servers change more rarely than nodes, and each look at them costs a request. */
  async look({ servers = false } = {}): Promise<Observation> {
    const { cache, lens } = this.assessment.situation;
    await this.lease.keep();
    if (servers) await cache.poll(server);
    const { spec } = this.assessment.resolved;
    if (this.cluster) await approveCertificates(this.cluster.kubernetes, spec, this.observation.sightings);
    // While add-ons are changing, a node that has long been NotReady may be about to recover.
    const addonsChange = this.assessment.plan.changes.some(({ kind }) => kind === "addon");
    const notReadyCutoff = addonsChange ? -Infinity : this.assessment.situation.observation.fleet.notReadyCutoff;
    this.observation = await observe(cache, lens, this.cluster, notReadyCutoff);
    return this.observation;
  }

  /** Brings the cloud in line with the machines that there are, plus and minus those given. */
  async converge(
    selection: { planned?: PlannedMachine[]; without?: Set<string>; resting?: Set<string> } = {},
  ): Promise<void> {
    const { resolved, record, situation } = this.assessment;
    const made = new Set(selection.planned?.map(({ name }) => name));
    const later = this.#toAdd.filter(({ name }) => !made.has(name));
    // The plan counts on the ports and volumes that an interrupted run made for machines whose turn is yet to come.
    const spared = (key: string): boolean => later.some(({ name }) => name === machineOf(key));
    await converge(this.#engine, blueprint(resolved, machinesOf(this.observation, record.name, selection)), spared);
    this.#toAdd = later;
    const { pinned } = withAddresses(record, await listResources(situation.cache));
    if (pinned.endpointIP === record.pinned.endpointIP && pinned.floatingIP === record.pinned.floatingIP) return;
    record.pinned = pinned;
    await this.save();
  }

  async save(): Promise<void> {
    await this.lease.keep();
    await writeRecord(this.context.store, this.assessment.record);
  }
}
