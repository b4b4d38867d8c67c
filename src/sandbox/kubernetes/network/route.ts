// Follows a TCP connection through the cloud's records. Nothing is ever dialled.
import { hostPort } from "../../../base/addresses.ts";
import { canonical, isAddress, overlap, versionOf } from "../../addresses.ts";
import type { Port } from "../../neutron/records.ts";
import type { LoadBalancer, Member } from "../../octavia/records.ts";
import { type DeclaredHost, isUp, type Machine, type World } from "../world.ts";
import { admits, type End, type Protocol } from "./firewall.ts";
import { isHealthy, type Service, serviceOn } from "./listeners.ts";
import { holds, type Topology } from "./topology.ts";

export interface Landing {
  machine: Machine;
  port: number;
  service: Service;
}

/** Where a connection ends, or why it does not. */
export type Outcome = Landing | string;

export interface Wiring {
  topology: Topology;
  world: World;
}

const firstLanding = (outcomes: Outcome[], otherwise: string): Outcome =>
  outcomes.find((outcome) => typeof outcome !== "string") ?? outcomes[0] ?? otherwise;

/** A connection from a caller of the proxy. */
export function fromCaller(wiring: Wiring, host: string, tcpPort: number): Outcome {
  const { callerAddress, insideNetwork } = wiring.world.settings;
  const target = lookUp(wiring, host, tcpPort);
  if (typeof target === "string" || "machine" in target) return target;
  const inside = wiring.topology.state.networks.filter(({ id, name }) => [true, id, name].includes(insideNetwork));
  return fromOutside(
    wiring,
    { address: callerAddress },
    target.address,
    tcpPort,
    inside.map(({ id }) => id),
  );
}

/** A connection that a machine opens. */
export function fromMachine(wiring: Wiring, machine: Machine, host: string, tcpPort: number): Outcome {
  const target = lookUp(wiring, host, tcpPort);
  if (typeof target === "string" || "machine" in target) return target;
  const outcomes = endsOf(wiring.topology, machine, target.address).map((end) =>
    fromPort(wiring, end, target.address, tcpPort),
  );
  return firstLanding(outcomes, "network is unreachable");
}

/** Whether the security groups of both machines let the one connect to the other's address. */
export function canReach(
  { topology }: Wiring,
  from: Machine,
  to: Machine,
  address: string,
  number: number,
  protocol: Protocol = "tcp",
): boolean {
  const target = topology.portsOf(to.id).find((port) => holds(port, address));
  if (!target) return false;
  return endsOf(topology, from, address).some(
    (end) =>
      (end.port.network_id === target.network_id ||
        topology.neighboursOf(end.port.network_id).includes(target.network_id)) &&
      admits(topology, end.port, "egress", { address, port: target }, number, protocol) &&
      admits(topology, target, "ingress", end, number, protocol),
  );
}

function endsOf(topology: Topology, machine: Machine, target: string): Required<End>[] {
  return topology.portsOf(machine.id).flatMap((port) => {
    const own = port.fixed_ips.find((ip) => versionOf(ip.ip_address) === versionOf(target));
    return own ? [{ address: own.ip_address, port }] : [];
  });
}

function lookUp(wiring: Wiring, host: string, tcpPort: number): Outcome | { address: string } {
  const declared = wiring.world.hosts.find((each) => each.host === host);
  if (declared && "cluster" in declared) return throughOutsider(wiring, declared, tcpPort);
  const address = declared?.address ?? host;
  return isAddress(address) ? { address: canonical(address) } : `no such host: ${host}`;
}

/** Something that the user runs, which forwards to a healthy control-plane machine of the cluster. */
function throughOutsider(
  { topology, world }: Wiring,
  { cluster, from }: Extract<DeclaredHost, { cluster: string }>,
  tcpPort: number,
): Outcome {
  const admitted = ({ id }: Machine): boolean =>
    !from || topology.portsOf(id).some((port) => admits(topology, port, "ingress", { address: from }, tcpPort));
  const named = (machine: Machine): unknown =>
    world.clusters[machine.cluster ?? ""]?.name ?? machine.userData.node?.documents.ClusterConfiguration?.clusterName;
  const machine = Object.values(world.machines).find(
    (each) => named(each) === cluster && isHealthy(world, each, tcpPort) && admitted(each),
  );
  return machine ? land(world, machine, tcpPort) : `no machine of ${cluster} answers`;
}

function fromPort(wiring: Wiring, source: Required<End>, address: string, tcpPort: number): Outcome {
  const { topology } = wiring;
  const near = networksWith(topology, address);
  const own = source.port.network_id;
  const network = near.includes(own) ? own : topology.neighboursOf(own).find((id) => near.includes(id));
  const port = network ? topology.portAt(network, address) : undefined;
  if (!admits(topology, source.port, "egress", { address, port }, tcpPort))
    return `no security group lets ${source.address} out`;
  if (network) return deliver(wiring, source, network, address, tcpPort);
  const seenAs = topology.isProvider(own) ? source.address : translated(topology, source.port);
  return seenAs ? fromOutside(wiring, { address: seenAs }, address, tcpPort, []) : "network is unreachable";
}

/** The address that a port has beyond its router. */
function translated(topology: Topology, port: Port): string | undefined {
  const floating = topology.state.floatingIPs.find((ip) => ip.port_id === port.id && topology.portBehind(ip));
  const gateway = topology.routersOn(port.network_id).find((router) => router.external_gateway_info?.enable_snat);
  return floating?.floating_ip_address ?? gateway?.external_gateway_info?.external_fixed_ips[0]?.ip_address;
}

