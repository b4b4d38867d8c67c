// Takes machines away in an order that any later run can pick up: balancer, pods, etcd, server, Node.
import { SECOND } from "../../base/clock.ts";
import { DavitError, failure } from "../../base/problems.ts";
import type { ClusterConnection } from "../../cluster/connection.ts";
import { all } from "../../engine/delete.ts";
import { drain } from "../../kubernetes/drain.ts";
import { releaseJoinTurn, takeJoinTurn } from "../../kubernetes/join-turn.ts";
import { deleteNode } from "../../kubernetes/nodes.ts";
import type { Machine } from "../../rollout/fleet.ts";
import { quorumAtStake } from "../../rollout/next.ts";
import { checkRemoval } from "../../rollout/quorum.ts";
import { milliseconds } from "../../spec/units.ts";
import type { Run } from "./run.ts";

const TURN_SECONDS = 120;
const TURN_HOLDER = "davit";
/** For the machine to notice that its etcd has stopped, and to hand over its connections and the VIP. */
const HANDOVER = 2 * SECOND;

export async function removeMachines(run: Run, machines: Machine[]): Promise<void> {
  const { cluster } = run;
  const names = new Set(machines.map(({ name }) => name));
  // The rollout takes control-plane machines one at a time.
  const controlPlane = cluster && machines.find(({ role }) => role === "controlPlane");
  if (controlPlane) await run.converge({ resting: names });
  if (cluster) await all(machines.filter(({ node }) => node).map((machine) => drainNode(run, cluster, machine)));
  if (controlPlane) await leaveEtcd(run, cluster, controlPlane);

  const { retired } = run.assessment.record;
  for (const { pool, number } of machines) retired[pool] = Math.max(retired[pool] ?? 0, number);
  await run.save();
  await run.converge({ without: names });
  if (!cluster) return;
  await all(machines.map(({ name }) => deleteNode(cluster.kubernetes, name)));
  if (controlPlane) await releaseJoinTurn(cluster.kubernetes, TURN_HOLDER);
}

function drainNode(
  { context, assessment, lease, observation }: Run,
  { kubernetes }: ClusterConnection,
  machine: Machine,
): Promise<void> {
  const node = observation.sightings.find((each) => each.machine.name === machine.name)?.node;
  // A control-plane machine's kubelet goes through its own API server, which stops with its etcd member.
  const hasAPI = machine.role === "workers" || machine.member?.healthy === true;
  return context.timeline.span({ title: `drain ${machine.name}` }, async (onWait) => {
    await lease.keep();
    await drain(kubernetes, machine.name, {
      timeout: milliseconds(assessment.resolved.spec.health.drainTimeout),
      force: context.options.forceDrain,
      nodeIsUp: (machine.server === "running" || machine.server === "busy") && node?.ready === true && hasAPI,
      onWait,
    });
  });
}

/** The turn is held until the server is gone, so that a machine that has not joined cannot do so at the last moment. */
function leaveEtcd(run: Run, { kubernetes, etcd }: ClusterConnection, { name }: Machine): Promise<void> {
  const { clock, signal, timeline } = run.context;
  return timeline.span({ title: `remove ${name} from etcd` }, async (onWait) => {
    const deadline = clock.now() + milliseconds(run.assessment.resolved.spec.health.joinTimeout);
    while (!(await takeJoinTurn(kubernetes, TURN_HOLDER, TURN_SECONDS))) {
      if (clock.now() > deadline) {
        throw failure("join-in-progress", `${name} cannot be removed while another machine is joining etcd.`, {
          hint: "Run the command again.",
        });
      }
      onWait("another machine is joining");
      await run.lease.keep();
      await clock.sleep(SECOND, signal);
    }

    // The drain may have taken minutes.
    const { fleet, sightings } = await run.look();
    const member = sightings.find(({ machine }) => machine.name === name)?.member;
    if (!member) return;
    const verdict = checkRemoval(fleet, name);
    if (!verdict.safe) {
      await releaseJoinTurn(kubernetes, TURN_HOLDER);
      throw new DavitError([quorumAtStake(`remove ${name}`, verdict.reason).problem]);
    }
    // The newest machine is the last that this rollout would remove, so leadership moves only once.
    const others = sightings.filter((each) => each.member?.healthy && !each.member.learner && each.member !== member);
    const heir = others.at(-1)?.member;
    await run.lease.keep();
    if (member.leader && heir) await etcd.moveLeader(name, heir.id);
    await etcd.removeMember(
      member.id,
      others.map(({ machine }) => machine.name),
    );
    await clock.sleep(HANDOVER, signal);
  });
}
