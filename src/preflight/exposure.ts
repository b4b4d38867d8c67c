// Says who can reach each port that no list of ranges guards. Pure.

import { listed } from "../base/listed.ts";
import { note, type Problem, warning } from "../base/problems.ts";
import { bastionCallers } from "../blueprint/firewall.ts";
import type { Resolved, ResolvedNetwork } from "../blueprint/resolved.ts";

const API_LIST = ["spec", "endpoint", "allowedCIDRs"];

export function checkExposure(resolved: Pick<Resolved, "spec" | "network" | "endpoint">): Problem[] {
  return [...apiExposure(resolved), ...bastionExposure(resolved)];
}

function apiExposure({ spec, network, endpoint }: Pick<Resolved, "spec" | "network" | "endpoint">): Problem[] {
  const { type, host, port, allowedCIDRs } = spec.endpoint;
  const api = `The Kubernetes API (TCP ${port})`;
  if (allowedCIDRs) {
    if (type !== "loadBalancer" || !network.shared) return [];
    const message = `${api} also admits ${listed(network.cidrs)}, which the load balancer connects from, and where other projects have addresses.`;
    const hint = "To avoid this, give the cluster its own network, or use endpoint.type vip.";
    return [note("api-open", message, { hint, path: API_LIST })];
  }
  const callers =
    type === "external"
      ? `anyone who can reach ${host} or the control-plane machines`
      : outsiders(network, endpoint.floating.type !== "none");
  const hint = "List who may reach it in spec.endpoint.allowedCIDRs.";
  return callers ? [warning("api-open", `${api} is open to ${callers}.`, { hint, path: API_LIST })] : [];
}

function bastionExposure({ spec, network }: Pick<Resolved, "spec" | "network">): Problem[] {
  const callers =
    spec.bastion && !spec.bastion.host && !bastionCallers(spec) && outsiders(network, Boolean(network.external));
  const hint =
    "List who may reach it in spec.endpoint.allowedCIDRs, or for the bastion alone in spec.bastion.allowedCIDRs.";
  const path = ["spec", "bastion"];
  return callers ? [warning("bastion-open", `The bastion's SSH (TCP 22) is open to ${callers}.`, { hint, path })] : [];
}

/** Who, beyond the project, can reach an address on the nodes' network. */
function outsiders({ external, existing, shared }: ResolvedNetwork, hasFloatingIP: boolean): string | undefined {
  if (hasFloatingIP) return `anyone who can reach the external network${external ? ` ${external.name}` : ""}`;
  return shared ? `anyone who can reach the network ${existing?.network.name}, other projects included` : undefined;
}
