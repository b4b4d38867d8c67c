import { overlap } from "../addresses.ts";
import { byId, schedule } from "../cloud.ts";
import { type Call, Refusal, refuse, unwrap } from "../http/api.ts";
import { asAdmin, sees } from "../neutron/kind.ts";
import { networks } from "../neutron/networks.ts";
import { ports } from "../neutron/ports.ts";
import { add, atomically, FORBIDDEN, find, partsOf } from "./family.ts";
import { addListener, addPool, invalid, subnetOf } from "./parts.ts";
import type { LoadBalancer } from "./records.ts";
import { type NewBalancer, newBalancer, parse } from "./schemas.ts";

type VIP = Pick<LoadBalancer, "vip_address" | "vip_port_id" | "vip_subnet_id" | "vip_network_id">;

export function createBalancer(call: Call): LoadBalancer {
  const { cloud, state } = call;
  const { listeners = [], pools = [], project_id, ...fields } = parse(newBalancer, unwrap(call.body, "loadbalancer"));
  const provider = fields.provider ?? cloud.profile.defaultProvider ?? cloud.profile.providers[0] ?? "";
  if (project_id && project_id !== call.project) refuse(403, FORBIDDEN);
  if (!cloud.profile.providers.includes(provider)) refuse(400, `Provider '${provider}' is not enabled.`);
  if (provider === "ovn" && (fields.flavor_id || fields.availability_zone)) {
    refuse(
      501,
      "Provider 'ovn' does not support a requested action: This provider does not support flavors or availability zones.",
    );
  }
  const vip = fields.vip_port_id ? onPort(call, fields.vip_port_id, fields) : onNetwork(call, fields);
  // The OVN provider makes a port even when it is given one, and so finds that one's address taken.
  const hidden = { owns_port: provider === "ovn" || !vip.vip_port_id, source_address: null };

  const balancer = atomically(state, () => {
    const made = add(call, "load_balancer", {
      description: "",
      flavor_id: null,
      availability_zone: null,
      ...fields,
      ...vip,
      provider,
      hidden,
    });
    // The port comes first and is not Octavia's to roll back: a request refused after this point leaks it.
    if (hidden.owns_port) allocatePort(call, made);
    if ([...pools, ...listeners.map((each) => each.default_pool)].some((pool) => pool && !pool.name)) {
      invalid("Pools must be named when creating a fully populated loadbalancer.");
    }
    for (const pool of pools) addPool(call, made, pool);
    for (const listener of listeners) addListener(call, made, listener);
    return made;
  });
  const action = cloud.mishaps.balancerFails(balancer.name) ? "balancer.fail" : "balancer.activate";
  schedule(cloud, cloud.delays.balancer, { action, id: balancer.id });
  return balancer;
}

function onPort(call: Call, id: string, { vip_subnet_id, vip_address }: NewBalancer): VIP {
  const port = byId(call.state.ports, id);
  if (!port || !sees(call, ports, port)) refuse(400, `Port ${id} not found.`);
  if (port.device_id) invalid(`Port ${id} is already used by device ${port.device_id} `);
  if (!vip_subnet_id && !vip_address && port.fixed_ips.length !== 1) {
    invalid("VIP port's subnet could not be determined. Please specify either a VIP subnet or address.");
  }
  const ip =
    port.fixed_ips.find((each) =>
      vip_subnet_id ? each.subnet_id === vip_subnet_id : each.ip_address === (vip_address ?? each.ip_address),
    ) ??
    invalid(
      vip_subnet_id
        ? "No VIP address found on the specified VIP port within the specified subnet."
        : "Specified VIP address not found on the specified VIP port.",
    );
  return { vip_port_id: id, vip_network_id: port.network_id, vip_subnet_id: ip.subnet_id, vip_address: ip.ip_address };
}

function onNetwork(call: Call, { vip_subnet_id, vip_network_id, vip_address = "" }: NewBalancer): VIP {
  if (!vip_subnet_id && !vip_network_id)
    invalid("VIP must contain one of: vip_port_id, vip_network_id, vip_subnet_id.");
  const network = byId(call.state.networks, vip_network_id);
  if (vip_network_id && !(network && sees(call, networks, network)))
    refuse(400, `Network ${vip_network_id} not found.`);
  const fitting = call.state.subnets
    .filter((each) => each.network_id === vip_network_id && (!vip_address || overlap(each.cidr, vip_address)))
    .sort((a, b) => a.ip_version - b.ip_version);
  const subnet = vip_subnet_id
    ? subnetOf(call, vip_subnet_id)
    : (fitting[0] ?? invalid("Supplied network does not contain a subnet."));
  if (network && subnet.network_id !== network.id) refuse(400, `Subnet ${subnet.id} not found.`);
  return { vip_port_id: "", vip_network_id: subnet.network_id, vip_subnet_id: subnet.id, vip_address };
}

/** Octavia makes the port with its own rights, so it may choose an address even on another project's network. */
function allocatePort({ cloud, project }: Call, balancer: LoadBalancer): void {
  const { id, provider, vip_address, vip_subnet_id: subnet_id } = balancer;
  const identity =
    provider === "ovn"
      ? { name: `ovn-lb-vip-${id}` }
      : { name: `octavia-lb-${id}`, device_id: `lb-${id}`, device_owner: "Octavia", admin_state_up: false };
  const fixed_ips = [{ subnet_id, ...(vip_address && { ip_address: vip_address }) }];
  try {
    const port = ports.create(asAdmin(cloud, project), { ...identity, network_id: balancer.vip_network_id, fixed_ips });
    balancer.vip_port_id = port.id;
    balancer.vip_address = port.fixed_ips[0]?.ip_address ?? "";
  } catch (error) {
    if (error instanceof Refusal) refuse(500, `Provider '${provider}' reports error: ${error.message}`);
    throw error;
  }
}

export function deleteBalancer(call: Call): void {
  const { cloud, state, query } = call;
  const balancer = find(call, "load_balancer", call.params.id);
  const { id, name, provisioning_status: status } = balancer;
  if (partsOf(state, balancer).length > 0 && !/^(true|1)$/i.test(query.get("cascade") ?? "")) {
    invalid(`Cannot delete Load Balancer ${id} - it has children`);
  }
  if (status !== "ACTIVE" && status !== "ERROR") refuse(409, `Invalid state ${status} of loadbalancer resource ${id}`);
  balancer.provisioning_status = "PENDING_DELETE";
  schedule(cloud, cloud.mishaps.balancerDeleteTime(name) ?? cloud.delays.change, { action: "balancer.delete", id });
}
