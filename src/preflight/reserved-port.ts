import { isIP } from "node:net";
import { error } from "../base/problems.ts";
import type { Port } from "../openstack/neutron.ts";
import { borrowerOf } from "../resources/borrowed.ts";
import { listBalancers } from "../resources/load-balancer.ts";
import { addressesOf } from "../resources/port.ts";
import type { Ref } from "../spec/fields.ts";
import type { EndpointQuestion } from "./endpoint.ts";
import { type Inquiry, resolveRef } from "./refs.ts";

/** There is no fallback to another address: whoever reserved this one has built on it. */
export async function resolveReservedPort(
  inquiry: Inquiry,
  { id, network, held }: EndpointQuestion,
  ref: Ref,
): Promise<Port | undefined> {
  const { os, problems } = inquiry;
  const path = ["spec", "endpoint", "existingPort"];
  const [subnet] = network.existing?.subnets ?? [];
  let port: Port | undefined;
  if (typeof ref === "string" && isIP(ref)) {
    const all = (await os.neutron.ports.list({ fixed_ips: `ip_address=${ref}` })).filter((each) =>
      addressesOf(each).includes(ref),
    );
    port = all.find((each) => each.network_id === subnet?.network_id) ?? all[0];
    const hint = "Reserve the port first, or use spec.endpoint.fixedIP to have Davit reserve the address.";
    if (!port)
      problems.push(error("port-not-found", `No port that this project can see holds ${ref}.`, { hint, path }));
  } else {
    port = await resolveRef(inquiry, { subject: "port", list: (query) => os.neutron.ports.list(query) }, ref, path);
  }
  if (!port || borrowerOf(port) === id || held?.includes(port.id)) return port;

  const name = port.name || port.id;
  if (!port.fixed_ips.some((ip) => ip.subnet_id === subnet?.id)) {
    const message = `The port ${name} is not on the cluster's subnet ${subnet?.name} (${subnet?.cidr}).`;
    problems.push(
      error("port-on-other-network", message, { hint: "Name a port on that subnet, or change spec.network.", path }),
    );
  }
  const user = await findUser(inquiry, port);
  if (user)
    problems.push(
      error("port-in-use", `The port ${name} is in use by ${user}.`, { hint: "Free it, or reserve another.", path }),
    );
  return port;
}

async function findUser({ os }: Inquiry, port: Port): Promise<string | undefined> {
  if (port.device_id) return `${port.device_owner || "the device"} ${port.device_id}`;
  if (borrowerOf(port) || port.description.startsWith("davit/")) return "another cluster";
  const [balancers, neighbours] = await Promise.all([
    listBalancers({ os }, { vip_port_id: port.id }),
    os.neutron.ports.list({ network_id: port.network_id }),
  ]);
  const balancer = balancers.find((each) => each.vip_port_id === port.id);
  const holder = neighbours.find((each) =>
    each.allowed_address_pairs.some((pair) => addressesOf(port).includes(pair.ip_address)),
  );
  if (balancer) return `the load balancer ${balancer.name || balancer.id}`;
  return holder && `the port ${holder.name || holder.id}, which has it as an address pair`;
}
