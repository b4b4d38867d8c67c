// What the cluster's cloud controller and CSI driver made. Only destroy looks at these kinds.
import type { Read } from "../engine/kind.ts";
import type { Volume } from "../openstack/cinder.ts";
import { OpenStackError } from "../openstack/errors.ts";
import type { Port, SecurityGroup, Subnet } from "../openstack/neutron.ts";
import type { LoadBalancer, Member } from "../openstack/octavia.ts";
import { type Address, floatingIPs } from "./floating-ip.ts";
import { balancerState, balancers, deleteBalancer } from "./load-balancer.ts";
import { marker } from "./marker.ts";
import { port } from "./port.ts";
import type { CloudKind, Scope } from "./scope.ts";
import { securityGroups } from "./security-group.ts";
import { subnet } from "./subnet.ts";
import { awaitDetached, deleteVolume, volumeState } from "./volume.ts";

/** The key of a volume's metadata under which the CSI driver names its cluster. */
export const CSI_CLUSTER = "cinder.csi.openstack.org/cluster";

const key = ({ id }: { id: string }): string => id;

async function listOfServices(scope: Scope, read: Read<Scope>): Promise<LoadBalancer[]> {
  const { cloudName, givenName, inherited } = scope;
  const all = await read(balancers.whole);
  const doubtful = all.filter(
    ({ id, name }) => givenName && name.startsWith(`kube_service_${givenName}_`) && !inherited?.has(id),
  );
  const [subnets, ports] = doubtful.length > 0 ? await Promise.all([listUnshared(scope, read), read(port)]) : [[], []];
  await Promise.all(
    doubtful.map(async (each) => {
      if (subnets.some(({ id }) => id === each.vip_subnet_id) || (await serves(scope, each, ports)))
        inherited?.add(each.id);
    }),
  );
  return all.filter(({ id, name }) => name.startsWith(`kube_service_${cloudName}_`) || inherited?.has(id));
}

/** Whether all its pools send to these ports. A member that is older than a port was meant for the address's last holder. */
async function serves({ os }: Scope, { pools, vip_subnet_id }: LoadBalancer, ports: Port[]): Promise<boolean> {
  const isOurs = ({ address, subnet_id, created_at }: Member): boolean =>
    ports.some(
      (each) =>
        Date.parse(each.created_at ?? "") <= Date.parse(created_at ?? "") &&
        each.fixed_ips.some((ip) => ip.ip_address === address && ip.subnet_id === (subnet_id ?? vip_subnet_id)),
    );
  const lists = await Promise.all(pools.map(({ id }) => os.octavia.members(id).list().catch(noneIfGone)));
  const filled = lists.filter((members) => members.length > 0);
  return filled.length > 0 && filled.every((members) => members.some(isOurs));
}

function noneIfGone(thrown: unknown): never[] {
  if (thrown instanceof OpenStackError && thrown.status === 404) return [];
  throw thrown;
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
  list: ({ context }, read) => listOfServices(context, read),
  key,
  state: balancerState,
  delete: (cache, live) => deleteBalancer(cache, serviceLoadBalancer, live),
};

export const serviceFloatingIP: CloudKind<never, Address> = {
  name: "serviceFloatingIP",
  holdsData: true,
  deleteAfter: ["server"],
  async list({ context }, read) {
    const [all, own] = await Promise.all([read(floatingIPs.whole), read(serviceLoadBalancer)]);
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
  async list({ context: { cloudName, givenName, inherited } }, read) {
    const all = (await read(securityGroups.whole)).filter(({ name }) => name.startsWith("lb-sg-"));
    // A controller adds its groups to the ports of its own nodes.
    const used = givenName ? (await read(port)).flatMap(({ security_groups }) => security_groups) : [];
    for (const { id, description } of all)
      if (used.includes(id) && description.endsWith(` in cluster ${givenName}`)) inherited?.add(id);
    return all.filter(({ id, description }) => description.endsWith(` in cluster ${cloudName}`) || inherited?.has(id));
  },
  key,
  delete: ({ context: { os } }, live) => os.neutron.securityGroups.delete(live.id),
};

export const persistentVolume: CloudKind<never, Volume> = {
  name: "persistentVolume",
  holdsData: true,
  deletesAsync: true,
  deleteAfter: ["server"],
  async list({ context: { os, cloudName, claims = [] } }) {
    if (!os.has("block-storage")) return [];
    if (claims.length === 0) return os.cinder.volumes.list({ metadata: { [CSI_CLUSTER]: cloudName } });
    const all = await os.cinder.volumes.list();
    return all.filter(({ id, metadata }) => metadata[CSI_CLUSTER] === cloudName || claims.includes(id));
  },
  key,
  state: volumeState,
  awaitDeletable: (cache, live) => awaitDetached(cache, persistentVolume, live),
  delete: deleteVolume,
};
