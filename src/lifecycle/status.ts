import { checkCurrentCredential, checkLeftCredentials } from "../addons/credentials/retire.ts";
import { checkAddonHealth } from "../addons/health.ts";
import { listed } from "../base/listed.ts";
import { error, type Problem, warning } from "../base/problems.ts";
import { adoptionStatus } from "../cluster/adoption-status.ts";
import { unreachable } from "../cluster/api-state.ts";
import { authoritiesExpire, expiringCertificates } from "../cluster/certificates.ts";
import { type Context, located, type Target, withContext } from "../cluster/context.ts";
import { controlPlaneLost } from "../cluster/decide.ts";
import { diagnoseMachines } from "../cluster/diagnosis.ts";
import { type Existing, identifyExisting, observeExisting, readNetwork } from "../cluster/existing.ts";
import { isStale, staleStore } from "../cluster/generation.ts";
import { keysMissing } from "../cluster/identity.ts";
import { exposedKeys, undeliveredKeys, unfinishedRotation, unrotatedSinceRestore } from "../cluster/key-status.ts";
import { isHeld } from "../cluster/lease.ts";
import { readDetails } from "../cluster/machine-details.ts";
import type { MachineState } from "../cluster/machine-state.ts";
import type { Options } from "../cluster/options.ts";
import { describeOutage, outagesOf } from "../cluster/outages.ts";
import type { Status } from "../cluster/results.ts";
import { topologyOf } from "../cluster/topology.ts";
import type { Anchor } from "../resources/anchor.ts";
import { loadBalancer } from "../resources/load-balancer.ts";
import { checkKubeletSkew } from "../rollout/skew.ts";
import { poolsOf } from "../spec/pools.ts";
import { readBackupStatus } from "./backup-status.ts";

/** The health of a cluster's servers, nodes, etcd, balancer and add-ons. Faults are warnings; with no store it tells what the cloud shows. */
export function status(target: Target, options: Options = {}): Promise<Status> {
  return withContext(target, options, async (context) => {
    const identity = await identifyExisting(context);
    const { anchor, unreadable } = identity;
    const seen = await observeExisting(context, identity, "once");
    const { record, api, cache } = seen;
    const balancer = seen.cloud.balancer && (await cache.inspect(loadBalancer, seen.cloud.balancer));
    const observed = { ...seen, cloud: { ...seen.cloud, balancer } };

    const [network, addons, faults, details, credential] = await Promise.all([
      readNetwork(context, observed.cloud, record),
      api.state === "up" && !anchor.destroying ? checkAddonHealth(api.connection.kubernetes) : [],
      // What a destroy has broken needs no remedy.
      anchor.destroying ? undefined : diagnoseMachines(context, observed),
      readDetails(context.os, observed.cloud.servers),
      anchor.destroying ? [] : checkCurrentCredential(record, context),
    ]);
    const troubles = [
      ...(record ? [] : (unreadable ?? keysMissing(context).problems)),
      ...(anchor.destroying ? [halfDestroyed(context, anchor)] : troublesOf(anchor, observed)),
      ...checkKubeletSkew(observed.fleet),
      ...credential,
    ];
    const backups = await readBackupStatus(context, anchor, record);
    const topology = topologyOf({ id: anchor.id, name: anchor.name, record, network }, observed);
    const problems = [
      ...backups.problems,
      ...outagesOf(cache.context).map((each) =>
        describeOutage(each, "the cluster's resources in that service are not shown", "warning"),
      ),
      ...troubles.map((each) => ({ ...each, severity: "warning" as const })),
      ...(record && isStale(record, anchor) ? [{ ...staleStore(context), severity: "warning" as const }] : []),
      ...(record ? [...exposedKeys(record), ...unfinishedRotation(record), ...unrotatedSinceRestore(record)] : []),
      ...(record ? adoptionStatus(record, observed.machines) : []),
      ...expiringCertificates(observed.machines, context.clock.now(), record),
      ...(await checkLeftCredentials(record, context)),
    ];
    return {
      name: anchor.name,
      id: anchor.id,
      healthy: troubles.length === 0 && !faults?.size && addons.every(({ healthy }) => healthy),
      protect: anchor.protect,
      ...topology,
      machines: topology.machines.map((each) => ({
        ...each,
        ...details.get(each.id ?? ""),
        ...faults?.get(each.name),
      })),
      addons,
      lastBackup: backups.lastBackup,
      credentialOwner: record?.credentials.at(-1)?.userName ?? null,
      authoritiesExpire: record && new Date(authoritiesExpire(record.keys)).toISOString(),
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
  // Under OVN, the endpoint's port is found through the balancer.
  const endpoint = observed.cache.context.unlisted?.has("balancerPort") ? [] : endpointFaults(observed);
  return [...(silence ? [unreachable(anchor.name, silence)] : []), ...endpoint, ...shortages(observed)];
}

function halfDestroyed(context: Context, anchor: Anchor): Problem {
  const { name } = anchor;
  const again = `\`davit destroy ${name}\``;
  return isHeld(context, anchor)
    ? error("cluster-half-destroyed", `A destroy of ${name} is under way.`, {
        hint: `If it has died, run ${again} again.`,
      })
    : error("cluster-half-destroyed", `A destroy of ${name} has begun, and has not finished.`, {
        hint: `${again} finishes it.`,
      });
}

function endpointFaults({ cloud: { balancer, floatingIP, endpointPort } }: MachineState): Problem[] {
  const hint = "`davit apply` fixes it.";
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
            { hint: "If those machines are healthy, `davit apply` fixes their security group." },
          ),
        ]
      : []),
    ...(floatingIP && floatingIP.port_id !== endpointPort?.id
      ? [error("floating-ip-detached", `The floating IP ${floatingIP.name} is not attached to the endpoint.`, { hint })]
      : []),
  ];
}

function shortages({ record, fleet }: Existing): Problem[] {
  return (record ? poolsOf(record.cluster.spec) : []).flatMap(({ name, replicas }) => {
    const count = fleet.machines.filter(({ pool }) => pool === name).length;
    const message = `The pool ${name} has ${count} of its ${replicas} machines.`;
    return count < replicas
      ? [warning("machines-missing", message, { hint: "`davit apply` creates the missing machines." })]
      : [];
  });
}
