import type { Clock } from "../base/clock.ts";
import type { Cloud } from "./cloud.ts";
import { dispatch, locate } from "./dispatch.ts";
import type { Faults, Outcome, SandboxRequest } from "./faults.ts";
import type { GuestHost, GuestRequest } from "./guests.ts";
import type { Reply, ServiceName } from "./http/api.ts";
import { errorReply, htmlReply, titleOf } from "./http/errors.ts";
import { encode } from "./http/respond.ts";
import { settle } from "./jobs.ts";

interface Surroundings {
  cloud: Cloud;
  clock: Clock;
  faults: Faults;
  requests: SandboxRequest[];
  /** Aborts when the sandbox closes. */
  closing: AbortSignal;
}

export interface Front {
  /** No reply means that the connection is cut. */
  serveCloud(request: GuestRequest, origin: string): Promise<Reply | undefined>;
  serveGuest: GuestHost["serve"];
}

type Place = Pick<SandboxRequest, "service" | "region" | "path">;

/** What stands between the network and the services: the log, the delays and the faults. */
export function createFront({ cloud, clock, faults, requests, closing }: Surroundings): Front {
  async function exchange(
    place: Place,
    request: GuestRequest,
    answer: (entry: SandboxRequest) => Reply | undefined,
  ): Promise<Reply | undefined> {
    const entry = logEntry(place, request, clock.now());
    requests.push(entry);
    const delay = cloud.delays.request + faults.delayOf(entry);
    let outcome = await faults.meet(entry, "before");
    if (delay > 0) await clock.sleep(delay, closing);
    let reply: Reply | undefined;
    if (!outcome) {
      settle(cloud);
      reply = answer(entry);
      if (!reply) return undefined;
      entry.status = reply.status;
      entry.served = true;
      // A reply tells of the moment it was made, however long a hook holds it back.
      reply = encode(reply);
      entry.bytes = Buffer.byteLength((reply.body ?? "") as string | Uint8Array);
      outcome = await faults.meet(entry, "after");
    }
    if (outcome) reply = outcome === "drop" ? undefined : encode(faultReply(place.service, outcome));
    entry.status = reply?.status ?? 0;
    return reply;
  }

  return {
    async serveCloud(request, origin) {
      const target = locate(cloud, request.path);
      if (!target) return htmlReply(404);
      return exchange(target, request, (entry) => {
        const state = faults.staleStateFor(entry);
        return dispatch(state ? { ...cloud, state } : cloud, origin, target, request);
      });
    },
    serveGuest: (request, answer) =>
      exchange({ service: "kubernetes", region: "", path: request.path }, request, answer),
  };
}

function faultReply(service: ServiceName, outcome: Exclude<Outcome, "drop">): Reply {
  const { status, html, message = titleOf(status), type, retryAfter, body } = outcome;
  const usual = html ? htmlReply(status) : errorReply(service, status, message, type);
  const wait = retryAfter === undefined ? undefined : { "retry-after": String(retryAfter) };
  return { status, body: body ?? usual.body, headers: { ...usual.headers, ...wait, ...outcome.headers } };
}

function logEntry({ service, region, path }: Place, { method, query, text }: GuestRequest, at: number): SandboxRequest {
  const login = service === "identity" && method === "POST" && path.endsWith("/auth/tokens");
  const readsConsole = service === "compute" && path.endsWith("/action") && text.includes('"os-getConsoleOutput"');
  // etcd's gateway takes a POST for everything.
  const readsEtcd = service === "kubernetes" && /^\/v3\/.*\/(list|status|range|snapshot)$/.test(path);
  const write = !(method === "GET" || method === "HEAD" || login || readsConsole || readsEtcd);
  const body = service === "identity" ? "" : text;
  return {
    at,
    service,
    region,
    method,
    path,
    query: String(query),
    body,
    login,
    write,
    served: false,
    status: 0,
    bytes: 0,
  };
}
