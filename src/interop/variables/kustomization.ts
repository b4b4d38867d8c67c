// A Flux Kustomization among the inputs, as a source of variables.
import { dirname, join, resolve, sep } from "node:path";
import { listAt, textAt, valueAt } from "../data.ts";
import { checkForFolder } from "../inputs.ts";
import { kindOf, type Manifest, manifestGroup, nameOf } from "../manifest.ts";
import { variablesIn } from "./file.ts";
import { fill, type Variables } from "./fill.ts";

export const isKustomization = (manifest: Manifest): boolean =>
  kindOf(manifest) === "Kustomization" && manifestGroup(manifest) === "kustomize.toolkit.fluxcd.io";

const stepsOf = ({ data }: Manifest): string[] =>
  textAt(data, "spec", "path")
    .split("/")
    .filter((step) => step && step !== ".");

/** Whether a file lies below the Kustomization's `spec.path`, wherever the repository's root may be. */
export function covers(kustomization: Manifest, file: string): boolean {
  const steps = stepsOf(kustomization);
  return steps.length > 0 && resolve(file).includes(sep + steps.join(sep) + sep);
}

/** The folder that `spec.path` names, from the nearest parent of the Kustomization's file that has it. */
export async function findFolder(kustomization: Manifest): Promise<string | undefined> {
  const steps = stepsOf(kustomization);
  for (let parent = dirname(kustomization.file); steps.length > 0; parent = join(parent, "..")) {
    if (await checkForFolder(join(parent, ...steps))) return join(parent, ...steps);
    if (resolve(parent) === resolve(parent, "..")) break;
  }
  return undefined;
}

/** Those that fill a cluster's manifests: by their path, or else by how many of its variables they set. */
export function kustomizationsFor(root: Manifest, manifests: readonly Manifest[]): Manifest[] {
  const all = manifests.filter((each) => isKustomization(each) && valueAt(each.data, "spec", "postBuild"));
  const covering = all.filter((each) => covers(each, root.file));
  const best = (among: Manifest[], score: (each: Manifest) => number): Manifest[] =>
    among.filter((each) => score(each) > 0 && score(each) === Math.max(...among.map(score)));
  if (covering.length > 0) return best(covering, (each) => stepsOf(each).length);

  const text = JSON.stringify(manifests.filter(({ file }) => file === root.file).map(({ data }) => data));
  const used = new Set([...text.matchAll(/\$\{#?(\w+)/g)].map(([, name]) => name));
  return best(all, (each) => [...postBuild(each, manifests).keys()].filter((name) => used.has(name)).length);
}

/** `substitute` over `substituteFrom`, with line breaks removed as Flux removes them. */
function postBuild(kustomization: Manifest, manifests: readonly Manifest[]): Map<string, string> {
  const sources = listAt(kustomization.data, "spec", "postBuild", "substituteFrom").flatMap((source) =>
    manifests.filter((each) => kindOf(each) === textAt(source, "kind") && nameOf(each) === textAt(source, "name")),
  );
  const entries = [...sources, kustomization].flatMap(variablesIn);
  return new Map(entries.map(([name, value]) => [name, value.replaceAll("\n", "")]));
}

/** The user's variables over the Kustomization's, of which an empty one also yields to the environment. */
export function withPostBuild(
  variables: Variables,
  kustomization: Manifest,
  manifests: readonly Manifest[],
): Variables {
  const entries = [...postBuild(kustomization, manifests)].flatMap(([name, value]): [string, string][] => {
    // A Kustomization is often a template itself. What it leaves open counts as not set.
    const filled = fill({ ...kustomization, data: value }, variables, "careful");
    const isOpen = filled.missing.length > 0 || (value === "" && variables.env[name]);
    return isOpen ? [] : [[name, String(filled.data)]];
  });
  return { ...variables, given: new Map([...entries, ...variables.given]) };
}
