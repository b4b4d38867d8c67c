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
  const has = await allOf({
    networks: cache.current(network),
    subnets: cache.current(subnet),
    routers: cache.current(router),
    ports: cache.current(port),
    lentPorts: cache.current(borrowedPort),
    addresses: cache.current(floatingIP),
    lentAddresses: cache.current(borrowedFloatingIP),
    balancers: cache.current(loadBalancer),
    servers: cache.current(server),
    volumes: cache.current(volume),
    trunks: cache.current(trunk),
    groups: cache.current(namedServerGroup),
    ownGroups: cache.current(serverGroup),
    securityGroups: cache.current(securityGroup),
  });
  const { ports, addresses, groups } = has;
  const inRole = (role: string) => (each: { description: string }) => roleOf(each) === role;
  return {
    network: has.networks[0],
    subnets: has.subnets.toSorted((a, b) => a.ip_version - b.ip_version),
    router: has.routers[0],
    controlPlaneGroup: has.securityGroups.find(inRole("controlPlane")),
    endpointPort: has.lentPorts[0] ?? ports.find(inRole("endpoint")) ?? (await cache.current(balancerPort))[0],
    floatingIP: addresses.find(inRole("endpoint")) ?? has.lentAddresses[0],
    bastionIP: addresses.find(inRole("bastion")),
    balancer: has.balancers[0],
    servers: has.servers,
    ports,
    volumes: has.volumes,
    trunks: has.trunks,
    // A group that this run has made is known only under its own kind.
    groups: [...groups, ...has.ownGroups.filter(({ id }) => !groups.some((each) => each.id === id))],
  };
}

/** As `Promise.all`, by name. */
async function allOf<Values>(pending: { [Name in keyof Values]: Promise<Values[Name]> }): Promise<Values> {
  const entries = Object.entries(pending).map(async ([name, value]) => [name, await value]);
  return Object.fromEntries(await Promise.all(entries));
}
