// The operating system's side of a node: kernel settings, the proxy, registry mirrors and the package source.
import { familyOf } from "../base/addresses.ts";
import type { Spec } from "../spec/cluster.ts";
import type { Pool } from "../spec/pools.ts";
import { minorOf } from "../spec/units.ts";
import { NEWEST_MINOR } from "./images.ts";
import type { ClusterFacts, MachineFacts } from "./input.ts";
import { file, type NodeFile, readProgram, secretIf, variables } from "./text.ts";

const PROXY = "/etc/davit/proxy.env";
/** Five years' worth. */
const LATER_MINORS = 15;

export function hostFiles(cluster: ClusterFacts, { name, pool }: MachineFacts): NodeFile[] {
  const { spec, subnets, endpointHost, nodeHost = endpointHost } = cluster;
  return [...installFiles(spec, pool, { hosts: [name, endpointHost, nodeHost], subnets }), ...mirrorFiles(pool)];
}

/** The cluster's own, which bypass a proxy. */
interface Nearby {
  hosts: readonly string[];
  subnets: readonly string[];
}

/** What installing Kubernetes reads. */
export function installFiles(spec: Spec, pool: Pool, nearby: Nearby): NodeFile[] {
  const { packages } = pool;
  return [
    file("/etc/modules-load.d/davit.conf", "overlay\nbr_netfilter\n", "0644"),
    file("/etc/sysctl.d/90-davit.conf", sysctls(spec), "0644"),
    ...proxyFiles(spec, pool, nearby),
    ...(packages?.key ? [file("/etc/apt/keyrings/davit-kubernetes.asc", packages.key, "0644")] : []),
  ];
}

/** A flat apt repository. Kubernetes has one for each minor. */
export function repositoryOf({ packages, version }: Pool): string {
  return new URL(packages?.repository ?? upstreamRepository(`v1.${minorOf(version)}`)).href.replace(/\/+$/, "");
}

/**
 * Where to look for the signing key, in turn. One key signs all of upstream's repositories, but its expiry is put off
 * only in those that are published again, which may be of minors that came after this release.
 */
export function repositoryKeysOf(pool: Pool): string[] {
  if (pool.packages) return pool.packages.key ? [] : [`${repositoryOf(pool)}/Release.key`];
  const own = minorOf(pool.version);
  const newest = Math.max(own, NEWEST_MINOR);
  const later = Array.from({ length: LATER_MINORS + 1 }, (_, index) => newest + index);
  const earlier = Array.from({ length: newest - own }, (_, index) => newest - 1 - index);
  return [...later, ...earlier].map((minor) => `${upstreamRepository(`v1.${minor}`)}/Release.key`);
}

/** A user, a password or a query, which may be a token. */
export function holdsCredentials(url: string | undefined): boolean {
  if (!url) return false;
  const { username, password, search } = new URL(url);
  return `${username}${password}${search}` !== "";
}

/** For a minor such as v1.34. */
export function upstreamRepository(minor: string): string {
  return `https://pkgs.k8s.io/core:/stable:/${minor}/deb`;
}

function sysctls(spec: Spec): string {
  const dualStack = spec.kubernetes.podCIDRs.some((range) => familyOf(range) === 6);
  const keys = ["net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"];
  if (dualStack) keys.push("net.ipv6.conf.all.forwarding", "net.bridge.bridge-nf-call-ip6tables");
  return keys.map((key) => `${key} = 1\n`).join("");
}

function proxyFiles(spec: Spec, pool: Pool, { hosts, subnets }: Nearby): NodeFile[] {
  if (!pool.proxy) return [];
  const { podCIDRs, serviceCIDRs, dnsDomain } = spec.kubernetes;
  const local = ["localhost", "127.0.0.1", "::1", "169.254.169.254", ...hosts, ".svc", `.${dnsDomain}`];
  const direct = new Set([...local, ...subnets, ...podCIDRs, ...serviceCIDRs, ...pool.proxy.noProxy]);
  const values = { http_proxy: pool.proxy.http, https_proxy: pool.proxy.https, no_proxy: [...direct].join(",") };
  const set = Object.entries(values).flatMap(([key, value]) =>
    value ? [key, key.toUpperCase()].map((spelling) => [spelling, value]) : [],
  );
  // The two go together, since containerd does not start with the second alone.
  return [
    file(PROXY, variables(Object.fromEntries(set))),
    file("/etc/systemd/system/containerd.service.d/davit-proxy.conf", readProgram("davit-proxy.conf"), "0644"),
  ].map((each) => secretIf([values.http_proxy, values.https_proxy].some(holdsCredentials), each));
}

function mirrorFiles({ registryMirrors = {} }: Pool): NodeFile[] {
  return Object.entries(registryMirrors).map(([registry, mirrors]) => {
    const hosts = [...new Set(mirrors)].map((mirror) => {
      // containerd adds /v2 to a path, unless it is told that the mirror's has it already.
      const complete = new URL(mirror).pathname.startsWith("/v2/") ? "override_path = true\n" : "";
      return `[host.${JSON.stringify(mirror)}]\ncapabilities = ["pull", "resolve"]\n${complete}`;
    });
    const folder = registry === "*" ? "_default" : registry.replaceAll("/", "_");
    const path = `/etc/containerd/certs.d/${folder}/hosts.toml`;
    return secretIf(mirrors.some(holdsCredentials), file(path, hosts.join("\n")));
  });
}
