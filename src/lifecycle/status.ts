import { checkLeftCredentials } from "../addons/credentials/retire.ts";
import { checkAddonHealth } from "../addons/health.ts";
import { error, type Problem, warning } from "../base/problems.ts";
import { listed } from "../base/suggest.ts";
import { unreachable } from "../cluster/api-state.ts";
import { expiringCertificates } from "../cluster/certificates.ts";
import { fetchConsole } from "../cluster/console.ts";
import { type Context, located, type Target, withContext } from "../cluster/context.ts";
import { controlPlaneLost } from "../cluster/decide.ts";
import { type Existing, identifyExisting, observeExisting, readNetwork } from "../cluster/existing.ts";
import { isStale, staleStore } from "../cluster/generation.ts";
import { keysMissing } from "../cluster/identity.ts";
import { exposedKeys, undeliveredKeys } from "../cluster/key-status.ts";
import type { MachineState } from "../cluster/machine-state.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Options } from "../cluster/options.ts";
import type { Status } from "../cluster/results.ts";
import { topologyOf } from "../cluster/topology.ts";
import type { Anchor } from "../resources/anchor.ts";
import { loadBalancer } from "../resources/load-balancer.ts";
import { serverFault } from "../resources/server.ts";
import { conditionOf, type Fleet, faultOf } from "../rollout/fleet.ts";
import { poolsOf } from "../spec/pools.ts";

const CONSOLES_AT_MOST = 5;

/** The health of a cluster's servers, nodes, etcd, balancer and add-ons. Faults are warnings; with no store it tells what the cloud shows. */
export function status(target: Target, options: Options = {}): Promise<Status> {
  return withContext(target, options, async (context) => {
    const identity = await identifyExisting(context);
    const { anchor, unreadable } = identity;
    const seen = await observeExisting(context, identity, "once");
    const { record, api, cache } = seen;
    const balancer = seen.cloud.balancer && (await cache.inspect(loadBalancer, seen.cloud.balancer));
    const observed = { ...seen, cloud: { ...seen.cloud, balancer } };

    const [network, addons, faults] = await Promise.all([
      readNetwork(context, observed.cloud, record),
      api.state === "up" ? checkAddonHealth(api.connection.kubernetes) : [],
      diagnoseMachines(context, observed),
    ]);
    const troubles = [
      ...(record ? [] : (unreadable ?? keysMissing(context).problems)),
      ...troublesOf(anchor, observed),
    ];
    const topology = topologyOf({ id: anchor.id, name: anchor.name, record, network }, observed);
    const problems = [
      ...troubles.map((each) => ({ ...each, severity: "warning" as const })),
      ...(record && isStale(record, anchor) ? [{ ...staleStore(context), severity: "warning" as const }] : []),
      ...(record ? exposedKeys(record) : []),
      ...expiringCertificates(observed.machines, context.clock.now()),
      ...(await checkLeftCredentials(record, context)),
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

function troublesOf(anchor: Anchor, observed: Existing): Problem[] {
  const { api, fleet } = observed;
  const lost = anchor.phase === "initialised" && controlPlaneLost(anchor.name, fleet);
  // The rest would follow from it, and `apply` mends none of that.
  if (lost) return [lost];
  const waiting =
    anchor.phase !== "initialised" && observed.record && undeliveredKeys(observed.record, observed.machines);
  if (waiting) return [waiting];
  const silence = api.state === "absent" ? "it has no running control plane" : "reason" in api && api.reason;
  return [...(silence ? [unreachable(anchor.name, silence)] : []), ...endpointFaults(observed), ...shortages(observed)];
}

async function diagnoseMachines({ os }: Context, { machines, fleet }: MachineState): Promise<Map<string, string>> {
  const sick = machines.filter(({ machine }) => conditionOf(machine, fleet) !== "healthy");
  const faults = sick.map(async (seen, index): Promise<[string, string]> => {
    const needsConsole = seen.machine.server === "running" && !seen.node && index < CONSOLES_AT_MOST;
    const cause = needsConsole ? (await fetchConsole(os, seen)).lines.at(-1) : likelyCause(seen, fleet);
    return [seen.machine.name, [faultOf(seen.machine), cause].filter(Boolean).join(": ")];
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

function endpointFaults({ cloud: { balancer, floatingIP, endpointPort } }: MachineState): Problem[] {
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

function shortages({ record, fleet }: Existing): Problem[] {
  return (record ? poolsOf(record.cluster.spec) : []).flatMap(({ name, replicas }) => {
    const count = fleet.machines.filter(({ pool }) => pool === name).length;
    const message = `The pool ${name} has ${count} of its ${replicas} machines.`;
    return count < replicas ? [warning("machines-missing", message, { hint: "`davit apply` makes the others." })] : [];
  });
}
