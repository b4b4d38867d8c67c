import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import { attempt } from "../../base/attempt.ts";
import { SECOND } from "../../base/clock.ts";
import type { Code } from "../../base/codes/table.ts";
import { messageOf } from "../../base/problems.ts";
import { hider } from "../../base/redact.ts";
import { HostNotAllowed } from "../../net/allowed-hosts.ts";
import { type Explanation, type Facts, type Method, titleOf } from "../errors.ts";
import type { Reply } from "./transport.ts";

/** Why one attempt failed, and what that says about another. */
export interface Setback extends Explanation, Pick<Facts, "status" | "type" | "requestId" | "overQuota"> {
  /** `ifKnown` is an outage where the service has answered before, and otherwise most likely a wrong address. */
  retry: "yes" | "ifKnown" | "no";
  /** The service may have acted on the request. */
  mayHaveActed: boolean;
  /** Milliseconds; set when the cloud asked for a slower pace. */
  retryAfter?: number;
}

export interface RequestTarget {
  service: string;
  method: Method;
  url: URL;
}

const TRY_LATER = "Run the command again later. If this lasts, tell the cloud's operator.";
const CHECK_ADDRESS = "Check the cloud's address in your credentials, and any proxy on the way.";

const OVER_QUOTA = /quota (exceeded|has been met)|exceeds.{0,80}quota|maximum (number )?of/i;
const UNKNOWN_ISSUER = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|CERT_UNTRUSTED|CERT_SIGNATURE/;
const NETWORK_REASONS: Readonly<Record<string, string>> = {
  ECONNREFUSED: "the connection was refused",
  ENOTFOUND: "there is no such host",
  EAI_AGAIN: "DNS does not answer",
  UND_ERR_CONNECT_TIMEOUT: "the connection timed out",
  UND_ERR_HEADERS_TIMEOUT: "no reply came in time",
  UND_ERR_SOCKET: "the connection was cut",
  ECONNRESET: "the connection was cut",
};

/** No whole reply came. */
export function unanswered({ service, url }: RequestTarget, thrown: unknown): Setback {
  const cause = thrown instanceof AggregateError ? thrown.errors[0] : thrown;
  const { code = "", syscall, reason } = cause as NodeJS.ErrnoException & { reason?: string };
  const who = `${titleOf(service)} at ${url.origin}`;
  const said = plain(reason ?? messageOf(cause));
  const final = (code: Code, message: string, hint: string): Setback => ({
    code,
    message,
    hint,
    retry: "no",
    mayHaveActed: false,
  });

  if (cause instanceof HostNotAllowed) {
    return final(cause.code, `Davit may not contact ${cause.host}.`, "Ask whoever runs Davit to allow that host.");
  }
  if (code === "REPLY_TOO_LARGE") {
    return {
      ...final("reply-invalid", `The reply of ${who} was dropped: ${said}.`, CHECK_ADDRESS),
      mayHaveActed: true,
    };
  }
  if (UNKNOWN_ISSUER.test(code)) {
    const hint = "Name the file of the cloud's CA certificate as `cacert` in clouds.yaml, or in OS_CACERT.";
    return final("certificate-untrusted", `The certificate of ${who} is not signed by a CA that Davit trusts.`, hint);
  }
  if (/CERT|^ERR_(SSL|TLS)_|^EPROTO$/.test(code)) {
    const hint = "Check the URL's scheme and host, this machine's clock, and `cert` and `key` if the cloud wants them.";
    return final("tls-failed", `No secure connection to ${who}: ${said}.`, hint);
  }

  const refusedByProxy = said.startsWith("Proxy ");
  const unsent = refusedByProxy || syscall === "connect" || syscall === "getaddrinfo" || /CONNECT_TIMEOUT/.test(code);
  return {
    code: "cloud-unreachable",
    message: `Cannot reach ${who}: ${NETWORK_REASONS[code] ?? said}.`,
    hint: "Check the address, your network or VPN, and HTTPS_PROXY. Then run the command again.",
    retry: code === "ENOTFOUND" || refusedByProxy ? "ifKnown" : "yes",
    mayHaveActed: !unsent,
  };
}

/** A reply of success whose body is not what the API defines. Text that is not JSON is usually a proxy's page. */
export function garbled(target: RequestTarget, reply: Reply, thrown: unknown): Setback {
  const issue = thrown instanceof z.ZodError ? thrown.issues[0] : undefined;
  const what = issue ? `a reply that Davit cannot use (${issue.path.join(".")}: ${issue.message})` : "no JSON";
  return {
    code: "reply-invalid",
    message: `${titleOf(target.service)} at ${target.url.origin} answered ${requestLine(target)} with ${plain(what)}.`,
    hint: CHECK_ADDRESS,
    retry: issue ? "no" : "yes",
    mayHaveActed: true,
    status: reply.status,
    requestId: requestIdOf(reply),
  };
}

