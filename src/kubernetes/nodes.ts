import { parseJSON } from "../base/data.ts";
import type { Difference } from "../engine/kind.ts";
import { path } from "../openstack/service.ts";
import { type Condition, conditionOf, type Metadata } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import { hasStatus } from "./errors.ts";
import { listAll } from "./listing.ts";

export interface NodeTaint {
  key: string;
  value?: string;
  effect: string;
}

export interface Node {
  name: string;
  ready: boolean;
  /** When it last became Ready or stopped being so. */
  since: number;
  /** When its kubelet last reported, which a running one does every five minutes. */
  reportedAt: number;
  /** The kubelet's or the control plane's words for that state. */
  reason: string;
  version: string;
  providerID: string | undefined;
  unschedulable: boolean;
  /** Davit has begun to drain it. */
  leaving: boolean;
  labels: Record<string, string>;
  taints: NodeTaint[];
  annotations: Record<string, string>;
  resourceVersion: string;
}

export interface NodeObject {
  metadata: Metadata;
  spec?: { providerID?: string; unschedulable?: boolean; taints?: NodeTaint[] };
  status?: { conditions?: Condition[]; nodeInfo?: { kubeletVersion?: string }; volumesAttached?: unknown[] };
}

type Values = Readonly<Record<string, string | null>>;

export interface WantedNode {
  /** Null for one that the node must not have, whoever set it. */
  labels?: Values;
  taints?: readonly NodeTaint[];
  /** Those that the node must not have, whoever set them. */
  withoutTaints?: readonly NodeTaint[];
}

const LEAVING = "davit.dev/leaving";
/** The value of `LEAVING` on a node that someone else had cordoned, and that must stay so if Davit keeps it. */
const WAS_CORDONED = "was-cordoned";
/** The labels and taints that Davit has set, and so may take away. */
const MANAGED = "davit.dev/managed";

export const NODES = "/api/v1/nodes";
export const nodePath = (name: string): string => path`/api/v1/nodes/${name}`;

export async function listNodes(k: Kubernetes): Promise<Node[]> {
  return (await listAll(k, NODES, {}, toNode)).objects;
}

export async function deleteNode(k: Kubernetes, name: string): Promise<void> {
  await k.remove(nodePath(name));
}

/** Cordons the node and marks it as leaving. */
export async function markLeaving(k: Kubernetes, { metadata, spec }: NodeObject): Promise<void> {
  const mark = metadata.annotations?.[LEAVING];
  if (mark && spec?.unschedulable) return;
  const annotations = { [LEAVING]: spec?.unschedulable ? WAS_CORDONED : "true" };
  await k.patch(nodePath(metadata.name), { metadata: { annotations }, spec: { unschedulable: true } });
}

/** What `syncNode` would change. */
export function nodeDrift(node: Node, wanted: WantedNode): Difference[] {
  const had = managedOn(node, wanted);
  const taintsByID = (taints: readonly NodeTaint[] = []): Record<string, string> =>
    Object.fromEntries(taints.map((taint) => [idOf(taint), taint.value ?? ""]));
  return [
    ...differences("labels", node.labels, wanted.labels ?? {}, had.labels),
    ...differences("taints", taintsByID(node.taints), taintsByID(wanted.taints), had.taints),
    ...(node.leaving ? [{ field: "leaving", from: "true" }] : []),
  ];
}

/** Those of the taints that the node lacks, and that would evict pods from it. */
export function evictingTaints(node: Pick<Node, "taints">, taints: readonly NodeTaint[] = []): NodeTaint[] {
  const has = (taint: NodeTaint): boolean =>
    node.taints.some((each) => idOf(each) === idOf(taint) && (each.value ?? "") === (taint.value ?? ""));
  return taints.filter((taint) => taint.effect === "NoExecute" && !has(taint));
}

