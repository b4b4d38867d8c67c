import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { resolve } from "node:path";

/** Test files run side by side, and apt does not wait for the lock on its lists. */
export function apt(args: string[], cwd?: string) {
  const words = ["flock", "/run/lock/davit-test-apt", "apt-get", "-qy", "-o", "DPkg::Lock::Timeout=600", ...args];
  const [command, ...rest] = process.getuid() === 0 ? words : ["sudo", "-n", ...words];
  execFileSync(command, rest, { cwd, stdio: "pipe", env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } });
}

/** The path of a program of Debian's, whose package is installed if it is missing. */
export function debianProgram(name: string, from = name) {
  const path = resolve("/usr/bin", name);
  if (!existsSync(path)) {
    apt(["update"]);
    apt(["install", "--no-install-recommends", from]);
  }
  return path;
}
