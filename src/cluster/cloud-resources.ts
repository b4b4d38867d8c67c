import type { Volume } from "../openstack/cinder.ts";
import type { Network, Port, Router, SecurityGroup, Subnet, Trunk } from "../openstack/neutron.ts";
import type { ServerGroup } from "../openstack/nova.ts";
import { balancerPort } from "../resources/balancer-port.ts";
import { borrowedFloatingIP, borrowedPort } from "../resources/borrowed.ts";
import { type Address, floatingIP } from "../resources/floating-ip.ts";
import { type Balancer, loadBalancer } from "../resources/load-balancer.ts";
import { roleOf } from "../resources/marker.ts";
import { network } from "../resources/network.ts";
import { port } from "../resources/port.ts";
import { router } from "../resources/router.ts";
import type { Cloud } from "../resources/scope.ts";
import { securityGroup } from "../resources/security-group.ts";
import { type Instance, server } from "../resources/server.ts";
import { namedServerGroup, serverGroup } from "../resources/server-group.ts";
import { subnet } from "../resources/subnet.ts";
import { trunk } from "../resources/trunk.ts";
import { volume } from "../resources/volume.ts";

/** What a cluster has in the cloud, as plain data. */
export interface CloudResources {
  network?: Network;
  subnets: Subnet[];
  router?: Router;
  controlPlaneGroup?: SecurityGroup;
  endpointPort?: Port;
  floatingIP?: Address;
  bastionIP?: Address;
  balancer?: Balancer;
  servers: Instance[];
  ports: Port[];
  volumes: Volume[];
  trunks: Trunk[];
  /** All of the project's. */
  groups: ServerGroup[];
}

/** From the latest listings, so it costs no request once they are made. */
export async function listResources(cache: Cloud): Promise<CloudResources> {
  const [
    networks,
    subnets,
    routers,
    ports,
    lentPorts,
    addresses,
    lentAddresses,
    balancers,
    servers,
    volumes,
    trunks,
    groups,
    ownGroups,
    securityGroups,
  ] = await Promise.all([
    cache.current(network),
    cache.current(subnet),
    cache.current(router),
    cache.current(port),
    cache.current(borrowedPort),
    cache.current(floatingIP),
    cache.current(borrowedFloatingIP),
    cache.current(loadBalancer),
    cache.current(server),
    cache.current(volume),
    cache.current(trunk),
    cache.current(namedServerGroup),
    cache.current(serverGroup),
    cache.current(securityGroup),
  ]);
  const inRole = (role: string) => (each: { description: string }) => roleOf(each) === role;
  return {
    network: networks[0],
    subnets: subnets.toSorted((a, b) => a.ip_version - b.ip_version),
    router: routers[0],
    controlPlaneGroup: securityGroups.find(inRole("controlPlane")),
    endpointPort: lentPorts[0] ?? ports.find(inRole("endpoint")) ?? (await cache.current(balancerPort))[0],
    floatingIP: addresses.find(inRole("endpoint")) ?? lentAddresses[0],
    bastionIP: addresses.find(inRole("bastion")),
    balancer: balancers[0],
    servers,
    ports,
    volumes,
    trunks,
    // A group that this run has made is known only under its own kind.
    groups: [...groups, ...ownGroups.filter(({ id }) => !groups.some((each) => each.id === id))],
  };
}
