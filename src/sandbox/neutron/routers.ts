import { z } from "zod";
import { overlap } from "../addresses.ts";
import { byId, discard } from "../cloud.ts";
import { type Call, ok, type Reply, type Routes, refuse } from "../http/api.ts";
import type { State } from "../state.ts";
import { changeable } from "./collection.ts";
import {
  type Actor,
  add,
  asAdmin,
  find,
  forbid,
  type Kind,
  named,
  newRecord,
  owns,
  parse,
  renamed,
  revise,
  routesSchema,
  uuid,
} from "./kind.ts";
import { networks } from "./networks.ts";
import { ports } from "./ports.ts";
import type { Port, Router, Subnet } from "./records.ts";
import { isOn, subnets } from "./subnets.ts";

const INTERFACE = "network:router_interface";
const GATEWAY = "network:router_gateway";

const gateway = z
  .strictObject({ network_id: uuid, enable_snat: z.boolean(), external_fixed_ips: z.array(z.unknown()) })
  .partial()
  .nullable();
const createSchema = z.strictObject({
  ...named,
  admin_state_up: z.boolean().default(true),
  external_gateway_info: gateway.optional(),
});
const updateSchema = z
  .strictObject({ ...renamed, admin_state_up: z.boolean(), external_gateway_info: gateway, routes: routesSchema })
  .partial();
const interfaceSchema = z.object({ subnet_id: uuid, port_id: uuid }).partial();

const badRequest = (reason: string): never => refuse(400, `Bad router request: ${reason}.`, "BadRequest");

export const interfacesOf = (state: State, router: Router): Port[] =>
  state.ports.filter((port) => port.device_id === router.id && port.device_owner === INTERFACE);

export const routers: Kind<Router> = {
  key: "router",
  extension: "router",
  filters: ["name", "status", "admin_state_up"],
  records: (state) => state.routers,
  notFound: (id) => refuse(404, `Router ${id} could not be found`, "RouterNotFound"),

  create(actor, body) {
    const { external_gateway_info: wanted, ...fields } = parse(createSchema, body);
    const router: Router = {
      ...newRecord(actor),
      ...fields,
      status: "ACTIVE",
      routes: [],
      external_gateway_info: null,
    };
    if (wanted) setGateway(actor, router, wanted, "create");
    return add(actor.state.routers, router);
  },

  update(actor, router, body) {
    const { external_gateway_info: wanted, ...changes } = parse(updateSchema, body);
    if (wanted !== undefined) setGateway(actor, router, wanted, "update");
    revise(actor.cloud, router, changes);
  },

  remove(actor, router) {
    const { state, cloud } = actor;
    if (cloud.profile.ovnRouting) setGateway(actor, router, null, "update");
    if (interfacesOf(state, router).length > 0) refuse(409, `Router ${router.id} still has ports`, "RouterInUse");
    discard(state.ports, (port) => port.device_id === router.id && port.device_owner === GATEWAY);
    discard(state.routers, (other) => other === router);
  },
};

function setGateway(actor: Actor, router: Router, wanted: z.infer<typeof gateway>, action: string): void {
  const { state, cloud } = actor;
  const network_id = wanted?.network_id;
  const rule = `rule:${action}_router`;
  if (wanted?.enable_snat !== undefined) forbid(`(${rule} and ${rule}:external_gateway_info:enable_snat)`);
  if (wanted?.external_fixed_ips) forbid(`(${rule} and ${rule}:external_gateway_info:external_fixed_ips)`);
  if (network_id === router.external_gateway_info?.network_id) return;
  if (network_id && !find(actor, networks, network_id)["router:external"])
    badRequest(`Network ${network_id} is not an external network`);
  if (state.floatingIPs.some(({ router_id }) => router_id === router.id)) {
    refuse(
      409,
      `Gateway cannot be updated for router ${router.id}, since a gateway to external network ${router.external_gateway_info?.network_id} is required by one or more floating IPs.`,
      "RouterExternalGatewayInUseByFloatingIp",
    );
  }
  const port = network_id
    ? ports.create(asAdmin(cloud, ""), { network_id, device_id: router.id, device_owner: GATEWAY })
    : undefined;
  discard(state.ports, (old) => old !== port && old.device_id === router.id && old.device_owner === GATEWAY);
  router.external_gateway_info = port
    ? { network_id: port.network_id, enable_snat: true, external_fixed_ips: port.fixed_ips }
    : null;
}

