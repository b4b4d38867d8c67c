import { z } from "zod";
import { byId, discard } from "../cloud.ts";
import { refuse } from "../http/api.ts";
import { fieldFilter } from "../http/lists.ts";
import { allocate } from "./allocation.ts";
import { blankPort } from "./blank-port.ts";
import {
  type Actor,
  add,
  address,
  addressOrCIDR,
  find,
  forbid,
  has,
  type Kind,
  owns,
  parse,
  renamed,
  revise,
  text,
  uuid,
} from "./kind.ts";
import { networks } from "./networks.ts";
import type { FixedIP, Network, Port } from "./records.ts";
import { defaultGroup, securityGroups } from "./security-groups.ts";

const MOST_PAIRS = 10;
const ROUTER_OWNERS = ["network:router_interface", "network:router_gateway", "network:floatingip"];

const updateSchema = z
  .strictObject({
    ...renamed,
    admin_state_up: z.boolean(),
    device_id: text,
    device_owner: text,
    fixed_ips: z.array(z.strictObject({ subnet_id: uuid, ip_address: address }).partial()),
    security_groups: z.array(uuid),
    allowed_address_pairs: z.array(z.strictObject({ ip_address: addressOrCIDR, mac_address: z.mac().optional() })),
    port_security_enabled: z.boolean(),
    "binding:vnic_type": z.enum(
      ["normal", "direct", "direct-physical", "macvtap", "baremetal", "virtio-forwarder", "vdpa"],
      "is not a valid vNIC type",
    ),
  })
  .partial();
// Tags are accepted and then lost, as they are without Neutron's optional driver for them.
const createSchema = updateSchema.extend({
  network_id: uuid,
  mac_address: z.mac().optional(),
  tags: z.array(text).optional(),
});
type Fields = z.infer<typeof updateSchema>;

export const ports: Kind<Port> = {
  key: "port",
  filters: [
    "name",
    "network_id",
    "status",
    "admin_state_up",
    "mac_address",
    "device_id",
    "device_owner",
    "security_groups",
  ],
  specialFilters: {
    // fixed_ips=ip_address=10.0.0.5&fixed_ips=subnet_id=...
    fixed_ips(terms) {
      const matches = fieldFilter(new URLSearchParams(terms.join("&")), ["ip_address", "subnet_id"]);
      return (port) => port.fixed_ips.some(matches);
    },
  },
  records: (state) => state.ports,
  notFound: (id) => refuse(404, `Port ${id} could not be found.`, "PortNotFound"),
  shared: (actor, port) => byId(actor.state.networks, port.network_id)?.project_id === actor.project,

  create(actor, body) {
    const { network_id, mac_address, tags: _, ...fields } = parse(createSchema, body);
    const network = find(actor, networks, network_id);
    if (!network.shared && !owns(actor, network)) {
      refuse(403, `Tenant ${actor.project} not allowed to create port on this network`);
    }
    if (mac_address && !owns(actor, network)) forbid("(rule:create_port and rule:create_port:mac_address)");
    checkPolicy(actor, network, "create", fields);
    const trusted = fields.device_owner?.startsWith("network:") ?? false;
    const secured = !trusted && (fields.port_security_enabled ?? network.port_security_enabled);
    const blank: Port = {
      ...blankPort(actor, network_id),
      ...(mac_address && { mac_address }),
      security_groups:
        secured && !fields.security_groups && has(actor, "security-group") ? [defaultGroup(actor).id] : [],
      port_security_enabled: secured,
    };
    const port = changed(actor, blank, fields);
    return add(actor.state.ports, { ...port, fixed_ips: allocate(actor.state, port, fields.fixed_ips) });
  },

  update(actor, port, body) {
    const fields = parse(updateSchema, body);
    checkPolicy(actor, find(actor, networks, port.network_id), "update", fields);
    const next = changed(actor, port, fields);
    if (fields.fixed_ips)
      next.fixed_ips = allocate(
        actor.state,
        next,
        fields.fixed_ips.map((wish) => kept(port, wish)),
      );
    revise(actor.cloud, port, next);
  },

  remove(actor, port) {
    const { id, device_owner } = port;
    const { state, cloud } = actor;
    if (!actor.admin && ROUTER_OWNERS.includes(device_owner)) {
      refuse(
        409,
        `Port ${id} cannot be deleted directly via the port API: has device owner ${device_owner}.`,
        "ServicePortInUse",
      );
    }
    for (const trunk of state.trunks) {
      if (trunk.port_id === id)
        refuse(409, `Port ${id} is currently a parent port for trunk ${trunk.id}.`, "PortInUseAsTrunkParent");
      if (trunk.sub_ports.some(({ port_id }) => port_id === id)) {
        refuse(409, `Port ${id} is currently a subport for trunk ${trunk.id}.`, "PortInUseAsSubPort");
      }
    }
    for (const floating of state.floatingIPs.filter(({ port_id }) => port_id === id)) {
      revise(cloud, floating, { port_id: null, fixed_ip_address: null, router_id: null, status: "DOWN" });
    }
    discard(state.ports, (other) => other === port);
  },
};

