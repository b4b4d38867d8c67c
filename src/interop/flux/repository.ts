import { posix } from "node:path";
import { DavitError, failure } from "../../base/problems.ts";
import { type Mapping, textAt } from "../data.ts";
import { parseManifests } from "../inputs.ts";
import { type Manifest, nameOf, namespaceOf, toYAML } from "../manifest.ts";
import { isKustomization } from "../variables/kustomization.ts";
import { MANAGEMENT } from "./layouts.ts";

const HEADER = "# Written by davit export flux.\n";

export const isGenerated = (text: string): boolean => text.startsWith(HEADER);
export const generated = (objects: readonly unknown[]): string => HEADER + toYAML(objects);

/** The files of one cluster's export, beside those that the repository has already. Paths have forward slashes. */
export class Repository {
  readonly files = new Map<string, string>();
  readonly existing: ReadonlyMap<string, string>;
  /** The folder with the cluster's Kustomizations. */
  readonly home: string;
  readonly #cluster: string;
  readonly #others: Manifest[];

  constructor(cluster: string, existing: ReadonlyMap<string, string>) {
    this.#cluster = cluster;
    this.existing = existing;
    this.home = `${MANAGEMENT}/clusters/${cluster}`;
    this.#others = [...existing.keys()]
      .filter((path) => path.startsWith(`${MANAGEMENT}/`) && !path.startsWith(`${this.home}/`))
      .flatMap((path) => this.read(path))
      .filter(isKustomization);
  }

  /** The documents of a file that is there already. */
  read(path: string): Manifest[] {
    try {
      return parseManifests(this.existing.get(path) ?? "", path);
    } catch (thrown) {
      if (thrown instanceof DavitError) return [];
      throw thrown;
    }
  }

  /** The documents of a file that one of this cluster's Kustomizations has applied so far. */
  applied(kustomization: string, file: string): Manifest[] {
    const found = this.read(`${this.home}/kustomizations.yaml`).find((each) => nameOf(each) === kustomization);
    return found ? this.read(posix.join(textAt(found.data, "spec", "path"), file)) : [];
  }

  /** A folder that only this cluster uses. */
  own(folder: string, file: string, content: string | readonly unknown[]): string {
    for (const [path, text] of folderOf(folder, file, content)) this.files.set(path, text);
    return folder;
  }

  /** A folder that all clusters use: once there, it is the user's. Says whether it is as this export would have it. */
  shared(folder: string, file: string, objects: readonly unknown[]): boolean {
    const isCurrent = this.#isFreeOrSame(folder, file, objects);
    if (isCurrent) this.own(folder, file, objects);
    return isCurrent;
  }

  /** A folder of the catalog. If others rely on what is there and it differs, this cluster gets one beside it. */
  entry(folder: string, file: string, objects: readonly unknown[]): string {
    const isOthers =
      this.#others.some(({ data }) => textAt(data, "spec", "path") === `./${folder}`) ||
      [...this.existing].some(([path, text]) => path.startsWith(`${folder}/`) && !isGenerated(text));
    const isTaken =
      isOthers &&
      !folder.startsWith(`catalog/clusters/${this.#cluster}/`) &&
      !this.#isFreeOrSame(folder, file, objects);
    return this.own(isTaken ? `${folder}-${this.#cluster}` : folder, file, objects);
  }

  /** Two Kustomizations of one name would take turns to prune each other's cluster. */
  checkNames(kustomizations: readonly Mapping[]): void {
    for (const each of kustomizations) {
      const [name, namespace] = ["name", "namespace"].map((key) => textAt(each, "metadata", key));
      const other = this.#others.find((found) => nameOf(found) === name && namespaceOf(found) === namespace);
      if (!other) continue;
      const hint = "Give the cluster another name or namespace.";
      throw failure("name-taken", `${other.file} has a Kustomization named ${name} already.`, {
        hint,
        file: other.file,
      });
    }
  }

  #isFreeOrSame(folder: string, file: string, objects: readonly unknown[]): boolean {
    const isFree = ![...this.existing.keys()].some((path) => path.startsWith(`${folder}/`));
    return (
      isFree ||
      (folderOf(folder, file, objects).every(([path, text]) => (this.existing.get(path) ?? text) === text) &&
        this.existing.has(`${folder}/${file}`))
    );
  }
}

function folderOf(folder: string, file: string, content: string | readonly unknown[]): [string, string][] {
  const index = { apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization", resources: [file] };
  return [
    [`${folder}/${file}`, typeof content === "string" ? content : generated(content)],
    [`${folder}/kustomization.yaml`, generated([index])],
  ];
}
