// Which hosts a tenant can make the operator contact.
import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { failure } from "../base/problems.ts";
import type { AllowHost } from "../net/allowed-hosts.ts";
import type { Settings } from "./settings.ts";

type Address = ipaddr.IPv4 | ipaddr.IPv6;
type Range = [Address, number];

/** This machine and its link, where metadata services answer. Dialling 0.0.0.0 or :: reaches loopback. */
const LOCAL = ["127.0.0.0/8", "0.0.0.0/8", "169.254.0.0/16", "::1/128", "::/128", "fe80::/10"].map(rangeOf);
const NAME = /^(\*\.)?([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z][a-z0-9_-]*$/;

/** The clients ask about a name first, and then about each address that it resolves to as they dial it. */
export function hostPolicy({ allowHost, denyHost }: Pick<Settings, "allowHost" | "denyHost">): AllowHost {
  const [allowed, denied] = [rulesOf(allowHost), rulesOf(denyHost)];
  if (allowed.names.length > 0 && allowed.ranges.length === 0) {
    throw failure(
      "host-rule-invalid",
      "--allow-host lists names but no address, and a host needs both to be allowed.",
      {
        hint: "Add the ranges that those names resolve to, and those of the clusters' endpoints.",
      },
    );
  }
  return (host) => {
    const bare = plain(host);
    if (!isIP(bare)) {
      return !matches(denied.names, bare) && (allowed.names.length === 0 || matches(allowed.names, bare));
    }
    const address = ipaddr.process(bare);
    const holds = (range: Range): boolean => address.kind() === range[0].kind() && address.match(range);
    if (denied.ranges.some(holds)) return false;
    // A range as wide as 0.0.0.0/0 does not open a local one.
    const local = LOCAL.find(holds);
    if (local) return allowed.ranges.some((range) => holds(range) && range[1] >= local[1]);
    return allowed.ranges.length === 0 || allowed.ranges.some(holds);
  };
}

/**
 * Judges a tenant's `cluster_proxy`, which the clients would trust, and puts the judged address in place of its name
 * so that the name cannot change its answer. Under https the name stays, and its certificate holds it to that.
 */
export async function checkProxy(proxy: string, allow: AllowHost, resolve = resolveAddresses): Promise<string> {
  const url = new URL(proxy);
  const host = plain(url.hostname);
  const addresses = isIP(host) || !allow(host) ? [host] : await resolve(host);
  const refused = addresses.find((address) => !allow(address));
  if (refused) {
    throw failure("host-not-allowed", `The operator is not allowed to contact ${refused}, the cluster_proxy.`, {
      hint: "Ask whoever runs the operator to allow that host.",
    });
  }
  const [pinned] = addresses.toSorted((a, b) => isIP(a) - isIP(b) || a.localeCompare(b));
  if (!pinned) {
    throw failure("cloud-unreachable", `The name of the cluster_proxy, ${host}, does not resolve.`, {
      hint: "Check it in clouds.yaml.",
    });
  }
  if (url.protocol === "https:" || pinned === host) return proxy;
  url.hostname = isIP(pinned) === 6 ? `[${pinned}]` : pinned;
  return url.href;
}

async function resolveAddresses(name: string): Promise<string[]> {
  return (await lookup(name, { all: true }).catch(() => [])).map(({ address }) => address);
}

function rulesOf(entries: readonly string[]): { names: string[]; ranges: Range[] } {
  const all = entries.map(plain);
  const names = all.filter((entry) => !isIP(entry.split("/")[0] ?? ""));
  const ranges = all.filter((entry) => !names.includes(entry));
  const bad = [
    ...names.filter((each) => !NAME.test(each)),
    ...ranges.filter((each) => !isIP(each) && !ipaddr.isValidCIDR(each)),
  ];
  if (bad.length === 0) return { names, ranges: ranges.map(rangeOf) };
  throw failure("host-rule-invalid", `"${bad[0]}" is not a host name, an address or a range.`, {
    hint: "Write it like cloud.example.com, *.example.com or 203.0.113.0/24, without a scheme or a port.",
  });
}

function rangeOf(text: string): Range {
  if (text.includes("/")) return ipaddr.parseCIDR(text);
  const address = ipaddr.process(text);
  return [address, address.kind() === "ipv4" ? 32 : 128];
}

function matches(patterns: readonly string[], name: string): boolean {
  return patterns.some((pattern) => (pattern.startsWith("*.") ? name.endsWith(pattern.slice(1)) : name === pattern));
}

/** Without the brackets or zone of IPv6, or the dot of the DNS root. */
function plain(host: string): string {
  return host.toLowerCase().replace(/^\[|%.*$|\]$|\.$/g, "");
}
