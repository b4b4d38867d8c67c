// Takes one stage of a rotation over the machines. A server's metadata says which stage it has been through.

import { SECOND } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { DavitError, error, failure, type Problem } from "../base/problems.ts";
import { bastionName } from "../blueprint/names.ts";
import { authorizedKeys, rekey, restartsIn } from "../bootstrap/rekey.ts";
import type { RotatingKeys, RotationStage } from "../bootstrap/rotation.ts";
import { replaceHint } from "../cluster/adoption-status.ts";
import { plainChange } from "../cluster/changes.ts";
import { writeMetadata } from "../cluster/hashes.ts";
import { epochOf } from "../cluster/key-status.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Change } from "../cluster/results.ts";
import { withKubelet } from "../cluster/updates.ts";
import { persist } from "../engine/writes.ts";
import { noteLeaders } from "../kubernetes/leaders.ts";
import { within } from "../net/deadline.ts";
import { reasonOf } from "../net/faults.ts";
import { Dialer } from "../net/route.ts";
import { isAdopted, META } from "../resources/marker.ts";
import { addressesOf } from "../resources/port.ts";
import { faultOf, hasJoined, healthOf } from "../rollout/fleet.ts";
import type { KeyName } from "../spec/key-names.ts";
import { changeMachines } from "./change-machines.ts";

const TITLES: Record<RotationStage, string> = {
  trust: "trust the new keys on",
  sign: "use the new keys on",
  serve: "serve the new certificate on",
  drop: "drop the old keys on",
};
const LEADERS = ["kube-controller-manager", "kube-scheduler"];

/** A stage with the epoch that it has, or will have. */
export interface Pass {
  stage: RotationStage;
  epoch: number;
}

/** A machine that is off would come back with keys that no other trusts, and one that is joining has the old in its user data. */
export function checkMachines({ fleet, machines, record }: Observed): Problem[] {
  const adopted = machines.filter(({ standing }) => isAdopted(standing?.server));
  if (adopted.length > 0) {
    const message = `Davit cannot log in to the machines that Cluster API created: ${listed(adopted.map(({ machine }) => machine.name))}.`;
    return [error("rotation-blocked", message, { hint: `First run ${replaceHint(record.name, adopted)}.` })];
  }
  return fleet.machines
    .filter((each) => !hasJoined(each) || healthOf(each, fleet) === "broken")
    .map((each) =>
      error("rotation-blocked", `${each.name} ${faultOf(each)}, and every machine must receive the new keys.`, {
        hint: `Wait for it, or run \`davit repair ${record.name}\`.`,
      }),
    );
}

export function rekeyChanges(observed: Observed, passes: Pass[], names: readonly KeyName[]): Change[] {
  const { machines, record } = observed;
  const rows = machines.flatMap((seen) => {
    const { name, role } = seen.machine;
    const due = passes.filter((pass) => isDue(seen, pass, names));
    const restarts = due.flatMap(({ stage }) => withKubelet(restartsIn(stage, role, names) ?? [], observed));
    const times = (component: string): string => {
      const { length } = restarts.filter((each) => each === component);
      return length > 1 ? `${component} (${length}×)` : component;
    };
    const summary = `in place; restarts ${[...new Set(restarts)].map(times).join(", ") || "nothing"}`;
    return due.length > 0 ? [plainChange("update", "machine", name, "machines", { summary })] : [];
  });
  const bastion = plainChange("update", "server", bastionName(record.name), "bastion", {
    summary: "admits the new SSH key",
  });
  const { spec } = record.cluster;
  return [
    ...rows,
    ...(rows.length > 0 && names.includes("ssh") && spec.bastion && !spec.bastion.host ? [bastion] : []),
  ];
}

/** Throws unless every machine has been through the stage. */
export async function rekeyMachines(cluster: LockedCluster, keys: RotatingKeys): Promise<void> {
  const { context, desired, kubernetes } = cluster;
  const { epoch = 0, rotation } = keys;
  const { stage, names } = rotation;
  const { spec } = desired.resolved;
  if (names.includes("ssh") && (stage === "trust" || stage === "drop") && spec.bastion && !spec.bastion.host)
    await rekeyBastion(cluster, keys);

  const due = cluster.state.machines.filter((seen) => isDue(seen, { stage, epoch }, names));
  const releases = new Map<ObservedMachine, () => Promise<void>>();
  const left = await changeMachines(cluster, due, {
    title: TITLES[stage],
    together: true,
    changeOf({ machine, standing, addresses }) {
      const all = [...new Set([...addresses, ...(standing?.ports.flatMap(addressesOf) ?? [])])];
      const renews = standing?.server.metadata[META.renewal] !== undefined;
      const version = machine.version ?? spec.kubernetes.version;
      return rekey({ keys, spec }, { ...machine, version, addresses: all, renews }, context.clock);
    },
    async begin(seen) {
      const leaders = restartsIn(stage, seen.machine.role, names)?.filter((each) => LEADERS.includes(each)) ?? [];
      if (seen.member && stage !== "serve") await mark(cluster, seen, META.rekeying, epoch);
      releases.set(seen, await noteLeaders(kubernetes, seen.machine.name, leaders));
    },
    async done(seen) {
      await mark(cluster, seen, META.keys, epoch);
      await releases.get(seen)?.();
    },
  });
  if (left.length > 0) throw new DavitError(left);
}

/** Also after a rotation that changed no machine, so that an older copy of the store cannot bring its keys back. */
export async function markControlPlane(cluster: LockedCluster, epoch = 0): Promise<void> {
  for (const seen of cluster.state.machines)
    if (seen.machine.role === "controlPlane") await mark(cluster, seen, META.keys, epoch);
}

async function mark(cluster: LockedCluster, { standing }: ObservedMachine, key: string, epoch: number): Promise<void> {
  if (standing) await persist(cluster.engine, () => writeMetadata(cluster, standing.server, { [key]: String(epoch) }));
}

function isDue(seen: ObservedMachine, { stage, epoch }: Pass, names: readonly KeyName[]): boolean {
  return epochOf(seen) !== epoch && restartsIn(stage, seen.machine.role, names) !== undefined;
}

/** Davit's user there has no sudo, and needs none for its own file. */
async function rekeyBastion(cluster: LockedCluster, keys: RotatingKeys): Promise<void> {
  const { context, connection, lease, engine, state } = cluster;
  const dialer = new Dialer(connection?.route, context.options.http?.allowHost);
  const text = authorizedKeys(keys);
  const command = `cd .ssh && umask 077 && printf %s '${text}' >new && sync new && mv new authorized_keys && cat authorized_keys`;
  await lease.keep();
  try {
    const said = await within(30 * SECOND, [context.signal], () => dialer.runOnBastion(command));
    if (!said.includes(text)) throw new Error("it cannot write .ssh/authorized_keys");
  } catch (cause) {
    context.signal?.throwIfAborted();
    throw failure("host-unreachable", `Davit cannot change its key on the bastion: ${reasonOf(cause)}.`, {
      hint: "Read the bastion's console with `davit logs`, and run the command again.",
      cause,
    });
  } finally {
    dialer.close();
  }
  const own = state.cloud.servers.find(({ name }) => name === bastionName(context.name));
  const metadata = { [META.keys]: String(keys.epoch) };
  if (own) await persist(engine, () => context.os.nova.servers.setMetadata(own.id, metadata));
}
