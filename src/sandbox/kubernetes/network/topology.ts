import { fixedUUID } from "../../ids.ts";
import type { FloatingIP, Port, Router, SecurityGroupRule } from "../../neutron/records.ts";
import type { State } from "../../state.ts";
import { groupBy } from "../objects.ts";

/** The cloud's wiring at one moment. Each index is made when it is first needed. */
export class Topology {
  readonly state: State;
  #byDevice?: Map<string, Port[]>;
  #byAddress?: Map<string, { port: Port }[]>;
  #byID?: Map<string, Port>;
  #interfaces?: Map<string, Port[]>;
  #sharing?: Port[];
  #rules?: Map<string, SecurityGroupRule[]>;

  constructor(state: State) {
    this.state = state;
  }

  portsOf(deviceID: string): Port[] {
    this.#byDevice ??= groupBy(this.state.ports, (port) => port.device_id);
    return this.#byDevice.get(deviceID) ?? [];
  }

  /** On any network. */
  portsWith(address: string): Port[] {
    this.#byAddress ??= groupBy(
      this.state.ports.flatMap((port) => port.fixed_ips.map(({ ip_address }) => ({ port, ip_address }))),
      ({ ip_address }) => ip_address,
    );
    return this.#byAddress.get(address)?.map(({ port }) => port) ?? [];
  }

  portAt(networkID: string, address: string): Port | undefined {
    return this.portsWith(address).find((port) => port.network_id === networkID);
  }

  /** Those that may answer for an address that is not their own. */
  sharingPorts(): Port[] {
    this.#sharing ??= this.state.ports.filter(
      (port) => !port.port_security_enabled || port.allowed_address_pairs.length > 0,
    );
    return this.#sharing;
  }

  rulesOf(port: Port): SecurityGroupRule[] {
    this.#rules ??= groupBy(this.state.securityGroupRules, (rule) => rule.security_group_id);
    return port.security_groups.flatMap((id) => this.#rules?.get(id) ?? []);
  }

  routersOn(networkID: string): Router[] {
    this.#interfaces ??= groupBy(
      this.state.ports.filter((port) => port.device_owner.startsWith("network:router_interface")),
      (port) => port.network_id,
    );
    const ids = this.#interfaces.get(networkID)?.map((port) => port.device_id) ?? [];
    return this.state.routers.filter((router) => router.admin_state_up && ids.includes(router.id));
  }

  /** Only such a router answers ARP for the address of an OVN balancer. */
  hasRouterAsGateway(subnetID: string): boolean {
    const subnet = this.state.subnets.find(({ id }) => id === subnetID);
    const interfaces = this.routersOn(subnet?.network_id ?? "").flatMap((router) => this.portsOf(router.id));
    return interfaces
      .flatMap((port) => port.fixed_ips)
      .some((ip) => ip.subnet_id === subnetID && ip.ip_address === (subnet?.gateway_ip ?? ip.ip_address));
  }

  /** The network itself, and those that share a router with it. */
  neighboursOf(networkID: string): string[] {
    const interfaces = this.routersOn(networkID).flatMap((router) => this.portsOf(router.id));
    const inner = interfaces.filter((port) => port.device_owner !== "network:router_gateway");
    return [...new Set([networkID, ...inner.map((port) => port.network_id)])];
  }

  /** Whether the operator routes the network to the world outside. Those that a cloud starts with have fixed ids. */
  isProvider(networkID: string): boolean {
    const network = this.state.networks.find(({ id }) => id === networkID);
    if (!network) return false;
    if (network["router:external"] || network.shared) return true;
    const subnets = this.state.subnets.filter((subnet) => subnet.network_id === networkID);
    return subnets.some(({ cidr }) => fixedUUID(`network ${network.name} ${cidr}`) === networkID);
  }

  /** The port behind a floating IP, if a router joins the two. */
  portBehind({ port_id, floating_network_id }: FloatingIP): Port | undefined {
    this.#byID ??= new Map(this.state.ports.map((port) => [port.id, port]));
    const port = this.#byID.get(port_id ?? "");
    const routers = port ? this.routersOn(port.network_id) : [];
    return routers.some((router) => router.external_gateway_info?.network_id === floating_network_id)
      ? port
      : undefined;
  }
}

export const holds = (port: Port, address: string): boolean => port.fixed_ips.some((ip) => ip.ip_address === address);