function checkJoinable({ state, cloud }: Call, router: Router, subnet: Subnet): void {
  for (const { subnet_id } of interfacesOf(state, router).flatMap((port) => port.fixed_ips)) {
    if (subnet_id === subnet.id && !cloud.profile.ovnRouting)
      badRequest(`Router already has a port on subnet ${subnet.id}`);
    const other = byId(state.subnets, subnet_id);
    if (other && overlap(other.cidr, subnet.cidr)) {
      badRequest(`Cidr ${subnet.cidr} of subnet ${subnet.id} overlaps with cidr ${other.cidr} of subnet ${other.id}`);
    }
  }
}

function portOnSubnet(call: Call, router: Router, subnet: Subnet): Port {
  if (!owns(call, subnet))
    badRequest(`Cannot add interface to router because subnet ${subnet.id} is not owned by project making the request`);
  if (!subnet.gateway_ip) badRequest("Subnet for router interface must have a gateway IP");
  checkJoinable(call, router, subnet);
  return ports.create(asAdmin(call.cloud, router.project_id), {
    network_id: subnet.network_id,
    fixed_ips: [{ subnet_id: subnet.id, ip_address: subnet.gateway_ip }],
    device_owner: INTERFACE,
  });
}

function freePort(call: Call, router: Router, port: Port): Port {
  if (port.device_id) {
    refuse(
      409,
      `Unable to complete operation on port ${port.id} for network ${port.network_id}. Port already has an attached device ${port.device_id}.`,
      "PortInUse",
    );
  }
  for (const { subnet_id } of port.fixed_ips) checkJoinable(call, router, find(call, subnets, subnet_id));
  return port;
}

function interfaceReply(router: Router, port: Port): Reply {
  const subnet_ids = port.fixed_ips.map(({ subnet_id }) => subnet_id);
  const { id, project_id } = router;
  return ok({
    id,
    tenant_id: project_id,
    port_id: port.id,
    network_id: port.network_id,
    subnet_id: subnet_ids[0],
    subnet_ids,
  });
}

export const interfaceRoutes: Routes = {
  "PUT /:id/add_router_interface"(call) {
    const router = changeable(call, routers, "update");
    const { subnet_id, port_id } = parse(interfaceSchema, call.body);
    if (subnet_id && port_id) badRequest("Cannot specify both subnet-id and port-id");
    const port = subnet_id
      ? portOnSubnet(call, router, find(call, subnets, subnet_id))
      : freePort(
          call,
          router,
          find(call, ports, port_id ?? badRequest("Either subnet_id or port_id must be specified")),
        );
    revise(call.cloud, port, { device_id: router.id, device_owner: INTERFACE, status: "ACTIVE" });
    revise(call.cloud, router);
    return interfaceReply(router, port);
  },

  "PUT /:id/remove_router_interface"(call) {
    const { state } = call;
    const router = changeable(call, routers, "update");
    const { subnet_id, port_id } = parse(interfaceSchema, call.body);
    const interfaces = interfacesOf(state, router);
    const onSubnet = ({ id }: Subnet): Port =>
      interfaces.find((port) => isOn(port, id)) ??
      refuse(404, `Router ${router.id} has no interface on subnet ${id}`, "RouterInterfaceNotFoundForSubnet");
    const port = port_id
      ? (byId(interfaces, port_id) ??
        refuse(404, `Router ${router.id} does not have an interface with id ${port_id}`, "RouterInterfaceNotFound"))
      : onSubnet(find(call, subnets, subnet_id ?? badRequest("Either subnet_id or port_id must be specified")));
    for (const { id, cidr } of state.subnets.filter((subnet) => isOn(port, subnet.id))) {
      if (router.routes.some(({ nexthop }) => overlap(cidr, nexthop))) {
        refuse(
          409,
          `Router interface for subnet ${id} on router ${router.id} cannot be deleted, as it is required by one or more routes.`,
          "RouterInterfaceInUseByRoute",
        );
      }
      if (
        state.floatingIPs.some(
          (ip) => ip.router_id === router.id && ip.fixed_ip_address && overlap(cidr, ip.fixed_ip_address),
        )
      ) {
        refuse(
          409,
          `Router interface for subnet ${id} on router ${router.id} cannot be deleted, as it is required by one or more floating IPs.`,
          "RouterInterfaceInUseByFloatingIP",
        );
      }
    }
    discard(state.ports, (other) => other === port);
    revise(call.cloud, router);
    return interfaceReply(router, port);
  },
};
