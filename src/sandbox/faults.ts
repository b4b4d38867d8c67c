import { MINUTE, SECOND } from "../base/clock.ts";
import { type Cloud, discard, type Mishaps } from "./cloud.ts";
import type { ServiceName } from "./http/api.ts";
import { settle } from "./jobs.ts";
import type { RateLimits } from "./profiles.ts";
import type { State } from "./state.ts";

export interface SandboxRequest {
  /** The clock's time at which it arrived. */
  at: number;
  service: ServiceName;
  region: string;
  method: string;
  /** Within the service, such as /v2.0/ports or /v2.1/servers. */
  path: string;
  query: string;
  /** As it was sent; Keystone's are not kept. */
  body: string;
  login: boolean;
  /** Whether it asks for a change. Logins and reading a console log do not. */
  write: boolean;
  /** Whether it reached the service, whatever became of the reply. */
  served: boolean;
  /** 0 if there was no reply. */
  status: number;
  /** The length of the service's reply. */
  bytes: number;
}

/** How long a fault lasts: once, unless it says otherwise. */
interface Span {
  /** Infinity for always. */
  times?: number;
  /** Milliseconds of the clock's time, from now. */
  duration?: number;
}

/** Which requests a fault meets: those that fit everything given. */
export interface Match extends Span {
  service?: ServiceName;
  method?: string;
  /** A string matches any path that contains it. */
  path?: string | RegExp;
  write?: boolean;
  when?: (request: SandboxRequest) => boolean;
  /** Begins at the nth request that fits, counted from now. With `write: true`, that is the nth write. */
  nth?: number;
}

/** Which servers or balancers a fault meets. A string matches any name that contains it. */
interface Named extends Span {
  name?: string | RegExp;
}

interface Failure {
  status: number;
  message?: string;
  /** Neutron's name for the error. */
  type?: string;
  /** A proxy's page in place of the service's own error. */
  html?: boolean;
  /** Seconds, or a date. */
  retryAfter?: number | string;
  /** In place of any error body. */
  body?: unknown;
  headers?: Record<string, string>;
}

/** "drop" cuts the connection. */
export type Outcome = "drop" | Failure;
type Phase = "before" | "after";
// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only watches returns nothing
type Hook = (request: SandboxRequest, phase: Phase) => Outcome | void | Promise<Outcome | void>;

interface Fault {
  /** How often it has struck. */
  hits: number;
  remove(): void;
}

/** A fault that gives its effect for the subjects that it meets. */
interface Trap<Subject, Effect> extends Fault {
  spring(subject: Subject): Effect | undefined;
}

const fits = (pattern: string | RegExp | undefined, text: string): boolean =>
  pattern === undefined || (typeof pattern === "string" ? text.includes(pattern) : text.search(pattern) >= 0);

function matches(match: Match, request: SandboxRequest): boolean {
  const same = (["service", "method", "write"] as const).every((key) => (match[key] ?? request[key]) === request[key]);
  return same && fits(match.path, request.path) && (match.when?.(request) ?? true);
}

/** Every trap sees the subject, so that each keeps its own count; the first that springs wins. */
function springAll<Subject, Effect>(traps: Trap<Subject, Effect>[], subject: Subject): Effect | undefined {
  return traps.map((trap) => trap.spring(subject)).find((effect) => effect !== undefined);
}

const isList = ({ service, method, path }: SandboxRequest): boolean =>
  method === "GET" && service !== "identity" && service !== "kubernetes" && !/[0-9a-f-]{36}$/.test(path);

