import { mirrored } from "../addons/catalog/images.ts";
import { type Problem, warning } from "../base/problems.ts";
import type { Spec } from "../spec/cluster.ts";
import { minorOf } from "../spec/units.ts";

const KUBE_VIP = "ghcr.io/kube-vip/kube-vip:v1.2.3";

interface Tags {
  coreDNS: string;
  etcd: string;
  pause: string;
}

/** What kubeadm installs beside Kubernetes itself, by minor. A patch release may have other ones: these are of late patches. */
const TAGS: Record<number, Tags> = {
  29: { coreDNS: "v1.11.1", etcd: "3.5.16-0", pause: "3.9" },
  30: { coreDNS: "v1.11.3", etcd: "3.5.15-0", pause: "3.9" },
  31: { coreDNS: "v1.11.3", etcd: "3.5.24-0", pause: "3.10" },
  32: { coreDNS: "v1.11.3", etcd: "3.5.24-0", pause: "3.10" },
  33: { coreDNS: "v1.12.0", etcd: "3.5.24-0", pause: "3.10" },
  34: { coreDNS: "v1.12.1", etcd: "3.6.5-0", pause: "3.10.1" },
  35: { coreDNS: "v1.13.1", etcd: "3.6.6-0", pause: "3.10.1" },
  36: { coreDNS: "v1.14.2", etcd: "3.6.8-0", pause: "3.10.2" },
  37: { coreDNS: "v1.14.6", etcd: "3.7.0-0", pause: "3.10.2" },
};

export const OLDEST_MINOR = Math.min(...Object.keys(TAGS).map(Number));
export const NEWEST_MINOR = Math.max(...Object.keys(TAGS).map(Number));

export function tagsOf(version: string): Tags | undefined {
  return TAGS[minorOf(version)];
}

/** `effect` says what Davit leaves undone for a minor newer than the table. */
export function checkTagsKnown({ kubernetes: { version } }: Spec, effect: string): Problem[] {
  if (tagsOf(version)) return [];
  const message = `Davit does not know which etcd, CoreDNS and pause images go with Kubernetes ${version}, so ${effect}.`;
  const hint = "Use a newer Davit, or get their names from `kubeadm config images list`.";
  return [warning("core-images-unknown", message, { hint, path: ["spec", "kubernetes", "version"] })];
}

export function mirrorOf(spec: Spec): string | undefined {
  return spec.kubernetes.registry?.replace(/\/+$/, "");
}

export function kubeVipImage(spec: Spec): string {
  return spec.endpoint.vip.image ?? mirrored(KUBE_VIP, mirrorOf(spec));
}