/** Naming only a subnet keeps the address that the port has there. */
function kept(port: Port, wish: Partial<FixedIP>): Partial<FixedIP> {
  return wish.ip_address ? wish : (port.fixed_ips.find(({ subnet_id }) => subnet_id === wish.subnet_id) ?? wish);
}

/** On another project's network, a port may not choose what it sends from. */
function checkPolicy(actor: Actor, network: Network, action: "create" | "update", fields: Fields): void {
  if (owns(actor, network)) return;
  const rule = `rule:${action}_port`;
  const deny = (attribute: string): never => forbid(`(${rule} and ${rule}:${attribute})`);
  const denyAddress = (attribute: string): never =>
    forbid(`(${rule} and (${rule}:${attribute} and (${rule}:${attribute}:ip_address)))`);
  if (fields.fixed_ips?.some((wish) => wish.ip_address)) denyAddress("fixed_ips");
  if (fields.allowed_address_pairs?.length) denyAddress("allowed_address_pairs");
  if (fields.allowed_address_pairs) deny("allowed_address_pairs");
  if (fields.port_security_enabled !== undefined) deny("port_security_enabled");
  if (fields.device_owner?.startsWith("network:")) deny("device_owner");
}

/** The port as it would be with these fields, its addresses aside. */
function changed(actor: Actor, port: Port, { fixed_ips: _, allowed_address_pairs: pairs, ...fields }: Fields): Port {
  const next = { ...port, ...fields };
  for (const id of fields.security_groups ?? []) find(actor, securityGroups, id);
  next.security_groups = [...new Set(next.security_groups)];
  if (pairs) {
    if (pairs.length > MOST_PAIRS) {
      refuse(
        400,
        `The number of allowed address pair exceeds the maximum ${MOST_PAIRS}.`,
        "AllowedAddressPairExhausted",
      );
    }
    next.allowed_address_pairs = pairs.map((pair) => ({ mac_address: port.mac_address, ...pair }));
    const keys = next.allowed_address_pairs.map(
      (pair) => `mac_address ${pair.mac_address} ip_address ${pair.ip_address}`,
    );
    const twice = keys.find((key, index) => keys.indexOf(key) !== index);
    if (twice) refuse(400, `Request contains duplicate address pair: ${twice}.`, "DuplicateAddressPairInRequest");
  }
  if (next.port_security_enabled) return next;
  if (next.allowed_address_pairs.length > 0) {
    refuse(
      409,
      "Port Security must be enabled in order to have allowed address pairs on a port.",
      "AddressPairAndPortSecurityRequired",
    );
  }
  if (fields.security_groups?.length) {
    refuse(
      400,
      "Port security must be enabled and port must have an IP address in order to use security groups.",
      "PortSecurityAndIPRequiredForSecurityGroups",
    );
  }
  if (next.security_groups.length > 0) {
    refuse(
      409,
      "Port has security group associated. Cannot disable port security or IP address until security group is removed.",
      "PortSecurityPortHasSecurityGroup",
    );
  }
  return next;
}
