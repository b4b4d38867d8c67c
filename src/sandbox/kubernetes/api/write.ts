import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { GuestReply } from "../../guests.ts";
import { all, drop, find, save, terminate } from "../objects.ts";
import { dig, type KubeObject, type Pod } from "../shapes.ts";
import { admit } from "./admit.ts";
import { addressed, bodyOf, type Call } from "./call.ts";
import { DEFINITIONS } from "./kinds.ts";
import { applyAs, merge } from "./merge.ts";
import { ownersAfter } from "./ownership.ts";
import { badRequest, conflict, invalid, Rejection } from "./status.ts";

export function create(call: Call): GuestReply {
  const body = bodyOf(call);
  const prefix = dig(body, "metadata", "generateName");
  const generated = { metadata: prefix ? { name: `${prefix}${randomBytes(3).toString("hex")}` } : {} };
  const named = merge(generated, body, false);
  const name = String(dig(named, "metadata", "name"));
  if (find(call.cluster, call.kind.resource, { ...call, name })) {
    throw new Rejection(409, "AlreadyExists", `${call.kind.resource} "${name}" already exists`);
  }
  return store(call, named, undefined);
}

export const update = (call: Call): GuestReply => store(call, bodyOf(call), addressed(call));

export function patch(call: Call): GuestReply {
  const type = /^application\/(apply|merge|strategic-merge)-patch\+/.exec(call.headers["content-type"] ?? "")?.[1];
  if (!type) throw new Rejection(415, "UnsupportedMediaType", "the body of the request was in an unknown format");
  const body = bodyOf(call);
  if (type !== "apply") return store(call, merge(addressed(call), body, type !== "merge"), addressed(call));
  const manager = call.query.get("fieldManager");
  if (!manager) throw invalid(call.kind, call.name, "fieldManager: Required value: is required for apply patch");
  if (!body.apiVersion || !body.kind) throw badRequest("an applied object must have an apiVersion and a kind");
  const live = find(call.cluster, call.kind.resource, call);
  return store(call, applyAs(manager, live, body), live, true);
}

function store(call: Call, body: unknown, live: KubeObject | undefined, applied = false): GuestReply {
  const { status, ...sent } = admit(call, body, live);
  if (live) checkPreconditions(call, sent.metadata, live);
  // The status is written through a subresource, and nothing else is.
  const next: KubeObject =
    live && call.subresource ? { ...live, status } : { ...sent, ...(live?.status ? { status: live.status } : {}) };
  next.metadata = { ...next.metadata, ...ownMetadata(next, live) };
  if (live && isDeepStrictEqual(next, live)) return { status: 200, body: live };
  if (live && next.metadata.managedFields) {
    const manager =
      call.query.get("fieldManager") ?? String(call.headers["user-agent"] ?? "unknown").replace(/\/.*/, "");
    next.metadata.managedFields = ownersAfter(live, next, manager, applied);
  }
  if (!call.dryRun) {
    save(call.cluster, call.kind.resource, next);
    if (live?.metadata.finalizers?.length && next.metadata.deletionTimestamp) erase(call, next);
  }
  return { status: live ? 200 : 201, body: next };
}

/** The fields that only the API server sets. */
function ownMetadata(next: KubeObject, live: KubeObject | undefined): object {
  if (!live) return { uid: undefined, creationTimestamp: undefined, ...(next.spec ? { generation: 1 } : {}) };
  const { uid, creationTimestamp, deletionTimestamp, resourceVersion, generation } = live.metadata;
  const changes = isDeepStrictEqual(next.spec, live.spec) ? 0 : 1;
  return {
    ...{ uid, creationTimestamp, resourceVersion },
    ...(deletionTimestamp && { deletionTimestamp }),
    ...(generation && { generation: generation + changes }),
  };
}

export function checkPreconditions(call: Call, expected: unknown, live: KubeObject): void {
  for (const field of ["uid", "resourceVersion"] as const) {
    if ((dig(expected, field) || live.metadata[field]) === live.metadata[field]) continue;
    throw conflict(
      call.kind,
      call.name,
      "the object has been modified; please apply your changes to the latest version and try again",
    );
  }
}

export function remove(call: Call): GuestReply {
  const live = addressed(call);
  const options = call.text ? bodyOf(call) : {};
  checkPreconditions(call, options.preconditions, live);
  if (call.dryRun || options.dryRun) return { status: 200, body: live };
  const graceful = Number(call.query.get("gracePeriodSeconds") ?? options.gracePeriodSeconds ?? 30) > 0;
  if (graceful && call.kind.resource === "pods" && (live as Pod).spec.nodeName) terminate(call.cluster, live);
  else erase(call, live);
  return { status: 200, body: live };
}

function erase({ cluster, kind }: Call, object: KubeObject): void {
  const { name, finalizers } = object.metadata;
  if (finalizers?.length) {
    terminate(cluster, object);
    return;
  }
  drop(cluster, kind.resource, object.metadata);
  if (kind.resource === DEFINITIONS) delete cluster.objects[name];
  if (kind.resource !== "namespaces") return;
  for (const resource of Object.keys(cluster.objects)) {
    for (const { metadata } of all(cluster, resource))
      if (metadata.namespace === name) drop(cluster, resource, metadata);
  }
}
