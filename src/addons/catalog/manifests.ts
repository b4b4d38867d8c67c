import { type Document, isScalar, LineCounter, type Tags, visit } from "yaml";
import { DavitError, error, messageOf, type Problem } from "../../base/problems.ts";
import { documentsOf, UNCOUNTED } from "../../base/yaml.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import { falseSyntax, strangeBlank } from "../../spec/yaml/lookalikes.ts";

/** Bundles of CRDs are far larger and deeper than any cluster file. */
const limits = { values: 500_000, depth: 200, documents: 10_000 };

// kubectl reads YAML 1.1, where 0644 is octal and `yes` is true, but leaves dates and 12:30 as text.
const likeKubectl = (tags: Tags): Tags =>
  tags.filter((tag) => typeof tag === "string" || !(tag.tag.endsWith(":timestamp") || tag.format === "TIME"));

/** The objects of a YAML or JSON file, with lists unpacked. No message quotes the text, which may hold Secrets. */
export function parseKubeObjects(text: string, file: string): KubeObject[] {
  const lineCounter = new LineCounter();
  const options = { version: "1.1", customTags: likeKubectl, lineCounter, limits } as const;
  const problems: Problem[] = [];
  const report = (offset: number, what: string, hint: string): [] => {
    const { line } = lineCounter.linePos(offset);
    problems.push(error("manifest-invalid", `${file}, line ${line}: ${what}.`, { hint, file, line }));
    return [];
  };

  const suspect = strangeBlank(text);
  const objectsIn = (document: Document.Parsed): KubeObject[] => {
    const [fault] = document.errors;
    if (fault) return report(fault.pos[0], `not valid YAML (${fault.code})`, "Correct the line or the one before it.");
    const key = suspect && falseKey(document);
    if (key) return report(key.offset, `a key holds ${key.what}`, key.hint);
    const start = document.contents?.range[0] ?? 0;
    try {
      return unpack(document.toJS(UNCOUNTED)).flatMap((value) => {
        const lack = lackOf(value);
        return lack ? report(start, lack, "Every document must be a Kubernetes object.") : [value as KubeObject];
      });
    } catch (thrown) {
      return report(start, messageOf(thrown), "Check its anchors and aliases.");
    }
  };

  const objects = documentsOf(text, file, options).flatMap(objectsIn);
  if (problems.length > 0) throw new DavitError(problems);
  return objects;
}

/** A line that is indented with non-breaking spaces is a key of the wrong mapping. */
function falseKey(document: Document): { offset: number; what: string; hint: string } | undefined {
  let found: ReturnType<typeof falseKey>;
  visit(document, {
    Pair(_, { key }) {
      if (!isScalar(key) || key.type !== "PLAIN") return;
      const lookalike = falseSyntax(String(key.value));
      found ??= lookalike && { ...lookalike, offset: key.range?.[0] ?? 0 };
    },
  });
  return found;
}

function unpack(value: unknown): unknown[] {
  if (value === null || value === undefined) return [];
  const { kind, items } = value as { kind?: unknown; items?: unknown };
  const isList = kind === "List" || (typeof kind === "string" && kind.endsWith("List") && Array.isArray(items));
  return isList ? (Array.isArray(items) ? items : []).flatMap(unpack) : [value];
}

function lackOf(value: unknown): string | undefined {
  const { apiVersion, kind, metadata } = value as Partial<KubeObject>;
  if (kind === "Kustomization" && String(apiVersion).startsWith("kustomize.config")) {
    return "this is a kustomization, so list the output of `kubectl kustomize` instead";
  }
  const fields = { apiVersion, kind, "metadata.name": metadata?.name };
  const missing = Object.entries(fields).find(([, field]) => typeof field !== "string" || field === "");
  return missing && `the object has no ${missing[0]}`;
}

/** Kinds that others need, before those that need them; webhooks last, so that they cannot block their own server. */
const STAGES = [
  ["Namespace", "CustomResourceDefinition"],
  ["PriorityClass", "ServiceAccount", "ClusterRole", "Role", "StorageClass", "ConfigMap", "Secret"],
  ["ClusterRoleBinding", "RoleBinding", "Service"],
  ["*"],
  ["APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
];

/** Groups that are applied one after another. Within one, the order does not matter. */
export function inStages<T>(items: readonly T[], kindOf: (item: T) => string): T[][] {
  const named = new Set(STAGES.flat());
  return STAGES.map((kinds) =>
    items.filter((item) => kinds.includes(named.has(kindOf(item)) ? kindOf(item) : "*")),
  ).filter((stage) => stage.length > 0);
}

/** Without the hooks that Helm would run only for a test, a rollback or an uninstall. */
export function withoutLateHooks(objects: readonly KubeObject[]): KubeObject[] {
  return objects.filter(({ metadata }) => /install|upgrade/.test(metadata.annotations?.["helm.sh/hook"] ?? "install"));
}
