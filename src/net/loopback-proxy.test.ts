import { once } from "node:events";
import { get } from "node:http";
import { PassThrough } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { throughProxy } from "./connect-proxy.ts";
import { openProxy } from "./loopback-proxy.ts";

async function proxyTo(dial) {
  const proxy = await openProxy("api.test:6443", dial);
  const url = `http://127.0.0.1:${proxy.localPort}`;
  return { ...proxy, url, ask: (host, port) => throughProxy(url, host, port, new AbortController().signal) };
}

test("it leads to its one place and to no other, and cuts what is open when it closes", async () => {
  const dial = vi.fn(async () => new PassThrough());
  const { ask, url, close } = await proxyTo(dial);

  await expect(ask("api.test", 22)).rejects.toThrow("answered 403");
  await expect(ask("other.test", 6443)).rejects.toThrow("answered 403");
  const [reply] = await once(get(url, { path: "http://api.test:6443/", agent: false }), "response");
  expect(reply.resume().statusCode).toBe(405);
  expect(dial).not.toHaveBeenCalled();

  const stream = await ask("api.test", 6443);
  stream.write("echo");
  expect(String(await once(stream, "data"))).toBe("echo");
  await Promise.all([close(), once(stream, "close")]);
});

test("a way that is down is a bad gateway, and a port that is taken an error", async () => {
  const { ask, localPort, close } = await proxyTo(() => Promise.reject(new Error("down")));
  onTestFinished(close);

  await expect(ask("api.test", 6443)).rejects.toThrow("answered 502");
  await expect(openProxy("a:1", vi.fn(), localPort)).rejects.toMatchObject({ code: "listen-failed" });
});
