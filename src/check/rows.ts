import type { Code } from "../base/codes/table.ts";
import { listed } from "../base/listed.ts";
import type { Problem } from "../base/problems.ts";

export type CheckName =
  "pods" | "logs" | "exec" | "podNetwork" | "mtu" | "service" | "dns" | "loadBalancer" | "volume" | "networkPolicy";

export type Verdict =
  | { result: "passed" | "skipped"; detail: string }
  /** `cause` is the likely one, with what to do about it. */
  | { result: "failed"; detail: string; code: Code; cause: string };

export type CheckRow = { name: CheckName } & Verdict;

/** What `check` returns. */
export interface CheckReport {
  name: string;
  /** No row has failed. */
  passed: boolean;
  /** Those on which it ran. */
  nodes: string[];
  checks: CheckRow[];
  problems: Problem[];
}

export const passed = (detail: string): Verdict => ({ result: "passed", detail });
export const skipped = (detail: string): Verdict => ({ result: "skipped", detail });

export function failed(code: Code, detail: string, cause: string): Verdict {
  // Pods and controllers write part of it.
  return { result: "failed", detail: detail.replace(/\s+/g, " ").trim().slice(0, 600), code, cause };
}

/** Something that was tried in one place, and what it said if it did not work. */
export interface Miss {
  where: string;
  said: string;
}

export function describeMisses(misses: readonly Miss[]): string {
  const places = new Set(misses.map(({ where }) => where));
  return `${listed([...places], 3)}: ${misses[0]?.said}`;
}
