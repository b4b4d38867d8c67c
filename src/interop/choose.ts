import { failure } from "../base/problems.ts";
import { didYouMean, listed } from "../base/suggest.ts";
import { KIND } from "../spec/cluster.ts";
import { CLUSTER_CLASS_HINT, isCluster, isClusterAPI } from "./clusterapi/in/objects.ts";
import { groupOf, kindOf, type Manifest, nameOf, placeOf } from "./manifest.ts";
import { fill, type Variables } from "./variables/fill.ts";
import { kustomizationsFor, withPostBuild } from "./variables/kustomization.ts";

/** A cluster that the inputs describe. One template describes several if several Kustomizations fill it. */
export interface ClusterCandidate {
  root: Manifest;
  kustomization?: Manifest;
  variables: Variables;
}

export const isDavit = (manifest: Manifest): boolean => kindOf(manifest) === KIND || groupOf(manifest) === "davit.dev";
export const isRoot = (manifest: Manifest): boolean => isDavit(manifest) || isCluster(manifest);

export function chooseCluster(
  manifests: readonly Manifest[],
  variables: Variables,
  name?: string,
): ClusterCandidate | undefined {
  const candidates = manifests.filter(isRoot).flatMap((root): ClusterCandidate[] => {
    const filled = kustomizationsFor(root, manifests).map((kustomization) => ({
      root,
      kustomization,
      variables: withPostBuild(variables, kustomization, manifests),
    }));
    return filled.length > 0 ? filled : [{ root, variables }];
  });
  if (candidates.length === 0) return refuseParts(manifests.filter(isClusterAPI));

  const nameIn = (each: ClusterCandidate): string =>
    nameOf(fill(each.root, each.variables, "template")) || nameOf(each.root);
  const names = [...new Set(candidates.map(nameIn))];
  const matching = candidates.filter((each) => name === undefined || nameIn(each) === name);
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
      ...placeOf(other.kustomization ?? other.root),
    },
  );
}

function refuseParts(parts: readonly Manifest[]): undefined {
  const [first] = parts;
  if (!first) return undefined;
  const template = parts.find((each) => kindOf(each) === "ClusterClass");
  if (template) {
    throw failure("kind-unsupported", "ClusterClass is not supported.", {
      hint: CLUSTER_CLASS_HINT,
      ...placeOf(template),
    });
  }
  throw failure(
    "cluster-not-described",
    `There is no Cluster among the inputs, only ${listed([...new Set(parts.map(kindOf))])}.`,
    {
      hint: "Add the file that holds the Cluster, or give the whole folder.",
      ...placeOf(first),
    },
  );
}
