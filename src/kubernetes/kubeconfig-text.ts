import { Document, isMap, isScalar, isSeq, LineCounter, type YAMLSeq } from "yaml";
import { type DavitError, failure } from "../base/problems.ts";
import { documentsOf } from "../base/yaml.ts";
import { avoidOthers } from "./kubeconfig-merge.ts";

const LISTS = ["clusters", "users", "contexts"] as const;

export function invalidKubeconfig(file: string, problem: string, line?: number): DavitError {
  const hint = "Correct it until `kubectl config view --minify` accepts it.";
  return failure("kubeconfig-invalid", `Cannot use ${file}: ${problem}.`, { hint, file, line });
}

/** No error quotes the text, which holds keys. */
export function parseKubeconfig(text: string, file: string): Document {
  const lineCounter = new LineCounter();
  // Of a key that stands twice, a merge would edit the first and kubectl read the last.
  const [document = new Document(), second] = documentsOf(text, file, { lineCounter, uniqueKeys: true });
  if (second) throw invalidKubeconfig(file, "it holds several documents");
  const [mistake] = document.errors;
  if (mistake) throw invalidKubeconfig(file, "it is not valid YAML", lineCounter.linePos(mistake.pos[0]).line);
  if (isEmpty(document)) return document;
  if (!isMap(document.contents) || (document.get("kind") ?? "Config") !== "Config") {
    throw invalidKubeconfig(file, "it is not a kubeconfig");
  }
  const wrong = LISTS.find((name) => document.get(name) && !isSeq(document.get(name)));
  if (wrong) throw invalidKubeconfig(file, `${wrong} is not a list`);
  return document;
}

/**
 * Adds a cluster's entries or refreshes them, and switches to its context. All else is kept, and no entry of the
 * `others`, which kubectl reads beside this one, is hidden.
 */
export function mergeKubeconfig(
  existingText: string,
  newText: string,
  file = "the kubeconfig",
  others: readonly Document[] = [],
): string {
  const existing = parseKubeconfig(existingText, file);
  const added = parseKubeconfig(newText, "the new kubeconfig");
  avoidOthers(added, [existing, ...others]);
  if (isEmpty(existing)) return `${existingText.trimEnd()}\n${added.toString({ lineWidth: 0 })}`.trimStart();

  for (const name of LISTS) {
    if (!existing.get(name)) existing.set(name, existing.createNode([]));
    mergeList(existing.get(name) as YAMLSeq, added.get(name) as YAMLSeq | undefined);
  }
  if (added.get("current-context")) existing.set("current-context", added.get("current-context"));
  try {
    // kubectl does not indent its lists.
    return existing.toString({ lineWidth: 0, indentSeq: !/^- /m.test(existingText) });
  } catch {
    throw invalidKubeconfig(file, "other entries refer to a YAML anchor in one that would be replaced");
  }
}

function mergeList(list: YAMLSeq, added: YAMLSeq | undefined): void {
  if (list.items.length === 0) list.flow = false;
  for (const entry of added?.items.filter(isMap) ?? []) {
    const old = list.items.filter(isMap).find((each) => each.get("name") === entry.get("name"));
    if (!old) list.add(entry);
    else {
      // The namespace of a context is the user's choice.
      const namespace = old.getIn(["context", "namespace"]);
      if (namespace && !entry.hasIn(["context", "namespace"])) entry.setIn(["context", "namespace"], namespace);
      old.items = entry.items;
    }
  }
}

function isEmpty({ contents }: Document): boolean {
  return contents === null || (isScalar(contents) && contents.source === "");
}
