// Runs a machine's programs unchanged: on a throwaway overlay of this computer's files, with its own processes and no network.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import type { MachineFacts } from "../../src/bootstrap/input.ts";
import type { NodeFile } from "../../src/bootstrap/text.ts";
import { type MachineKind, type SpecInput, told } from "./bootstrap.ts";

const ENTER = `
  mount -t overlay overlay -o lowerdir=/,upperdir="$PWD/changes",workdir="$PWD/work" root
  mount -t proc proc root/proc
  mount -t tmpfs tmpfs root/dev
  for name in null urandom random; do touch root/dev/$name; mount --bind /dev/$name root/dev/$name; done
  ln -s /proc/self/fd root/dev/fd
  exec chroot root bash -c "$0"`;
const NAMESPACES = ["--mount", "--net", "--pid", "--fork", "--kill-child"];
const PATH = "/stand-ins:/usr/sbin:/usr/bin:/sbin:/bin";

/** A machine that has been given its user data and its parcel, and has run nothing yet. */
export function scratchMachine(kind: MachineKind, spec: SpecInput = {}, facts: Partial<MachineFacts> = {}) {
  const machine = machineWith(told(kind, spec, facts).files);
  for (const name of ["parcel", "release", "take_parcel"]) machine.write(`/var/lib/davit/${name}`, "");
  return machine;
}

export function machineWith(files: NodeFile[]) {
  const folder = mkdtempSync(join(tmpdir(), "davit-machine-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const name of ["work", "root", "changes/var/lib/davit", "changes/run/davit"])
    mkdirSync(join(folder, name), { recursive: true });

  function write(path: string, content: string | Buffer, permissions = "0644") {
    const target = join(folder, "changes", path);
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, content, { mode: permissions });
  }

  function attempt(script: string) {
    const options = { cwd: folder, env: { PATH, HOME: "/root" }, encoding: "utf8", timeout: 120_000 } as const;
    const { status, stdout, stderr } = spawnSync("unshare", [...NAMESPACES, "sh", "-ec", ENTER, script], {
      ...options,
      killSignal: "SIGKILL",
    });
    return { status, stdout, stderr };
  }

  function run(script: string) {
    const { status, stdout, stderr } = attempt(`set -e; ${script}`);
    if (status !== 0) throw new Error(`${script} ended with ${status}:\n${stdout}${stderr}`);
    return stdout;
  }

  for (const { path, content, permissions } of files) write(path, content, permissions);
  write("/calls", "");
  return {
    write,
    attempt,
    run,
    /** Puts scripts ahead of the real commands. Each notes its call first. */
    standIn(commands: Record<string, string>) {
      for (const [name, body] of Object.entries(commands))
        write(`/stand-ins/${name}`, `#!/bin/bash\necho "${name} $*" >>/calls\n${body}\n`, "0755");
    },
    /** The calls of stand-ins since this was last asked. */
    calls: () => run("cat /calls; : >/calls").split("\n").slice(0, -1),
  };
}
