import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { devNull, tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { failure } from "../base/problems.ts";
import type { SSHAccess } from "../lifecycle/ssh.ts";
import type { Run } from "./run.ts";

interface Ending {
  exitCode: number;
  stdout?: string;
}

const ALIAS = "davit-machine";
const SETTINGS = [
  "IdentitiesOnly=yes",
  "PreferredAuthentications=publickey",
  "ForwardAgent=no",
  "StrictHostKeyChecking=yes",
  `HostKeyAlias=${ALIAS}`,
  `GlobalKnownHostsFile=${devNull}`,
  "UpdateHostKeys=no",
  "LogLevel=ERROR",
];

/** Runs OpenSSH's client against a tunnel on loopback, so that it takes the same route as Davit itself. */
export async function runSSH(run: Run, access: SSHAccess, command: readonly string[]): Promise<Ending> {
  const tunnel = await access.openTunnel();
  let folder: string | undefined;
  try {
    folder = await mkdtemp(join(tmpdir(), "davit-ssh-"));
    const key = join(folder, "key");
    await writeFile(key, access.privateKey.reveal(), { mode: 0o600 });
    const known = join(folder, "known_hosts");
    await writeFile(known, `${ALIAS} ${access.hostKey}\n`);
    const settings = [...SETTINGS, `UserKnownHostsFile="${known}"`].flatMap((setting) => ["-o", setting]);
    const way = ["-F", "none", "-i", key, "-p", String(tunnel.localPort), "-l", access.user];
    return await ssh(run, [...settings, ...way, "--", "127.0.0.1", ...command]);
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true });
    await tunnel.close();
  }
}

async function ssh({ flags, host: { env, signal } }: Run, args: string[]): Promise<Ending> {
  const child = spawn("ssh", args, { env, signal, stdio: ["inherit", flags.json ? "pipe" : "inherit", "inherit"] });
  try {
    const [[exitCode], stdout] = await Promise.all([
      once(child, "close"),
      child.stdout ? text(child.stdout) : undefined,
    ]);
    return { exitCode: exitCode ?? 1, stdout };
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "ENOENT") throw cause;
    throw failure("ssh-missing", "There is no `ssh` on the PATH.", { hint: "Install OpenSSH's client.", cause });
  }
}