/** Things that go wrong on demand. */
export class Faults implements Mishaps {
  readonly #cloud: () => Cloud;
  readonly #hooks: Hook[] = [];
  readonly #recent = new Map<string, number[]>();
  readonly #traps = {
    before: [] as Trap<SandboxRequest, Outcome>[],
    after: [] as Trap<SandboxRequest, Outcome>[],
    delays: [] as Trap<SandboxRequest, number>[],
    stale: [] as Trap<SandboxRequest, State>[],
    servers: [] as Trap<string, { message: string; detachPorts: boolean }>[],
    balancers: [] as Trap<string, true>[],
    deletes: [] as Trap<string, number>[],
  };

  constructor(cloud: () => Cloud) {
    this.#cloud = cloud;
  }

  /** Cuts the connection before the request has any effect. */
  loseRequest(match: Match): Fault {
    return this.#onRequest(this.#traps.before, match, "drop");
  }

  /** Cuts the connection after the request has had its effect. */
  loseReply(match: Match): Fault {
    return this.#onRequest(this.#traps.after, match, "drop");
  }

  /** Answers with an error, in place of the effect or `after` it. */
  fail(match: Match, { after, ...failure }: Failure & { after?: boolean }): Fault {
    return this.#onRequest(after ? this.#traps.after : this.#traps.before, match, failure);
  }

  /** Holds the request back. It then takes effect even if the client has given up. */
  delay(match: Match, milliseconds: number): Fault {
    return this.#onRequest(this.#traps.delays, match, milliseconds);
  }

  /** Answers lists from the cloud as it is now, like a database replica that has fallen behind. */
  staleList(match: Match): Fault {
    const when = (request: SandboxRequest): boolean => isList(request) && (match.when?.(request) ?? true);
    settle(this.#cloud());
    const state = structuredClone({ ...this.#cloud().state, kubernetes: undefined });
    return this.#onRequest(this.#traps.stale, { ...match, when }, state);
  }

  expireTokens(): void {
    this.#cloud().state.tokens.length = 0;
  }

  /** The next server ends in ERROR. */
  failServer(options: Named & { message?: string; detachPorts?: boolean } = {}): Fault {
    const { message = "Build of instance aborted: the hypervisor failed.", detachPorts = false } = options;
    return this.#onName(this.#traps.servers, options, { message, detachPorts });
  }

  /** The next load balancer ends in ERROR. */
  failBalancer(options: Named = {}): Fault {
    return this.#onName(this.#traps.balancers, options, true);
  }

  /** The next load balancer to be deleted stays PENDING_DELETE for this long. */
  slowBalancerDelete(milliseconds: number, options: Named = {}): Fault {
    return this.#onName(this.#traps.deletes, options, milliseconds);
  }

  /** Answers 429 beyond these limits. `{}` lifts them. */
  rateLimit(limits: RateLimits): void {
    this.#cloud().profile.rateLimits = limits;
  }

  /** Calls the hook before each request takes effect, and after. The request waits for it, and meets what it returns. */
  intercept(hook: Hook): Pick<Fault, "remove"> {
    this.#hooks.push(hook);
    return { remove: () => discard(this.#hooks, (other) => other === hook) };
  }

  /** Removes every fault and hook. Rate limits belong to the profile, and stay. */
  clear(): void {
    for (const list of [this.#hooks, ...Object.values(this.#traps)]) list.length = 0;
  }

  // The rest is what the sandbox asks as it works.

  async meet(request: SandboxRequest, phase: Phase): Promise<Outcome | undefined> {
    const sprung = (phase === "before" ? this.#throttle(request) : undefined) ?? springAll(this.#traps[phase], request);
    for (const hook of [...this.#hooks]) {
      const outcome = await hook(request, phase);
      if (outcome === "drop" || typeof outcome === "object") return outcome;
    }
    return sprung;
  }

  delayOf(request: SandboxRequest): number {
    return springAll(this.#traps.delays, request) ?? 0;
  }

  staleStateFor(request: SandboxRequest): State | undefined {
    const stale = springAll(this.#traps.stale, request);
    return stale && { ...stale, tokens: this.#cloud().state.tokens };
  }

  serverFailure(name: string): ReturnType<Mishaps["serverFailure"]> {
    return springAll(this.#traps.servers, name);
  }

  balancerFails(name: string): boolean {
    return springAll(this.#traps.balancers, name) ?? false;
  }

  balancerDeleteTime(name: string): number | undefined {
    return springAll(this.#traps.deletes, name);
  }

  #throttle({ service, login, at }: SandboxRequest): Failure | undefined {
    const { requestsPerSecond, loginsPerMinute } = this.#cloud().profile.rateLimits;
    const [limit, window] = login ? [loginsPerMinute, MINUTE] : [requestsPerSecond, SECOND];
    if (limit === undefined || service === "kubernetes" || (service === "identity" && !login)) return undefined;
    const recent = (this.#recent.get(service) ?? []).filter((time) => time > at - window);
    this.#recent.set(service, recent);
    if (recent.length < limit) return void recent.push(at);
    const retryAfter = Math.ceil(((recent[0] ?? at) + window - at) / SECOND);
    return { status: 429, retryAfter, body: { error: { status: 429, message: "Too Many Requests" } } };
  }

  #onRequest<E>(traps: Trap<SandboxRequest, E>[], match: Match, effect: E): Fault {
    let seen = 0;
    const meets = (request: SandboxRequest): boolean => matches(match, request) && ++seen >= (match.nth ?? 1);
    return this.#set(traps, match, meets, effect);
  }

  #onName<E>(traps: Trap<string, E>[], options: Named, effect: E): Fault {
    return this.#set(traps, options, (name) => fits(options.name, name), effect);
  }

  #set<S, E>(traps: Trap<S, E>[], span: Span, meets: (subject: S) => boolean, effect: E): Fault {
    const { duration = Number.POSITIVE_INFINITY, times = span.duration === undefined ? 1 : Number.POSITIVE_INFINITY } =
      span;
    const end = this.#cloud().now() + duration;
    const trap: Trap<S, E> = {
      hits: 0,
      remove: () => discard(traps, (other) => other === trap),
      spring: (subject) => {
        if (trap.hits >= times || this.#cloud().now() >= end || !meets(subject)) return undefined;
        trap.hits++;
        return effect;
      },
    };
    traps.push(trap);
    return trap;
  }
}
