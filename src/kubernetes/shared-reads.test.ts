import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { SharedReads } from "./shared-reads.ts";

test("all who ask during a read share the next one, even if that read fails", async () => {
  const [reads, asked] = [new SharedReads(), []];
  const read = () => reads.read("volumes", () => new Promise((resolve, reject) => asked.push({ resolve, reject })));

  const first = read();
  await setImmediate();
  const later = [read(), read()];
  await setImmediate();
  expect(asked).toHaveLength(1);

  asked[0].reject(new Error("cut"));
  await expect(first).rejects.toThrow("cut");
  await setImmediate();
  asked[1].resolve("fresh");
  expect(await Promise.all(later)).toEqual(["fresh", "fresh"]);
  expect(asked).toHaveLength(2);
});
