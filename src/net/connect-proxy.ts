import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import type { Duplex } from "node:stream";
import { hostPort } from "../base/addresses.ts";
import { failure } from "../base/problems.ts";
import { reasonOf } from "./faults.ts";
import { parseProxy } from "./proxy.ts";

/** Asks an HTTP proxy for a tunnel. No message shows its URL, which may hold a password. */
export async function throughProxy(proxy: string, host: string, port: number, signal: AbortSignal): Promise<Duplex> {
  const url = parseProxy(proxy);
  const [reply, socket, head] = await ask(url, hostPort(host, port), signal).catch((cause: unknown) => {
    signal.throwIfAborted();
    throw new Error(`the proxy ${url.host} failed: ${reasonOf(cause)}`, { cause });
  });
  socket.on("error", () => {});
  if (reply.statusCode === 200) {
    // An SSH server speaks first, and its greeting may have come with the proxy's reply.
    if (head.length > 0) socket.unshift(head);
    return socket;
  }
  socket.destroy();
  if (reply.statusCode !== 407) throw new Error(`the proxy ${url.host} answered ${reply.statusCode}`);
  throw failure("proxy-login-refused", `The proxy ${url.host} wants a valid user and password.`, {
    hint: "Write its URL as http://user:password@host:port.",
  });
}

type Answer = [http.IncomingMessage, Duplex, Buffer];

/** Node's own CONNECT. That of undici looks for the target's name in an HTTPS proxy's certificate. */
async function ask(proxy: URL, target: string, signal: AbortSignal): Promise<Answer> {
  const host = proxy.hostname.replace(/^\[|\]$/g, "");
  const login = proxy.username && Buffer.from(percentDecode(`${proxy.username}:${proxy.password}`)).toString("base64");
  const request = (proxy.protocol === "https:" ? https : http).request({
    host,
    port: proxy.port,
    servername: isIP(host) ? "" : host,
    method: "CONNECT",
    path: target,
    headers: { host: target, ...(login && { "proxy-authorization": `Basic ${login}` }) },
    agent: false,
    signal,
  });
  return (await once(request.end(), "connect")) as Answer;
}
