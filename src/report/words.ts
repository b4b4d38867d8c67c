// The wording that the text, the Markdown and the page share.
import type { Problem } from "../base/problems.ts";
import type { Action, Change, MachineStatus, Purpose, QuotaUse } from "../cluster/results.ts";

export const SIGNS: Record<Action, string> = { create: "+", update: "~", replace: "±", delete: "-" };

const PURPOSES: Record<Purpose, string> = {
  cluster: "Cluster",
  network: "Network",
  security: "Security",
  endpoint: "Endpoint",
  bastion: "Bastion",
  machines: "Machines",
  addons: "Add-ons",
};

export function byPurpose(changes: readonly Change[]): { title: string; changes: Change[] }[] {
  return Object.entries(PURPOSES)
    .map(([purpose, title]) => ({ title, changes: changes.filter((change) => change.purpose === purpose) }))
    .filter((group) => group.changes.length > 0);
}

/** `floating IP` for `floatingIP`, `load balancer` for `loadBalancer`. */
export function spelt(name: string): string {
  if (/^addons?$/.test(name)) return name.replace("addon", "add-on");
  return name.replace(/[A-Z]+/g, (capitals) => ` ${capitals.length > 1 ? capitals : capitals.toLowerCase()}`);
}

/** A step's title with its kind spelt out: `create load balancer dev-api`. */
export function stepTitle(title: string): string {
  return title.replace(/(?<=^(?:create|update|replace|delete) )[a-z]\w+(?= )/, spelt);
}

/** Renders a message, in which commands and fields stand between backticks. */
export function withCode<Part>(message: string, prose: (text: string) => Part, code: (text: string) => Part): Part[] {
  return message.split(/(?<!`)`([^`\n]+)`(?!`)/).map((part, index) => (index % 2 ? code(part) : prose(part)));
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Such as `3 to create, 1 to delete (1 destructive)`. */
export function tally(changes: readonly Change[], tense: "planned" | "done" = "planned"): string {
  const parts = Object.keys(SIGNS).flatMap((action) => {
    const { length } = changes.filter((change) => change.action === action);
    return length > 0 ? `${length} ${tense === "done" ? `${action}d` : `to ${action}`}` : [];
  });
  const destructive = tense === "done" ? 0 : changes.filter((change) => change.destructive).length;
  return (parts.join(", ") || "no changes") + (destructive > 0 ? ` (${destructive} destructive)` : "");
}

export function fieldChange({ field, from, to }: NonNullable<Change["fields"]>[number]): string {
  if (from === undefined && to === undefined) return `${field} changed`;
  const show = (value = "(not set)"): string => value || '""';
  return `${field}: ${show(from)} → ${show(to)}`;
}

export function duration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 10) return `${(milliseconds / 1000).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  const two = (amount: number): string => String(amount % 60).padStart(2, "0");
  return minutes < 60 ? `${minutes}m${two(seconds)}s` : `${Math.floor(minutes / 60)}h${two(minutes)}m`;
}

const RESOURCES: Record<string, string> = { ram: "RAM (MiB)", floatingip: "floating IPs", gigabytes: "volumes (GiB)" };

export const QUOTA_HEAD = ["Quota", "Now", "Peak", "After", "Limit"];

/** The quotas that a run moves, as rows under `QUOTA_HEAD`. */
export function quotaRows(quota: readonly QuotaUse[]): { cells: string[]; exceeded: boolean; use: QuotaUse }[] {
  return quota
    .filter(({ used, need, after }) => need > 0 || after !== used)
    .map((use) => {
      const { resource, used, need, after, limit } = use;
      const name = RESOURCES[resource] ?? resource.replaceAll("_", " ").replace(/s?$/, "s");
      const cells = [name, used, used + need, after, limit ?? "none"].map(String);
      return { cells, exceeded: limit !== null && need > 0 && used + need > limit, use };
    });
}

export function placeOf({ file, line }: Pick<Problem, "file" | "line">): string {
  return file ? `${file}${line ? `:${line}` : ""}` : "";
}

export function healthOf({ state, node, fault }: MachineStatus): "healthy" | "unhealthy" | "unknown" {
  if (fault || state === "ERROR" || state === "GONE") return "unhealthy";
  return state === "ACTIVE" && node === "Ready" ? "healthy" : "unknown";
}
