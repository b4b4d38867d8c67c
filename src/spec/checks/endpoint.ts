import { contains, span } from "../../base/addresses.ts";
import type { Problem } from "../../base/problems.ts";
import type { Spec } from "../cluster.ts";
import { type CheckProblems, isSet, refuse, type SpecCheck, warn } from "./check.ts";

/** The ports of etcd, the kubelet, the controller manager, the scheduler, kube-proxy and SSH. */
const TAKEN_PORTS = [22, 2379, 2380, 2381, 10248, 10249, 10250, 10256, 10257, 10259];

function conflict(key: string, complaint: string, hint: string): Problem {
  return refuse("field-conflict", ["endpoint", key], complaint, hint);
}

function wantsFloatingIP({ floatingIP }: Spec["endpoint"]): boolean {
  return floatingIP !== false && floatingIP !== "auto";
}

function* external({ endpoint }: Spec): CheckProblems {
  if (endpoint.type !== "external") return;
  if (!endpoint.host) {
    yield conflict("host", "is needed with type external", "Give the host name or address of your load balancer.");
  }
  const complaint = "cannot be used with type external, for which Davit reserves no address";
  const hint = "Remove it, or choose another type.";
  if (isSet(endpoint.existingPort)) yield conflict("existingPort", complaint, hint);
  if (isSet(endpoint.fixedIP)) yield conflict("fixedIP", complaint, hint);
  if (wantsFloatingIP(endpoint)) yield conflict("floatingIP", complaint, hint);
}

function* existingPort({ endpoint, network }: Spec): CheckProblems {
  if (!isSet(endpoint.existingPort) || endpoint.type === "external") return;
  if (isSet(endpoint.fixedIP)) {
    const hint = "Keep existingPort to use a port reserved beforehand, or fixedIP to have Davit reserve the address.";
    yield conflict("fixedIP", "cannot be used with existingPort, which has its address already", hint);
  }
  if (!isSet(network.existing)) {
    const hint = "Name the port's network in spec.network.existing, or use fixedIP instead.";
    yield conflict("existingPort", "cannot be used with a network that Davit creates", hint);
  }
}

function* fixedIP({ endpoint: { fixedIP: address, type }, network }: Spec): CheckProblems {
  if (!address || type === "external" || isSet(network.existing) || !network.cidrs) return;
  const range = network.cidrs.find((each) => contains(each, address));
  if (!range) {
    const hint = "Choose an address in that range, or change spec.network.cidrs.";
    yield conflict("fixedIP", `(${address}) is outside the network (${network.cidrs[0]})`, hint);
    return;
  }
  const [start = "", prefix] = range.split("/");
  const place = span(start, address);
  if (place <= 2 || place === 2 ** (32 - Number(prefix))) {
    const complaint = `(${address}) is the network, gateway or broadcast address of ${range}`;
    yield conflict("fixedIP", complaint, "Choose one from the middle of the range.");
  }
}

function* floatingIP({ endpoint, network }: Spec): CheckProblems {
  if (network.externalNetwork !== false || !wantsFloatingIP(endpoint) || endpoint.type === "external") return;
  const complaint = "needs an external network, but spec.network.externalNetwork is false";
  yield conflict("floatingIP", complaint, "Remove one of the two.");
}

function* singleNode({ endpoint, controlPlane }: Spec): CheckProblems {
  if (endpoint.type !== "node" || controlPlane.replicas === 1) return;
  const complaint = `is node, which allows one machine, but the control plane has ${controlPlane.replicas}`;
  yield conflict("type", complaint, "Use loadBalancer or vip, or set spec.controlPlane.replicas to 1.");
}

function* freePort({ endpoint: { port } }: Spec): CheckProblems {
  if (!TAKEN_PORTS.includes(port)) return;
  yield conflict("port", `is ${port}, which is in use on control-plane machines`, "Choose another, such as 6443.");
}

function* oneFlavor({ endpoint: { loadBalancer } }: Spec): CheckProblems {
  if (!isSet(loadBalancer.flavor) || !isSet(loadBalancer.flavorID)) return;
  yield refuse(
    "field-conflict",
    ["endpoint", "loadBalancer", "flavorID"],
    "cannot be used with flavor",
    "Keep one of the two.",
  );
}

function* unusedSettings({ endpoint: { type, loadBalancer, vip } }: Spec): CheckProblems {
  const unused = (key: string): Problem =>
    warn("field-ignored", ["endpoint", key], `has no effect with type ${type}`, `Remove it, or set type to ${key}.`);
  if (type !== "loadBalancer" && Object.values(loadBalancer).some(isSet)) yield unused("loadBalancer");
  if (type !== "vip" && (vip.holder !== "kube-vip" || vip.image)) yield unused("vip");
}

export const endpointChecks: SpecCheck[] = [
  external,
  existingPort,
  fixedIP,
  floatingIP,
  singleNode,
  freePort,
  oneFlavor,
  unusedSettings,
];
