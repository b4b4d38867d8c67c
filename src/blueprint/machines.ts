import { issueDeliveryIdentity } from "../bootstrap/delivery.ts";
import type { ClusterFacts } from "../bootstrap/input.ts";
import { epochAtBirth } from "../bootstrap/trust.ts";
import { userData } from "../bootstrap/user-data.ts";
import { keep, want } from "../engine/graph.ts";
import type { Resource } from "../engine/kind.ts";
import type { Volume } from "../openstack/cinder.ts";
import type { Port, Trunk } from "../openstack/neutron.ts";
import type { ServerGroup } from "../openstack/nova.ts";
import { META, roleOf } from "../resources/marker.ts";
import { addressesOf, type PortSpec, port } from "../resources/port.ts";
import type { CloudGet, CloudInput, CloudWanted } from "../resources/scope.ts";
import { type Instance, server } from "../resources/server.ts";
import { trunk } from "../resources/trunk.ts";
import { type VolumeSpec, volume } from "../resources/volume.ts";
import type { Role } from "../spec/network.ts";
import { type EndpointPart, type Ground, portGroupsOf } from "./endpoint.ts";
import { prefixOf } from "./names.ts";
import type { Launch, Resolved, ResolvedPool } from "./resolved.ts";

/** A server that exists, with what belongs to it. */
export interface Standing {
  server: Instance;
  ports: Port[];
  volumes: Volume[];
  trunks: Trunk[];
}

export interface StandingMachine extends Standing {
  pool: string;
  role: Role;
  /** It differs from its pool in a way that only a new machine makes up for. */
  outdated: boolean;
  /** Whether the balancer should send it traffic. */
  serving: boolean;
}

export interface PlannedMachine {
  name: string;
  pool: string;
  zone?: string;
  /** One of its pool's `otherFlavors`. */
  flavor?: string;
  task: "init" | "join" | "restore";
  tokenLabel: string;
}

export interface MachinePart {
  wanted: CloudWanted[];
  firstPort?: CloudWanted<Port>;
  server: CloudWanted<Instance>;
}

export type MachineGround = Ground & { endpoint: EndpointPart };

/** What one machine needs of that. It may be given, where the rest of the cluster is not in the blueprint. */
export interface PartGround extends Omit<Ground, "security"> {
  security: { groups: Record<Role, CloudInput<Resource>> };
  endpoint: Omit<EndpointPart, "wanted">;
}

/** A machine that exists is never rebuilt in place. Only what its ports let through is kept in line. */
export function standingPart(ground: MachineGround, machine: StandingMachine): MachinePart {
  const pool = machine.outdated ? undefined : ground.resolved.pools.find(({ name }) => name === machine.pool);
  const own = machine.ports.filter((each) => roleOf(each) !== "endpoint");
  const first = own.find((each) => roleOf(each) === "machine");
  const firstPort = first && wantFirstPort(ground, first.name, machine.role, pool);
  const kept = keep(server, machine.server);
  const wanted = [
    ...(firstPort ? [firstPort] : []),
    ...own.filter((each) => each !== first).map((each) => standingExtraPort(each, pool)),
    ...machine.trunks.map((each) => keep(trunk, each)),
    ...machine.volumes.map((each) => keep(volume, each)),
    kept,
  ];
  return { wanted, firstPort, server: kept };
}

function standingExtraPort(live: Port, pool?: ResolvedPool): CloudWanted<Port> {
  const role = roleOf(live);
  if (!pool || (role !== "extra" && role !== "trunk") || live.port_security_enabled === false) return keep(port, live);
  const spec = {
    name: live.name,
    role,
    networkID: live.network_id,
    subnetIDs: [],
    addressPairs: [],
  } satisfies Partial<PortSpec>;
  return want(port, {
    name: live.name,
    spec: () => ({ ...spec, ...portGroupsOf([], pool), tags: { wanted: [], former: [] } }),
  });
}

