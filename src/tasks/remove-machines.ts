// Takes machines away in an order that any later run can pick up: balancer, pods, etcd, server, Node.

import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { DavitError, failure } from "../base/problems.ts";
import type { ClusterConnection } from "../cluster/connection.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import { all } from "../engine/delete.ts";
import { inTurns } from "../engine/turns.ts";
import { releaseJoinTurn, takeJoinTurn } from "../kubernetes/join-turn.ts";
import { deleteNode } from "../kubernetes/nodes.ts";
import { retire } from "../kubernetes/retired.ts";
import type { Machine } from "../rollout/fleet.ts";
import { quorumAtStake } from "../rollout/next.ts";
import { checkRemoval } from "../rollout/quorum.ts";
import { hasAutoscaling } from "../spec/pools.ts";
import { milliseconds } from "../spec/units.ts";
import { drainNode } from "./drain.ts";

const TURN_SECONDS = 120;
const TURN_HOLDER = "davit";
/** A machine whose etcd does not start keeps its turn until kubeadm gives up. */
const LONGEST_TURN = 10 * MINUTE;
/** For the machine to notice that its etcd has stopped, and to hand over its connections and the VIP. */
const HANDOVER = 2 * SECOND;

export async function removeMachines(cluster: LockedCluster, machines: Machine[]): Promise<void> {
  const { connection } = cluster;
  const names = new Set(machines.map(({ name }) => name));
  // The rollout takes control-plane machines one at a time.
  const controlPlane = connection && machines.find(({ role }) => role === "controlPlane");
  if (controlPlane) await cluster.converge({ resting: names });
  const withNodes = cluster.state.machines.filter(({ machine, node }) => node && names.has(machine.name));
  if (connection) await all(withNodes.map((seen) => drainNode(cluster, seen)));
  if (controlPlane) await leaveEtcd(cluster, connection, controlPlane);

  const { retired } = cluster.desired.record;
  for (const { pool, number } of machines) retired[pool] = Math.max(retired[pool] ?? 0, number);
  await cluster.saveRecord();
  if (connection && hasAutoscaling(cluster.desired.resolved.spec)) await retire(connection.kubernetes, retired);
  await cluster.converge({ without: names });
  if (!connection) return;
  await inTurns(machines, ({ name }) => deleteNode(connection.kubernetes, name));
  if (controlPlane) await releaseJoinTurn(connection.kubernetes, TURN_HOLDER);
}

/** Takes a machine out of etcd and leaves it running. It must have lost its join token, or it comes back. */
export async function withdrawFromEtcd(
  cluster: LockedCluster,
  connection: ClusterConnection,
  machine: Machine,
): Promise<void> {
  await leaveEtcd(cluster, connection, machine);
  await releaseJoinTurn(connection.kubernetes, TURN_HOLDER);
}

/** The turn is held until the server is gone, so that a machine that has not joined cannot do so at the last moment. */
function leaveEtcd(cluster: LockedCluster, { kubernetes, etcd }: ClusterConnection, { name }: Machine): Promise<void> {
  const { clock, signal, timeline } = cluster.context;
  return timeline.span({ title: `remove ${name} from etcd` }, async (onWait) => {
    const timeout = Math.max(LONGEST_TURN, milliseconds(cluster.desired.resolved.spec.health.joinTimeout));
    const hasTurn = await poll(cluster.context, { every: SECOND, timeout }, async () => {
      const taken = await takeJoinTurn(kubernetes, TURN_HOLDER, TURN_SECONDS);
      if (!taken) onWait("another machine is joining");
      return taken;
    });
    if (!hasTurn) {
      throw failure("join-in-progress", `${name} cannot be removed while another machine is joining etcd.`, {
        hint: "Run the command again.",
      });
    }

    // The drain may have taken minutes.
    const { fleet, machines } = await cluster.refresh();
    const member = machines.find(({ machine }) => machine.name === name)?.member;
    if (!member) return;
    const verdict = checkRemoval(fleet, name);
    if (!verdict.safe) {
      await releaseJoinTurn(kubernetes, TURN_HOLDER);
      throw new DavitError([quorumAtStake(`remove ${name}`, verdict.reason).problem]);
    }
    // The newest machine is the last that this rollout would remove, so leadership moves only once.
    const others = machines.filter((each) => each.member?.healthy && !each.member.learner && each.member !== member);
    const heir = others.at(-1)?.member;
    await cluster.lease.keep();
    // A leader that cannot be asked steps down when it is removed.
    if (member.leader && member.healthy && heir) await etcd.moveLeader(name, heir.id);
    await etcd.removeMember(
      member.id,
      others.map(({ machine }) => machine.name),
    );
    await clock.sleep(HANDOVER, signal);
  });
}
