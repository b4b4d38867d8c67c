import { randomUUID } from "node:crypto";
import { TrieRouter } from "hono/router/trie-router";
import { cinder } from "./cinder.ts";
import type { Cloud } from "./cloud.ts";
import { glance } from "./glance.ts";
import type { GuestRequest } from "./guests.ts";
import { header, type OpenCall, Refusal, type Reply, refuse, type Service, type ServiceName } from "./http/api.ts";
import { errorReply } from "./http/errors.ts";
import { passesAccessRules } from "./keystone/access-rules.ts";
import { keystone } from "./keystone/service.ts";
import { UNAUTHORIZED, validToken } from "./keystone/tokens.ts";
import { neutron } from "./neutron/service.ts";
import { nova } from "./nova/service.ts";
import { octavia } from "./octavia/service.ts";

type CloudService = Exclude<ServiceName, "kubernetes">;
type Handler = (call: OpenCall) => Reply;

const SERVICES: Record<CloudService, Service> = {
  identity: keystone,
  compute: nova,
  network: neutron,
  "load-balancer": octavia,
  image: glance,
  volume: cinder,
};

const NOT_FOUND = "The resource could not be found.";

const router = new TrieRouter<Handler>();
for (const [name, service] of Object.entries(SERVICES)) {
  const add = (route: string, handler: Handler): void => {
    const [method = "", path = ""] = route.split(" ");
    router.add(method, `/${name}${path}`.replace(/\/$/, ""), handler);
  };
  for (const [route, handler] of Object.entries(service.open)) add(route, handler);
  for (const [route, handler] of Object.entries(service.routes)) {
    add(route, (open) => {
      const token = validToken(open.cloud, header(open, "x-auth-token")) ?? refuse(401, UNAUTHORIZED);
      if (token.project_id === null && service !== keystone) refuse(401, UNAUTHORIZED);
      const [method = ""] = route.split(" ");
      if (!passesAccessRules(open.cloud, token, name, method, new URL(open.href).pathname)) refuse(401, UNAUTHORIZED);
      const call = { ...open, token, project: token.project_id ?? "" };
      const headers = service.admit?.(call);
      const reply = handler(call);
      return { ...reply, headers: { ...headers, ...reply.headers } };
    });
  }
}

export interface ServiceAddress {
  service: CloudService;
  region: string;
  /** What comes before the service's own path. */
  prefix: string;
  path: string;
}

/** Services live at /compute and so on, and those of further regions at /regions/NAME/compute. */
export function locate(cloud: Cloud, fullPath: string): ServiceAddress | undefined {
  const [, prefix = "", named, name = "", path] = /^((?:\/regions\/([^/]+))?\/([^/]+))(.*)$/.exec(fullPath) ?? [];
  const service = name as CloudService;
  const region = cloud.profile.regions.find((each) => named === undefined || encodeURIComponent(each) === named);
  if (!Object.hasOwn(SERVICES, name) || !SERVICES[service].offered(cloud.profile) || !region) return undefined;
  return { service, region, prefix, path: path || "/" };
}

export function dispatch(cloud: Cloud, origin: string, target: ServiceAddress, request: GuestRequest): Reply {
  const reply = answer(cloud, origin, target, request);
  const id = `req-${randomUUID()}`;
  const ids = { "x-openstack-request-id": id, ...(target.service === "compute" && { "x-compute-request-id": id }) };
  return { ...reply, headers: { ...ids, ...reply.headers } };
}

function answer(cloud: Cloud, origin: string, { service, prefix, path }: ServiceAddress, request: GuestRequest): Reply {
  try {
    const route = `/${service}${path}`.replace(service === "network" ? /(\.json|\/)$/ : /\/$/, "");
    const [handler, found] = router.match(request.method, route)[0][0] ?? refuse(404, NOT_FOUND);
    const { id = "", child = "", project = "" } = found as Record<string, string>;
    return handler({
      cloud,
      state: cloud.state,
      origin,
      root: origin + prefix,
      href: origin + prefix + path,
      params: { id: decodeURIComponent(id), child: decodeURIComponent(child), project },
      query: request.query,
      headers: request.headers,
      body: request.text === "" ? undefined : JSON.parse(request.text),
    });
  } catch (error) {
    if (error instanceof Refusal) return errorReply(service, error.status, error.message, error.type);
    if (error instanceof SyntaxError || error instanceof URIError) return errorReply(service, 400, "Malformed request");
    return errorReply(service, 500, `The sandbox failed: ${error instanceof Error ? error.stack : error}`);
  }
}
