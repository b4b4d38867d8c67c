import { contains, familyOf } from "../base/addresses.ts";
import { given, want } from "../engine/graph.ts";
import type { Resource } from "../engine/kind.ts";
import { network } from "../resources/network.ts";
import { router, routerInterface } from "../resources/router.ts";
import type { CloudGet, CloudInput, CloudWanted } from "../resources/scope.ts";
import { subnet } from "../resources/subnet.ts";
import { prefixOf } from "./names.ts";
import type { Resolved } from "./resolved.ts";

export interface NetworkPart {
  wanted: CloudWanted[];
  /** The network and its subnets: what a port needs. */
  inputs: CloudInput<Resource>[];
  /** What must be there before anything can leave the network. */
  routes: CloudWanted[];
  /** Whether its ports can have security groups. */
  filtered: boolean;
  /** Where a port goes. The subnets are IPv4 first. */
  place(get: CloudGet): { networkID: string; subnetIDs: string[] };
}

export function networkPart(resolved: Resolved): NetworkPart {
  const { existing } = resolved.network;
  const { wanted, base, subnets, routes } = existing
    ? { wanted: [], routes: [], base: given(existing.network), subnets: existing.subnets.map(given) }
    : ownNetwork(resolved);
  return {
    wanted,
    routes,
    inputs: [base, ...subnets],
    filtered: existing?.network.port_security_enabled !== false,
    place: (get) => ({ networkID: get<Resource>(base).id, subnetIDs: subnets.map((each) => get<Resource>(each).id) }),
  };
}

interface OwnNetwork extends Pick<NetworkPart, "wanted" | "routes"> {
  base: CloudWanted;
  subnets: CloudWanted[];
}

function ownNetwork({ name: clusterName, spec, tags, endpoint, network: { cidrs, external } }: Resolved): OwnNetwork {
  const name = prefixOf(clusterName);
  const base = want(network, { name, key: "network", spec: () => ({ name, mtu: spec.network.mtu, tags }) });
  const subnets = cidrs.map((cidr) => {
    const key = `ipv${familyOf(cidr)}`;
    const dns = spec.network.dns.filter((server) => familyOf(server) === familyOf(cidr));
    const reserved =
      key === "ipv4" && endpoint.address && contains(cidr, endpoint.address) ? endpoint.address : undefined;
    return want(subnet, {
      name: `${name}-${key}`,
      key,
      summary: cidr,
      needs: [base],
      spec: (get) => ({ name: `${name}-${key}`, networkID: get(base).id, cidr, dns, reserved, tags }),
    });
  });
  if (!external) return { base, subnets, routes: [], wanted: [base, ...subnets] };

  const gateway = want(router, {
    name,
    key: "router",
    summary: `to ${external.name}`,
    spec: () => ({ name, externalNetworkID: external.id, tags }),
  });
  const routes = subnets.map((on) =>
    want(routerInterface, {
      name: on.name,
      key: on.key,
      needs: [gateway, on],
      spec: (get) => ({ name: on.name, role: on.key, routerID: get(gateway).id, subnetID: get(on).id }),
    }),
  );
  return { base, subnets, routes, wanted: [base, ...subnets, gateway, ...routes] };
}
