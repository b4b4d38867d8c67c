import fc from "fast-check";
import { expect, test } from "vitest";
import { readConsole } from "./console.ts";

const log = (...lines: string[]) => lines.join("\r\n");

test("a finished bootstrap is seen behind a login prompt", () => {
  expect(readConsole(log("davit: starting", "[ OK ] Started x", "demo-1 login: davit: done"))).toMatchObject({
    waiting: false,
    done: true,
    failed: false,
    lines: ["davit: starting", "davit: done"],
  });
});

test("a failure comes with the lines that explain it", () => {
  const lines = ["davit: starting", "davit: | [ERROR NumCPU]: 1 is less than 2", "davit: failed: unfit"];
  expect(readConsole(log("noise", ...lines, "noise"))).toMatchObject({
    done: false,
    failed: true,
    waiting: false,
    lines,
  });
});

test("a failure before a reboot no longer counts", () => {
  expect(readConsole(log("davit: failed: no volume", "davit: starting"))).toMatchObject({
    waiting: false,
    done: false,
    failed: false,
    lines: ["davit: starting"],
  });
});

test("the quoted output of a command is no verdict", () => {
  expect(readConsole("davit: | davit: failed: no\ndavit: | done")).toMatchObject({ done: false, failed: false });
});

test("what a machine repeats is quoted once", () => {
  const tries = Array(50).fill("davit: joining the cluster\ndavit: | error: etcd is not healthy");
  expect(readConsole(log("davit: starting", ...tries)).lines).toHaveLength(3);
});

test("a machine that never got to its script is quoted by its trouble, or else by its last lines", () => {
  expect(readConsole(log("a", "[1.2] Kernel panic - not syncing", "b")).lines).toEqual([
    "[1.2] Kernel panic - not syncing",
  ]);
  expect(readConsole(log(...Array.from({ length: 99 }, (_, index) => `line ${index}`))).lines.at(-1)).toBe("line 98");
  expect(readConsole("").lines).toEqual([]);
});

test("tokens and passwords are hidden, even with a colour code in them", () => {
  const { lines } = readConsole("davit: | abcdef.01234567\x1b[0m89abcdef via http://me:pass@proxy:3128");
  expect(lines).toEqual(["davit: | abcdef.[secret] via http://[secret]@proxy:3128"]);
});

test("nothing that could steer a terminal gets through", () => {
  const piece = fc.oneof(fc.constantFrom("\x1b]0;x\x07", "\x1b[2J", "\x9b", "\u202e"), fc.string({ unit: "binary" }));
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      expect(readConsole(`davit: ${pieces.join("")}`).lines.join("")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    }),
  );
});

test("a machine is waiting only while that is the last thing that it said", () => {
  const lines = ["davit: starting", "davit: waiting for the API at https://192.0.2.1:6443", "noise"];
  expect(readConsole(log(...lines)).waiting).toBe(true);
  expect(readConsole(log(...lines, "davit: joining the cluster")).waiting).toBe(false);
});

test.each([
  [true, "kubelet", '"command failed" err="failed to parse kubelet flag: unknown flag: --max-pod"'],
  [true, "kube-apiserver", 'Error: invalid argument "x" for "--v" flag: strconv.ParseInt'],
  [true, "etcd", "flag provided but not defined: -quota"],
  [true, "kubelet", "failed to set feature gates: unrecognized feature gate: Typo"],
  [false, "kube-apiserver", '"command failed" err="context deadline exceeded"'],
  [false, "etcd", "write /var/lib/etcd: invalid argument"],
])("hopeless is %s when %s says %s, and that is quoted after any retries", (failed, program, text) => {
  const complaint = `davit: ${program} complains: ${text}`;
  const said = log("davit: starting", complaint, ...Array.from({ length: 20 }, (_, index) => `davit: | try ${index}`));

  expect(readConsole(said).failed).toBe(failed);
  expect(readConsole(said).lines.at(-1)).toBe(complaint);
  expect(readConsole(log(said, `davit: ${program} runs again`))).toMatchObject({ failed: false, complaints: [] });
});
