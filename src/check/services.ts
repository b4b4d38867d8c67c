// A Service's address, and its name.
import type { Metadata } from "../kubernetes/api.ts";
import { isReady, type Pod, SYSTEM_PODS } from "../kubernetes/pods.ts";
import { greetingOf, serviceFor } from "./objects.ts";
import { describeMisses, failed, passed, type Verdict } from "./rows.ts";
import { ring } from "./sample.ts";
import { findMisses, SETTLING, type ServerPod, type Trial, wget } from "./trial.ts";

/** Each pod has a Service of its own, and calls the next one's. So no retry can pass by way of a nearer pod. */
export async function checkService(trial: Trial, servers: readonly ServerPod[]): Promise<Verdict> {
  await Promise.all(servers.map(({ name }) => trial.namespace.add("services", serviceFor(name, name, "ClusterIP"))));
  const probes = (await listCalls(trial, servers)).map(({ from, name, address }) => ({
    from,
    where: from.node,
    command: wget(address, 80, ["name"]),
    expected: greetingOf(trial, name),
  }));
  const misses = await findMisses(trial, probes, SETTLING);
  if (misses.length === 0) return passed("reached from each pod");
  const cause =
    trial.spec.kubernetes.kubeProxy === "none"
      ? "The cluster has no kube-proxy, and its CNI does not replace it."
      : "kube-proxy on that node: see `kubectl -n kube-system logs -l k8s-app=kube-proxy`.";
  return failed("check-service-failed", `no answer on ${describeMisses(misses)}`, cause);
}

export async function checkDNS(trial: Trial, servers: readonly ServerPod[]): Promise<Verdict> {
  const domain = `${trial.namespace.name}.svc.${trial.spec.kubernetes.dnsDomain}`;
  const probes = (await listCalls(trial, servers)).map(({ from, name, address }) => ({
    from,
    where: from.node,
    command: ["nslookup", `${name}.${domain}.`],
    expected: address,
  }));
  const misses = await findMisses(trial, probes, SETTLING);
  if (misses.length === 0) return passed("each pod finds a Service by name");
  const resolvers = await trial.k.list<Pod>(SYSTEM_PODS, { labelSelector: "k8s-app=kube-dns" });
  const cause = resolvers.some(isReady)
    ? "CoreDNS is running, so check its Corefile, the kubelet's `clusterDNS`, and network policies in kube-system."
    : "No pod of CoreDNS is ready: see `kubectl -n kube-system describe pods -l k8s-app=kube-dns`.";
  return failed("check-dns-failed", `no address on ${describeMisses(misses)}`, cause);
}

async function listCalls(
  { k, namespace }: Trial,
  servers: readonly ServerPod[],
): Promise<{ from: ServerPod; name: string; address: string }[]> {
  const services = await k.list<{ metadata: Metadata; spec: { clusterIP: string } }>(`${namespace.path}/services`);
  const addresses = new Map(services.map(({ metadata, spec }) => [metadata.name, spec.clusterIP]));
  return ring(servers).map(([from, { name }]) => ({ from, name, address: addresses.get(name) ?? "none" }));
}
