import http from "node:http";
import { pipeline, Readable } from "node:stream";
import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { virtualClock } from "../../test/support/clock.ts";
import { scriptedKubernetes, serve } from "../../test/support/kubernetes-mocks.ts";
import { testAuthority } from "../../test/support/kubernetes-pki.ts";
import { MINUTE } from "../base/clock.ts";
import { Secret } from "../base/secret.ts";
import { connectKubernetes } from "./connect.ts";

const NODES = "/api/v1/nodes";
const page = (items: object[], metadata = {}) => ({ body: { items, metadata } });

test("a read outlasts cut connections and a lost leader, each time over a new connection", async () => {
  const api = await scriptedKubernetes();
  const lostLeader = { status: 500, body: { message: "etcdserver: leader changed" } };
  api.on(`GET ${NODES}`, "cut", { status: 503 }, lostLeader, page([{ a: 1 }]));

  expect(await api.connect().list(NODES)).toEqual([{ a: 1 }]);
  expect(api.sockets.size).toBeGreaterThanOrEqual(4);
});

test("a server that never answers is unreachable after two minutes, and the ways out are named", async () => {
  const api = await scriptedKubernetes();
  api.server.close();
  const began = api.clock.now();

  const thrown = await api
    .connect()
    .get(NODES)
    .catch((problem) => problem);

  expect(thrown).toMatchObject({ code: "kubernetes-unreachable", status: undefined });
  expect(thrown.message).toContain("the connection was refused");
  expect(thrown.problems[0].hint).toContain("bastion");
  expect(Math.round((api.clock.now() - began) / MINUTE)).toBe(2);
});

test("a request that gets no reply is given up at its timeout", async () => {
  const api = await scriptedKubernetes();
  api.on(`GET ${NODES}`, "hang");
  await expect(api.connect().get(NODES, { timeout: 20, patience: 0 })).rejects.toThrow("did not answer in time");
});

test("a write that cannot be repeated is not sent again once its reply is lost", async () => {
  const api = await scriptedKubernetes();
  api.on("POST /api/v1/events", "cut", {});
  const created = api.connect().create("/api/v1/events", { metadata: { generateName: "a-" } });

  await expect(created).rejects.toMatchObject({ code: "kubernetes-unreachable" });
  expect(api.seen).toHaveLength(1);
});

test("a write that never left is sent again", async () => {
  const api = await scriptedKubernetes();
  api.on("POST /api/v1/events", { body: { done: true } });
  api.server.once("connection", (socket) => socket.destroy());
  expect(await api.connect().create("/api/v1/events", {})).toEqual({ done: true });
});

test("a 500 about the object itself is not waited out", async () => {
  const api = await scriptedKubernetes();
  api.on(`PATCH ${NODES}/a`, { status: 500, body: { message: "failed to create typed patch object" } });
  await expect(api.connect().patch(`${NODES}/a`, {})).rejects.toMatchObject({ status: 500 });
  expect(api.seen).toHaveLength(1);
});

test("beforeWrite can stop the repeat of a write, and is not asked about reads", async () => {
  const api = await scriptedKubernetes();
  api.on(`DELETE ${NODES}/a`, "cut");
  let asked = 0;
  const k = api.connect({
    async beforeWrite() {
      if (++asked > 1) throw new Error("lease lost");
    },
  });

  await k.get(`${NODES}/a`);
  await expect(k.remove(`${NODES}/a`)).rejects.toThrow("lease lost");
  expect(api.writes()).toHaveLength(1);
});

test("a list follows its pages, and starts again when they expire", async () => {
  const api = await scriptedKubernetes();
  const expired = { status: 410 };
  api.on(
    `GET ${NODES}`,
    page([{ n: 0 }], { continue: "x" }),
    expired,
    page([{ n: 1 }], { continue: "a+b" }),
    page([{ n: 2 }]),
  );

  expect(await api.connect().list(NODES, { labelSelector: "a in (b, c)" })).toEqual([{ n: 1 }, { n: 2 }]);
  expect(Object.fromEntries(api.seen[3].query)).toEqual({ labelSelector: "a in (b, c)", continue: "a+b" });
});

test("a watch resumes where it ended, and lists again when that is too old", async () => {
  const api = await scriptedKubernetes();
  const event = (type, resourceVersion) => `${JSON.stringify({ type, object: { metadata: { resourceVersion } } })}\n`;
  api.on(
    `GET ${NODES}`,
    page([], { resourceVersion: "1" }),
    { body: event("ADDED", "2") + event("BOOKMARK", "3") },
    { body: event("ERROR", "") },
    page([], { resourceVersion: "9" }),
    { body: event("DELETED", "10") },
    "hang",
  );
  const stop = new AbortController();
  const types = [];
  for await (const { type } of api.connect().watch(NODES, { signal: stop.signal })) {
    if (types.push(type) === 4) stop.abort();
  }

  expect(types).toEqual(["LISTED", "ADDED", "LISTED", "DELETED"]);
  expect(api.seen.map(({ query }) => query.get("resourceVersion"))).toEqual([null, "1", "3", null, "9"]);
});

