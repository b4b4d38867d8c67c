import { warning } from "../../../base/problems.ts";
import { type Mapping, textAt } from "../../data.ts";
import type { Field } from "./field.ts";
import type { Objects } from "./objects.ts";

const SECONDS: Record<string, number> = { h: 3600, m: 60, s: 1, ms: 0.001 };
const ONE_FOR_ALL = "Davit has one such setting for the whole cluster, and uses the most cautious value.";

/** `health`, from the MachineHealthChecks and the pools' drain timeouts. */
export function readHealth({ healthChecks, controlPlane, deployments }: Objects): Mapping {
  const checks = healthChecks.map((check) => check.at("spec"));
  for (const check of checks) {
    check.at("clusterName").text();
    const selector = check.at("selector");
    if (Object.keys(selector.at("matchLabels").value ?? {}).join() === "cluster.x-k8s.io/cluster-name") {
      selector.at("matchLabels").settled = true;
      selector.at("matchExpressions").ignore("Health settings apply to every pool.");
      selector.settled = true;
    } else selector.ignore("Health settings apply to every pool.");
  }
  const drains = [
    controlPlane.object.at("spec.machineTemplate").at("nodeDrainTimeout", "spec.deletion.nodeDrainTimeoutSeconds"),
    ...deployments.map(({ object }) =>
      object.at("spec.template.spec").at("nodeDrainTimeout", "deletion.nodeDrainTimeoutSeconds"),
    ),
  ];
  const conditions = checks.flatMap((check) =>
    check.at("unhealthyConditions", "checks.unhealthyNodeConditions").items(),
  );
  return {
    joinTimeout: longest(checks.map((check) => check.at("nodeStartupTimeout", "checks.nodeStartupTimeoutSeconds"))),
    drainTimeout: longest(drains),
    notReadyFor: longest(conditions.filter(isNotReady).map((condition) => condition.at("timeout", "timeoutSeconds"))),
    maxUnhealthy: lowest(
      checks.map((check) => check.at("maxUnhealthy", "remediation.triggerIf.unhealthyLessThanOrEqualTo")),
    ),
  };
}

function isNotReady(condition: Field): boolean {
  const fits =
    condition.at("type").text() === "Ready" && /^(false|unknown)$/i.test(condition.at("status").text() ?? "");
  if (!fits) condition.ignore("Davit judges a Node by its Ready condition alone.", warning);
  return fits;
}

function longest(fields: Field[]): unknown {
  const timed = fields.filter((field) => field.isSet).map((field) => ({ field, seconds: secondsOf(field) }));
  const [best] = timed.toSorted((a, b) => b.seconds - a.seconds);
  for (const { field, seconds } of timed) {
    if (seconds === 0) field.ignore("Davit always sets a limit.");
    else if (seconds < (best?.seconds ?? 0)) field.ignore(ONE_FOR_ALL);
  }
  return best && best.seconds > 0 ? best.field.gives(durationOf(best.seconds)) : undefined;
}

/** v1beta1 has Go's durations, and v1beta2 seconds. */
function secondsOf(field: Field): number {
  const text = field.text() ?? "";
  if (/^\d+$/.test(text)) return Number(text);
  if (!/^(\d+(\.\d+)?(ms|[hms]))+$/.test(text)) {
    field.refuse("Write it like 5m or 1h30m.", "is not a duration");
    return Number.NaN;
  }
  const parts = [...text.matchAll(/([\d.]+)(ms|[hms])/g)];
  return Math.ceil(parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (SECONDS[unit] ?? 0), 0));
}

function durationOf(seconds: number): string {
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts)
    .map(([unit, count]) => (count ? `${count}${unit}` : ""))
    .join("");
}

/** A count is taken as lower than any percentage. */
function lowest(fields: Field[]): unknown {
  const rank = (field: Field): number =>
    Number.parseInt(textAt(field.value), 10) + (textAt(field.value).endsWith("%") ? 1e6 : 0);
  const [best, ...others] = fields.filter((field) => field.isSet).toSorted((a, b) => rank(a) - rank(b));
  for (const other of others) if (other.text() !== best?.text()) other.ignore(ONE_FOR_ALL);
  return best && amountOf(best);
}

/** A number of machines, or a percentage. */
export function amountOf(field: Field): unknown {
  return field.gives(field.text()?.endsWith("%") ? field.text() : field.count());
}
