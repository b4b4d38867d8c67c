// The checks that an object passes on its way in: few, but those that a real API server is known for.
import { isDeepStrictEqual } from "node:util";
import { find, nextAddress } from "../objects.ts";
import { dig, isRecord, type KubeObject } from "../shapes.ts";
import type { Call } from "./call.ts";
import { badRequest, invalid, notFound } from "./status.ts";

const WORKLOAD = { required: ["spec.selector", "spec.template.spec.containers"], immutable: ["spec.selector"] };

const RULES: Record<string, { required?: string[]; immutable?: string[] }> = {
  DaemonSet: WORKLOAD,
  Deployment: WORKLOAD,
  StatefulSet: WORKLOAD,
  Pod: { required: ["spec.containers"] },
  Job: { immutable: ["spec.template"] },
  Secret: { immutable: ["type"] },
  StorageClass: { immutable: ["provisioner", "parameters"] },
  RoleBinding: { immutable: ["roleRef"] },
  ClusterRoleBinding: { immutable: ["roleRef"] },
  CustomResourceDefinition: { required: ["spec.group", "spec.names.kind", "spec.names.plural", "spec.versions"] },
};

const at = (object: unknown, path: string): unknown => dig(object, ...path.split("."));

/** The body as it will be stored. */
export function admit(call: Call, body: unknown, live: KubeObject | undefined): KubeObject {
  const { kind, namespace, cluster } = call;
  const name = at(body, "metadata.name");
  if (!isRecord(body) || typeof name !== "string" || name === "")
    throw invalid(kind, "", "metadata.name: Required value");
  if ((call.name || name) !== name)
    throw badRequest(`the name of the object (${name}) does not match the name on the URL`);
  if ((body.kind ?? kind.kind) !== kind.kind) throw badRequest(`${body.kind} cannot be handled as a ${kind.kind}`);
  if (namespace && (at(body, "metadata.namespace") || namespace) !== namespace) {
    throw badRequest("the namespace of the provided object does not match the namespace sent on the request");
  }
  if (namespace && !find(cluster, "namespaces", { name: namespace })) throw notFound("namespaces", namespace);

  const object = { ...body, apiVersion: kind.apiVersion, kind: kind.kind } as KubeObject;
  const { namespace: _, ...metadata } = object.metadata;
  object.metadata = { ...metadata, ...(namespace && { namespace }) };
  for (const path of ["metadata.labels", "metadata.annotations", ...(kind.group ? [] : ["data", "stringData"])]) {
    const odd = Object.entries(at(object, path) ?? {}).find(([, value]) => typeof value !== "string");
    if (odd) throw badRequest(`${path}.${odd[0]}: expected string, got ${JSON.stringify(odd[1])}`);
  }
  if (kind.resource === "services" && isRecord(object.spec) && object.spec.type !== "ExternalName")
    object.spec = { clusterIP: at(live, "spec.clusterIP") ?? nextAddress(cluster, "10.96"), ...object.spec };
  const stored = kind.resource === "secrets" ? asSecret(object) : object;

  const { required = [], immutable = [] } = RULES[kind.kind] ?? {};
  const missing = required.find((path) => !at(stored, path));
  if (missing) throw invalid(kind, name, `${missing}: Required value`);
  const changed = live && immutable.find((path) => !isDeepStrictEqual(at(stored, path), at(live, path)));
  if (changed) throw invalid(kind, name, `${changed}: Invalid value: field is immutable`);
  return stored;
}

function asSecret({ stringData, ...secret }: KubeObject): KubeObject {
  const encoded = Object.entries(stringData ?? {}).map(([key, text]) => [
    key,
    Buffer.from(String(text)).toString("base64"),
  ]);
  return { type: "Opaque", ...secret, data: { ...(secret.data ?? {}), ...Object.fromEntries(encoded) } };
}
