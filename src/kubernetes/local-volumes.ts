// The persistent volumes whose data is on one node's own disks.
import type { Metadata } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import type { Node } from "./nodes.ts";
import type { Pod } from "./pods.ts";

interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

interface Term {
  matchExpressions?: Requirement[];
  matchFields?: Requirement[];
}

export interface PersistentVolume {
  metadata: Metadata;
  spec: {
    claimRef?: { namespace: string; name: string };
    local?: unknown;
    hostPath?: unknown;
    nodeAffinity?: { required?: { nodeSelectorTerms: Term[] } };
  };
  status?: { phase?: string };
}

const UNBOUND = ["Available", "Released", "Failed"];

type Place = Pick<Node, "name" | "labels">;

export async function listBoundVolumes(k: Kubernetes): Promise<PersistentVolume[]> {
  const volumes = await k.shared.read("volumes", () => k.list<PersistentVolume>("/api/v1/persistentvolumes"));
  return volumes.filter(({ spec, status }) => spec.claimRef && !UNBOUND.includes(status?.phase ?? ""));
}

export function claimOf({ spec: { claimRef } }: PersistentVolume): string {
  return `${claimRef?.namespace}/${claimRef?.name}`;
}

/** `pods` are those on the node: a host path with no affinity has its data wherever it is in use. */
export function isLocalTo(volume: PersistentVolume, node: Place, pods: readonly Pod[]): boolean {
  const { local, hostPath, nodeAffinity } = volume.spec;
  const terms = nodeAffinity?.required?.nodeSelectorTerms;
  if (!terms) return Boolean(hostPath) && pods.flatMap(claimsOf).includes(claimOf(volume));
  // A CSI driver for local disks names the node under a key of its own. One for a cloud's volumes names a zone.
  return terms.some((term) => (local || hostPath || namesOnly(term, node)) && matches(term, node));
}

function claimsOf({ metadata, spec }: Pod): string[] {
  const claims = (spec.volumes ?? []).flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim ?? []);
  return claims.map(({ claimName }) => `${metadata.namespace}/${claimName}`);
}

function matches({ matchExpressions = [], matchFields = [] }: Term, { name, labels }: Place): boolean {
  return (
    matchExpressions.every((each) => meets(labels[each.key], each)) && matchFields.every((each) => meets(name, each))
  );
}

function meets(value: string | undefined, { operator, values = [] }: Requirement): boolean {
  if (operator === "In" || operator === "NotIn") return values.includes(value ?? "") === (operator === "In");
  return (value === undefined) === (operator === "DoesNotExist");
}

function namesOnly({ matchExpressions = [], matchFields = [] }: Term, { name }: Place): boolean {
  return [...matchExpressions, ...matchFields].some(
    ({ operator, values }) => operator === "In" && values?.every((value) => value === name),
  );
}
