import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { deliverable } from "../../test/support/backups.ts";
import { authority, forwardPorts, scriptedKubernetes } from "../../test/support/kubernetes-mocks.ts";
import { testAuthority } from "../../test/support/kubernetes-pki.ts";
import { readAll } from "../base/stream.ts";
import { connectEtcd } from "./etcd.ts";
import { sendSnapshot } from "./restore.ts";

// Beyond what a number can tell apart.
const [A, B, C] = ["18446744073709551613", "18446744073709551614", "18446744073709551615"];
const STATUS = "POST /v3/maintenance/status";
const LIST = "POST /v3/cluster/member/list";
const REMOVE = "POST /v3/cluster/member/remove";
const refuse = (message) => ({ status: 503, body: { message: `etcdserver: ${message}` } });
const sha256 = (bytes) => createHash("sha256").update(bytes).digest();

async function cluster(options = {}) {
  const [api, a, b] = await Promise.all([scriptedKubernetes(), scriptedKubernetes(), scriptedKubernetes()]);
  forwardPorts(api.server, (path) => ({ a, b })[/pods\/etcd-(\w+)\//.exec(path)[1]]?.port);
  return { api, a, b, etcd: connectEtcd(api.connect(options), api.access) };
}

test("a member that was cut off is unhealthy, and its old list is not believed", async () => {
  const { a, b, etcd } = await cluster();
  a.on(STATUS, { body: { header: { member_id: A }, raftTerm: "9", errors: ["etcdserver: no leader"] } });
  a.on(LIST, { body: { members: [{ ID: A, name: "a" }] } });
  b.on(STATUS, { body: { header: { member_id: B }, leader: B, raftTerm: "3" } });
  b.on(LIST, {
    body: {
      members: [
        { ID: A, name: "a" },
        { ID: B, name: "b" },
        { ID: C, isLearner: true },
      ],
    },
  });

  expect(await etcd.members(["a", "b", "gone"])).toMatchObject([
    { id: A, name: "a", healthy: false, leader: false, learner: false },
    { id: B, name: "b", healthy: true, leader: true },
    { id: C, name: "", healthy: false, learner: true },
  ]);
});

test("a member with an alarm is unhealthy, and one dead API server does not hide it", async () => {
  const { api, a, etcd } = await cluster();
  a.on(STATUS, { body: { header: { member_id: A }, leader: A, errors: ["alarm:NOSPACE"] } });
  a.on(LIST, { body: { members: [{ ID: A, name: "a" }] } });
  api.server.once("connection", (socket) => socket.destroy());

  expect(await etcd.members(["a"])).toMatchObject([{ healthy: false, leader: true }]);
});

test("no answer is an error with each node's reason, never an empty cluster", async () => {
  const { a, api, etcd } = await cluster();
  a.on(STATUS, "cut");
  await expect(etcd.members(["a", "gone"])).rejects.toThrow(/a: the connection was cut.*gone: .*no such pod/);
  await expect(etcd.members([])).rejects.toMatchObject({ code: "etcd-unreachable" });

  api.server.close();
  await expect(etcd.members(["a"])).rejects.toMatchObject({ code: "kubernetes-unreachable" });
});

test.each([200, 503])("a huge reply with status %i is not read to its end", async (status) => {
  const { a, etcd } = await cluster();
  a.on(STATUS, { status, body: " ".repeat(2 ** 21) });
  await expect(etcd.members(["a"])).rejects.toThrow("a: it sends a reply of more than 1 MiB");
});

test("a removal outlasts a dead node, an unhealthy cluster and a lost reply, asking before each try", async () => {
  let asked = 0;
  const { a, etcd } = await cluster({ beforeWrite: async () => void asked++ });
  a.on(REMOVE, refuse("unhealthy cluster"), "cut", refuse("member not found"));

  await etcd.removeMember(C, ["gone", "a"]);

  expect(a.seen.map(({ bytes }) => String(bytes))).toEqual(Array(3).fill(`{"ID":"${C}"}`));
  expect(asked).toBe(6);
});

test("a removal that etcd keeps refusing fails with etcd's words", async () => {
  const { a, etcd } = await cluster();
  a.on(REMOVE, refuse("unhealthy cluster"));
  await expect(etcd.removeMember(C, ["a"])).rejects.toThrow("ffffffffffffffff: etcdserver: unhealthy cluster");
});

test.each([
  ["is empty", []],
  ["lacks its checksum", [Buffer.alloc(512)]],
  ["has another's checksum", [Buffer.alloc(512), sha256("other")]],
])("a snapshot that %s is refused", async (_, blobs) => {
  const { a, etcd } = await cluster();
  const body = blobs.map((blob) => `${JSON.stringify({ result: { blob: blob.toString("base64") } })}\n`).join("");
  a.on("POST /v3/maintenance/snapshot", { body });
  await expect(readAll((await etcd.snapshot("a")).chunks)).rejects.toThrow("checksum");
});

const snapshot = Buffer.from([0, 255, 1, 254]);
const deliver = ({ access }) => sendSnapshot({ ...access, etcdCA: authority.ca, snapshot: deliverable(snapshot) });

test("a snapshot goes to the receiver with its checksum", async () => {
  const receiver = await scriptedKubernetes(await authority.issue("CN=r", ["davit-restore"]));
  receiver.on("PUT /snapshot", "cut", { status: 400, body: "bad checksum" }, {});

  expect(await deliver(receiver)).toBe(false);
  await expect(deliver(receiver)).rejects.toThrow("400: bad checksum");
  expect(await deliver(receiver)).toBe(true);
  expect(receiver.seen[2]).toMatchObject({
    bytes: snapshot,
    headers: { "x-sha256": sha256(snapshot).toString("hex") },
  });
});

test("a huge refusal of a snapshot is reported without its words", async () => {
  const receiver = await scriptedKubernetes(await authority.issue("CN=r", ["davit-restore"]));
  receiver.on("PUT /snapshot", { status: 400, body: "x".repeat(2 ** 21) });
  await expect(deliver(receiver)).rejects.toThrow("refused the snapshot with 400.");
});

test("a server of another name or authority gets no snapshot", async () => {
  const stranger = await (await testAuthority("other")).issue("CN=r", ["davit-restore"]);
  for (const server of [await scriptedKubernetes(), await scriptedKubernetes(stranger)]) {
    expect(await deliver(server)).toBe(false);
    expect(server.seen).toEqual([]);
  }
});