test("another cluster's server gets no request and no token", async () => {
  const api = await scriptedKubernetes();
  const k = api.connect({ ca: (await testAuthority("other")).ca, token: async () => "t" });

  await expect(k.get(NODES)).rejects.toMatchObject({ code: "kubernetes-certificate-untrusted" });
  await expect(api.connect({ serverName: "elsewhere" }).get(NODES)).rejects.toThrow("ALTNAME");
  expect(api.seen).toEqual([]);
});

test("a page that is not Kubernetes' is never taken for an empty list", async () => {
  const api = await scriptedKubernetes();
  api.on(`GET ${NODES}`, { body: "<html>Please log in</html>" });
  await expect(api.connect().list(NODES)).rejects.toMatchObject({ code: "kubernetes-reply-invalid" });
});

test("a key that does not fit its certificate is reported without being shown", async () => {
  const api = await scriptedKubernetes();
  const thrown = await api
    .connect({ key: new Secret("hunter2") })
    .get(NODES)
    .catch((problem) => problem);
  expect(thrown.code).toBe("kubeconfig-invalid");
  expect(inspect(thrown, { depth: 9 })).not.toContain("hunter2");
});

test("a probe is one try, and tells not ready from unreachable", async () => {
  const api = await scriptedKubernetes();
  api.on("GET /readyz", "cut", { status: 500, body: "[-]etcd failed" }, { body: "ok" });
  const k = api.connect();

  expect(await k.probe()).toEqual({ up: false, reason: "the connection was cut", code: "kubernetes-unreachable" });
  expect(await k.probe()).toMatchObject({ up: false, code: "kubernetes-not-ready" });
  expect(await k.probe()).toEqual({ up: true });
});

test("an abort ends a request under way with its own reason", async () => {
  const api = await scriptedKubernetes();
  const stop = new AbortController();
  api.on(`GET ${NODES}`, () => {
    stop.abort(new Error("interrupted"));
    return "hang";
  });
  await expect(api.connect({ signal: stop.signal }).get(NODES)).rejects.toThrow(/^interrupted$/);
});

test("a server behind a gateway keeps its path, and each request asks for the token", async () => {
  const api = await scriptedKubernetes();
  let tokens = 0;
  const k = api.connect({ server: `${api.access.server}/k8s/c-1/`, token: async () => `t${++tokens}` });
  await k.get(NODES);
  await k.get(NODES);
  expect(api.seen[1]).toMatchObject({ line: `GET /k8s/c-1${NODES}`, headers: { authorization: "Bearer t2" } });
});

test("a listing that never ends is given up", async () => {
  const api = await scriptedKubernetes();
  api.on(`GET ${NODES}`, page([{}], { continue: "more" }));
  await expect(api.connect().list(NODES)).rejects.toThrow("sends a listing that does not end");
});

test("a reply that never ends is given up", async () => {
  const chunk = Buffer.alloc(2 ** 20, " ");
  const endless = () =>
    new Readable({
      read() {
        this.push(chunk);
      },
    });
  const { port } = await serve(http.createServer((_, response) => pipeline(endless(), response, () => {})));
  const k = connectKubernetes({ server: `http://127.0.0.1:${port}`, clock: virtualClock() });
  onTestFinished(() => k.close());
  await expect(k.get(NODES)).rejects.toThrow("more than 256 MiB");
});

test("hundreds of requests at once share a few connections, and give up together on a server that is silent", async () => {
  const api = await scriptedKubernetes();
  const k = api.connect();
  const many = (options) => Promise.allSettled(Array.from({ length: 200 }, () => k.get(NODES, options)));
  api.on(`GET ${NODES}`, page([]));

  expect((await many({})).filter(({ status }) => status === "rejected")).toEqual([]);
  expect(api.seen).toHaveLength(200);
  expect(api.sockets.size).toBeLessThanOrEqual(16);

  api.on(`GET ${NODES}`, "hang");
  const ends = await many({ timeout: 200, patience: 0 });
  expect(new Set(ends.map(({ reason }) => reason.code))).toEqual(new Set(["kubernetes-unreachable"]));
  expect(api.seen.length).toBeLessThanOrEqual(208);
});
