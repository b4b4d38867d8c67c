import { devNull } from "node:os";
import { withScratch } from "../base/files.ts";
import { DavitError, failure } from "../base/problems.ts";
import type { SSHAccess } from "../lifecycle/ssh.ts";
import { type Ending, runChild } from "./child.ts";
import type { Run } from "./run.ts";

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
  return withScratch("ssh", async (write) => {
    const key = await write("key", access.privateKey.reveal());
    const known = await write("known_hosts", `${ALIAS} ${access.hostKey}\n`);
    const settings = [...SETTINGS, `UserKnownHostsFile="${known}"`].flatMap((setting) => ["-o", setting]);
    const way = ["-F", "none", "-i", key, "-p", String(tunnel.localPort), "-l", access.user];
    const argv = ["ssh", ...settings, ...way, "--", "127.0.0.1", ...command];
    return runChild(run, argv, { passSignals: false }).catch((cause) => {
      if (!(cause instanceof DavitError)) throw cause;
      throw failure("ssh-missing", "There is no `ssh` on the PATH.", { hint: "Install OpenSSH's client.", cause });
    });
  }).finally(() => tunnel.close());
}
