// From a failure to the reason that the conditions give. Pure.
import { DavitError, error, messageOf, type Problem } from "../base/problems.ts";
import type { Readiness, Reason } from "./status.ts";

const BY_CODE: [Reason, RegExp][] = [
  ["CredentialsUnavailable", /^(secret-not-found|login-refused|password-missing)$/],
  [
    "CloudUnavailable",
    /^(cloud-unreachable|cloud-unavailable|request-rate-limited|reply-invalid|certificate-untrusted)$/,
  ],
  ["Unhealthy", /^(machine-unhealthy|pool-unhealthy|quorum-at-stake|control-plane-lost)$/],
  ["ChangeFailed", /^change-failed$/],
  ["ClusterUnreachable", /^(kubernetes|etcd)-unreachable$/],
  ["Locked", /^(cluster-locked|lease-lost)$/],
  ["KeysMissing", /^keys-(missing|mismatch)$/],
  ["Protected", /^cluster-protected$/],
  ["AwaitingApproval", /^approval-missing$/],
  ["Failed", /^(internal-error|download-failed|management-unreachable|plan-outdated|kubernetes-.*|etcd-.*)$/],
];

export function problemsOf(thrown: unknown): readonly Problem[] {
  if (thrown instanceof DavitError) return thrown.problems;
  const hint = "The operator's log has the stack. Please report it.";
  return [error("internal-error", `Davit has a bug: ${messageOf(thrown)}`, { hint })];
}

/** `otherwise` is the reason that goes with the stage at which the reconciliation failed. */
export function readinessOf(problems: readonly Problem[], otherwise: Reason): Readiness {
  const [first, ...others] = problems.filter(({ severity }) => severity === "error");
  const [reason = otherwise] = BY_CODE.find(([, codes]) => codes.test(first?.code ?? "")) ?? [];
  const more = others.length > 0 ? ` status.problems has ${others.length} more.` : "";
  return { reason, message: `${first?.message} ${first?.hint}${more}` };
}

export function hasCode(thrown: unknown, ...codes: string[]): boolean {
  return problemsOf(thrown).some(({ severity, code }) => severity === "error" && codes.includes(code));
}
