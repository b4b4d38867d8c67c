// How much of each quota a change takes. Pure.

import { openingsFor } from "../blueprint/firewall.ts";
import { volumesOf } from "../blueprint/machines.ts";
import type { Resolved, ResolvedPool } from "../blueprint/resolved.ts";
import type { ResourceStep } from "../engine/diff.ts";
import type { Volume } from "../openstack/cinder.ts";
import type { Port, SecurityGroup } from "../openstack/neutron.ts";
import { META, machineOf } from "../resources/marker.ts";
import type { Scope } from "../resources/scope.ts";
import { type GroupRole, securityGroup } from "../resources/security-group.ts";
import { distinctRules, securityRules } from "../resources/security-rules.ts";
import { type Instance, server } from "../resources/server.ts";
import { volume } from "../resources/volume.ts";

export type QuotaService = "Nova" | "Neutron" | "Cinder" | "Octavia";

/** `peak` is the most that is taken at once, and `net` what is still taken at the end. */
export type Demand = Map<Key, { peak: number; net: number }>;
type Key = `${QuotaService} ${string}` | "Subnet addresses";
type Amounts = Partial<Record<Key, number>>;

/** How a pool's number of servers moves during a rollout. */
export interface PoolChange {
  pool: ResolvedPool;
  now: number;
  adding: number;
  /** The most servers at once. Default: the pool's replicas and surge. */
  most?: number;
  /** The servers that go, as far as the cloud tells their size. */
  leaving: { vcpus?: number; ram?: number; gigabytes: number }[];
}

/** Machines are added only while the pool is within its replicas and surge. */
export function peakGrowth({ pool, now, adding, most = pool.replicas + pool.maxSurge }: PoolChange): number {
  return Math.max(0, Math.min(adding, most - now));
}

const PER_KIND: Record<string, Amounts> = {
  // Its DHCP port counts against the project.
  network: { "Neutron network": 1, "Neutron port": 1 },
  subnet: { "Neutron subnet": 1 },
  trunk: { "Neutron trunk": 1 },
  router: { "Neutron router": 1 },
  routerInterface: { "Neutron port": 1 },
  port: { "Neutron port": 1, "Subnet addresses": 1 },
  // The health monitor calls from a second one.
  balancerPort: { "Neutron port": 2, "Subnet addresses": 2 },
  securityGroup: { "Neutron security_group": 1 },
  floatingIP: { "Neutron floatingip": 1 },
  loadBalancer: { "Octavia load_balancer": 1 },
  serverGroup: { "Nova server_groups": 1 },
  namedServerGroup: { "Nova server_groups": 1 },
};

interface Change {
  resolved: Resolved;
  steps: ResourceStep<Scope>[];
  pools: PoolChange[];
  /** The names of the machines that come or go, whose parts `pools` accounts for. */
  machines: ReadonlySet<string>;
  needsAnchor: boolean;
  /** What exists. The parts that an interrupted run made for a new machine are not needed twice. */
  parts: { ports: Port[]; volumes: Volume[] };
  adding: ReadonlySet<string>;
}

