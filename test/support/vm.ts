// An emulated machine, in the network namespace that lab/vm/exec makes. See lab/vm/README.md.
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { MINUTE } from "../../src/base/clock.ts";
import { readConsole } from "../../src/bootstrap/console.ts";
import type { ClusterFacts, MachineFacts } from "../../src/bootstrap/input.ts";
import { userData } from "../../src/bootstrap/user-data.ts";

const PATIENCE = 25 * MINUTE;

/** As the user that Davit makes, over one connection. */
const sshConfig = (folder: string) => `Host vm
  HostName 127.0.0.1
  Port 2222
  User davit
  IdentityFile ${folder}/key
  UserKnownHostsFile ${folder}/known_hosts
  StrictHostKeyChecking accept-new
  BatchMode yes
  LogLevel error
  ControlMaster auto
  ControlPath ${folder}/control
  ControlPersist yes
`;

export function bootVM(cluster: ClusterFacts, machine: MachineFacts) {
  const folder = mkdtempSync(join(tmpdir(), "davit-vm-"));
  const at = (name: string) => join(folder, name);
  writeFileSync(at("key"), cluster.keys.ssh.private.reveal(), { mode: 0o600 });
  writeFileSync(at("ssh"), sshConfig(folder));
  writeFileSync(at("console.log"), "");
  // Backwards, so that the order of the devices says nothing.
  const volumes = machine.volumes.map(({ id }) => id).toReversed();
  const qemu = spawn(resolve("lab/vm/boot"), [folder, ...volumes], { stdio: ["pipe", "ignore", "inherit"] });
  qemu.stdin.end(Buffer.from(userData(cluster, machine), "base64"));
  const log = () => readFileSync(at("console.log"), "utf8");
  const run = (script: string) =>
    execFileSync("ssh", ["-F", at("ssh"), "vm", "sudo bash -e"], { input: script, encoding: "utf8" }).trim();

  /** What Davit reads on the console, once the bootstrap of that boot, counted from 1, can go no further alone. */
  async function settled(boot: number) {
    const deadline = Date.now() + PATIENCE;
    while (qemu.exitCode === null && qemu.signalCode === null && Date.now() < deadline) {
      const said = readConsole(log());
      if (log().split("davit: starting").length > boot && (said.waiting || said.failed)) return said;
      await setTimeout(1000);
    }
    throw new Error(`The machine stopped, or its bootstrap did not settle:\n${log().slice(-4000)}`);
  }

  function reboot() {
    run("systemd-run --quiet --on-active=3 --timer-property=AccuracySec=1 systemctl reboot");
    execFileSync("ssh", ["-F", at("ssh"), "-O", "exit", "vm"], { stdio: "pipe" });
  }

  function close() {
    if (process.env.DAVIT_TEST_KEEP) return console.log(`The machine still runs: ssh -F ${at("ssh")} vm`);
    qemu.kill();
    rmSync(folder, { recursive: true });
  }

  return { run, settled, reboot, close };
}
