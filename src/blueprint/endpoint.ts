import { familyOf } from "../base/addresses.ts";
import { given, want } from "../engine/graph.ts";
import type { Resource } from "../engine/kind.ts";
import type { Port } from "../openstack/neutron.ts";
import { balancerPort } from "../resources/balancer-port.ts";
import { borrowedFloatingIP, borrowedPort } from "../resources/borrowed.ts";
import { type Address, floatingIP } from "../resources/floating-ip.ts";
import { isOVN } from "../resources/listener.ts";
import { loadBalancer } from "../resources/load-balancer.ts";
import { addressesOf, type PortGroups, port } from "../resources/port.ts";
import type { CloudGet, CloudInput, CloudWanted } from "../resources/scope.ts";
import { prefixOf } from "./names.ts";
import type { NetworkPart } from "./network.ts";
import type { Resolved, ResolvedPool } from "./resolved.ts";
import type { SecurityPart } from "./security.ts";

export interface EndpointPart {
  wanted: CloudWanted[];
  /** Holds the private address. Only an external endpoint has none. */
  port?: CloudWanted<Port>;
  floating?: CloudInput<Address>;
  /** Where nodes find the API. */
  host(get: CloudGet): string;
}

/** What the later parts of a blueprint build on. */
export interface Ground {
  resolved: Resolved;
  network: NetworkPart;
  security: SecurityPart;
}

export function endpointPart(ground: Ground): EndpointPart {
  const { type, host = "" } = ground.resolved.spec.endpoint;
  if (type === "external") return { wanted: [], host: () => host };
  const reserved = endpointPort(ground);
  const floating = floatingAddress(ground, reserved);
  return {
    wanted: floating && "kind" in floating ? [reserved, floating] : [reserved],
    port: reserved,
    floating,
    host: (get) => addressesOf(get(reserved))[0] ?? "",
  };
}

/** The security groups of a machine's port: Davit's own, and those of its pool. */
export function portGroupsOf(own: Resource[], pool?: ResolvedPool): PortGroups {
  const wanted = { ...Object.fromEntries(own.map(({ id, name }) => [id, name])), ...pool?.groups };
  const former = pool?.former?.securityGroups ?? {};
  return {
    securityGroups: Object.keys(wanted),
    formerGroups: Object.keys(former),
    groupNames: { ...former, ...wanted },
  };
}

function endpointPort({ resolved, network, security }: Ground): CloudWanted<Port> {
  const { existingPort, address } = resolved.endpoint;
  // Only with type node is this a machine's port. Otherwise the ports of whatever holds the address do the filtering.
  const isMachine = resolved.spec.endpoint.type === "node";
  const groups = isMachine && network.filtered ? [security.groups.controlPlane] : [];
  const pool = isMachine ? resolved.pools[0] : undefined;
  const filters = (get: CloudGet): PortGroups =>
    portGroupsOf(
      groups.map((group) => get(group)),
      pool,
    );
  if (existingPort) {
    return want(borrowedPort, {
      name: existingPort.name || existingPort.id,
      key: existingPort.id,
      summary: `uses the reserved ${addressesOf(existingPort)[0]}`,
      needs: groups,
      spec: (get) => ({ port: existingPort, ...filters(get) }),
    });
  }
  const name = `${prefixOf(resolved.name)}-api`;
  return want(isOVN(resolved.endpoint.provider) ? balancerPort : port, {
    name,
    key: "endpoint",
    summary: address ?? "any free address",
    needs: [...network.inputs, ...groups],
    spec(get) {
      const { networkID, subnetIDs } = network.place(get);
      return {
        name,
        role: "endpoint" as const,
        networkID,
        subnetIDs: isMachine ? subnetIDs : subnetIDs.slice(0, 1),
        address,
        ...filters(get),
        addressPairs: pool?.allowedAddressPairs ?? [],
        formerPairs: pool?.former?.allowedAddressPairs,
        tags: resolved.tags,
      };
    },
  });
}

function floatingAddress({ resolved, network }: Ground, on: CloudWanted<Port>): CloudInput<Address> | undefined {
  const { floating } = resolved.endpoint;
  const { external } = resolved.network;
  const needs = [on, ...network.routes];
  if (floating.type === "none") return undefined;
  if (floating.type === "own") {
    return want(floatingIP, {
      name: `${prefixOf(resolved.name)}-api`,
      key: "endpoint",
      summary: `from ${external?.name}`,
      needs,
      spec: (get) => ({
        role: "endpoint" as const,
        externalNetworkID: external?.id ?? "",
        portID: get(on).id,
        former: floating.former,
        tags: resolved.tags,
      }),
    });
  }
  const { address } = floating;
  if (floating.type === "attached") return given(address);
  return want(borrowedFloatingIP, { name: address.name, needs, spec: (get) => ({ address, portID: get(on).id }) });
}

/** `members` are the first ports of the control-plane machines that are to get traffic. */
export function balancerPart(
  { resolved, network }: Ground,
  endpoint: EndpointPart,
  members: { name: string; port: CloudInput<Port> }[],
): CloudWanted[] {
  const { type, port: apiPort, allowedCIDRs, loadBalancer: settings } = resolved.spec.endpoint;
  const { port: vip } = endpoint;
  if (type !== "loadBalancer" || !vip || resolved.leaveBalancer) return [];
  const name = `${prefixOf(resolved.name)}-api`;
  const { provider } = resolved.endpoint;
  // The listener's ranges bind the nodes too, and must be of its address's family.
  const admitted = allowedCIDRs ? [...new Set([...allowedCIDRs, ...resolved.network.cidrs])] : [];
  const balancer = want(loadBalancer, {
    name,
    key: "endpoint",
    summary: `${provider || "default provider"}, port ${apiPort}${allowedCIDRs?.length ? `, from ${allowedCIDRs.join(", ")}` : ""}`,
    needs: [...network.inputs, vip, ...members.map((member) => member.port)],
    spec: (get) => ({
      name,
      provider,
      port: apiPort,
      vipPortID: get(vip).id,
      subnetID: network.place(get).subnetIDs[0] ?? "",
      allowedCIDRs: admitted.filter((cidr) => familyOf(cidr) === 4),
      members: members.map((member) => ({ name: member.name, address: addressesOf(get(member.port))[0] ?? "" })),
      flavorID: resolved.endpoint.flavorID,
      zone: settings.zone,
      tags: resolved.tags.wanted,
    }),
  });
  return [balancer];
}
