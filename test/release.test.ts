// What users stored with an earlier release opens whole, and upgrading Davit replaces no machine.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { codesOf } from "./support/cli.ts";
import { openRelease } from "./support/release.ts";

const BACKUP = "backup-20261229T232816.383Z.age";

test("a cluster of 0.1.0 keeps its machines, and can be scaled, restored from its backup and destroyed", async () => {
  const { json, path, file, close, original } = await openRelease();
  const cluster = path("cluster.yaml");
  async function davit(...args) {
    const result = await json([...args, "--sandbox"]);
    expect([codesOf(result), result.code], result.stderr).toEqual([[], 0]);
    // Neither new workers nor a new control plane end that.
    if (args[0] === "status") expect(result.problems.map(({ code }) => code)).toContain("keys-exposed");
    return result;
  }
  async function ready(pool) {
    const { machines } = await davit("status", "prod");
    return machines.filter(({ name, node }) => name.includes(pool) && node === "Ready").map(({ id }) => id);
  }
  const idsIn = ({ servers }, prefix) => servers.filter(({ name }) => name.startsWith(prefix)).map(({ id }) => id);
  const [controlPlane, workers] = [idsIn(original, "prod-control-plane"), idsIn(original, "prod-general")];
  expect([controlPlane.length, workers.length]).toEqual([3, 2]);

  // Its hashes of a `contentFrom` file would confirm a guess.
  const rehashed = { action: "update", kind: "server", fields: [{ field: "hash of files" }] };
  const equipped = (what) => ({ action: "update", kind: "machine", summary: expect.stringMatching(what) });
  expect((await davit("apply", cluster, "--yes")).changes).toMatchObject([
    ...Array(5).fill(rehashed),
    ...Array(3).fill(equipped(/timer/)),
    ...Array(2).fill(equipped(/console$/)),
  ]);
  for (const machine of (await davit("status", "prod")).machines) expect(machine.certificatesExpire).toBeUndefined();
  expect((await davit("plan", cluster)).changes).toEqual([]);

  file("cluster.yaml", readFileSync(cluster, "utf8").replace("replicas: 2", "replicas: 3"));
  await davit("apply", cluster, "--yes");
  const scaled = await ready("general");
  expect(scaled).toHaveLength(3);
  expect(scaled).toEqual(expect.arrayContaining(workers));
  expect((await ready("control-plane")).sort()).toEqual(controlPlane.sort());

  await davit("restore", "prod", "--from", BACKUP, "--yes");
  expect((await ready("control-plane")).filter((id) => !controlPlane.includes(id))).toHaveLength(3);
  expect((await ready("general")).sort()).toEqual(scaled.sort());
  expect((await davit("plan", cluster)).changes).toEqual([]);

  await davit("destroy", "prod", "--yes");
  const cloud = await close();
  const resources = Object.values(cloud).filter(Array.isArray).flat();
  expect(resources.map((each) => each.name).filter((name) => /\bprod\b/.test(name))).toEqual([]);
  expect(idsIn(cloud, "")).toEqual(idsIn(original, "edge"));
});
