// Who holds a lease, in a form that lets the next run on the same machine see that the holder is dead.

import { createHash, randomBytes } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { probeProcess } from "../base/process.ts";

const AUTOSCALER = "autoscaler-in-";

/** The runs of this process that hold a lease now. */
const running = new Set<string>();

/** A process id means something only within one boot and one container. */
function machine(): string {
  const hash = createHash("sha256").update(hostname());
  try {
    hash.update(readFileSync("/proc/sys/kernel/random/boot_id")).update(readlinkSync("/proc/self/ns/pid"));
  } catch {
    // Not Linux: the host's name has to do.
  }
  return hash.digest("hex").slice(0, 10);
}

const word = (text: string, length: number): string => text.replace(/[^\w.-]/g, "-").slice(0, length);

export function beginHolding(name?: string): string {
  const run = randomBytes(4).toString("hex");
  const holder = name ? `${word(name, 80)}/${run}` : `${word(hostname(), 40)}/${machine()}/${process.pid}/${run}`;
  running.add(holder);
  return holder;
}

export function endHolding(holder: string): void {
  running.delete(holder);
}

/** True only if that is certain. `name` is this writer's, if it has one. */
export function holderHasExited(holder: string, name?: string): boolean {
  if (running.has(holder)) return false;
  const [first, place, pid] = holder.split("/");
  if (pid === undefined) return name !== undefined && first === word(name, 80);
  if (place !== machine()) return false;
  return Number(pid) === process.pid || probeProcess(Number(pid)) === "gone";
}

/** The provider of one pod. When its container starts again, it knows that the last is dead. */
export function autoscalerHolder(): string {
  return AUTOSCALER + hostname();
}

export function isAutoscaler(holder: string): boolean {
  return holder.startsWith(AUTOSCALER);
}

export function describeHolder(holder: string): string {
  const [first, , pid] = holder.split("/");
  return pid ? `process ${pid} on ${first}` : `${first}`;
}
