import type { GuestReply } from "../../guests.ts";
import { byKey, keyOf } from "../objects.ts";
import { fieldSelector, parseSelector, selects } from "../selectors.ts";
import type { KubeObject, Requirement } from "../shapes.ts";
import { addressed, type Call } from "./call.ts";
import { badRequest, notAllowed } from "./status.ts";
import { tableOf } from "./table.ts";

const wantsTable = (call: Call): boolean => call.headers.accept?.includes("as=Table") ?? false;

export function get(call: Call): GuestReply {
  const object = addressed(call);
  return { status: 200, body: wantsTable(call) ? tableOf(call, [object], {}) : object };
}

export function list(call: Call): GuestReply {
  const { cluster, kind, query, namespace } = call;
  if (["true", "1"].includes(query.get("watch") ?? "")) throw notAllowed();
  const labels = { matchExpressions: selectorIn(call, "labelSelector") };
  const hasFields = fieldSelector(selectorIn(call, "fieldSelector"));
  const after = Buffer.from(query.get("continue") ?? "", "base64url").toString();
  const found = byKey(cluster, kind.resource)
    .filter(([key, object]) => key > after && hasFields(object))
    .map(([, object]) => object)
    .filter(
      ({ metadata }) => (namespace ?? metadata.namespace) === metadata.namespace && selects(labels, metadata.labels),
    );
  const page = found.slice(0, Number(query.get("limit")) || undefined);
  const last = page.length < found.length && page.at(-1);
  const metadata = {
    resourceVersion: String(cluster.revision),
    ...(last && { continue: Buffer.from(keyOf(last.metadata)).toString("base64url") }),
  };
  if (wantsTable(call)) return { status: 200, body: tableOf(call, page, metadata) };
  return {
    status: 200,
    body: { kind: `${kind.kind}List`, apiVersion: kind.apiVersion, metadata, items: page.map(asItem) },
  };
}

/** The items of a list of a built-in kind do not say what they are. */
function asItem(object: KubeObject): object {
  const { apiVersion, kind: _, ...item } = object;
  return /^(\w+|.*\.k8s\.io)(\/|$)/.test(apiVersion) ? item : object;
}

function selectorIn({ query }: Call, parameter: string): Requirement[] {
  const requirements = parseSelector(query.get(parameter) ?? "");
  if (!requirements) throw badRequest(`unable to parse requirement: ${query.get(parameter)}`);
  return requirements;
}
