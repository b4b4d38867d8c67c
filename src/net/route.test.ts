import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import net from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import ssh2 from "ssh2";
import { expect, onTestFinished, test } from "vitest";
import { connectProxy, scriptedKubernetes, serve, sshBastion, sshKey } from "../../test/support/kubernetes-mocks.ts";
import { Secret } from "../base/secret.ts";
import { Dialer } from "./route.ts";
import { openTunnel } from "./tunnel.ts";

/** A server under a name that only the proxy and the bastion know. */
async function privateAPI(route, options = {}) {
  const api = await scriptedKubernetes();
  api.on("GET /api", { body: { up: true } });
  const target = `api.internal:${api.port}`;
  return { api, target, k: api.connect({ server: `https://${target}`, route, ...options }) };
}

test("a proxy is asked for the server by name, with the login in its URL", async () => {
  const proxy = await connectProxy("ada:p@ss");
  const { k, target } = await privateAPI({ proxy: proxy.url.replace("//", "//ada:p%40ss@") });

  expect(await k.get("/api")).toEqual({ up: true });
  expect(proxy.targets).toEqual([target]);
});

test("a proxy's refusal of the login is final, and does not show the password", async () => {
  const proxy = await connectProxy("ada:right");
  const { k } = await privateAPI({ proxy: proxy.url.replace("//", "//ada:hunter2@") });
  await expect(k.get("/api")).rejects.toMatchObject({
    code: "proxy-login-refused",
    message: expect.not.stringContaining("hunter2"),
  });
});

test("what a server says first is not lost when it comes with the proxy's reply", async () => {
  const proxy = await serve(
    net.createServer((socket) => socket.once("data", () => socket.end("HTTP/1.1 200 OK\r\n\r\nSSH-2.0"))),
  );
  const dialer = new Dialer({ proxy: `http://127.0.0.1:${proxy.port}` });
  const stream = await dialer.dial("node.internal", 22, new AbortController().signal);
  expect((await stream.toArray()).join("")).toBe("SSH-2.0");
});

test("a SOCKS proxy is refused rather than bypassed", async () => {
  const { k } = await privateAPI({ proxy: "socks5://127.0.0.1:1" });
  await expect(k.get("/api")).rejects.toMatchObject({ code: "proxy-invalid" });
});

test("requests share one session on the bastion, and get another when it is lost", async () => {
  const { bastion, log, cut } = await sshBastion();
  const { k, target } = await privateAPI({ bastion });

  await Promise.all([k.get("/api"), k.get("/api"), k.get("/api")]);
  expect(log).toMatchObject({ logins: 1, targets: [target, target, target] });

  cut();
  expect(await k.get("/api")).toEqual({ up: true });
  expect(log.logins).toBe(2);
});

test("a connection that the server cuts behind the bastion is made again", async () => {
  const { bastion, log } = await sshBastion();
  const { k, api } = await privateAPI({ bastion });
  const large = { text: "x".repeat(3_000_000) };
  api.on("GET /api", "cut", { body: large });

  expect(await k.get("/api")).toEqual(large);
  expect(log.logins).toBe(1);
});

test("the bastion itself is reached through the proxy", async () => {
  const [proxy, { bastion }] = [await connectProxy(), await sshBastion()];
  const { k } = await privateAPI({ proxy: proxy.url, bastion: { ...bastion, host: "bastion.internal" } });

  expect(await k.get("/api")).toEqual({ up: true });
  expect(proxy.targets).toEqual([`bastion.internal:${bastion.port}`]);
});

test("a bastion with another host key sees no login", async () => {
  const { bastion, log } = await sshBastion();
  const { k } = await privateAPI({ bastion: { ...bastion, hostKey: sshKey().line } });

  await expect(k.get("/api")).rejects.toMatchObject({
    code: "bastion-host-key-mismatch",
    message: expect.stringContaining("SHA256:"),
  });
  expect(log.attempts).toBe(0);
});

test("a known_hosts line will do, for any one of the host's keys", async () => {
  const { bastion, secondHostKey } = await sshBastion();
  const hostKey = `# scanned\r\n[jump]:22,192.0.2.1 ${secondHostKey.line} root@jump\r\n`;
  expect(await (await privateAPI({ bastion: { ...bastion, hostKey } })).k.get("/api")).toEqual({ up: true });
});

