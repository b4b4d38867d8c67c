import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { decodeText, readText } from "./text.ts";

const TEXT = "name: Zoë 🚢\r\nnext: 1\r\n";

test.for([
  ["UTF-8", Buffer.from(TEXT)],
  ["UTF-8 with a mark", Buffer.from(`\ufeff${TEXT}`)],
  ["UTF-16LE with a mark", Buffer.from(`\ufeff${TEXT}`, "utf16le")],
  ["UTF-16BE with a mark", Buffer.from(`\ufeff${TEXT}`, "utf16le").swap16()],
] as const)("%s reads as the same text, with plain line feeds", ([, bytes]) => {
  expect(decodeText(bytes, "f")).toBe("name: Zoë 🚢\nnext: 1\n");
});

test.for([
  ["Latin-1", Buffer.from("password: Zoë\n", "latin1")],
  ["UTF-16 without a mark", Buffer.from("a: 1", "utf16le")],
  ["UTF-16 that is cut short", Buffer.from("\ufeffa: 1", "utf16le").subarray(0, -1)],
  ["a zip archive", Buffer.from([0x50, 0x4b, 3, 4, 0, 0])],
  ["UTF-32", Buffer.from([0xff, 0xfe, 0, 0, 0x61, 0, 0, 0])],
] as const)("%s is refused, not guessed at", ([, bytes]) => {
  expect(() => decodeText(bytes, "f")).toThrow("f is not text in UTF-8, or in UTF-16 with a byte order mark.");
});

test("a file is read up to its limit, and each way of failing has its own words", async () => {
  const folder = await mkdtemp(join(tmpdir(), "davit-text-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  const file = join(folder, "file");
  await writeFile(file, "x".repeat(2048));

  expect(await readText(file, { maxBytes: 2048 })).toHaveLength(2048);
  await expect(readText(file, { maxBytes: 1024 })).rejects.toThrow("is larger than 1 KiB");
  await expect(readText(join(folder, "absent"))).rejects.toMatchObject({ code: "file-not-found" });
  await expect(readText(folder)).rejects.toThrow("is a folder");
});