/** A reply of failure. `secrets` are cut out of what it says, since services quote what they were sent. */
export function refused(target: RequestTarget, reply: Reply, secrets: readonly string[], now: number): Setback {
  const { status } = reply;
  const requestId = requestIdOf(reply);
  const { type, message } = faultOf(reply) ?? { message: textOf(reply) };
  const overQuota = type === "OverQuota" || ([403, 413].includes(status) && OVER_QUOTA.test(message));
  const retryAfter = retryAfterOf(reply, now);
  const limited = !overQuota && (status === 429 || (status === 413 && Boolean(retryAfter)));
  const outage = [408, 500, 502, 503, 504].includes(status);
  const foreign = status === 404 && !isFromService(reply);

  const said = plain(hider(secrets)(message));
  const who = foreign
    ? `Something other than ${titleOf(target.service)} at ${target.url.origin}`
    : titleOf(target.service);
  const [code, hint] = advice(status, { overQuota, limited, foreign });
  return {
    code,
    message: `${who} answered ${requestLine(target)} with ${status}${said && `: ${said}`}${requestId ? ` (${requestId})` : ""}`,
    hint,
    retry: limited || outage ? "yes" : foreign ? "ifKnown" : "no",
    mayHaveActed: outage || status > 504,
    // A proxy's 404 must never be taken for "it is gone".
    status: foreign ? undefined : status,
    type,
    requestId,
    overQuota,
    retryAfter: limited ? (retryAfter ?? 0) : outage ? retryAfter : undefined,
  };
}

function advice(
  status: number,
  is: { overQuota: boolean; limited: boolean; foreign: boolean },
): [code: Code, hint: string] {
  if (is.overQuota)
    return ["quota-exceeded", "Free some of the project's quota, or ask the cloud's operator for more."];
  if (is.limited)
    return ["request-rate-limited", "The cloud limits the rate of requests. Run the command again later."];
  if (is.foreign) return ["reply-invalid", CHECK_ADDRESS];
  if (status < 400) {
    return ["redirect-refused", "Davit follows no redirect to another origin. Put the final URL in your credentials."];
  }
  if (status === 401) return ["token-refused", "The service refuses Keystone's tokens. Tell the cloud's operator."];
  if (status === 403)
    return ["request-forbidden", "Ask the cloud's operator whether your roles in this project allow this."];
  if (status === 409 || status === 412)
    return ["request-conflict", "Fix the cause that the cloud reports, then run the command again."];
  if (status >= 500 && status !== 501) return ["cloud-unavailable", TRY_LATER];
  return [
    "request-refused",
    "Fix the cause that the cloud reports. The cloud's operator can look up the request by its id.",
  ];
}

/** Whether OpenStack itself wrote a reply of failure, and not a proxy in front of it. */
export function isFromService(reply: Reply): boolean {
  return faultOf(reply) !== undefined || requestIdOf(reply) !== undefined;
}

export function requestIdOf({ headers }: Reply): string | undefined {
  const id = headers["x-openstack-request-id"] ?? headers["x-compute-request-id"] ?? headers["x-trans-id"];
  return id && plain(id);
}

const message = z.string();
const fault = z.union([
  z.object({ NeutronError: z.object({ type: z.string(), message }) }).transform((body) => body.NeutronError),
  z.object({ faultstring: message }).transform((body) => ({ message: body.faultstring })),
  z.object({ error: z.object({ title: z.string(), message }) }).transform(({ error }) => ({ message: error.message })),
  // Glance, and any service's web framework.
  z.object({ title: z.string(), message }).transform((body) => ({ message: withoutTags(body.message) })),
  // Nova and Cinder put the fault under its name. `error` without a title is a gateway's.
  z
    .record(z.string().regex(/^(?!error$)\w+$/), z.object({ code: z.number(), message }))
    .transform((body) => Object.entries(body).map(([type, { message }]) => ({ type, message }))[0]),
]);

function faultOf({ body }: Reply): { type?: string; message: string } | undefined {
  return attempt(() => fault.safeParse(JSON.parse(body.toString())).data);
}

function textOf({ status, headers, body }: Reply): string {
  if (status < 400 && headers.location) return `moved to ${headers.location.split("?")[0]}`;
  return withoutTags(body.toString("utf8", 0, 8192).replace(/<(head|style|script)\b.*?<\/\1>/gis, ""));
}

function withoutTags(html: string): string {
  return html.replace(/<[^<>]*>/g, " ");
}

function retryAfterOf({ headers }: Reply, now: number): number | undefined {
  const value = headers["retry-after"] ?? "";
  const sent = Date.parse(headers.date ?? "") || now;
  const wait = /^[\d.]+$/.test(value) ? Number(value) * SECOND : Date.parse(value) - sent;
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}

function requestLine({ method, url }: RequestTarget): string {
  return `${method} ${url.pathname}`;
}

/** One short line that is safe for a terminal. Long runs of base64 go: Nova quotes user data that it refuses. */
function plain(text: string): string {
  const line = stripVTControlCharacters(text.slice(0, 200_000))
    .replace(/[\w+/=-]{120,}/g, "[data]")
    .replace(/[\s\p{Cc}\p{Cf}]+/gu, " ")
    .trim();
  return line.length > 600 ? `${line.slice(0, 600)}…` : line;
}
