// Davit follows a kustomization's `resources` and runs nothing else of kustomize. Where that matters, it refuses.
import { stat } from "node:fs/promises";
import { dirname, join, resolve, sep } from "node:path";
import { error, type Problem } from "../base/problems.ts";
import { isRoot } from "./choose.ts";
import { isClusterAPI } from "./clusterapi/in/objects.ts";
import { compact, entriesAt, listAt, someString, textAt } from "./data.ts";
import { type InputFile, isKustomizeFile, parseInputs, readInputs } from "./inputs.ts";
import { kindOf, type Manifest, manifestGroup, positionIn } from "./manifest.ts";

/** The keys that change nothing in a cluster's spec, and add no part to it. */
const HARMLESS = new Set(
  `apiVersion kind metadata resources bases namespace labels commonLabels commonAnnotations images configMapGenerator
  secretGenerator generatorOptions buildMetadata sortOptions`.split(/\s+/),
);
const FLUX_EDITS = /^(patches|components|namePrefix|nameSuffix)/;
const HINT = "Pipe the output of `kustomize build` or `flux build kustomization` to Davit, with - as the file.";

/** The inputs, with all that their kustomizations list. Paths are absolute. */
export interface Tree {
  manifests: Manifest[];
  /** Resources that are not on this machine. */
  absent: Set<string>;
  /** The files that were found in a folder, and not named. */
  found: Set<string>;
}

const isKustomize = (each: Manifest): boolean =>
  isKustomizeFile(each.file) || manifestGroup(each) === "kustomize.config.k8s.io";
const isPart = (each: Manifest): boolean => isRoot(each) || isClusterAPI(each);
const fileOf = ({ file }: { file: string }): string => resolve(file);
const isBelow = (folder: string, file: string): boolean => file.startsWith(folder + sep);

function resourcesOf({ data, file }: Manifest): string[] {
  return [...listAt(data, "resources"), ...listAt(data, "bases")]
    .map(String)
    .map((entry) => (entry.startsWith("/") ? entry : join(dirname(file), entry)));
}

export async function readTree(inputs: readonly InputFile[]): Promise<Tree> {
  const tree: Tree = { manifests: [], absent: new Set(), found: new Set() };
  const seen = new Set<string>();
  for (let pending = [...inputs]; pending.length > 0; ) {
    const fresh = pending.filter((each) => !seen.has(fileOf(each)) && seen.add(fileOf(each)));
    for (const each of fresh) if (each.found) tree.found.add(fileOf(each));
    const manifests = parseInputs(fresh);
    tree.manifests = [...tree.manifests, ...manifests];
    pending = [];
    for (const path of manifests.filter(isKustomize).flatMap(resourcesOf)) {
      if (seen.has(resolve(path))) continue;
      if (!(await stat(path).catch(() => undefined))) tree.absent.add(resolve(path));
      else pending.push(...(await readInputs([path])).map((each) => ({ ...each, found: true })));
    }
  }
  return tree;
}

/** The files that a kustomization builds from, its own among them. */
function reachOf(kustomization: Manifest, manifests: readonly Manifest[], reached = new Set<string>()): Set<string> {
  reached.add(fileOf(kustomization));
  for (const path of resourcesOf(kustomization).map((each) => resolve(each))) {
    const below = manifests.filter((each) => fileOf(each) === path || isBelow(path, fileOf(each)));
    const index = below.find((each) => isKustomize(each) && dirname(fileOf(each)) === path);
    if (!index) for (const each of below) reached.add(fileOf(each));
    else if (!reached.has(fileOf(index))) reachOf(index, manifests, reached);
  }
  return reached;
}

/** Some manifests, and those that the kustomizations among them list. */
export function withResources(some: readonly Manifest[], manifests: readonly Manifest[]): Manifest[] {
  const files = new Set(some.filter(isKustomize).flatMap((each) => [...reachOf(each, manifests)]));
  const own = new Set(some);
  return manifests.filter((each) => own.has(each) || files.has(fileOf(each)));
}

/** Parts of a cluster that lie in the folder of a cluster's kustomization, but that none lists: patches, or leftovers. */
export function unlisted({ manifests, found }: Tree): Manifest[] {
  const parts = manifests.filter(isPart);
  const all = manifests.filter(isKustomize).map((each) => ({ each, reach: reachOf(each, manifests) }));
  const folders = all
    .filter(({ reach }) => parts.some((part) => reach.has(fileOf(part))))
    .map(({ each }) => dirname(fileOf(each)));
  return parts.filter((part) => {
    const file = fileOf(part);
    return found.has(file) && folders.some((each) => isBelow(each, file)) && !all.some(({ reach }) => reach.has(file));
  });
}

/** Where kustomize would make something else of the manifests in `used`. `flux` are the Kustomizations that apply them. */
export function checkKustomizations(tree: Tree, used: readonly Manifest[], flux: readonly Manifest[]): Problem[] {
  const files = new Set(used.map(fileOf));
  const kinds = new Set(used.map(kindOf));
  const direct = tree.manifests.filter(isKustomize).filter((each) => {
    const names = (text: string): boolean => files.has(resolve(dirname(each.file), text));
    return someString(each.data, names) || [...reachOf(each, tree.manifests)].some((file) => files.has(file));
  });
  const concerned = withResources(direct, tree.manifests).filter(isKustomize);
  const problems = [
    ...direct.flatMap((each) => editsIn(each, [], (key) => !HARMLESS.has(key), kinds)),
    ...flux.flatMap((each) => editsIn(each, ["spec"], (key) => FLUX_EDITS.test(key), kinds)),
    ...concerned
      .filter((each) => resourcesOf(each).some((path) => tree.absent.has(resolve(path))))
      .map((each) => refusal("One of these resources is remote or missing, and may be part of the cluster.", each)),
  ];
  if (problems.length > 0) return problems;

  // A pool that is taken or left by mistake costs machines, so neither is guessed.
  const folders = direct.map((each) => dirname(fileOf(each)));
  return unlisted(tree)
    .filter((each) => isClusterAPI(each) && folders.some((folder) => isBelow(folder, fileOf(each))))
    .map((each) =>
      error("kustomize-not-run", `The folder's kustomization does not list ${each.file}.`, {
        hint: "Add the file to its resources, or move it out of the folder.",
        file: each.file,
      }),
    );
}

function editsIn(manifest: Manifest, path: string[], isEdit: (key: string) => boolean, kinds: Set<string>): Problem[] {
  const isForOthers = (patch: unknown): boolean => {
    const kind = textAt(patch, "target", "kind");
    return /^\w+$/.test(kind) && !kinds.has(kind) && !["Secret", "ConfigMap"].includes(kind);
  };
  return entriesAt(compact(manifest.data), ...path)
    .filter(([key, value]) => isEdit(key) && value && !(Array.isArray(value) && value.every(isForOthers)))
    .map(([key]) => refusal(`Davit does not run kustomize, and would ignore ${key}.`, manifest, [...path, key]));
}

function refusal(message: string, manifest: Manifest, path = ["resources"]): Problem {
  return error("kustomize-not-run", message, { hint: HINT, ...positionIn(manifest, ...path) });
}
