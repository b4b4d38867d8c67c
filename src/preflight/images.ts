// What an image's properties and name say of the system in it.
import { error, fieldName, type Problem } from "../base/problems.ts";
import type { ResolvedPool } from "../blueprint/resolved.ts";
import type { Image } from "../openstack/glance.ts";
import { pathOf } from "../spec/pools.ts";
import { minorOf } from "../spec/units.ts";

export interface System {
  distribution: string;
  /** Such as 24.04 or 13. */
  release?: number;
}

const DISTRIBUTIONS = /(?<![a-z])(ubuntu|debian|flatcar|coreos|fcos|rhcos|talos|centos|rhel|rocky|alma)/;
const WITHOUT_CLOUD_INIT = ["flatcar", "coreos", "fcos", "rhcos", "talos"];
/** The first release that boots with cgroup v2. */
const CGROUP_V2: Record<string, number> = { ubuntu: 21.1, debian: 11, centos: 9, rhel: 9, rocky: 9, alma: 9 };
/** From this minor on, the kubelet refuses cgroup v1. */
const NEEDS_CGROUP_V2 = 35;

const CODE_NAMES: Record<string, Record<string, number>> = {
  ubuntu: { trusty: 14.04, xenial: 16.04, bionic: 18.04, focal: 20.04, jammy: 22.04, noble: 24.04, resolute: 26.04 },
  debian: { jessie: 8, stretch: 9, buster: 10, bullseye: 11, bookworm: 12, trixie: 13 },
};

/** Properties count before the name. */
export function systemOf({ name, os_distro, os_version }: Image): System | undefined {
  const texts = [os_distro, name].map((each) => String(each ?? "").toLowerCase());
  const byCodeName = Object.keys(CODE_NAMES).find((each) => releaseByCodeName(each, name.toLowerCase()));
  const distribution = DISTRIBUTIONS.exec(texts.join(" "))?.[1] ?? byCodeName;
  if (!distribution) return undefined;
  const stated = releaseIn(distribution, `${distribution} ${os_version ?? ""}`.toLowerCase());
  return { distribution, release: stated ?? releaseIn(distribution, name.toLowerCase()) };
}

function releaseByCodeName(distribution: string, text: string): number | undefined {
  const words = text.split(/[^a-z]+/);
  return Object.entries(CODE_NAMES[distribution] ?? {}).find(([name]) => words.includes(name))?.[1];
}

/** Only a number right after the distribution counts, since names also hold dates and other versions. */
function releaseIn(distribution: string, text: string): number | undefined {
  const digits = distribution === "ubuntu" ? "(\\d\\d)[._-]?(04|10)" : "([6-9]|1\\d)";
  const pattern = new RegExp(`${distribution}(?:[ _-]?(?:linux|server|stream|minimal))*[ _:-]?${digits}(?!\\d)`);
  const [, major, minor = "0"] = pattern.exec(text) ?? [];
  return releaseByCodeName(distribution, text) ?? (major ? Number(`${major}.${minor}`) : undefined);
}

/** The Kubernetes that the image has in it. */
export function builtInVersion({ name, kube_version }: Image): string | undefined {
  const version = /(?:kube\w*|k8s|capi)\D{0,3}(1\.(?:29|[3-9]\d)\.\d+)/i.exec(`kube ${kube_version} ${name}`)?.[1];
  return version && `v${version}`;
}

/** Why the image is known not to run that Kubernetes. */
export function obstacleIn(image: Image, version: string, allowsCgroupV1 = false): string | undefined {
  const { distribution = "", release = Infinity } = systemOf(image) ?? {};
  if (WITHOUT_CLOUD_INIT.includes(distribution)) return "has no cloud-init, which Davit needs";
  // Whoever built such a Kubernetes into an old system has seen to its cgroups.
  const isFitted = minorOf(builtInVersion(image) ?? "v1.0.0") >= NEEDS_CGROUP_V2;
  const isRefused = minorOf(version) >= NEEDS_CGROUP_V2 && !allowsCgroupV1 && !isFitted;
  if (!isRefused || release >= (CGROUP_V2[distribution] ?? 0)) return undefined;
  return `boots with cgroup v1, which Kubernetes refuses from 1.${NEEDS_CGROUP_V2}`;
}

/** For a pool that is to get a machine. */
export function checkImage(pool: ResolvedPool): Problem[] {
  const image = pool.launch?.image;
  const obstacle = image && obstacleIn(image, pool.version, pool.kubelet?.config?.failCgroupV1 === false);
  if (!obstacle) return [];
  const path = pathOf(pool, "image");
  const hint =
    "Use Ubuntu 22.04, Debian 12 or later. If Davit has misidentified the image, set its os_distro and os_version.";
  return [error("image-unusable", `${fieldName(path)}: ${image.name || image.id} ${obstacle}.`, { hint, path })];
}