/** `after` is what the server waits for besides its own parts. */
export function plannedPart(
  ground: PartGround,
  { name, zone, task, tokenLabel }: PlannedMachine,
  pool: ResolvedPool,
  { group, after }: { group?: CloudInput<ServerGroup>; after: CloudWanted[] },
): MachinePart {
  const { resolved, network, endpoint } = ground;
  const sharesPort = pool.role === "controlPlane" && resolved.spec.endpoint.type === "node";
  const firstPort = (sharesPort && endpoint.port) || wantFirstPort(ground, name, pool.role, pool);
  const extra = wantExtraPorts(ground, name, pool);
  const volumes = volumesOf(pool, name, zone).map(({ mountPath, ...spec }) => ({
    mountPath,
    wanted: wantVolume(spec),
  }));
  const launch = pool.launch;
  const epoch = epochAtBirth(resolved.keys);

  const made = want(server, {
    name,
    needs: [
      firstPort,
      ...extra.ports,
      ...extra.trunks,
      group,
      endpoint.port,
      endpoint.floating,
      ...network.routes,
      ...after,
    ],
    awaits: volumes.map(({ wanted }) => wanted),
    spec: (get) => ({
      name,
      zone,
      flavorID: launch?.flavor?.id ?? "",
      imageID: launch?.rootSize ? undefined : launch?.image?.id,
      volumeIDs: volumes.map(({ wanted }) => get(wanted).id),
      portIDs: [firstPort, ...extra.ports].map((each) => get(each).id),
      keypair: pool.keypair,
      groupID: group && get(group).id,
      configDrive: pool.configDrive,
      tags: resolved.tags.wanted,
      metadata: {
        ...pool.metadata,
        ...pool.shape,
        ...(zone && { [META.zone]: zone }),
        [META.pool]: pool.name,
        ...(pool.role === "controlPlane" && { [META.renewal]: "timer" }),
        ...(pool.role === "controlPlane" && resolved.verifiesKubelets && { [META.kubelets]: "verified" }),
        ...(epoch > 0 && { [META.keys]: String(epoch) }),
        [META.task]: task,
        [META.token]: tokenLabel,
        [META.version]: pool.version,
        [META.image]: launch?.image?.id ?? "",
      },
      userData: async () =>
        userData(
          clusterFacts(resolved, endpoint.host(get), endpoint.floating && get(endpoint.floating).name),
          {
            name,
            pool,
            task,
            tokenLabel,
            addresses: addressesOf(get(firstPort)),
            volumes: volumes.flatMap(({ wanted, mountPath }) => (mountPath ? [{ id: get(wanted).id, mountPath }] : [])),
          },
          task === "join" ? undefined : await issueDeliveryIdentity(resolved.keys, tokenLabel, "receiver"),
        ),
    }),
  });
  const parts = [...extra.ports, ...extra.trunks, ...volumes.map(({ wanted }) => wanted), made];
  return { wanted: sharesPort ? parts : [firstPort, ...parts], firstPort, server: made };
}

export function clusterFacts(resolved: Resolved, endpointHost: string, floatingIP?: string): ClusterFacts {
  const { id, name, spec, keys, network, verifiesKubelets, nodeHost } = resolved;
  const addresses = { endpointHost, floatingIP, nodeHost, subnets: network.cidrs };
  return { id, name: prefixOf(name), spec, keys, verifiesKubelets, ...addresses };
}

/** The root volume first, if there is one. */
export function volumesOf(
  { launch, rootVolume, volumes = [] }: Pick<ResolvedPool, "launch" | "rootVolume" | "volumes">,
  machine: string,
  machineZone?: string,
): (VolumeSpec & { mountPath?: string })[] {
  const { rootSize, image, volumeZones = [] }: Partial<Launch> = launch ?? {};
  // Cinder's zones need not be Nova's.
  const zone = volumeZones.find((each) => each === machineZone);
  const root = rootSize ? [{ zone, ...rootVolume, name: `${machine}.root`, size: rootSize, imageID: image?.id }] : [];
  return [...root, ...volumes.map((each) => ({ zone, ...each, name: `${machine}.volume-${each.name}` }))];
}

export function wantVolume(spec: VolumeSpec): CloudWanted<Volume> {
  return want(volume, { name: spec.name, summary: `${spec.size} GiB`, spec: () => spec });
}

function wantFirstPort(ground: PartGround, name: string, role: Role, pool?: ResolvedPool): CloudWanted<Port> {
  const { resolved, network, security, endpoint } = ground;
  const holdsVIP = role === "controlPlane" && resolved.spec.endpoint.type === "vip";
  // A chosen address must be reserved before any other port can draw it.
  const afterEndpoint = holdsVIP || resolved.endpoint.address !== undefined;
  const filters = (get: CloudGet) => ({
    ...portGroupsOf([get(security.groups[role])], pool),
    formerPairs: pool?.former?.allowedAddressPairs,
    addressPairs: [...(holdsVIP ? [endpoint.host(get)] : []), ...(pool?.allowedAddressPairs ?? [])],
  });
  return want(port, {
    name,
    needs: [...network.inputs, security.groups[role], afterEndpoint ? endpoint.port : undefined],
    spec: (get) => ({
      name,
      role: "machine" as const,
      ...network.place(get),
      ...(network.filtered ? filters(get) : { securityGroups: [], addressPairs: [] }),
      tags: resolved.tags,
    }),
  });
}

function wantExtraPorts(
  { resolved, security }: PartGround,
  machine: string,
  pool: ResolvedPool,
): { ports: CloudWanted<Port>[]; trunks: CloudWanted[] } {
  const group = security.groups[pool.role];
  const ports = pool.extraNetworks.map((each, index) => {
    const name = `${machine}.port-${index + 1}`;
    const filtered = each.portSecurity !== false;
    return want(port, {
      name,
      needs: [group],
      spec: (get) => ({
        name,
        role: each.trunk ? ("trunk" as const) : ("extra" as const),
        networkID: each.networkID,
        subnetIDs: each.subnetIDs,
        vnicType: each.vnicType,
        // On a network without port security the default already does it, and asking takes the owner's right.
        portSecurity: pool.networks?.[index]?.portSecurity,
        ...(filtered ? portGroupsOf([get(group)], pool) : { securityGroups: [] }),
        addressPairs: each.allowedAddressPairs,
        tags: resolved.tags,
      }),
    });
  });
  const trunks = ports
    .filter((_, index) => pool.extraNetworks[index]?.trunk)
    .map((parent) =>
      want(trunk, {
        name: parent.name,
        needs: [parent],
        spec: (get) => ({ name: parent.name, portID: get(parent).id }),
      }),
    );
  return { ports, trunks };
}
