import { listed } from "../base/listed.ts";
import { DavitError, failure } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import { isCluster, isClusterAPI } from "./clusterapi/in/objects.ts";
import { type Base, readBases, readRealPath } from "./extends/bases.ts";
import { isDavit, kindOf, type Manifest, nameOf, positionIn } from "./manifest.ts";
import { fill, type Variables } from "./variables/fill.ts";
import { kustomizationsFor, withPostBuild } from "./variables/kustomization.ts";

/** A cluster that the inputs describe. One template describes several if several Kustomizations fill it. */
export interface ClusterCandidate {
  root: Manifest;
  realPath: string;
  kustomization?: Manifest;
  variables: Variables;
  /** The files that it extends, the nearest first. */
  bases: Base[];
  /** Why they cannot be read, which is no concern of another cluster's. */
  fault?: DavitError;
}

export const isRoot = (manifest: Manifest): boolean => isDavit(manifest) || isCluster(manifest);

export async function readCandidates(
  manifests: readonly Manifest[],
  variables: Variables,
): Promise<ClusterCandidate[]> {
  const all = manifests.filter(isRoot).flatMap((root) => {
    const filled = kustomizationsFor(root, manifests).map((kustomization) =>
      readCandidate(root, withPostBuild(variables, kustomization, manifests), kustomization),
    );
    return filled.length > 0 ? filled : [readCandidate(root, variables)];
  });
  if (all.length === 0) refuseParts(manifests.filter(isClusterAPI));
  return Promise.all(all);
}

async function readCandidate(
  root: Manifest,
  variables: Variables,
  kustomization?: Manifest,
): Promise<ClusterCandidate> {
  const candidate = { root, realPath: await readRealPath(root.file), kustomization, variables, bases: [] };
  try {
    return isDavit(root) ? { ...candidate, bases: await readBases(root, variables) } : candidate;
  } catch (fault) {
    if (!(fault instanceof DavitError)) throw fault;
    return { ...candidate, fault };
  }
}

function nameIn({ root, bases, variables }: ClusterCandidate): string {
  const named = [root, ...bases.map(({ manifest }) => manifest)].find(nameOf) ?? root;
  return nameOf(fill(named, variables, "template")) || nameOf(named);
}

/** A file that another extends is a cluster too if it has a name of its own, as staging has below production. */
function isOnlyBase(candidate: ClusterCandidate, all: readonly ClusterCandidate[]): boolean {
  const above = all.filter(({ bases }) => bases.some(({ realPath }) => realPath === candidate.realPath));
  if (above.length === 0) return false;
  const name = nameIn(candidate);
  return !name || name.includes("${") || above.some((each) => nameIn(each) === name);
}

export function chooseCluster(all: readonly ClusterCandidate[], name?: string): ClusterCandidate | undefined {
  if (all.length === 0) return undefined;
  const candidates = all.filter((each) => !isOnlyBase(each, all));
  const names = [...new Set(candidates.map(nameIn))];
  const matching = candidates.filter((each) => name === undefined || nameIn(each) === name);
  const fault = (matching.length > 0 ? matching : candidates).find((each) => each.fault)?.fault;
  if (fault) throw fault;
  // A template for Kustomizations, still with its own variables, yields to one that was made from it.
  const concrete = matching.filter(({ kustomization }) => !kustomization || !nameOf(kustomization).includes("${"));
  const [chosen, other] = concrete.length > 0 ? concrete : matching;
  if (!chosen) {
    throw failure("cluster-not-described", `The inputs describe no cluster "${name}".`, {
      hint: didYouMean(name ?? "", names),
    });
  }
  if (!other) return chosen;
  const twice = nameIn(chosen) === nameIn(other);
  throw failure(
    "cluster-ambiguous",
    twice ? `The inputs describe "${nameIn(other)}" twice.` : `The inputs describe several clusters: ${listed(names)}.`,
    {
      hint: twice ? `Leave out this file or ${(chosen.kustomization ?? chosen.root).file}.` : "Choose one with --name.",
      ...positionIn(other.kustomization ?? other.root),
    },
  );
}

function refuseParts(parts: readonly Manifest[]): void {
  const [first] = parts;
  if (!first) return;
  throw failure(
    "cluster-not-described",
    `There is no Cluster among the inputs, only ${listed([...new Set(parts.map(kindOf))])}.`,
    {
      hint: "Add the file that holds the Cluster, or give the whole folder.",
      ...positionIn(first),
    },
  );
}
