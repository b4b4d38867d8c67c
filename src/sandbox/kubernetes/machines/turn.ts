// A control-plane join: under the Lease, a learner is added to etcd and then given a vote.
import { parse } from "yaml";
import { hostPort } from "../../../base/addresses.ts";
import { SECOND } from "../../../base/clock.ts";
import { hasQuorum, memberOn } from "../etcd/members.ts";
import { canReach } from "../network/route.ts";
import { find, inSystem, save } from "../objects.ts";
import type { Data, KubeObject } from "../shapes.ts";
import { type Cluster, clusterOf, isUp, type Machine, stir } from "../world.ts";
import { addressOf, apiServerFor, newMember } from "./control-plane.ts";
import { CRASHING, JOIN_ERRORS, joinFailureOf } from "./join-failures.ts";
import { etcdTrusts } from "./keyring.ts";
import { register } from "./kubelet.ts";
import { enter, finish, type Step, say } from "./step.ts";

const LEASES = "leases.coordination.k8s.io";
const LEASE = inSystem("davit-join");
const DURATION = 40;
const PAUSE = 30 * SECOND;
const KUBELET_WAIT = 300 * SECOND;
const ETCD_PORTS = [2379, 2380];

interface Lease extends KubeObject {
  spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number };
}

/** Starts the join, unless another holds the Lease. Gives kubeadm's error if it cannot be done. */
export function takeTurn(first: Step, cluster: Cluster): string | undefined {
  const { world, machine } = first;
  const at = Math.max(first.at, freeFrom(first, cluster));
  if (at > world.at) return void say(first, "joining the cluster");
  const step = { ...first, at };
  const error = configurationError(step, cluster) ?? etcdError(step, cluster);
  if (error) return error;
  const failure = joinFailureOf(step, configurationOf(cluster));
  if (failure === "noMember") return JOIN_ERRORS[failure];
  const address = addressOf(machine);
  const voters = cluster.etcd.members.filter((member) => !member.learner && member.address !== address);
  cluster.etcd.members = [...voters, { ...newMember(step, true), started: failure === "learner" }];
  machine.cluster = cluster.id;
  stir(world, cluster, at);
  passLease(cluster, step.setup.name);
  say(step, "joining the cluster");
  enter(step, "joining", world.settings.delays.join);
  return undefined;
}

/** Ends the turn. A machine whose learner was taken away in the meantime starts again. */
export function finishTurn(step: Step): void {
  const { world, machine, setup, at } = step;
  const cluster = clusterOf(world, machine);
  const member =
    cluster && hasQuorum(world, cluster) && !configurationError(step, cluster) && memberOn(cluster, machine);
  if (!member) {
    delete machine.cluster;
    enter(step, "waiting", 0);
    return;
  }
  const configuration = configurationOf(cluster);
  const failure = joinFailureOf(step, configuration);
  member.learner = failure === "unstartedMember" || failure === "learner";
  machine.apiServer = apiServerFor(step, configuration);
  machine.crashing = failure && CRASHING[failure];
  stir(world, cluster, at);
  if (find<Lease>(cluster, LEASES, LEASE)?.spec?.holderIdentity === setup.name) passLease(cluster, "");
  const error = failure && JOIN_ERRORS[failure];
  if (error) {
    say(step, `| error execution phase ${error}`);
    // From now and not from `at`, or a clock that leaps a year would have all its tries played.
    enter({ ...step, at: world.at }, "waiting", member.learner ? PAUSE : KUBELET_WAIT + PAUSE);
    return;
  }
  register(cluster, machine);
  finish(step);
}

function freeFrom({ world, setup }: Step, cluster: Cluster): number {
  const lease = find<Lease>(cluster, LEASES, LEASE);
  const { holderIdentity, renewTime, leaseDurationSeconds = DURATION } = lease?.spec ?? {};
  if (!holderIdentity || holderIdentity === setup.name) return 0;
  // A machine renews the Lease for as long as it runs.
  const renewing = cluster.etcd.members.some(
    ({ name, learner, machine }) => learner && name === holderIdentity && isUp(world.machines[machine]),
  );
  if (renewing) return Number.POSITIVE_INFINITY;
  return (Date.parse(renewTime ?? lease?.metadata.creationTimestamp ?? "") || 0) + leaseDurationSeconds * SECOND;
}

function passLease(cluster: Cluster, holderIdentity: string): void {
  const metadata = find(cluster, LEASES, LEASE)?.metadata ?? { ...LEASE };
  const renewTime = new Date(cluster.time).toISOString().replace("Z", "000Z");
  const spec = { holderIdentity, renewTime, leaseDurationSeconds: DURATION };
  save(cluster, LEASES, { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata, spec });
}

const configurationOf = (cluster: Cluster): Record<string, unknown> =>
  parse(find<Data>(cluster, "configmaps", inSystem("kubeadm-config"))?.data?.ClusterConfiguration ?? "");

const minorOf = (version: unknown): number => Number(String(version).split(".")[1]);

/** kubeadm sets up its own minor or the one before, from a configuration whose API it knows. */
function configurationError(step: Step, cluster: Cluster): string | undefined {
  const { version } = step.setup;
  const minor = minorOf(version);
  try {
    const configuration = configurationOf(cluster);
    const known = [minor < 37 && "kubeadm.k8s.io/v1beta3", minor >= 31 && "kubeadm.k8s.io/v1beta4"];
    if (!known.includes(String(configuration.apiVersion)))
      return `preflight: kubeadm ${version} does not know ${configuration.apiVersion}`;
    const wanted = apiServerFor(step, configuration)?.version;
    return [minor, minor - 1].includes(minorOf(wanted))
      ? undefined
      : `preflight: kubeadm ${version} cannot deploy a control plane of ${wanted}`;
  } catch {
    return "preflight: unable to fetch the kubeadm-config ConfigMap";
  }
}

function etcdError(step: Step, cluster: Cluster): string | undefined {
  const { world, machine } = step;
  const own = addressOf(machine);
  for (const { address, machine: id } of cluster.etcd.members.filter(
    (member) => !member.learner && member.address !== own,
  )) {
    const peer: Machine | undefined = world.machines[id];
    const trusted = peer && etcdTrusts(machine, peer) && etcdTrusts(peer, machine);
    const open = (port: number): boolean =>
      isUp(peer) && canReach(step, machine, peer, address, port) && canReach(step, peer, machine, own, port);
    const closed = ETCD_PORTS.find((port) => !trusted || !open(port));
    if (closed)
      return `check-etcd: etcd cluster is not healthy: failed to dial endpoint https://${hostPort(address, closed)}`;
  }
  return undefined;
}
