import type { Code } from "../base/codes/table.ts";
import { parseJSON } from "../base/data.ts";
import { DavitError, error } from "../base/problems.ts";
import { reasonOf } from "../net/faults.ts";

interface Cause {
  reason?: string;
  message?: string;
  field?: string;
}

/** The body of the API server's refusals. */
export interface APIRefusal {
  code?: number;
  reason?: string;
  message?: string;
  details?: { causes?: Cause[] };
}

interface Details {
  hint: string;
  status?: number;
  causes?: readonly Cause[];
  cause?: unknown;
}

export class KubernetesError extends DavitError {
  override readonly name: string = "KubernetesError";
  /** The HTTP status, if the API server answered. */
  readonly status: number | undefined;
  readonly causes: readonly Cause[];

  constructor(code: Code, message: string, { hint, status, causes = [], cause }: Details) {
    super([error(code, message, { hint })], { cause });
    this.status = status;
    this.causes = causes;
  }
}

export function hasStatus(thrown: unknown, ...statuses: number[]): thrown is KubernetesError {
  return thrown instanceof KubernetesError && statuses.includes(thrown.status ?? 0);
}

/** For `catch`: these statuses give undefined, and everything else is thrown on. */
export function ignoring(...statuses: number[]): (thrown: unknown) => undefined {
  return (thrown) => {
    if (!hasStatus(thrown, ...statuses)) throw thrown;
  };
}

export function unreachable(server: string, cause: unknown): KubernetesError {
  return new KubernetesError("kubernetes-unreachable", `Cannot reach Kubernetes at ${server}: ${reasonOf(cause)}.`, {
    hint:
      "Check that the control plane runs and that endpoint.allowedCIDRs admits you. " +
      "A private endpoint needs a floating IP, a bastion, HTTPS_PROXY, or a machine on its network.",
    cause,
  });
}

const REFUSALS: Record<number, [code: Code, hint: string]> = {
  400: ["kubernetes-object-invalid", "Correct the object."],
  401: ["kubernetes-unauthorized", "Check that the credentials are this cluster's, and that your clock is right."],
  403: ["kubernetes-forbidden", "Check the user's roles and the cluster's admission policies."],
  404: ["kubernetes-object-not-found", "Check the name, and that its namespace exists."],
  409: ["kubernetes-conflict", "Something else changed it at the same time. Try again."],
  422: ["kubernetes-object-invalid", "Correct the object. If the field cannot change, delete the object first."],
};

export function refusal(method: string, path: string, status: number, body: string): KubernetesError {
  const [code, hint] = REFUSALS[status] ?? ["kubernetes-failed", "Check the control plane's health, and try again."];
  const said = parseJSON<APIRefusal>(body) ?? { message: body.trim().slice(0, 300) };
  const { message, details } = /\/secrets(\/|$)/.test(path) ? withoutValues(said, status) : said;
  const text = `Kubernetes answered ${method} ${path} with ${status}${message ? `: ${message}` : ""}`;
  return new KubernetesError(code, `${text.replace(/\.$/, "")}.`, { hint, status, causes: details?.causes });
}

/** The API server and its webhooks quote what they reject. Of a Secret, only names may be shown. */
function withoutValues({ reason, message = "", details }: APIRefusal, status: number): APIRefusal {
  if (status === 404 || /^secrets( "[^"]*")? is forbidden: User /.test(message)) return { message };
  const fields = details?.causes?.flatMap(({ field }) => field ?? []) ?? [];
  return { message: [reason, ...fields, "(the rest may quote the Secret)"].filter(Boolean).join(" ") };
}

/** A 500 is also how the server rejects an object of the wrong shape, so its words decide. */
const PASSING = /etcdserver|rpc error|time(d )?out|deadline exceeded|connection re|failed calling webhook|\bEOF\b/i;

export function willPass(status: number, body: string): boolean {
  return [429, 502, 503, 504].includes(status) || (status === 500 && PASSING.test(body));
}
