import { isMapping, startsWith, valueAt } from "../base/data.ts";
import { listed } from "../base/listed.ts";
import { DavitError, type FieldPath, failure, fieldName, hasErrors, note, type Problem } from "../base/problems.ts";
import { checkBounds } from "./bounds.ts";
import { checkCluster } from "./checks.ts";
import { API_VERSION, type ClusterInput, clusterSchema, KIND } from "./cluster.ts";
import { type DocumentOptions, type ParsedDocument, parseDocuments } from "./documents.ts";
import type { Exact } from "./exact.ts";
import { demand, explainIssue, explainKey, printable } from "./explain.ts";
import { checkEmptyAutoscaling, checkEmptyItems } from "./guards.ts";
import { compact, normalise, type UnknownKey } from "./normalise.ts";
import { salvage } from "./salvage.ts";
import { checkWithheld } from "./secrets.ts";
import type { ClusterSource } from "./source.ts";

const MOST_PROBLEMS = 200;

/** What Kubernetes adds to an object's metadata, so that `kubectl get -o yaml` gives a cluster file. */
const SERVER_METADATA = new Set([
  "uid",
  "resourceVersion",
  "generation",
  "generateName",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "finalizers",
  "managedFields",
  "ownerReferences",
  "selfLink",
]);

/** kubectl's copy of the whole object, passwords included. */
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

interface Options {
  /** The folder that relative paths start from. */
  directory?: string;
  /** In milliseconds. With it, a Kubernetes past its end of life gets a warning. */
  now?: number;
}

interface ValueOptions extends Options {
  locate?: ClusterSource["locate"];
  written?: ParsedDocument["written"];
}

/** Reads a cluster file. Throws a `DavitError` with every mistake in it. */
export function parseCluster(text: string, options: Options & DocumentOptions & { file?: string } = {}): ClusterSource {
  const { file = "the cluster file", directory, now } = options;
  const documents = parseDocuments(text, file, options);
  const chosen = chooseDocument(documents, file);
  const source = clusterFromData(chosen.value, { ...chosen, directory, now });
  const others = documents
    .filter((document) => document !== chosen)
    .map((document) =>
      note("document-ignored", `A document that is not a ${KIND} is ignored.`, {
        hint: "To install it in the cluster, list its file under spec.addons.manifests.",
        ...document.locate([]),
      }),
    );
  return { ...source, filled: [], problems: [...source.problems, ...others] };
}

/** Checks a cluster given as an object, and fills in its defaults. Throws a `DavitError` with every mistake in it. */
export function clusterFrom<Given extends ClusterInput>(
  value: Given & Exact<Given, ClusterInput>,
  options: Options = {},
): ClusterSource {
  return clusterFromData(value, options);
}

/** As `clusterFrom`, for data whose shape is known only at run time. */
export function clusterFromData(value: unknown, options: ValueOptions = {}): ClusterSource {
  const { directory, now, written = () => undefined, locate: locateWritten = () => ({}) } = options;
  checkBounds(value);
  if (valueAt(value, "extends") !== undefined) {
    throw failure("extends-not-allowed", "This cluster was given as text or data, so it cannot extend a file.", {
      hint: "Read the file with readCluster, or use the output of `davit validate FILE --print`.",
      path: ["extends"],
      ...locateWritten(["extends"]),
    });
  }
  const unknown: UnknownKey[] = [];
  const normal = compact(normalise(clusterSchema, withoutServerFields(value), { written, unknown }));
  const locate: ClusterSource["locate"] = (path) => locateWritten(normal.origin(path));
  const parsed = clusterSchema.safeParse(normal.value, { error: demand, reportInput: true });

  // A field whose key is misspelt or misplaced is not also reported as missing.
  const keys = unknown.slice(0, MOST_PROBLEMS).map(explainKey);
  const doubtful = keys.flatMap(({ meant }) => meant).filter((path) => valueAt(normal.value, ...path) === undefined);
  const standIns = checkWithheld(normal.value);
  const found = (parsed.error?.issues ?? [])
    .slice(0, MOST_PROBLEMS)
    .flatMap((issue) => explainIssue(issue))
    .filter(({ path = [] }) => !standIns.some((each) => startsWith(path, each.path ?? [])))
    .filter(
      ({ path = [] }) => !isUnset(valueAt(normal.value, ...path)) || !doubtful.some((field) => startsWith(field, path)),
    );
  if (isMapping(normal.value)) {
    const usable = parsed.success && keys.length === 0 ? parsed.data : salvage(clusterSchema, normal.value, doubtful);
    found.push(...checkCluster(usable, now).slice(0, MOST_PROBLEMS));
  }

  const problems: Problem[] = [
    ...keys.map(({ problem }) => problem),
    ...[...checkEmptyItems(value), ...checkEmptyAutoscaling(value)].slice(0, MOST_PROBLEMS),
    ...[...standIns, ...found].map((problem) => moved(problem, normal.origin(problem.path ?? []))),
  ]
    .map((problem) => ({ ...problem, ...locateWritten(problem.path ?? []) }))
    .sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  if (!parsed.success || hasErrors(problems)) throw new DavitError(problems);
  return { cluster: parsed.data, problems, directory, locate };
}

/** Counts list items as the file does, with those that are not set. */
function moved(problem: Problem, path: FieldPath): Problem {
  return { ...problem, path, message: problem.message.replace(fieldName(problem.path ?? []), () => fieldName(path)) };
}

function chooseDocument(documents: ParsedDocument[], file: string): ParsedDocument {
  const textAt = ({ value }: ParsedDocument, ...path: FieldPath): string => {
    const found = valueAt(value, ...path);
    return typeof found === "string" ? printable(found) : "";
  };
  const [first, second] = documents.filter(
    (document) => textAt(document, "kind") === KIND || textAt(document, "apiVersion") === API_VERSION,
  );
  if (first && second) {
    const names = listed([first, second].map((document) => textAt(document, "metadata", "name")));
    const details = { hint: "Give each cluster a file of its own.", ...second.locate([]) };
    throw failure("cluster-ambiguous", `${file} describes more than one cluster: ${names}.`, details);
  }
  if (first) return first;

  if (documents.some((document) => textAt(document, "apiVersion").includes("cluster.x-k8s.io/"))) {
    const hint = "Turn them into a cluster file with `davit import`.";
    throw failure("cluster-not-described", `${file} holds Cluster API manifests.`, { hint, file });
  }
  const likely = documents.find(
    (document) =>
      /davit/i.test(textAt(document, "kind") + textAt(document, "apiVersion")) ||
      (!textAt(document, "kind") &&
        isMapping(document.value) &&
        /\b(spec|extends)\b/i.test(Object.keys(document.value).join())),
  );
  if (likely) return likely;
  throw failure("cluster-not-described", documents.length > 0 ? `${file} holds no ${KIND}.` : `${file} is empty.`, {
    hint: `A cluster file has "apiVersion: ${API_VERSION}" and "kind: ${KIND}". \`davit init\` writes one.`,
    file,
  });
}

function isUnset(value: unknown): boolean {
  return value === undefined || (isMapping(value) && Object.keys(value).length === 0);
}

function withoutServerFields(value: unknown): unknown {
  if (!isMapping(value) || !isMapping(value.metadata)) return value;
  const metadata = Object.entries(value.metadata).filter(([key]) => !SERVER_METADATA.has(key));
  const kept = Object.fromEntries(metadata);
  if (isMapping(kept.annotations) && LAST_APPLIED in kept.annotations) {
    kept.annotations = { ...kept.annotations, [LAST_APPLIED]: undefined };
  }
  return { ...value, metadata: kept, status: undefined };
}
