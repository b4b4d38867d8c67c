// What a test can do to the simulated clusters, and see of them, without a connection.
import { discard } from "../cloud.ts";
import { kindsOf } from "./api/kinds.ts";
import { answerAPI } from "./api/server.ts";
import { hasQuorum, memberServes, runs } from "./etcd/members.ts";
import { all } from "./objects.ts";
import { isReady, type KubeObject, type Node } from "./shapes.ts";
import {
  type Breach,
  type Cluster,
  type DeclaredHost,
  type JoinFailure,
  type Mishap,
  machinesOf,
  type Settings,
  type Symptoms,
  stir,
  type World,
} from "./world.ts";

export interface Controls {
  /** May be changed at any time. */
  readonly settings: Settings;
  /** A quorum that was lost for good is struck off when the whole cluster is gone, since destroying it does that. */
  readonly breaches: Breach[];
  /** Throws if there is no such cluster. After a restore, it is the restored one. */
  cluster(name: string): ClusterView;
  /** The next machine that fits boots, and then does nothing. */
  neverJoin(machines?: Machines): Removable;
  /** The next machine that fits prints `davit: failed: REASON`. */
  failBootstrap(reason: string, machines?: Machines): Removable;
  /** The next control-plane machine that fits gets this far in each try to join. */
  failJoin(failure: JoinFailure, machines?: Machines): Removable;
  /** A component of a joining control-plane machine does not start if kubeadm-config gives it this flag, nor does a kubelet. */
  rejectFlag(name: string): Removable;
  /** The kubelet on the server of this name says that it is not ready. */
  setNotReady(machine: string, message?: string): Removable;
  /** Pods whose names begin like this never become ready, and have a warning event. */
  breakWorkload(name: string, symptoms?: Partial<Symptoms>): Removable;
  declareHost(host: DeclaredHost): Removable;
  /** A cloud controller for this cluster runs somewhere outside it. */
  runCloudController(cluster: string): Removable;
}

/** `times` is 1, or with `image` every machine. */
interface Machines extends Pick<Mishap, "name" | "image"> {
  times?: number;
}

interface Removable {
  remove(): void;
}

interface ClusterView {
  hasQuorum: boolean;
  members: { name: string; up: boolean; learner: boolean; leader: boolean }[];
  nodes: { name: string; ready: boolean; version?: string; unschedulable: boolean; taints: string[] }[];
  /** The objects themselves, of a kind such as `Pod`. */
  objects<T extends KubeObject>(kind: string): T[];
  /** Server-side apply, as an administrator. Throws if it is refused. */
  apply(object: KubeObject): void;
}

/** `current` has caught up with the clock. */
export function createControls(current: () => World): Controls {
  function change(mutate: (world: World) => unknown): void {
    const world = current();
    mutate(world);
    for (const cluster of Object.values(world.clusters)) stir(world, cluster, world.at);
  }

  function add<T>(listIn: (world: World) => T[], item: T): Removable {
    change((world) => listIn(world).push(item));
    return { remove: () => change((world) => discard(listIn(world), (other) => other === item)) };
  }

  function addMishap(
    how: Pick<Mishap, "failure" | "joinFailure">,
    { name, image, times = image ? Number.POSITIVE_INFINITY : 1 }: Machines = {},
  ): Removable {
    return add<Mishap>((world) => world.mishaps, {
      name,
      image,
      ...how,
      times: Number.isFinite(times) ? times : null,
    });
  }

  return {
    get settings() {
      return current().settings;
    },
    get breaches() {
      return current().breaches;
    },
    cluster: (name) => viewOf(current, name),
    neverJoin: (machines) => addMishap({}, machines),
    failBootstrap: (failure, machines) => addMishap({ failure }, machines),
    failJoin: (joinFailure, machines) => addMishap({ joinFailure }, machines),
    rejectFlag(name) {
      current().unknownFlags ??= [];
      return add((world) => world.unknownFlags ?? [], { name });
    },
    setNotReady(name, message = "PLEG is not healthy") {
      const machine = Object.values(current().machines).find((each) => each.name === name);
      if (!machine) throw new Error(`The sandbox has no machine "${name}".`);
      change(() => Object.assign(machine, { complaint: message }));
      return { remove: () => change(() => delete machine.complaint) };
    },
    breakWorkload(name, { reason = "CrashLoopBackOff", message = "Back-off restarting failed container" } = {}) {
      return add((world) => world.sickWorkloads, { name, reason, message });
    },
    declareHost: (host) => add((world) => world.hosts, host),
    runCloudController: (cluster) => add((world) => world.outsideControllers, cluster),
  };
}

function viewOf(current: () => World, name: string): ClusterView {
  const world = current();
  const cluster = Object.values(world.clusters).findLast((each) => each.name === name);
  if (!cluster) throw new Error(`The sandbox has no cluster "${name}".`);
  const { members, leader } = cluster.etcd;
  return {
    hasQuorum: hasQuorum(world, cluster),
    members: members.map((member) => ({
      name: member.name,
      up: runs(world, member),
      learner: member.learner,
      leader: member.id === leader,
    })),
    nodes: all<Node>(cluster, "nodes").map((node) => ({
      name: node.metadata.name,
      ready: isReady(node),
      version: node.status?.nodeInfo?.kubeletVersion,
      unschedulable: node.spec?.unschedulable ?? false,
      taints: (node.spec?.taints ?? []).map(({ key }) => key),
    })),
    objects(kind) {
      current();
      return all(cluster, kindsOf(cluster).find((each) => each.kind === kind)?.resource ?? "");
    },
    apply: (object) => apply(current(), cluster, object),
  };
}

function apply(world: World, cluster: Cluster, object: KubeObject): void {
  const { name, namespace = "default" } = object.metadata;
  const kind = kindsOf(cluster).find((each) => each.kind === object.kind && each.apiVersion === object.apiVersion);
  const machine = machinesOf(world, cluster).find((each) => memberServes(world, each));
  if (!kind || !machine) throw new Error(`${cluster.name} does not serve ${object.kind}.`);
  const text = JSON.stringify(object);
  const { status, body } = answerAPI(
    world,
    machine,
    { user: "sandbox", groups: ["system:masters"] },
    {
      method: "PATCH",
      path: `/${kind.group ? "apis" : "api"}/${kind.apiVersion}${kind.namespaced ? `/namespaces/${namespace}` : ""}/${kind.plural}/${name}`,
      query: new URLSearchParams({ fieldManager: "sandbox" }),
      headers: { "content-type": "application/apply-patch+yaml" },
      text,
      bytes: Buffer.from(text),
    },
  );
  if (status >= 300) throw new Error(JSON.stringify(body));
}
