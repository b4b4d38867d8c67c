import { familyOf, overlap } from "../../base/addresses.ts";
import { type FieldPath, fieldName } from "../../base/problems.ts";
import type { Spec } from "../cluster.ts";
import type { Rule } from "../network.ts";
import { mostIn } from "../pools.ts";
import { type CheckProblems, isSet, refuse, type SpecCheck, warn } from "./check.ts";

type Purpose = "pods" | "services" | "nodes";

const PATHS: Record<Purpose, FieldPath> = {
  pods: ["kubernetes", "podCIDRs"],
  services: ["kubernetes", "serviceCIDRs"],
  nodes: ["network", "cidrs"],
};

// The shortest and longest prefix. A node takes a /24 or /64 of the pods' range, which may hold 2^16 of them.
// The services' range may hold 2^20 addresses, and DNS takes the tenth. IPv6 nodes configure themselves in a /64.
const PREFIXES: Record<Purpose, Record<4 | 6, [number, number]>> = {
  pods: { 4: [8, 24], 6: [48, 64] },
  services: { 4: [12, 28], 6: [108, 124] },
  nodes: { 4: [8, 29], 6: [64, 64] },
};

const RESERVED = ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "::/8", "fe80::/10", "ff00::/8"];
const WITH_PORTS = ["tcp", "udp", "sctp", "6", "17", "132"];

const prefixOf = (range: string): number => Number(range.split("/")[1]);

function rangesOf(spec: Spec, purpose: Purpose): string[] {
  if (purpose === "nodes") return spec.network.cidrs ?? [];
  return purpose === "pods" ? spec.kubernetes.podCIDRs : spec.kubernetes.serviceCIDRs;
}

function* sane(spec: Spec, purpose: Purpose): CheckProblems {
  for (const [index, range] of rangesOf(spec, purpose).entries()) {
    const path = [...PATHS[purpose], index];
    const [shortest, longest] = PREFIXES[purpose][familyOf(range)];
    const reserved = RESERVED.find((each) => overlap(each, range));
    if (familyOf(range) !== (index === 0 ? 4 : 6)) {
      const hint = "Give one IPv4 range, and after it one IPv6 range for dual-stack.";
      yield refuse("range-family-mismatch", path, `is an IPv${familyOf(range)} range`, hint);
    } else if (prefixOf(range) < shortest || prefixOf(range) > longest) {
      const hint = shortest === longest ? `Use a /${longest}.` : `Use a prefix from /${shortest} to /${longest}.`;
      yield refuse(
        "range-size-invalid",
        path,
        `is too ${prefixOf(range) > longest ? "small" : "large"} for ${purpose}`,
        hint,
      );
    } else if (reserved) {
      yield refuse("range-reserved", path, `overlaps ${reserved}, which is reserved`, "Use a private range.");
    }
  }
}

function* apart(spec: Spec, one: Purpose, other: Purpose): CheckProblems {
  for (const [index, range] of rangesOf(spec, one).entries()) {
    const clash = rangesOf(spec, other).find((each) => overlap(each, range));
    if (!clash) continue;
    const complaint = `(${range}) overlaps spec.${fieldName(PATHS[other])} (${clash})`;
    yield refuse("range-conflict", [...PATHS[one], index], complaint, "Give pods, services and nodes a range each.");
  }
}

function* alsoIPv6(spec: Spec, one: Purpose, needed: Purpose): CheckProblems {
  const dual = (purpose: Purpose): boolean => rangesOf(spec, purpose).some((range) => familyOf(range) === 6);
  if (!dual(one) || dual(needed) || rangesOf(spec, needed).length === 0) return;
  const hint = `Add an IPv6 range to spec.${fieldName(PATHS[needed])}.`;
  yield refuse("range-family-mismatch", PATHS[one], `has an IPv6 range, but the ${needed} have none`, hint);
}

function* roomForNodes(spec: Spec): CheckProblems {
  const nodes = spec.workers.reduce<number>((sum, pool) => sum + mostIn(pool), spec.controlPlane.replicas);
  for (const [index, range] of spec.kubernetes.podCIDRs.entries()) {
    const room = 2 ** (PREFIXES.pods[familyOf(range)][1] - prefixOf(range));
    if (room < 1 || room >= nodes) continue;
    const complaint = `has room for ${room} of the ${nodes} nodes, as each takes a /${PREFIXES.pods[familyOf(range)][1]}`;
    yield warn(
      "range-size-invalid",
      [...PATHS.pods, index],
      complaint,
      "Use a larger range. It cannot be changed later.",
    );
  }
}

function* ownOrExisting({ network }: Spec): CheckProblems {
  if (network.existing === undefined) {
    if (!isSet(network.subnets)) return;
    const hint = "Name their network in spec.network.existing, or remove them.";
    yield refuse("field-conflict", ["network", "subnets"], "is only for an existing network", hint);
    return;
  }
  for (const key of (["cidrs", "dns", "mtu"] as const).filter((each) => isSet(network[each]))) {
    const complaint = "is for a network that Davit creates, but spec.network.existing is set";
    yield refuse("field-conflict", ["network", key], complaint, "Remove one of the two.");
  }
}

function* rule(given: Rule, path: FieldPath): CheckProblems {
  const { protocol, ports } = given;
  if (Number(protocol) > 255)
    yield refuse("rule-invalid", [...path, "protocol"], "is above 255", "Give ports in the field `ports`.");
  if (ports) {
    const [first = 0, last = first] = ports.split("-").map(Number);
    if (!WITH_PORTS.includes(protocol ?? "")) {
      yield refuse(
        "rule-invalid",
        [...path, "ports"],
        "needs a protocol that has ports",
        "Set it to tcp, udp or sctp.",
      );
    }
    if (first < 1 || last > 65535 || first > last) {
      yield refuse("rule-invalid", [...path, "ports"], `is ${ports}`, "Give ports from 1 to 65535, the lower first.");
    }
  }
  if (!protocol && !ports && given.direction === "ingress" && !isSet(given.remoteCIDRs) && !isSet(given.remoteRoles)) {
    yield warn("rule-open", path, "allows all traffic from anywhere", "Set protocol, remoteCIDRs or remoteRoles.");
  }
}

function* rules({ network }: Spec): CheckProblems {
  for (const [index, each] of network.rules.entries()) yield* rule(each, ["network", "rules", index]);
}

export const networkChecks: SpecCheck[] = [
  (spec) => sane(spec, "pods"),
  (spec) => sane(spec, "services"),
  (spec) => sane(spec, "nodes"),
  (spec) => apart(spec, "services", "pods"),
  (spec) => apart(spec, "nodes", "pods"),
  (spec) => apart(spec, "nodes", "services"),
  (spec) => alsoIPv6(spec, "services", "pods"),
  (spec) => alsoIPv6(spec, "pods", "nodes"),
  roomForNodes,
  ownOrExisting,
  rules,
];
