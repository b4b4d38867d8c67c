import { hostPort } from "../base/addresses.ts";
import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { DavitError } from "../base/problems.ts";
import { findLatestWarning } from "../kubernetes/events.ts";
import { reasonOf } from "../net/faults.ts";
import { greetingOf, serviceFor } from "./objects.ts";
import { failed, passed, type Verdict } from "./rows.ts";
import { SETTLING, type ServerPod, type Trial } from "./trial.ts";

const NAME = "balancer";

interface Service {
  status?: { loadBalancer?: { ingress?: { ip?: string; hostname?: string }[] } };
}

/** Calls it from outside, since kube-proxy would take a pod's call straight to the backend. */
export async function checkBalancer(trial: Trial, backend: ServerPod): Promise<Verdict> {
  const { k, namespace, spec } = trial;
  await namespace.add("services", serviceFor(backend.name, NAME, "LoadBalancer"));
  const hasController = spec.addons.cloudController !== "none";
  const timeout = hasController ? trial.timeout : Math.min(SETTLING, trial.timeout);
  const address = await poll(trial, { every: 2 * SECOND, timeout }, async () => {
    const [ingress] = (await k.get<Service>(`${namespace.path}/services/${NAME}`))?.status?.loadBalancer?.ingress ?? [];
    return ingress?.ip ?? ingress?.hostname;
  });
  if (!address) {
    const said = await findLatestWarning(k, namespace.name, NAME);
    return failed(
      "check-balancer-failed",
      `it got no address${said ? `: ${said}` : ""}`,
      whyPending(hasController, said),
    );
  }

  let said = "something else answers";
  // Its members come into service only after their first health checks.
  const answers = await poll(trial, { every: 2 * SECOND, timeout: MINUTE }, async () => {
    const page = await trial.fetchFromOutside(`http://${hostPort(address, 80)}/name`).catch((thrown): undefined => {
      trial.signal?.throwIfAborted();
      if (thrown instanceof DavitError) throw thrown;
      said = reasonOf(thrown);
    });
    return page?.trim() === greetingOf(trial, backend.name);
  });
  if (answers) return passed(`answers at ${address}`);
  const cause =
    "Either a security group blocks the load balancer from the NodePorts, which `davit apply` fixes, or port 80 of that address cannot be reached from here.";
  return failed("check-balancer-failed", `no answer at ${address}: ${said}`, cause);
}

function whyPending(hasController: boolean, said = ""): string {
  if (!hasController) return "The cluster has no cloud controller: see `addons.cloudController`.";
  if (/quota/i.test(said)) return "The project's quota of load balancers, ports or floating IPs is used up.";
  return "The cloud controller is unhealthy or refused by the cloud, or Octavia is missing or slow. See `davit status`, or raise --timeout.";
}
