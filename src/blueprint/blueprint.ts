import { keep } from "../engine/graph.ts";
import type { Volume } from "../openstack/cinder.ts";
import type { ServerGroup } from "../openstack/nova.ts";
import type { CloudInput, CloudWanted } from "../resources/scope.ts";
import { serverGroup } from "../resources/server-group.ts";
import { volume } from "../resources/volume.ts";
import { bastionPart } from "./bastion.ts";
import { balancerPart, endpointPart } from "./endpoint.ts";
import { withFlavor } from "./flavors.ts";
import {
  type MachineGround,
  type MachinePart,
  type PlannedMachine,
  plannedPart,
  type StandingMachine,
  standingPart,
} from "./machines.ts";
import { networkPart } from "./network.ts";
import type { Resolved } from "./resolved.ts";
import { securityPart } from "./security.ts";
import { groupUses, serverGroupsPart } from "./server-groups.ts";

export interface Machines {
  standing: StandingMachine[];
  planned: PlannedMachine[];
  /** The server groups that exist. */
  groups: ServerGroup[];
  /** Those of the bastion that exists. */
  bastionVolumes: Volume[];
  /** Planned machines that the balancer is to spare. */
  resting?: ReadonlySet<string>;
}

/** Every resource that the cluster should have with these machines, each after those that it needs. */
export function blueprint(resolved: Resolved, machines: Machines): CloudWanted[] {
  const network = networkPart(resolved);
  const security = securityPart(resolved);
  const endpoint = endpointPart({ resolved, network, security });
  const ground = { resolved, network, security, endpoint };
  const groups = serverGroupsPart(groupUses(resolved, resolved.pools), machines.groups);
  const wantedGroups = [...new Set(groups.values())].flatMap((group) => ("kind" in group ? [group] : []));

  const standing = machines.standing.map((machine) => ({
    ...standingPart(ground, machine),
    serves: machine.role === "controlPlane" && machine.serving,
  }));
  const parts = [...standing, ...plannedParts(ground, machines, groups)];
  const members = parts.flatMap(({ serves, server, firstPort }) =>
    serves && firstPort ? [{ name: server.name, port: firstPort }] : [],
  );
  return [
    ...network.wanted,
    ...security.wanted,
    ...endpoint.wanted,
    ...wantedGroups,
    ...groupsInUse(machines, wantedGroups),
    ...parts.flatMap((part) => part.wanted),
    ...balancerPart(ground, endpoint, members),
    ...bastionPart(ground),
    ...(resolved.spec.bastion && !resolved.bastion ? machines.bastionVolumes.map((each) => keep(volume, each)) : []),
  ];
}

/**
 * The init machine is created before any that would join it. So a joiner without one proves that one was lost,
 * and when Neutron refuses the control plane's ports there is no server yet.
 */
function plannedParts(
  ground: MachineGround,
  { planned, resting }: Machines,
  groups: Map<string, CloudInput<ServerGroup>>,
): (MachinePart & { serves: boolean })[] {
  const after: CloudWanted[] = [];
  return planned.flatMap((machine) => {
    const pool = ground.resolved.pools.find(({ name }) => name === machine.pool);
    if (!pool) return [];
    const part = plannedPart(ground, machine, withFlavor(pool, machine.flavor), {
      group: groups.get(pool.name),
      after,
    });
    if (machine.task === "init") after.push(part.server);
    return [{ ...part, serves: pool.role === "controlPlane" && !resting?.has(machine.name) }];
  });
}

/** A group that the file no longer asks for stays until its last machine has gone. */
function groupsInUse({ groups, standing }: Machines, wanted: CloudWanted[]): CloudWanted[] {
  const servers = new Set(standing.map(({ server }) => server.id));
  return groups
    .filter((group) => !wanted.some(({ key }) => key === group.name) && group.members.some((id) => servers.has(id)))
    .map((group) => keep(serverGroup, group));
}
