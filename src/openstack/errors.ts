import type { Code } from "../base/codes/table.ts";
import { DavitError, error } from "../base/problems.ts";

export type Method = "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE";

export interface Facts {
  /** The catalog type, such as `network`. */
  service: string;
  method: Method;
  status?: number;
  type?: string;
  requestId?: string;
  overQuota?: boolean;
  uncertain?: boolean;
}

export interface Explanation {
  code: Code;
  message: string;
  hint: string;
}

/** A request that failed, after whatever retries were safe. */
export class OpenStackError extends DavitError {
  override readonly name = "OpenStackError";
  readonly service: string;
  readonly method: Method;
  /** Not set when no reply came. */
  readonly status: number | undefined;
  /** The service's own name for the fault, such as Neutron's `PortInUse`. */
  readonly type: string | undefined;
  readonly requestId: string | undefined;
  readonly overQuota: boolean;
  /** The write may have taken effect all the same: look before repeating it. */
  readonly uncertain: boolean;

  constructor({ code, message, hint }: Explanation, facts: Facts) {
    super([error(code, message, { hint })]);
    this.service = facts.service;
    this.method = facts.method;
    this.status = facts.status;
    this.type = facts.type;
    this.requestId = facts.requestId;
    this.overQuota = facts.overQuota ?? false;
    this.uncertain = facts.uncertain ?? false;
  }
}

const TITLES: Readonly<Record<string, string>> = {
  identity: "Keystone",
  compute: "Nova",
  network: "Neutron",
  "load-balancer": "Octavia",
  image: "Glance",
  "block-storage": "Cinder",
  "object-store": "Swift",
};

/** The name by which people know a service. */
export function titleOf(service: string): string {
  return TITLES[service] ?? service;
}

/** Whether the cloud does not offer the call, at least to this user. */
export function isRefusal(thrown: unknown): boolean {
  if (!(thrown instanceof OpenStackError)) return false;
  // A Keystone that refuses a token which it has just issued is holding it to its access rules.
  const isRuledOut = thrown.service === "identity" && thrown.code === "token-refused";
  return isRuledOut || [403, 404, 405, 501].includes(thrown.status ?? 0);
}
