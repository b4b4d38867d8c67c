// What is kept in line inside the cluster while machines come and go: join tokens, labels and taints.
import { DAY } from "../../base/clock.ts";
import { coreImages } from "../../bootstrap/kubeadm.ts";
import { labelsOf, taintsOf } from "../../bootstrap/registration.ts";
import { joinToken } from "../../bootstrap/tokens.ts";
import { plainChange } from "../../cluster/changes.ts";
import type { ObservedMachine } from "../../cluster/machines.ts";
import type { Change } from "../../cluster/results.ts";
import { all } from "../../engine/delete.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { type CoreImages, coreImageDrift } from "../../kubernetes/core-images.ts";
import { coreDNSIsSpread } from "../../kubernetes/coredns.ts";
import { nodeDrift, syncNode, type WantedNode } from "../../kubernetes/nodes.ts";
import { listJoinTokens, putJoinToken, removeJoinToken } from "../../kubernetes/tokens.ts";
import { META } from "../../resources/marker.ts";
import { conditionOf, faultOf, hasJoined } from "../../rollout/fleet.ts";
import type { Intents } from "../../rollout/intents.ts";
import type { Spec } from "../../spec/cluster.ts";
import type { Pool } from "../../spec/pools.ts";
import type { ClusterKeys } from "../../store/record.ts";
import type { Observation } from "../observe/observe.ts";

/** The machines of the first boot share a token, so that the init machine has only one to seed. */
export const FIRST_BOOT = "first-boot";

export function imagesFor(spec: Spec): CoreImages {
  const { kubeProxy, coreDNS } = coreImages(spec, spec.kubernetes.version);
  return { kubeProxy, coreDNS };
}

export class Upkeep {
  readonly #kubernetes: Kubernetes;
  readonly #cluster: { spec: Spec; keys: ClusterKeys; pools: Pool[] };
  readonly #doomed: Set<string>;
  /** The ids of the tokens in the cluster, and whether this run has given them a new lease of life. */
  #tokens: Map<string, boolean> | undefined;

  constructor(kubernetes: Kubernetes, cluster: { spec: Spec; keys: ClusterKeys; pools: Pool[] }, { leaving }: Intents) {
    this.#kubernetes = kubernetes;
    this.#cluster = cluster;
    this.#doomed = new Set(leaving.map(({ name }) => name));
  }

  /** What a run would do. */
  async changes(observation: Observation, withImages: boolean): Promise<Change[]> {
    const { spec } = this.#cluster;
    const [spent, images, spread] = await Promise.all([
      this.#spentTokens(observation),
      withImages ? coreImageDrift(this.#kubernetes, imagesFor(spec)) : [],
      coreDNSIsSpread(this.#kubernetes),
    ]);
    const machines = this.#staying(observation).flatMap((each) => {
      const { machine, node } = each;
      const fields = node ? nodeDrift(node, this.#wanted(each)) : [];
      const summary =
        conditionOf(machine, observation.fleet) === "coming" ? `${faultOf(machine)}, and is waited for` : undefined;
      return summary || fields.length > 0
        ? [plainChange("update", "machine", machine.name, "machines", { summary, fields })]
        : [];
    });
    return [
      ...machines,
      ...spent.map((id) => plainChange("delete", "joinToken", id, "machines")),
      ...images.map(({ name, from, to }) =>
        plainChange("update", "addon", name, "addons", { fields: [{ field: "image", from, to }] }),
      ),
      ...(spread ? [] : [plainChange("update", "addon", "coredns", "addons", { summary: "is spread over the nodes" })]),
    ];
  }

  async putTokens(labels: string[], now: number): Promise<void> {
    const tokens = await this.#knownTokens();
    const due = [...new Set(labels)].filter((label) => !tokens.get(this.#idOf(label)));
    await all(due.map((label) => putJoinToken(this.#kubernetes, joinToken(this.#cluster.keys, label), now + DAY)));
    for (const label of due) tokens.set(this.#idOf(label), true);
  }

  async tend(observation: Observation, now: number): Promise<void> {
    const staying = this.#staying(observation);
    await this.putTokens(staying.filter(({ machine }) => !hasJoined(machine)).flatMap(labelOf), now);
    for (const id of await this.#spentTokens(observation)) {
      await removeJoinToken(this.#kubernetes, id);
      this.#tokens?.delete(id);
    }
    const joined = staying.filter(({ machine }) => hasJoined(machine));
    await all(joined.map(async (each) => each.node && syncNode(this.#kubernetes, each.node, this.#wanted(each))));
  }

  #staying({ sightings }: Observation): ObservedMachine[] {
    return sightings.filter(({ machine, standing }) => standing && !this.#doomed.has(machine.name));
  }

  #wanted({ machine }: ObservedMachine): WantedNode {
    const { spec, pools } = this.#cluster;
    const pool = pools.find(({ name }) => name === machine.pool);
    return {
      labels: { ...(pool && labelsOf(spec, pool)), "davit.dev/pool": machine.pool.slice(0, 63).replace(/[.-]+$/, "") },
      taints: pool && taintsOf(spec, pool),
    };
  }

  /** A join that fails late starts over, so a token stays until its machine is healthy. */
  async #spentTokens(observation: Observation): Promise<string[]> {
    const waiting = this.#staying(observation).filter(
      ({ machine }) => conditionOf(machine, observation.fleet) !== "healthy",
    );
    const needed = new Set(waiting.flatMap(labelOf).map((label) => this.#idOf(label)));
    return [...(await this.#knownTokens()).keys()].filter((id) => !needed.has(id));
  }

  async #knownTokens(): Promise<Map<string, boolean>> {
    this.#tokens ??= new Map((await listJoinTokens(this.#kubernetes)).map((id) => [id, false]));
    return this.#tokens;
  }

  #idOf(label: string): string {
    return joinToken(this.#cluster.keys, label).reveal().slice(0, 6);
  }
}

function labelOf({ standing }: ObservedMachine): string[] {
  const label = standing?.server.metadata[META.token];
  return label ? [label] : [];
}
