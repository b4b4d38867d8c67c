import { z } from "zod";
import { byId, cancelJobs, schedule } from "../cloud.ts";
import { type Call, NO_CONTENT, ok, type Reply, type Routes, refuse, unwrap } from "../http/api.ts";
import { listBody, paginate, TAG_FILTERS, tagFilter } from "../http/lists.ts";
import { revise } from "../neutron/kind.ts";
import type { Job, State } from "../state.ts";
import { portsOf } from "./compute.ts";
import { createServer } from "./create-server.ts";
import type { Server } from "./records.ts";
import { metadataSchema, tagsSchema } from "./server-schema.ts";
import { serverViewer } from "./server-view.ts";
import { minor, parse } from "./versions.ts";

const PARAMETERS = [
  ...["name", "status", "image", "flavor", "ip", "ip6", "reservation_id", "changes-since", "changes-before", "uuid"],
  ...["limit", "marker", "sort_key", "sort_dir", "all_tenants", "project_id", "tenant_id", "deleted", "metadata"],
  ...["availability_zone", "key_name", ...TAG_FILTERS],
];
const STATUSES = [
  ...["BUILD", "ACTIVE", "ERROR", "SHUTOFF", "SOFT_DELETED", "REBOOT", "HARD_REBOOT", "REBUILD", "RESIZE", "RESCUE"],
  ...["VERIFY_RESIZE", "REVERT_RESIZE", "MIGRATING", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED", "PASSWORD"],
];
const ACCEPTED: Reply = { status: 202 };
const renameSchema = z
  .strictObject({ name: z.string().min(1).max(255), description: z.string().max(255).nullable() })
  .partial();
const consoleSchema = z.object({ length: z.coerce.number().int().min(-1).nullish() }).nullable();

function addressed({ state, params, project }: Call): Server {
  const server = byId(state.servers, params.id);
  return server?.tenant_id === project ? server : refuse(404, `Instance ${params.id} could not be found.`);
}

/** The server, if it is in one of these states and doing nothing else. */
function idle(call: Call, action: string, statuses: string[]): Server {
  const server = addressed(call);
  const task = server["OS-EXT-STS:task_state"];
  if (server.locked) refuse(409, `Instance ${server.id} is locked`);
  if (statuses.includes(server.status) && !task) return server;
  const state = statuses.includes(server.status) ? `task_state ${task}` : `vm_state ${server.status.toLowerCase()}`;
  return refuse(409, `Cannot '${action}' instance ${server.id} while it is in ${state}`);
}

const editable = (call: Call, action: string): Server =>
  idle(call, action, ["ACTIVE", "SHUTOFF", "PAUSED", "SUSPENDED"]);

function begin({ cloud }: Call, server: Server, task: string, job: Omit<Job, "at" | "id">): Reply {
  cloud.guests.settle?.();
  server["OS-EXT-STS:task_state"] = task;
  schedule(cloud, cloud.delays.change, { ...job, id: server.id });
  return ACCEPTED;
}

function remove(call: Call, force: boolean): void {
  const server = addressed(call);
  if (server.locked) refuse(409, `Instance ${server.id} is locked`);
  if (!force && (server["OS-EXT-STS:task_state"] === "deleting" || server.status === "SOFT_DELETED")) return;
  cancelJobs(call.cloud, server.id);
  begin(call, server, "deleting", { action: "server.delete", force });
}

/** The name is an unanchored regular expression, which the database reads without case and with `|` escaped. */
function namePattern(name: string): RegExp {
  try {
    return new RegExp(name.replaceAll("|", "\\|"), "i");
  } catch {
    return refuse(400, `Invalid input for query parameters name. Value: ${name}. '${name}' is not a 'regex'`);
  }
}

function list(call: Call, view: (server: Server) => object): Reply {
  const { query } = call;
  const unknown = [...query.keys()].find((key) => !PARAMETERS.includes(key));
  if (unknown && minor(call) >= 75) refuse(400, `'${unknown}' does not match any of the regexes: '^_'`);
  const name = namePattern(query.get("name") ?? "");
  const tagged = minor(call) >= 26 ? tagFilter(query) : () => true;
  const statuses = query.getAll("status").map((status) => status.toUpperCase());
  if (statuses.includes("DELETED")) refuse(403, "Only administrators may list deleted instances");
  if (statuses.some((status) => !STATUSES.includes(status))) refuse(400, "Invalid status value");
  const since = query.get("changes-since");
  const wanted = (server: Server): boolean =>
    server.tenant_id === call.project &&
    name.test(server.name) &&
    tagged(server.tags) &&
    (statuses.length === 0 || statuses.includes(server.status)) &&
    (query.get("flavor") ?? server.flavor.id) === server.flavor.id &&
    (!query.has("image") || (server.image !== "" && server.image.id === query.get("image"))) &&
    // Only a question about changes shows deleted and soft-deleted servers.
    (since ? Date.parse(server.updated) >= Date.parse(since) : !server.status.endsWith("DELETED"));
  const servers = since || query.has("marker") ? withDeleted(call.state) : call.state.servers;
  return ok(listBody("servers", paginate(call, servers.toReversed(), wanted), view));
}

/** Every server there has been, oldest first. A deleted one still serves as a page's marker. */
function withDeleted({ servers, deletedServers }: State): Server[] {
  const all = [...servers];
  for (const { index, server } of deletedServers.toReversed()) all.splice(index, 0, server);
  return all;
}

function consoleOutput(call: Call, body: unknown): Reply {
  const server = addressed(call);
  const length = parse(consoleSchema, body)?.length ?? -1;
  if (server.hidden.launched === null) refuse(409, `Instance ${server.id} is not ready`);
  const lines = (call.cloud.guests.consoleLog(server) + server.hidden.console).split("\n");
  return ok({ output: lines.slice(length < 0 ? 0 : Math.max(0, lines.length - length)).join("\n") });
}

const ACTIONS: Record<string, (call: Call, body: unknown) => Reply> = {
  "os-getConsoleOutput": consoleOutput,
  "os-start": (call) => begin(call, idle(call, "start", ["SHUTOFF"]), "powering-on", { action: "server.start" }),
  "os-stop": (call) => begin(call, idle(call, "stop", ["ACTIVE", "ERROR"]), "powering-off", { action: "server.stop" }),
  reboot(call, body) {
    const hard = unwrap(body, "type") === "HARD";
    const server = idle(call, "reboot", hard ? ["ACTIVE", "SHUTOFF", "ERROR"] : ["ACTIVE"]);
    if (server.hidden.launched === null)
      refuse(409, `Cannot 'reboot' instance ${server.id} while it is in launched_at None`);
    begin(call, server, "rebooting", { action: "server.start" });
    server.status = hard ? "HARD_REBOOT" : "REBOOT";
    return ACCEPTED;
  },
  forceDelete(call) {
    remove(call, true);
    return ACCEPTED;
  },
  lock(call) {
    addressed(call).locked = true;
    return ACCEPTED;
  },
  unlock(call) {
    addressed(call).locked = false;
    return ACCEPTED;
  },
};

function retag(call: Call, change: (tags: string[]) => unknown): string[] {
  if (minor(call) < 26) refuse(404, "The resource could not be found.");
  const server = editable(call, "update tags");
  server.tags = [...new Set(parse(tagsSchema, change(server.tags)))];
  return server.tags;
}

function setMetadata(call: Call, merge: boolean): Reply {
  const server = editable(call, "update metadata");
  server.metadata = { ...(merge && server.metadata), ...parse(metadataSchema, unwrap(call.body, "metadata")) };
  return ok({ metadata: server.metadata });
}

export const serverRoutes: Routes = {
  "GET /v2.1/servers": (call) => list(call, ({ id, name }) => ({ id, name })),
  "GET /v2.1/servers/detail": (call) => list(call, serverViewer(call)),
  "GET /v2.1/servers/:id": (call) => ok({ server: serverViewer(call)(addressed(call)) }),
  "POST /v2.1/servers"(call) {
    const { id } = createServer(call);
    return { status: 202, body: { server: { id, links: [{ rel: "self", href: `${call.href}/${id}` }] } } };
  },
  "PUT /v2.1/servers/:id": (call) =>
    ok({
      server: serverViewer(call)(Object.assign(addressed(call), parse(renameSchema, unwrap(call.body, "server")))),
    }),
  "DELETE /v2.1/servers/:id"(call) {
    remove(call, false);
    return NO_CONTENT;
  },
  "POST /v2.1/servers/:id/action"(call) {
    const [name = "", body] = Object.entries(call.body ?? {})[0] ?? [];
    const action = Object.hasOwn(ACTIONS, name) ? ACTIONS[name] : undefined;
    return action?.(call, body) ?? refuse(400, `There is no such action: ${name}`);
  },
  "GET /v2.1/servers/:id/os-interface": (call) =>
    ok({
      interfaceAttachments: portsOf(call.state, addressed(call)).map((port) => ({
        port_id: port.id,
        net_id: port.network_id,
        mac_addr: port.mac_address,
        port_state: port.status,
        fixed_ips: port.fixed_ips,
      })),
    }),
  "POST /v2.1/servers/:id/os-interface"(call) {
    const server = idle(call, "attach_interface", ["ACTIVE", "SHUTOFF", "PAUSED"]);
    const { port_id } = parse(z.object({ port_id: z.string() }), unwrap(call.body, "interfaceAttachment"));
    const port = byId(call.state.ports, port_id) ?? refuse(404, `Port id ${port_id} could not be found.`);
    if (port.device_id) refuse(409, `Port ${port_id} is still in use.`);
    revise(call.cloud, port, {
      device_id: server.id,
      device_owner: `compute:${server["OS-EXT-AZ:availability_zone"]}`,
    });
    return ok({ interfaceAttachment: { port_id } });
  },
  "DELETE /v2.1/servers/:id/os-interface/:child"(call) {
    const { id } = idle(call, "detach_interface", ["ACTIVE", "SHUTOFF", "PAUSED"]);
    // Nova accepts it even for a port that the server does not have.
    schedule(call.cloud, call.cloud.delays.change, { action: "server.detach", id, port: call.params.child });
    return ACCEPTED;
  },

  "GET /v2.1/servers/:id/metadata": (call) => ok({ metadata: addressed(call).metadata }),
  "POST /v2.1/servers/:id/metadata": (call) => setMetadata(call, true),
  "PUT /v2.1/servers/:id/metadata": (call) => setMetadata(call, false),
  "DELETE /v2.1/servers/:id/metadata/:child"(call) {
    const { metadata } = editable(call, "delete metadata");
    if (!Object.hasOwn(metadata, call.params.child)) refuse(404, "Metadata item was not found");
    delete metadata[call.params.child];
    return NO_CONTENT;
  },

  "GET /v2.1/servers/:id/tags": (call) =>
    minor(call) >= 26 ? ok({ tags: addressed(call).tags }) : refuse(404, "The resource could not be found."),
  "PUT /v2.1/servers/:id/tags": (call) => ok({ tags: retag(call, () => unwrap(call.body, "tags")) }),
  "PUT /v2.1/servers/:id/tags/:child"(call) {
    retag(call, (tags) => [...tags, call.params.child]);
    return { status: 201 };
  },
  "DELETE /v2.1/servers/:id/tags/:child"(call) {
    const { id, child } = call.params;
    retag(call, (tags) =>
      tags.includes(child) ? tags.filter((tag) => tag !== child) : refuse(404, `Instance ${id} has no tag '${child}'`),
    );
    return NO_CONTENT;
  },
};
