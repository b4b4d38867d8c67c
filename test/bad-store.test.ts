// What the commands do when the cluster is well and its record is not.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { failure } from "../src/base/problems.ts";
import { destroy } from "../src/lifecycle/destroy.ts";
import { status } from "../src/lifecycle/status.ts";
import { openStore } from "../src/store/open.ts";
import { codesOf, failureOf } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";
import { recordsIn } from "./support/outline.ts";

async function withRecord(edit) {
  const davit = await harness({ spec: { workers: [] } });
  await davit.apply({}, { until: "prerequisites" });
  const path = join(davit.options.state, ...recordsIn(davit.options.state), "record.json");
  const text = edit(readFileSync(path, "utf8"));
  writeFileSync(path, text);
  davit.sandbox.requests.length = 0;
  return { ...davit, isUntouched: () => readFileSync(path, "utf8") === text };
}

test("a record from a later release stops apply and destroy, and status says so", async () => {
  const davit = await withRecord((text) => JSON.stringify({ ...JSON.parse(text), version: 99 }));
  for (const call of [davit.apply, davit.destroy]) expect((await failureOf(call())).code).toBe("store-too-new");
  expect(codesOf(await davit.status())).toEqual(["store-too-new"]);
  expect([davit.writes(), davit.isUntouched()]).toEqual([[], true]);
});

test("a damaged record stops apply; destroy passes over it, by name only on a named cloud", async () => {
  const davit = await withRecord((text) => text.slice(0, -100));
  const { cloud, ...anyCloud } = davit.options;
  expect((await failureOf(davit.apply())).code).toBe("store-damaged");
  expect((await failureOf(destroy("dev", anyCloud))).code).toBe("store-damaged");
  expect(codesOf(await status("dev", davit.options))).toEqual(["store-damaged"]);

  expect((await destroy("dev", davit.options)).problems).toMatchObject([
    { severity: "warning", code: "store-damaged" },
  ]);
  expect([davit.sandbox.inventory(), davit.isUntouched()]).toEqual([davit.before, true]);
  expect(codesOf(await davit.destroy())).toEqual(["store-damaged", "cluster-not-found"]);
});

test("a destroy that cannot remove the keys says that the cluster is gone, and the next removes them", async () => {
  const davit = await withRecord((text) => text);
  const state = await openStore(davit.options);
  state.remove = () => Promise.reject(failure("store-unwritable", "It is read-only.", { hint: "Let it be written." }));
  await expect(davit.destroy({}, { state })).rejects.toThrow(/dev is gone from the cloud.* It is read-only/);
  expect(davit.sandbox.inventory()).toEqual(davit.before);
  await davit.destroy();
  expect(recordsIn(davit.options.state)).toEqual([]);
});
