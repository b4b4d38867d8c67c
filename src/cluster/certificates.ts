// When the control plane's certificates end. Pure.
import { X509Certificate } from "node:crypto";
import { DAY } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { type Problem, warning } from "../base/problems.ts";
import { isAdopted, META } from "../resources/marker.ts";
import { poolsOf } from "../spec/pools.ts";
import type { ClusterKeys, ClusterRecord } from "../store/record.ts";
import type { ObservedMachine } from "./machines.ts";

/** Not set when the store is lost. */
type Stored = Pick<ClusterRecord, "cluster" | "keys"> | undefined;

/** How long kubeadm's certificates last. */
const CERTIFICATE_LIFE = 365 * DAY;
const RENEW_WITHIN = 60 * DAY;
/** A rotation needs new kubeconfigs everywhere, and a leaf cannot outlast its authority. */
const ROTATE_WITHIN = 365 * DAY;

/** Only for a control-plane machine that does not renew them, as an earlier release's. */
export function certificatesExpire({ machine, standing }: ObservedMachine): number | undefined {
  const { metadata = {}, created } = standing?.server ?? {};
  // A server in a cell that is down shows no metadata, and must not look like an earlier release's for that.
  const keepsItsFirst = machine.role === "controlPlane" && metadata[META.pool] && !metadata[META.renewal];
  return keepsItsFirst && created ? Date.parse(created) + CERTIFICATE_LIFE : undefined;
}

export function authoritiesExpire({ ca, etcdCA, frontProxyCA }: ClusterKeys): number {
  return Math.min(...[ca, etcdCA, frontProxyCA].map((each) => Date.parse(new X509Certificate(each.public).validTo)));
}

export function expiringCertificates(machines: readonly ObservedMachine[], now: number, record?: Stored): Problem[] {
  return [...expiringLeaves(machines, record, now), ...expiringAuthorities(record, now)];
}

function expiringLeaves(machines: readonly ObservedMachine[], record: Stored, now: number): Problem[] {
  const leavesEnd = (each: ObservedMachine): number => certificatesExpire(each) ?? Infinity;
  const soon = machines.filter((each) => leavesEnd(each) < now + RENEW_WITHIN);
  if (soon.length === 0) return [];
  const first = Math.min(...soon.map(leavesEnd));
  const names = listed(soon.map(({ machine }) => machine.name));
  const message = `The certificates of ${names} ${first < now ? "expired" : "expire"}, the first on ${dayOf(first)}.`;
  const spec = record?.cluster.spec;
  const replacement =
    spec?.endpoint.type === "node"
      ? "`davit backup CLUSTER` and then `davit restore CLUSTER`, which stops the API meanwhile"
      : "`davit replace CLUSTER control-plane`";
  const mustGo =
    soon.some(({ standing }) => isAdopted(standing?.server)) || (spec && poolsOf(spec)[0]?.update === "replace");
  const way = mustGo ? replacement : "`davit apply`, which replaces no machine";
  const lead =
    first < now ? "On each machine, run `sudo kubeadm certs renew all` and reboot. Then enable" : "Before then, enable";
  return [warning("certificates-expiring", message, { hint: `${lead} automatic renewal with ${way}.` })];
}

function expiringAuthorities(record: Stored, now: number): Problem[] {
  const end = record ? authoritiesExpire(record.keys) : Infinity;
  if (end >= now + ROTATE_WITHIN) return [];
  const message = `The cluster's CAs expire on ${dayOf(end)}, and the cluster will stop working then.`;
  return [warning("authorities-expiring", message, { hint: "Run `davit rotate CLUSTER` before then." })];
}

function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}