/** What is wanted, but with the taints that would evict pods left as the node has them. */
export function withoutEvictions(node: Node, wanted: WantedNode): WantedNode {
  const evicting = evictingTaints(node, wanted.taints);
  const taints = wanted.taints?.flatMap((taint) =>
    evicting.includes(taint) ? node.taints.filter((each) => idOf(each) === idOf(taint)) : [taint],
  );
  return { ...wanted, taints };
}

/**
 * Gives the node its labels and taints, and calls off its leaving. Call it without drift too: it then only notes
 * as Davit's those that the node registered with, and makes no write if that is done.
 */
export async function syncNode(k: Kubernetes, node: Node, wanted: WantedNode): Promise<void> {
  for (let current = node, tries = 1; ; tries++) {
    const patch = patchFor(current, wanted);
    try {
      if (patch) await k.patch(nodePath(node.name), patch);
      return;
    } catch (thrown) {
      if (!hasStatus(thrown, 404, 409) || tries === 10) throw thrown;
    }
    const fresh = await k.get<NodeObject>(nodePath(node.name));
    if (!fresh) return;
    current = toNode(fresh);
  }
}

function patchFor(node: Node, wanted: WantedNode): object | undefined {
  const { labels = {}, taints = [] } = wanted;
  const ids = taints.map(idOf).sort();
  const names = Object.keys(labels)
    .filter((name) => labels[name] !== null)
    .sort();
  const managed = names.length + ids.length > 0 ? JSON.stringify({ labels: names, taints: ids }) : undefined;
  if (nodeDrift(node, wanted).length === 0 && node.annotations[MANAGED] === managed) return undefined;

  const had = managedOn(node, wanted);
  const foreign = node.taints.filter((taint) => ![...had.taints, ...ids].includes(idOf(taint)));
  const uncordon = node.leaving && node.annotations[LEAVING] !== WAS_CORDONED;
  return {
    metadata: {
      // Taints are written as a whole list, which must not undo what a controller did since it was read.
      resourceVersion: node.resourceVersion,
      labels: { ...Object.fromEntries(had.labels.map((name) => [name, null])), ...labels },
      annotations: { [MANAGED]: managed ?? null, [LEAVING]: null },
    },
    spec: { taints: [...foreign, ...taints], ...(uncordon && { unschedulable: null }) },
  };
}

function differences(group: string, live: Values, wanted: Values, managed: readonly string[]): Difference[] {
  const [from, to] = [new Map(Object.entries(live)), new Map(Object.entries(wanted))];
  return [...new Set([...to.keys(), ...managed])]
    .map((key) => ({ field: `${group}.${key}`, from: from.get(key) ?? undefined, to: to.get(key) ?? undefined }))
    .filter(({ from, to }) => from !== to);
}

function managedOn(node: Node, { withoutTaints = [] }: WantedNode): { labels: string[]; taints: string[] } {
  const noted = parseJSON<Record<string, unknown>>(node.annotations[MANAGED] ?? "");
  const names = (value: unknown): string[] => (Array.isArray(value) ? value.map(String) : []);
  return { labels: names(noted?.labels), taints: [...names(noted?.taints), ...withoutTaints.map(idOf)] };
}

function idOf({ key, effect }: NodeTaint): string {
  return `${key}:${effect}`;
}

export function toNode(object: NodeObject): Node {
  const { metadata, spec, status } = object;
  const ready = conditionOf(object, "Ready");
  return {
    name: metadata.name,
    ready: ready?.status === "True",
    since: Date.parse(ready?.lastTransitionTime ?? metadata.creationTimestamp),
    reportedAt: Date.parse(ready?.lastHeartbeatTime ?? metadata.creationTimestamp),
    reason: ready?.message || ready?.reason || "the kubelet has not reported yet",
    version: status?.nodeInfo?.kubeletVersion ?? "",
    providerID: spec?.providerID,
    unschedulable: spec?.unschedulable ?? false,
    leaving: metadata.annotations?.[LEAVING] !== undefined,
    labels: metadata.labels ?? {},
    taints: spec?.taints ?? [],
    annotations: metadata.annotations ?? {},
    resourceVersion: metadata.resourceVersion,
  };
}
