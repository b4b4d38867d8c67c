import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { resolve } from "node:path";

/** The path of a program of Debian's, whose package is installed if it is missing. */
export function debianProgram(name: string, from = name) {
  const path = resolve("/usr/bin", name);
  const asRoot = (...words: string[]) => {
    const [command, ...args] = process.getuid() === 0 ? words : ["sudo", "-n", ...words];
    execFileSync(command, args, { stdio: "pipe", env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } });
  };
  if (!existsSync(path)) {
    asRoot("apt-get", "update", "-q");
    asRoot("apt-get", "install", "-qy", "--no-install-recommends", from);
  }
  return path;
}
