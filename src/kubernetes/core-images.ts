import type { Kubernetes } from "./connect.ts";
import { COREDNS } from "./coredns.ts";
import type { PodSpec } from "./pods.ts";

/** Whole references, such as `registry.k8s.io/kube-proxy:v1.34.3`. One that is not set is left alone. */
export interface CoreImages {
  kubeProxy?: string;
  coreDNS?: string;
}

export interface ImageDrift {
  name: keyof typeof WORKLOADS;
  from: string;
  to: string;
}

/** By the name of the container. */
const WORKLOADS = { "kube-proxy": "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy", coredns: COREDNS };

/** What `syncCoreImages` would change. A workload that is absent has been replaced by something of the user's. */
export async function findCoreImageDrift(k: Kubernetes, { kubeProxy, coreDNS }: CoreImages): Promise<ImageDrift[]> {
  const found = await Promise.all([findDrift(k, "kube-proxy", kubeProxy), findDrift(k, "coredns", coreDNS)]);
  return found.flat().filter(({ name, from, to }) => name !== "coredns" || isNoDowngrade(from, to));
}

/** Joins upgrade neither kube-proxy nor CoreDNS. */
export async function syncCoreImages(k: Kubernetes, wanted: CoreImages): Promise<void> {
  for (const { name, to: image } of await findCoreImageDrift(k, wanted)) {
    const patch = { spec: { template: { spec: { containers: [{ name, image }] } } } };
    await k.patch(WORKLOADS[name], patch, { type: "strategic" });
  }
}

async function findDrift(k: Kubernetes, name: ImageDrift["name"], to: string | undefined): Promise<ImageDrift[]> {
  if (!to) return [];
  const workload = await k.get<{ spec: { template: { spec: PodSpec } } }>(WORKLOADS[name]);
  const from = workload?.spec.template.spec.containers?.find((each) => each.name === name)?.image;
  return from && from !== to ? [{ name, from, to }] : [];
}

/** An older CoreDNS may not read a newer one's Corefile. An image without a version is someone's own choice. */
function isNoDowngrade(from: string, to: string): boolean {
  const [running, wanted] = [from, to].map((image) => /:v?(\d+\.\d+\.\d+)[^/:@]*(@.*)?$/.exec(image)?.[1]);
  return running !== undefined && wanted !== undefined && wanted.localeCompare(running, "en", { numeric: true }) >= 0;
}
