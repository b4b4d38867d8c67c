import { addonHealth } from "../addons/health.ts";
import { error, type Problem, warning } from "../base/problems.ts";
import { listed } from "../base/suggest.ts";
import { linkTo } from "../cluster/connection.ts";
import { type Context, located, type Target, withContext } from "../cluster/context.ts";
import { keysMissing } from "../cluster/identity.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Options } from "../cluster/options.ts";
import type { Status } from "../cluster/results.ts";
import { topologyOf } from "../cluster/topology.ts";
import { loadBalancer } from "../resources/load-balancer.ts";
import { serverFault } from "../resources/server.ts";
import { conditionOf, type Fleet, faultOf } from "../rollout/fleet.ts";
import { poolsOf } from "../spec/pools.ts";
import { controlPlaneLost, expiringCertificates } from "./assess/decide.ts";
import { consoleOf } from "./execute/boot-watch.ts";
import { networkOf, type Opened, openCluster } from "./observe/inspect.ts";
import { type Observation, observe } from "./observe/observe.ts";
import { ask, unreachable } from "./observe/situation.ts";

const CONSOLES_AT_MOST = 5;

/** The health of a cluster's servers, nodes, etcd, balancer and add-ons. Faults are warnings; with no store it tells what the cloud shows. */
export function status(target: Target, options: Options = {}): Promise<Status> {
  return withContext(target, options, async (context) => {
    const opened = await openCluster(context, { forgiving: true });
    const { anchor, cache, lens, where } = opened;
    const record = where?.record;
    const link = where && opened.cloud.servers.length > 0 ? await linkTo(context, where) : undefined;
    const answer = link ? await ask(link, false, () => observe(cache, lens, link)) : "it has no running control plane";
    const seen = typeof answer === "object" ? answer : await observe(cache, lens);
    const balancer = seen.cloud.balancer && (await cache.inspect(loadBalancer, seen.cloud.balancer));
    const observation = { ...seen, cloud: { ...seen.cloud, balancer } };

    const [network, addons, faults] = await Promise.all([
      networkOf(context, observation.cloud, record),
      link && observation.fleet.online ? addonHealth(link.kubernetes) : [],
      faultsOf(context, observation),
    ]);
    const troubles = [
      ...(record ? [] : (opened.unreadable ?? keysMissing(context).problems)),
      ...troublesOf(opened, observation, typeof answer === "string" ? answer : undefined),
    ];
    const topology = topologyOf({ id: anchor.id, name: anchor.name, record, network }, observation);
    const problems = [
      ...troubles.map((each) => ({ ...each, severity: "warning" as const })),
      ...expiringCertificates({ observation }, context.clock.now()),
    ];
    return {
      name: anchor.name,
      id: anchor.id,
      healthy: troubles.length === 0 && faults.size === 0 && addons.every(({ healthy }) => healthy),
      protect: anchor.protect,
      ...topology,
      machines: topology.machines.map((each) => ({ ...each, fault: faults.get(each.name) })),
      addons,
      credentialOwner: record?.credentials.at(-1)?.userName ?? null,
      problems: located(problems, context.source),
    };
  });
}

function troublesOf(opened: Opened, observation: Observation, silence: string | undefined): Problem[] {
  const { anchor, where } = opened;
  const lost = anchor.phase === "initialised" && controlPlaneLost(anchor.name, observation.fleet);
  // The rest would follow from it, and `apply` mends none of that.
  if (lost) return [lost];
  return [
    ...(where && silence !== undefined ? [unreachable({ record: where.record, silence })] : []),
    ...endpointFaults(observation),
    ...shortages(opened, observation),
  ];
}

async function faultsOf({ os }: Context, { sightings, fleet }: Observation): Promise<Map<string, string>> {
  const sick = sightings.filter(({ machine }) => conditionOf(machine, fleet) !== "healthy");
  const faults = sick.map(async (sighting, index): Promise<[string, string]> => {
    const needsConsole = sighting.machine.server === "running" && !sighting.node && index < CONSOLES_AT_MOST;
    const cause = needsConsole ? (await consoleOf(os, sighting)).lines.at(-1) : likelyCause(sighting, fleet);
    return [sighting.machine.name, [faultOf(sighting.machine), cause].filter(Boolean).join(": ")];
  });
  return new Map(await Promise.all(faults));
}

function likelyCause({ machine, standing, node }: ObservedMachine, fleet: Fleet): string | undefined {
  if (!standing) return "it was deleted outside Davit, and `davit repair` replaces it";
  if (machine.server === "error") return standing.server.fault ?? serverFault(standing.server).message;
  if (machine.server === "stopped") return "`davit repair` starts it";
  if (machine.server === "busy") return `its server is ${standing.server.status}`;
  return fleet.online && node?.ready ? "a pod of the control plane is not Ready" : node?.reason;
}

function endpointFaults({ cloud: { balancer, floatingIP, endpointPort } }: Observation): Problem[] {
  const hint = "`davit apply` mends it.";
  const down = balancer?.parts?.pool?.members.filter(({ status }) => status === "ERROR") ?? [];
  return [
    ...(balancer && (balancer.provisioning_status === "ERROR" || !balancer.parts?.pool)
      ? [
          error(
            "load-balancer-failed",
            `The load balancer ${balancer.name} is in ERROR, or has lost its listener or pool.`,
            { hint },
          ),
        ]
      : []),
    ...(down.length > 0
      ? [
          warning(
            "members-down",
            `The load balancer gets no answer from ${listed(down.map(({ address }) => address))}.`,
            { hint: "If those machines are healthy, `davit apply` mends their security group." },
          ),
        ]
      : []),
    ...(floatingIP && floatingIP.port_id !== endpointPort?.id
      ? [error("floating-ip-detached", `The floating IP ${floatingIP.name} does not lead to the endpoint.`, { hint })]
      : []),
  ];
}

function shortages({ where }: Opened, { fleet }: Observation): Problem[] {
  return (where ? poolsOf(where.record.cluster.spec) : []).flatMap(({ name, replicas }) => {
    const count = fleet.machines.filter(({ pool }) => pool === name).length;
    const message = `The pool ${name} has ${count} of its ${replicas} machines.`;
    return count < replicas ? [warning("machines-missing", message, { hint: "`davit apply` makes the others." })] : [];
  });
}
