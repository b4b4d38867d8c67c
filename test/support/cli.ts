import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough, Writable } from "node:stream";
import { afterAll } from "vitest";
import { main } from "../../src/cli/main.ts";
import "./cheap-keys.ts";
import { virtualClock } from "./clock.ts";

const folders: string[] = [];
afterAll(() => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});

export function clusterText(spec = {}, name = "dev") {
  const defaults = {
    kubernetes: { version: "v1.36.4" },
    machineDefaults: { image: "ubuntu-24.04", flavor: "m1.medium" },
    workers: [{ name: "general", replicas: 1 }],
  };
  const file = { apiVersion: "davit.dev/v1alpha1", kind: "DavitCluster", metadata: { name } };
  return JSON.stringify({ ...file, spec: { ...defaults, ...spec } }, null, 2);
}

/** Someone with a home folder of their own, who runs the command line in this process. */
export function newUser() {
  const home = mkdtempSync(join(tmpdir(), "davit-cli-"));
  folders.push(home);
  const clock = virtualClock();

  /** `replies` makes it a terminal: each is typed once its question has been shown. */
  function start(argv: string[], { env = {}, input = "", replies = undefined, stopAt = undefined } = {}) {
    const stop = new AbortController();
    const isTTY = replies !== undefined;
    const pending = [...(replies ?? [])];
    const stdin = Object.assign(new PassThrough(), { isTTY, setRawMode() {} });
    if (!isTTY) stdin.end(input);
    const seen = { stdout: "", stderr: "" };
    const sink = (name) =>
      new Writable({
        write(chunk, _, done) {
          seen[name] += chunk;
          if (stopAt?.test(String(chunk))) stop.abort();
          if (pending[0]?.[0].test(String(chunk))) setImmediate((keys) => stdin.write(keys), pending.shift()[1]);
          done();
        },
      });
    const [stdout, stderr] = ["stdout", "stderr"].map((name) => Object.assign(sink(name), { isTTY, columns: 100 }));
    const host = {
      stdin,
      stdout,
      stderr,
      clock,
      env: { HOME: home, ...env },
      signal: stop.signal,
      version: "1.2.3",
      program: ["node", "davit"],
    };
    const ended = main(argv, host).then((code) => ({ code, ...seen }));
    return { seen, ended, stop: () => stop.abort() };
  }

  const davit = (argv: string[], options = {}) => start(argv, options).ended;
  return {
    home,
    clock,
    start,
    davit,
    path: (name: string) => join(home, name),
    file(name: string, content: string | Uint8Array) {
      writeFileSync(join(home, name), content);
      return join(home, name);
    },
    /** Fails unless stdout is exactly one document. */
    async json(argv: string[], options = {}) {
      const { code, stdout, stderr } = await davit([...argv, "--json"], options);
      return { ...JSON.parse(stdout), code, stderr };
    },
  };
}

export const codesOf = ({ problems }) =>
  problems.filter(({ severity }) => severity === "error").map(({ code }) => code);
