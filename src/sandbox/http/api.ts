import type { IncomingHttpHeaders } from "node:http";
import type { z } from "zod";
import type { Cloud } from "../cloud.ts";
import type { GuestReply } from "../guests.ts";
import type { Profile } from "../profiles.ts";
import type { State } from "../state.ts";

export type ServiceName = "identity" | "compute" | "network" | "load-balancer" | "image" | "volume" | "kubernetes";

export type Reply = GuestReply;

/** A request that needs no token. */
export interface OpenCall {
  cloud: Cloud;
  state: State;
  /** The sandbox's own URL, the service's root under it, and the request's URL without its query. */
  origin: string;
  root: string;
  href: string;
  params: { id: string; child: string; project: string };
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: unknown;
}

export interface Call extends OpenCall {
  token: State["tokens"][number];
  /** The id of the token's project. */
  project: string;
}

/** Keyed like "GET /servers/:id". Handlers are synchronous, which makes every request atomic. */
export type Routes<C = Call> = Record<string, (call: C) => Reply>;

export interface Service {
  offered(profile: Profile): boolean;
  open: Routes<OpenCall>;
  routes: Routes;
  /** Runs before every route that needs a token. It may refuse the call, or give headers for the reply. */
  admit?(call: Call): Record<string, string> | undefined;
}

/** Thrown by a handler, and written in the shape of the service that it belongs to. */
export class Refusal extends Error {
  readonly status: number;
  /** Neutron's name for the error. */
  readonly type: string | undefined;

  constructor(status: number, message: string, type?: string) {
    super(message);
    this.status = status;
    this.type = type;
  }
}

export function refuse(status: number, message: string, type?: string): never {
  throw new Refusal(status, message, type);
}

export const ok = (body: unknown): Reply => ({ status: 200, body });
export const NO_CONTENT: Reply = { status: 204 };

/** The first thing wrong with a body, for a service to put in its own words. */
interface Flaw {
  kind: "unknown" | "missing" | "invalid";
  field: string;
  value: unknown;
  reason: string;
}

export type Parser = <T>(schema: z.ZodType<T>, value: unknown) => T;

export function parser(describe: (flaw: Flaw) => string): Parser {
  return (schema, value) => {
    const result = schema.safeParse(value, { reportInput: true });
    if (result.success) return result.data;
    const { issues } = result.error;
    const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
    const flaw = { value: issue?.input, reason: issue?.message ?? "", field: issue?.path.join("/") || "body" };
    if (issue?.code === "unrecognized_keys") {
      refuse(400, describe({ ...flaw, kind: "unknown", field: issue.keys.join(", ") }));
    }
    return refuse(400, describe({ ...flaw, kind: flaw.value === undefined ? "missing" : "invalid" }));
  };
}

/** What a body holds under its one key, such as `server`. */
export function unwrap(body: unknown, key: string): unknown {
  return typeof body === "object" && body !== null ? (body as Record<string, unknown>)[key] : undefined;
}

export function header(call: OpenCall, name: string): string | undefined {
  const value = call.headers[name];
  return Array.isArray(value) ? value[0] : value;
}
