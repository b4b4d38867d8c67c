import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";
import ssh2 from "ssh2";
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import { Secret } from "../../src/base/secret.ts";
import type { KubernetesOptions } from "../../src/kubernetes/client.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { virtualClock } from "./clock.ts";
import { testAuthority } from "./kubernetes-pki.ts";

export const authority = await testAuthority();
const serving = await authority.issue("CN=server", ["localhost", "127.0.0.1", "api.internal"]);
export const client = await authority.issue("CN=admin");

/** Listens on loopback until the test ends. `cut` ends every connection that it has. */
export async function serve(server: net.Server) {
  const sockets = new Set<net.Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    cut();
    server.close();
  });
  return { port: (server.address() as net.AddressInfo).port, sockets, cut };
}

export interface Seen {
  /** Such as "GET /api/v1/nodes". */
  line: string;
  query: URLSearchParams;
  headers: http.IncomingHttpHeaders;
  bytes: Buffer;
}

/** An object is sent as JSON, "cut" closes the connection and "hang" says nothing. */
type Answer = { status?: number; body?: object | string } | "cut" | "hang";
type Script = Answer | ((request: Seen) => Answer);

/** A server behind mutual TLS that says exactly what a test tells it to. */
export async function scriptedKubernetes(identity = serving) {
  const scripts = new Map<string, Script[]>();
  const seen: Seen[] = [];
  const server = https.createServer(
    { ...identity, ca: authority.ca, requestCert: true },
    async (incoming, response) => {
      const { pathname, searchParams: query } = new URL(incoming.url, "https://localhost");
      const bytes = await buffer(incoming);
      const request = { line: `${incoming.method} ${pathname}`, query, headers: incoming.headers, bytes };
      seen.push(request);
      const answers = scripts.get(request.line) ?? [{ status: 404 }];
      const script = answers.length > 1 ? answers.shift() : answers[0];
      const answer = typeof script === "function" ? script(request) : script;
      if (answer === "cut") response.destroy();
      else if (answer !== "hang") {
        const { status = 200, body = {} } = answer;
        response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));
      }
    },
  );
  const listening = await serve(server);
  const clock = virtualClock();
  const access = {
    server: `https://127.0.0.1:${listening.port}`,
    ca: authority.ca,
    certificate: client.cert,
    key: new Secret(client.key),
  };
  return {
    ...listening,
    server,
    access,
    clock,
    seen,
    /** The answers are given in turn, and the last one from then on. */
    on: (line: string, ...answers: Script[]) => void scripts.set(line, answers),
    writes: () => seen.map(({ line }) => line).filter((line) => !line.startsWith("GET")),
    connect(options: Partial<KubernetesOptions> = {}) {
      const k = connectKubernetes({ ...access, clock, ...options });
      onTestFinished(() => k.close());
      return k;
    },
  };
}

const splice = (a: Duplex, b: Duplex) => pipeline(a, b, a, () => {});

/** Takes every CONNECT to the same port on loopback, whatever the host. */
export async function connectProxy(login?: string) {
  const targets: string[] = [];
  const server = http.createServer().on("connect", ({ url, headers }, near) => {
    if (login && headers["proxy-authorization"] !== `Basic ${btoa(login)}`) return near.end("HTTP/1.1 407 No\r\n\r\n");
    targets.push(url);
    const far = net.connect(Number(url.split(":").at(-1)), "127.0.0.1");
    far.once("error", () => near.end("HTTP/1.1 502 No\r\n\r\n"));
    far.once("connect", () => near.write("HTTP/1.1 200 OK\r\n\r\n", () => splice(near, far)));
  });
  return { url: `http://127.0.0.1:${(await serve(server)).port}`, targets };
}

export function sshKey(namedCurve = "P-256") {
  const pem = generateKeyPairSync("ec", { namedCurve }).privateKey.export({ type: "sec1", format: "pem" }).toString();
  const parsed = ssh2.utils.parseKey(pem) as ssh2.ParsedKey;
  return { pem, bytes: parsed.getPublicSSH(), line: `${parsed.type} ${parsed.getPublicSSH().toString("base64")}` };
}

/** An SSH server with two host keys, which takes every forward to the same port on loopback. */
export async function sshBastion() {
  const [hostKey, secondHostKey, userKey] = [sshKey(), sshKey("P-384"), sshKey()];
  const log = { attempts: 0, logins: 0, targets: [] as string[] };
  const ssh = new ssh2.Server({ hostKeys: [hostKey.pem, secondHostKey.pem] }, (session) => {
    session.on("error", () => {}).on("ready", () => log.logins++);
    session.on("authentication", (attempt) => {
      log.attempts++;
      if (attempt.method === "publickey" && attempt.key.data.equals(userKey.bytes)) attempt.accept();
      else attempt.reject(["publickey"]);
    });
    session.on("tcpip", (accept, reject, { destIP, destPort }) => {
      log.targets.push(`${destIP}:${destPort}`);
      const far = net.connect(destPort, "127.0.0.1").once("error", reject);
      far.once("connect", () => splice(accept(), far.off("error", reject)));
    });
  });
  const { port, cut } = await serve(net.createServer((socket) => ssh.injectSocket(socket)));
  const bastion = {
    host: "127.0.0.1",
    port,
    user: "davit",
    hostKey: hostKey.line,
    privateKey: new Secret(userKey.pem),
  };
  return { bastion, secondHostKey, userKey, log, cut };
}

/** Does a kubelet's part of port-forwarding: `portOf` gives the loopback port behind a request's path. */
export function forwardPorts(server: https.Server, portOf: (path: string) => number | undefined) {
  new WebSocketServer({ server }).on("connection", (socket, { url }) => {
    const send = (channel: number, bytes: Buffer) => socket.send(Buffer.concat([Buffer.of(channel), bytes]));
    for (const channel of [0, 1]) send(channel, Buffer.of(0x4b, 0x09));
    const port = portOf(url);
    if (!port) return send(1, Buffer.from("error forwarding port 2379: no such pod"));
    const far = net.connect(port, "127.0.0.1");
    far.on("data", (bytes) => send(0, bytes)).on("close", () => socket.close());
    far.on("error", ({ message }) => send(1, Buffer.from(message)));
    socket.on("message", (frame: Buffer) => far.write(frame.subarray(1)));
    socket.on("error", () => {}).on("close", () => far.destroy());
  });
}
