// What the cluster's cloud controller and CSI driver made. Only destroy looks at these kinds.
import type { Read } from "../engine/kind.ts";
import type { Volume } from "../openstack/cinder.ts";
import type { SecurityGroup, Subnet } from "../openstack/neutron.ts";
import type { LoadBalancer } from "../openstack/octavia.ts";
import { type Address, floatingIPs } from "./floating-ip.ts";
import { balancerState, balancers, deleteBalancer } from "./load-balancer.ts";
import { marker } from "./marker.ts";
import type { CloudKind, Scope } from "./scope.ts";
import { securityGroups } from "./security-group.ts";
import { subnet } from "./subnet.ts";
import { awaitDetached, deleteVolume, volumeState } from "./volume.ts";

const key = ({ id }: { id: string }): string => id;

async function ofServices(scope: Scope, read: Read<Scope>): Promise<LoadBalancer[]> {
  const { cloudName, givenName } = scope;
  const [all, subnets] = await Promise.all([read(balancers.whole), givenName ? listUnshared(scope, read) : []]);
  return all.filter(
    ({ name, vip_subnet_id }) =>
      name.startsWith(`kube_service_${cloudName}_`) ||
      (name.startsWith(`kube_service_${givenName}_`) && subnets.some(({ id }) => id === vip_subnet_id)),
  );
}

/**
 * The cluster's subnets that no other server of the project is on. Such a server may be a node of another cluster with
 * the same given name, which by default is `kubernetes`. Amphorae are in Octavia's project.
 */
async function listUnshared({ os, id }: Scope, read: Read<Scope>): Promise<Subnet[]> {
  const subnets = await read(subnet);
  const ports = await os.neutron.ports.list({
    project_id: os.project.id,
    network_id: subnets.map(({ network_id }) => network_id),
  });
  const shared = ports
    .filter((each) => each.device_owner.startsWith("compute:") && !each.description.startsWith(marker(id, "")))
    .flatMap(({ fixed_ips }) => fixed_ips.map(({ subnet_id }) => subnet_id));
  return subnets.filter((each) => !shared.includes(each.id));
}

export const serviceLoadBalancer: CloudKind<never, LoadBalancer> = {
  name: "serviceLoadBalancer",
  holdsData: true,
  deletesAsync: true,
  // While its servers run, the controller would only make them again.
  deleteAfter: ["server", "serviceFloatingIP"],
  list: ({ context }, read) => ofServices(context, read),
  key,
  state: balancerState,
  delete: (cache, live) => deleteBalancer(cache, serviceLoadBalancer, live),
};

export const serviceFloatingIP: CloudKind<never, Address> = {
  name: "serviceFloatingIP",
  holdsData: true,
  deleteAfter: ["server"],
  async list({ context }, read) {
    const [all, own] = await Promise.all([read(floatingIPs.whole), ofServices(context, read)]);
    // An address keeps its description when someone reuses it elsewhere.
    return all.filter(
      ({ description, port_id }) =>
        (!port_id || own.some((balancer) => balancer.vip_port_id === port_id)) &&
        description.startsWith("Floating IP for Kubernetes external service ") &&
        (description.endsWith(` from cluster ${context.cloudName}`) ||
          (port_id && description.endsWith(` from cluster ${context.givenName}`))),
    );
  },
  key,
  delete: ({ context: { os } }, live) => os.neutron.floatingIPs.delete(live.id),
};

export const serviceSecurityGroup: CloudKind<never, SecurityGroup> = {
  name: "serviceSecurityGroup",
  deleteAfter: ["port", "borrowedPort"],
  async list({ context: { cloudName } }, read) {
    const all = await read(securityGroups.whole);
    return all.filter(
      ({ name, description }) => name.startsWith("lb-sg-") && description.endsWith(` in cluster ${cloudName}`),
    );
  },
  key,
  delete: ({ context: { os } }, live) => os.neutron.securityGroups.delete(live.id),
};

export const persistentVolume: CloudKind<never, Volume> = {
  name: "persistentVolume",
  holdsData: true,
  deletesAsync: true,
  deleteAfter: ["server"],
  list: async ({ context: { os, cloudName } }) =>
    os.has("block-storage")
      ? os.cinder.volumes.list({ metadata: { "cinder.csi.openstack.org/cluster": cloudName } })
      : [],
  key,
  state: volumeState,
  awaitDeletable: (cache, live) => awaitDetached(cache, persistentVolume, live),
  delete: deleteVolume,
};
