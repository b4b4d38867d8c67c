import { z } from "zod";
import { discard } from "../cloud.ts";
import { refuse } from "../http/api.ts";
import { blankPort } from "./blank-port.ts";
import { type Actor, add, forbid, type Kind, named, newRecord, parse, renamed, revise } from "./kind.ts";
import type { Network, Port } from "./records.ts";

/** What VXLAN or Geneve leaves of 1500 bytes. */
const tenantMTU = ({ cloud }: Actor): number => (cloud.profile.ovnRouting ? 1442 : 1450);

const mtu = z.number().int().min(68);
export const newNetwork = z.strictObject({
  ...named,
  admin_state_up: z.boolean().default(true),
  shared: z.boolean().default(false),
  "router:external": z.boolean().default(false),
  port_security_enabled: z.boolean().default(true),
  mtu: mtu.optional(),
});
const updateSchema = z
  .strictObject({ ...renamed, admin_state_up: z.boolean(), port_security_enabled: z.boolean(), mtu })
  .partial();

export const DHCP = "network:dhcp";
export const METADATA = "network:distributed";
/** Neutron's own, which hold neither a subnet nor a network. */
export const isServicePort = ({ device_owner }: Port): boolean => [DHCP, METADATA].includes(device_owner);

function checkMTU(actor: Actor, wanted: number | undefined): void {
  if (!actor.admin && wanted !== undefined && wanted > tenantMTU(actor)) {
    refuse(
      400,
      `Invalid input for operation: Requested MTU is too big, maximum is ${tenantMTU(actor)}.`,
      "InvalidInput",
    );
  }
}

function metadataPort(actor: Actor, { id }: Network): Port {
  return { ...blankPort(actor, id), device_owner: METADATA, device_id: `ovnmeta-${id}` };
}

export const networks: Kind<Network> = {
  key: "network",
  filters: ["name", "status", "admin_state_up", "shared", "router:external", "is_default", "mtu"],
  records: (state) => state.networks,
  notFound: (id) => refuse(404, `Network ${id} could not be found.`, "NetworkNotFound"),
  shared: (_, network) => network.shared || network["router:external"],
  derived: (state, { id }) => ({
    subnets: state.subnets.filter((subnet) => subnet.network_id === id).map((subnet) => subnet.id),
    availability_zones: [],
  }),

  create(actor, body) {
    const fields = parse(newNetwork, body);
    const allowed = actor.cloud.profile.tenantNetworks && !fields.shared && !fields["router:external"];
    if (!allowed && !actor.admin) forbid("rule:create_network");
    checkMTU(actor, fields.mtu);
    const network = add(actor.state.networks, {
      ...newRecord(actor),
      ...fields,
      mtu: fields.mtu ?? tenantMTU(actor),
      status: "ACTIVE",
    });
    if (actor.cloud.profile.ovnRouting) add(actor.state.ports, metadataPort(actor, network));
    return network;
  },

  update(actor, network, body) {
    const changes = parse(updateSchema, body);
    checkMTU(actor, changes.mtu);
    revise(actor.cloud, network, changes);
  },

  remove({ state }, { id }) {
    if (state.ports.some((port) => port.network_id === id && !isServicePort(port))) {
      refuse(
        409,
        `Unable to complete operation on network ${id}. There are one or more ports still in use on the network.`,
        "NetworkInUse",
      );
    }
    discard(state.ports, (port) => port.network_id === id);
    discard(state.subnets, (subnet) => subnet.network_id === id);
    discard(state.networks, (network) => network.id === id);
  },
};