/** A virtual address needs no port of its own. */
function networksWith(topology: Topology, address: string): string[] {
  const own = topology.portsWith(address);
  const allows = (port: Port): boolean => port.allowed_address_pairs.some((pair) => pair.ip_address === address);
  return (own.length > 0 ? own : topology.sharingPorts().filter(allows)).map((port) => port.network_id);
}

function fromOutside(wiring: Wiring, source: End, address: string, tcpPort: number, inside: string[]): Outcome {
  const { topology } = wiring;
  const floating = topology.state.floatingIPs.find((ip) => ip.floating_ip_address === address);
  if (floating) {
    const port = topology.portBehind(floating);
    if (!port || !floating.fixed_ip_address) return `the floating IP ${address} leads nowhere`;
    return deliver(wiring, source, port.network_id, floating.fixed_ip_address, tcpPort);
  }
  const networks = networksWith(topology, address).filter((id) => inside.includes(id) || topology.isProvider(id));
  return firstLanding(
    networks.map((id) => deliver(wiring, source, id, address, tcpPort)),
    `no route to ${address}`,
  );
}

/** The last hop, within one network. */
function deliver(wiring: Wiring, source: End, networkID: string, address: string, tcpPort: number): Outcome {
  const { topology, world } = wiring;
  const balancer = topology.state.loadBalancers.find(
    (each) => each.vip_address === address && each.vip_network_id === networkID,
  );
  if (balancer) return throughBalancer(wiring, source, balancer, tcpPort);
  const port = [...topology.portsWith(address), ...topology.sharingPorts()].find(
    (each) => each.network_id === networkID && answersFor(wiring, each, address),
  );
  const machine = world.machines[port?.device_id ?? ""];
  if (!port || !machine) return `nothing answers at ${address}`;
  if (admits(topology, port, "ingress", source, tcpPort)) return land(world, machine, tcpPort);
  return `no security group lets ${source.address} reach ${hostPort(address, tcpPort)}`;
}

/** A machine answers for its own addresses, and for a virtual one that it is set up and allowed to hold. */
function answersFor({ topology, world }: Wiring, port: Port, address: string): boolean {
  const machine = world.machines[port.device_id];
  if (!isUp(machine)) return false;
  if (holds(port, address)) return true;
  const { endpoint, controlPlane } = machine.userData.node ?? {};
  const floating = topology.state.floatingIPs.find((ip) => ip.floating_ip_address === endpoint?.host);
  const held = floating?.fixed_ip_address ?? endpoint?.host;
  if (!controlPlane?.holdsEndpoint || held !== address || !isHealthy(world, machine, controlPlane.port)) return false;
  return !port.port_security_enabled || port.allowed_address_pairs.some((pair) => overlap(pair.ip_address, address));
}

function land(world: World, machine: Machine, tcpPort: number): Outcome {
  const service = serviceOn(world, machine, tcpPort);
  return service ? { machine, port: tcpPort, service } : "connection refused";
}

/** A balancer goes on forwarding while it is being changed. */
const inService = (record: { provisioning_status: string; admin_state_up: boolean }): boolean =>
  record.admin_state_up && ["ACTIVE", "PENDING_UPDATE"].includes(record.provisioning_status);

function throughBalancer(wiring: Wiring, source: End, balancer: LoadBalancer, tcpPort: number): Outcome {
  const { state } = wiring.topology;
  if (!inService(balancer)) return `the load balancer is ${balancer.provisioning_status}`;
  if (balancer.provider === "ovn" && !wiring.topology.hasRouterAsGateway(balancer.vip_subnet_id))
    return `nothing answers at ${balancer.vip_address}`;
  const listener = state.listeners.find(
    (each) => each.loadbalancer_id === balancer.id && each.protocol_port === tcpPort && inService(each),
  );
  if (!listener) return "connection refused";
  if (listener.allowed_cidrs?.length && !listener.allowed_cidrs.some((cidr) => overlap(cidr, source.address))) {
    return `${source.address} is not among the listener's allowed ranges`;
  }
  const up = state.members.filter(
    (member) => member.pool_id === listener.default_pool_id && inService(member) && memberIsUp(wiring, member),
  );
  const outcomes = up.map((member) => toMember(wiring, balancer, member, source));
  return outcomes[0] ?? "the load balancer has no member that is up";
}

/** An amphora connects from its own address, while OVN keeps the client's. */
function toMember(wiring: Wiring, balancer: LoadBalancer, member: Member, client: End | undefined): Outcome {
  const { topology, world } = wiring;
  const networkID =
    topology.state.subnets.find(({ id }) => id === member.subnet_id)?.network_id ?? balancer.vip_network_id;
  const port = topology.portAt(networkID, member.address);
  const machine = world.machines[port?.device_id ?? ""];
  if (!port || !machine) return `nothing answers at ${member.address}`;
  const amphora = balancer.hidden.source_address;
  const source = amphora ? { address: amphora } : client;
  if (!source || admits(topology, port, "ingress", source, member.protocol_port))
    return land(world, machine, member.protocol_port);
  return `no security group lets ${source.address} reach ${hostPort(member.address, member.protocol_port)}`;
}

/** Whether the balancer's health check passes. */
export function memberIsUp(wiring: Wiring, member: Member): boolean {
  const { state } = wiring.topology;
  const pool = state.pools.find(({ id }) => id === member.pool_id);
  const balancer = state.loadBalancers.find(({ id }) => id === pool?.loadbalancer_id);
  const outcome = balancer && toMember(wiring, balancer, member, undefined);
  if (typeof outcome !== "object") return false;
  const monitor = state.healthMonitors.find(({ pool_id }) => pool_id === member.pool_id);
  return monitor?.type === "HTTPS"
    ? isHealthy(wiring.world, outcome.machine, member.protocol_port)
    : monitor?.type !== "HTTP";
}