test.each([
  ["a fingerprint for a host key", { hostKey: "SHA256:abc" }, "ssh-key-invalid"],
  ["a revoked host key", { hostKey: `@revoked * ${sshKey().line}` }, "ssh-key-invalid"],
  ["a key that is not authorized", { privateKey: new Secret(sshKey().pem) }, "bastion-login-refused"],
  ["a key that cannot be read", { privateKey: new Secret("nonsense") }, "bastion-key-missing"],
  ["neither key nor agent", { privateKey: undefined }, "bastion-key-missing"],
])("%s is reported without waiting", async (_, change, code) => {
  const { k, api } = await privateAPI({ bastion: { ...(await sshBastion()).bastion, ...change } });
  const began = api.clock.now();
  await expect(k.get("/api")).rejects.toMatchObject({ code });
  expect(api.clock.now()).toBe(began);
});

test("an SSH agent can log in to the bastion", async () => {
  const { bastion, userKey } = await sshBastion();
  const key = ssh2.utils.parseKey(userKey.pem);
  const folder = mkdtempSync(join(tmpdir(), "agent-"));
  const agent = join(folder, "socket");
  const server = net.createServer((socket) => {
    const protocol = new ssh2.AgentProtocol(false);
    protocol.on("identities", (request) => protocol.getIdentitiesReply(request, [key]));
    protocol.on("sign", (request, _, data) => protocol.signReply(request, sshSignature(key.sign(data))));
    socket.pipe(protocol).pipe(socket);
  });
  await once(server.listen(agent), "listening");
  onTestFinished(() => void server.close(() => rmSync(folder, { recursive: true })));

  const { k } = await privateAPI({ bastion: { ...bastion, privateKey: undefined, agent } });
  expect(await k.get("/api")).toEqual({ up: true });
});

/** The two integers of a DER signature, each behind a length of four bytes. */
function sshSignature(der) {
  const [r, s] = [der.subarray(4, 4 + der[3]), der.subarray(6 + der[3])];
  return Buffer.concat([r, s].flatMap((part) => [Buffer.of(0, 0, 0, part.length), part]));
}

test("allowHost judges the server, the bastion and what a name resolves to", async () => {
  const { bastion, log } = await sshBastion();
  const refused = { code: "host-not-allowed" };
  const only = (name) => ({ allowHost: (host) => host === name });

  await expect((await privateAPI({ bastion }, only("api.internal"))).k.get("/api")).rejects.toMatchObject(refused);
  await expect((await privateAPI({ bastion }, only("127.0.0.1"))).k.get("/api")).rejects.toMatchObject(refused);
  const api = await scriptedKubernetes();
  const k = api.connect({ server: `https://localhost:${api.port}`, ...only("localhost") });
  await expect(k.get("/api")).rejects.toMatchObject(refused);
  expect([log.attempts, api.sockets.size]).toEqual([0, 0]);
});

test("a tunnel carries bytes both ways through proxy and bastion", async () => {
  const [proxy, { bastion }] = [await connectProxy(), await sshBastion()];
  const echo = await serve(net.createServer((socket) => socket.pipe(socket)));
  const tunnel = await openTunnel({ proxy: proxy.url, bastion }, "node.internal", echo.port);
  onTestFinished(() => tunnel.close());

  const sent = randomBytes(500_000);
  const socket = net.connect(tunnel.localPort, "127.0.0.1");
  socket.write(sent);
  let received = Buffer.alloc(0);
  for await (const chunk of socket) {
    received = Buffer.concat([received, chunk]);
    if (received.length >= sent.length) break;
  }
  expect(received.equals(sent)).toBe(true);
});

test("a tunnel to a port that is closed fails as it opens", async () => {
  const { bastion } = await sshBastion();
  const server = net.createServer();
  const { port } = await serve(server);
  server.close();
  await expect(openTunnel({ bastion }, "node.internal", port)).rejects.toThrow(/node.internal.*bastion cannot reach/);
});
