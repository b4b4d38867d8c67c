import { SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { ignoring } from "../kubernetes/errors.ts";
import { PORT, policyFor } from "./objects.ts";
import { describeMisses, failed, passed, skipped, type Verdict } from "./rows.ts";
import { findMisses, run, SETTLING, type ServerPod, type Trial, wget } from "./trial.ts";

/** Shuts a caller out, and lets it in again. */
export async function checkPolicy(trial: Trial, [target, from]: readonly ServerPod[]): Promise<Verdict> {
  const { cni } = trial.spec.addons;
  if (cni === "flannel") return skipped("Flannel has none");
  if (!target || !from) return skipped("needs two pods");
  const policies = `/apis/networking.k8s.io/v1/namespaces/${trial.namespace.name}/networkpolicies`;
  const admit = (name: string, callers: string[]): Promise<unknown> =>
    trial.k.create(policies, policyFor(target.name, name, callers)).catch(ignoring(409));
  const command = wget(target.addresses[0] ?? "", PORT, ["name"]);
  const isRefused = async (): Promise<boolean> => !(await run(trial, from, command)).succeeded;
  const cause = `The CNI's agent on ${target.node} is unhealthy or has policies turned off, or a policy for the whole cluster comes first.`;

  await admit("nobody", []);
  const timeout = cni === "none" ? SETTLING / 3 : SETTLING;
  // Twice, since one lost connection proves nothing.
  const isEnforced = await poll(trial, { every: SECOND, timeout }, async () => (await isRefused()) && isRefused());
  if (!isEnforced && cni === "none") return skipped("your CNI does not enforce one");
  if (!isEnforced) return failed("check-policy-failed", "a pod with a deny-all policy still answers", cause);

  await admit("caller", [from.name]);
  const misses = await findMisses(trial, [{ from, where: from.node, command }], SETTLING);
  if (misses.length === 0) return passed("shuts a pod out, and lets it in");
  return failed("check-policy-failed", `a pod that is admitted gets no answer on ${describeMisses(misses)}`, cause);
}
