// When the control plane's certificates end. Pure.

import { DAY } from "../base/clock.ts";
import { type Problem, warning } from "../base/problems.ts";
import { listed } from "../base/suggest.ts";
import type { ObservedMachine } from "./machines.ts";

/** kubeadm's certificates last a year from a machine's boot. */
const CERTIFICATE_LIFE = 365 * DAY;
const RENEW_WITHIN = 60 * DAY;

export function certificatesExpire({ machine, standing }: ObservedMachine): number | undefined {
  const created = machine.role === "controlPlane" && standing?.server.created;
  return created ? Date.parse(created) + CERTIFICATE_LIFE : undefined;
}

export function expiringCertificates(machines: readonly ObservedMachine[], now: number): Problem[] {
  const soon = machines.filter((each) => (certificatesExpire(each) ?? Infinity) < now + RENEW_WITHIN);
  if (soon.length === 0) return [];
  const first = new Date(Math.min(...soon.map((each) => certificatesExpire(each) ?? Infinity)))
    .toISOString()
    .slice(0, 10);
  const message = `The certificates of ${listed(soon.map(({ machine }) => machine.name))} expire from ${first}.`;
  return [
    warning("certificates-expiring", message, {
      hint: "Renew them before then with `davit replace CLUSTER control-plane`.",
    }),
  ];
}