export function demandOf({ resolved, steps, pools, machines, needsAnchor, parts, adding }: Change): Demand {
  const demand: Demand = new Map();
  function add(amounts: Amounts, peak: number, net: number): void {
    for (const [key, amount = 0] of Object.entries(amounts) as [keyof Amounts, number][]) {
      const sum = demand.get(key) ?? { peak: 0, net: 0 };
      demand.set(key, { peak: sum.peak + amount * peak, net: sum.net + amount * net });
    }
  }

  if (needsAnchor) add({ "Neutron security_group": 1, "Neutron security_group_rule": 2 }, 1, 1);
  for (const step of steps) {
    const { action, kind, key } = step;
    const pool = pools.find((each) => each.pool.name === (step.live as Partial<Instance>)?.metadata?.[META.pool])?.pool;
    if (action === "delete" || action === "replace") add(heldBy(step, pool), 0, -1);
    if (action === "delete" || machines.has(machineOf(key))) continue;
    if (action === "replace") add(amountsOf(step, resolved), 0, 1);
    else if (action === "create" || kind === securityRules) add(amountsOf(step, resolved), 1, 1);
    const removed = kind === securityRules ? step.differences.filter(({ from }) => from).length : 0;
    add({ "Neutron security_group_rule": removed }, 0, -1);
  }
  for (const change of pools) {
    const fresh = machineAmounts(change.pool);
    add(fresh, peakGrowth(change), change.adding);
    for (const [index, { vcpus, ram, gigabytes }] of change.leaving.entries()) {
      const old = {
        "Nova cores": vcpus ?? fresh["Nova cores"],
        "Nova ram": ram ?? fresh["Nova ram"],
        "Cinder gigabytes": gigabytes,
      };
      if (index >= change.adding - peakGrowth(change)) continue;
      // A successor that is larger takes more than its predecessor frees.
      for (const [key, amount = 0] of Object.entries(old) as [Key, number][])
        add({ [key]: Math.max(0, (fresh[key] ?? 0) - amount) }, 1, 0);
    }
  }
  const adopted = ({ name }: { name: string }): boolean => adding.has(machineOf(name));
  const ports = parts.ports.filter(adopted).length;
  add({ "Neutron port": ports, "Subnet addresses": ports }, -1, -1);
  for (const { size } of parts.volumes.filter(adopted)) add({ "Cinder volumes": 1, "Cinder gigabytes": size }, -1, -1);
  return demand;
}

/** Of stages that each count from the same start: the highest peak, and what the last leaves taken. */
export function highestDemand(stages: Demand[]): Demand {
  const highest: Demand = new Map();
  for (const [key, { peak, net }] of stages.flatMap((each) => [...each]))
    highest.set(key, { peak: Math.max(peak, highest.get(key)?.peak ?? peak), net });
  return highest;
}

/** What a resource gives back when it goes. Before 2.47, Nova tells no server's size, and its pool's has to do. */
function heldBy({ kind, live }: ResourceStep<Scope>, pool?: ResolvedPool): Amounts {
  if (kind === server) {
    const flavor = pool?.launch?.flavor;
    const { vcpus = flavor?.vcpus, ram = flavor?.ram } = (live as Instance).size ?? {};
    return { "Nova instances": 1, "Nova cores": vcpus, "Nova ram": ram };
  }
  if (kind === volume) return { "Cinder volumes": 1, "Cinder gigabytes": (live as Volume).size };
  const rules = kind === securityGroup ? (live as SecurityGroup).security_group_rules.length : 0;
  return { ...PER_KIND[kind.name], "Neutron security_group_rule": rules };
}

function amountsOf({ kind, key, action, differences }: ResourceStep<Scope>, resolved: Resolved): Amounts {
  if (kind.name === "server") return machineAmounts({ launch: resolved.bastion, extraNetworks: [] }, 0);
  if (kind.name !== "securityRules") return PER_KIND[kind.name] ?? {};
  if (action === "update") return { "Neutron security_group_rule": differences.filter((each) => each.to).length };
  const rules = openingsFor(key as GroupRole, resolved).map((each) => ({
    ...each,
    remoteGroup: each.remoteRole && { id: each.remoteRole, name: each.remoteRole },
  }));
  return { "Neutron security_group_rule": distinctRules(rules).length };
}

export function machineAmounts(
  pool: Pick<ResolvedPool, "launch" | "extraNetworks" | "rootVolume" | "volumes">,
  firstPorts = 1,
): Amounts {
  const volumes = volumesOf(pool, "");
  return {
    "Nova instances": 1,
    "Nova cores": pool.launch?.flavor?.vcpus,
    "Nova ram": pool.launch?.flavor?.ram,
    "Neutron port": firstPorts + pool.extraNetworks.length,
    "Subnet addresses": firstPorts,
    "Neutron trunk": pool.extraNetworks.filter((each) => each.trunk).length,
    "Cinder volumes": volumes.length,
    "Cinder gigabytes": volumes.reduce((sum, { size }) => sum + size, 0),
  };
}
