import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { failure } from "../base/problems.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

/** The proxy that the environment names for a URL, by curl's conventions. Loopback is never proxied. */
export function proxyFor(url: string | URL, env: Environment): string | undefined {
  const { protocol, hostname, port } = new URL(url);
  const secure = protocol === "https:" || protocol === "wss:";
  const proxy = variable(env, secure ? "https_proxy" : "http_proxy");
  const host = bare(hostname);
  if (!proxy || isLoopback(host)) return undefined;

  const exceptions = variable(env, "no_proxy")
    .toLowerCase()
    .split(/[\s,]+/);
  if (exceptions.some((entry) => entry && covers(entry, host, port || (secure ? "443" : "80")))) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

/** The value is not shown, as it may hold a password. */
export function parseProxy(proxy: string): URL {
  if (/^https?:\/\//i.test(proxy) && URL.canParse(proxy)) return new URL(proxy);
  throw failure(
    "proxy-invalid",
    "HTTPS_PROXY, HTTP_PROXY or the proxy that you named is not the URL of an HTTP proxy.",
    {
      hint: "Write it as http://host:port, or exempt the host in NO_PROXY.",
    },
  );
}

function variable(env: Environment, name: string): string {
  return (env[name] || env[name.toUpperCase()] || "").trim();
}

/** A host without the brackets of IPv6 or the dot of the DNS root. */
function bare(host: string): string {
  return host.replace(/^\[|\]$|\.$/g, "");
}

function isLoopback(host: string): boolean {
  return isIP(host) ? ipaddr.process(host).range() === "loopback" : host === "localhost" || host.endsWith(".localhost");
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  if (ipaddr.isValidCIDR(entry)) return inRange(host, ipaddr.parseCIDR(entry));

  const withPort = isIP(entry) ? null : /^(.+):(\d+)$/.exec(entry);
  if (withPort && withPort[2] !== port) return false;
  const name = bare(withPort?.[1] ?? entry).replace(/^\*?\.|%.*/g, "");
  if (isIP(name)) return inRange(host, [ipaddr.parse(name), isIP(name) === 4 ? 32 : 128]);
  return host === name || (!isIP(host) && host.endsWith(`.${name}`));
}

function inRange(host: string, range: ReturnType<typeof ipaddr.parseCIDR>): boolean {
  if (!isIP(host)) return false;
  const address = ipaddr.parse(host);
  return address.kind() === range[0].kind() && address.match(range);
}
