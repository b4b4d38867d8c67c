// Octavia's OVN provider takes no port as a balancer's address: it makes its own, and follows floating IPs only on that.
// So there the endpoint's port is had by making an empty balancer, which the kind loadBalancer then fills.

import { failure } from "../base/problems.ts";
import { compare } from "../engine/kind.ts";
import { OpenStackError } from "../openstack/errors.ts";
import type { Port } from "../openstack/neutron.ts";
import type { LoadBalancer } from "../openstack/octavia.ts";
import { isOVN } from "./listener.ts";
import { balancerState, deleteBalancer, loadBalancer } from "./load-balancer.ts";
import { marker } from "./marker.ts";
import { addressesOf, type PortSpec, plannedPort } from "./port.ts";
import type { Cloud, CloudKind } from "./scope.ts";
import type { Tags } from "./tags.ts";

type Spec = PortSpec & { tags: Tags };
type BalancerPort = Port & { balancer?: LoadBalancer };

export const balancerPort: CloudKind<Spec, BalancerPort> = {
  name: "balancerPort",
  holdsData: true,
  deleteAfter: ["loadBalancer"],
  // The provider overlooks a floating IP that is attached before the balancer is built, so until then it has no port.
  async list({ context: { os } }, read) {
    const built = (await read(loadBalancer)).filter(
      (each) => isOVN(each.provider) && each.provisioning_status !== "PENDING_CREATE",
    );
    const ports = await os.neutron.ports.list({ id: built.flatMap((each) => each.vip_port_id || []) });
    return built.flatMap((balancer) =>
      ports.filter(({ id }) => id === balancer.vip_port_id).map((port) => portOf(balancer, port)),
    );
  },
  key: () => "endpoint",
  state: ({ balancer }) => (balancer?.provisioning_status === "ERROR" ? balancerState(balancer) : "ready"),
  diff: (spec, live) => [
    ...compare("network", live.network_id, spec.networkID, true),
    ...(spec.address ? compare("address", addressesOf(live)[0], spec.address, true) : []),
  ],
  standIn: plannedPort,
  async create(cache, spec) {
    const balancer = await cache.ready(loadBalancer, (await findBegun(cache)) ?? (await begin(cache, spec)));
    const port = await cache.context.os.neutron.ports.get(balancer.vip_port_id);
    if (port) return portOf(balancer, port);
    throw failure("load-balancer-failed", `Someone has deleted the port of the load balancer ${balancer.name}.`, {
      hint: `Delete the load balancer (${balancer.id}) too. The next apply creates a new one at the same address.`,
    });
  },
  delete: (cache, { balancer }) => remove(cache, balancer?.id),
};

function portOf(balancer: LoadBalancer, port: Port): BalancerPort {
  return { ...port, name: balancer.name, balancer };
}

/** The balancer of an earlier try. One that failed and lost its port holds nothing, and makes way. */
async function findBegun(cache: Cloud): Promise<LoadBalancer | undefined> {
  const found = (await cache.current(loadBalancer)).find((each) => isOVN(each.provider));
  const rested = found && (await cache.rested(loadBalancer, found));
  if (rested?.provisioning_status !== "ERROR" || (await cache.context.os.neutron.ports.get(rested.vip_port_id))) {
    return rested;
  }
  await remove(cache, rested.id);
  return undefined;
}

async function begin(cache: Cloud, { name, subnetIDs, address, tags }: Spec): Promise<LoadBalancer> {
  const { os, id } = cache.context;
  const body = {
    name,
    description: marker(id, "endpoint"),
    provider: "ovn",
    vip_subnet_id: subnetIDs[0],
    vip_address: address,
    tags: tags.wanted.length > 0 ? tags.wanted : undefined,
  };
  const made = await os.octavia.loadBalancers.create(body).catch((cause) => {
    // The provider passes Neutron's refusal on as a 500, which would look like an outage.
    if (!(cause instanceof OpenStackError) || !/IP address \S+ already allocated/.test(cause.message)) throw cause;
    throw failure("address-in-use", `The load balancer ${name} cannot have ${address}: another port holds it.`, {
      hint: "Free that address, or choose another.",
      path: ["spec", "endpoint", "fixedIP"],
      cause,
    });
  });
  cache.wrote(loadBalancer, made);
  return made;
}

async function remove(cache: Cloud, balancerID: string | undefined): Promise<void> {
  const balancer = (await cache.current(loadBalancer)).find(({ id }) => id === balancerID);
  if (!balancer) return;
  await deleteBalancer(cache, loadBalancer, balancer);
  await cache.gone(loadBalancer, balancer);
  cache.deleted(loadBalancer, balancer);
}
