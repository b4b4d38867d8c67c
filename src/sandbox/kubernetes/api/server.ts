// One machine's kube-apiserver.
import type { GuestReply, GuestRequest } from "../../guests.ts";
import { repeatWarnings } from "../controllers/events.ts";
import { memberServes } from "../etcd/members.ts";
import { userOf } from "../machines/tokens.ts";
import { type Action, isAdministrator, roleAllows, type User } from "../rbac.ts";
import type { Caller } from "../tls.ts";
import { type Cluster, clusterOf, type Machine, stir, type World } from "../world.ts";
import { type Call, parseCall } from "./call.ts";
import { discover } from "./discovery.ts";
import { evict } from "./evict.ts";
import { kindsOf } from "./kinds.ts";
import { get, list } from "./read.ts";
import { noSuchPath, notAllowed, Rejection } from "./status.ts";
import { create, patch, remove, update } from "./write.ts";

const HEALTH = ["/readyz", "/livez", "/healthz"];

/** By method, with `/` for one object and then its subresource. */
const VERBS: Record<string, (call: Call) => GuestReply> = {
  GET: list,
  POST: create,
  "GET /": get,
  "PUT /": update,
  "PATCH /": patch,
  "DELETE /": remove,
  "GET /status": get,
  "PUT /status": update,
  "PATCH /status": patch,
  "GET /approval": get,
  "PUT /approval": update,
  "PATCH /approval": patch,
  "POST /eviction": evict,
};

export function answerAPI(world: World, machine: Machine, caller: Caller, request: GuestRequest): GuestReply {
  try {
    if (caller === "unknown") throw unauthorized();
    if (request.path === "/version") return { status: 200, body: versionOf(machine) };
    if (!HEALTH.includes(request.path)) return route(world, enter(world, machine, caller, request), request);
    if (memberServes(world, machine)) return { status: 200, body: "ok" };
    return { status: 500, body: "[-]etcd failed: reason withheld\nreadyz check failed\n" };
  } catch (error) {
    if (error instanceof Rejection) return error.reply;
    throw error;
  }
}

/** The cluster, if this API server can reach it and the caller may make the request, or with none do anything. */
export function enter(world: World, machine: Machine, caller: Caller, request?: GuestRequest): Cluster {
  if (caller === "unknown") throw unauthorized();
  const cluster = clusterOf(world, machine);
  if (!cluster || !memberServes(world, machine))
    throw new Rejection(500, "InternalError", "etcdserver: request timed out");
  const who = identify(world, cluster, caller, request);
  if (isAdministrator(cluster, who)) return cluster;
  const isDiscovery = request?.method === "GET" && discover(kindsOf(cluster), request.path);
  if (isDiscovery ? who.user !== "system:anonymous" : request && roleAllows(cluster, who, actionOf(cluster, request)))
    return cluster;
  throw new Rejection(403, "Forbidden", `forbidden: User "${who.user}" is not bound to cluster-admin`);
}

const unauthorized = (): Rejection => new Rejection(401, "Unauthorized", "Unauthorized");

function identify(world: World, cluster: Cluster, caller: User | "anonymous", request?: GuestRequest): User {
  if (caller !== "anonymous") return caller;
  const token = /^Bearer (.*)$/.exec(request?.headers.authorization ?? "")?.[1];
  const user = token ? userOf(cluster, token, world.at) : { user: "system:anonymous", groups: [] };
  if (!user) throw unauthorized();
  return user;
}

function actionOf(cluster: Cluster, request: GuestRequest): Action {
  const { method, kind, namespace, name, subresource } = parseCall(cluster, request);
  const verbs: Record<string, string> = { GET: name ? "get" : "list", POST: "create", PUT: "update" };
  const resource = subresource ? `${kind.plural}/${subresource}` : kind.plural;
  return { verb: verbs[method] ?? method.toLowerCase(), group: kind.group, resource, namespace, name };
}

function route(world: World, cluster: Cluster, request: GuestRequest): GuestReply {
  const document = request.method === "GET" && discover(kindsOf(cluster), request.path);
  if (document) return { status: 200, body: document };
  const call = parseCall(cluster, request);
  const verb = VERBS[call.name ? `${call.method} /${call.subresource ?? ""}` : call.method];
  if (!verb || (verb === evict && call.kind.resource !== "pods")) throw call.subresource ? noSuchPath() : notAllowed();
  cluster.time = Math.max(cluster.time, world.at);
  if (call.kind.resource === "events") repeatWarnings(cluster);
  const { revision } = cluster;
  const reply = verb(call);
  if (cluster.revision !== revision) stir(world, cluster, world.at);
  return reply;
}

function versionOf({ apiServer }: Machine): object {
  const [major, minor] = apiServer?.version.slice(1).split(".") ?? [];
  return { major, minor, gitVersion: apiServer?.version, platform: "linux/amd64" };
}
