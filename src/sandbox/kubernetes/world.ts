// Everything that the simulated clusters remember, as plain JSON in the sandbox's state.
import { SECOND } from "../../base/clock.ts";
import type { State } from "../state.ts";
import type { KubeObject } from "./shapes.ts";

export interface World {
  /** The clock's time up to which everything has happened. */
  at: number;
  /** By server id: every server that has booted and still exists. */
  machines: Record<string, Machine>;
  /** By the id of the server that founded them. A cluster is forgotten when its last machine is gone. */
  clusters: Record<string, Cluster>;
  /** What a careful tool never lets happen. */
  breaches: Breach[];
  mishaps: Mishap[];
  /** Flags that no component of the control plane knows. */
  unknownFlags?: { name: string }[];
  sickWorkloads: ({ name: string } & Symptoms)[];
  hosts: DeclaredHost[];
  /** Names of the clusters whose cloud controller runs somewhere else. */
  outsideControllers: string[];
  settings: Settings;
}

export interface Settings {
  /** Where the proxy's callers come from. */
  callerAddress: string;
  /** Lets callers reach private addresses: on every network, or on the one with this name or id. */
  insideNetwork: boolean | string;
  /** The largest packet that really passes between machines, whatever their network says. */
  pathMTU?: number;
  delays: Delays;
}

/** Milliseconds of the clock's time. */
interface Delays {
  /** From ACTIVE until kubeadm starts. */
  boot: number;
  init: number;
  /** How long a control-plane machine holds its turn to join. */
  join: number;
  retry: number;
  /** Between the rounds of the controllers; a pod needs two to run. */
  round: number;
  /** From a server's stop until its Node is no longer Ready. */
  notReady: number;
}

export interface Machine {
  id: string;
  name: string;
  userData: UserData;
  /** `idle` has nothing to do with Kubernetes; `joining` holds the turn; `receiving` waits for its parcel or a snapshot. */
  phase: "idle" | "booting" | "founding" | "receiving" | "waiting" | "joining" | "done" | "failed";
  /** When it next does something by itself. */
  next: number | null;
  /** When it was powered on. */
  started: number;
  /** Null while it runs. */
  downSince: number | null;
  console: string[];
  mishap?: Pick<Mishap, "failure">;
  /** How each of its tries to join the control plane fails. */
  joinFailure?: JoinFailure;
  /** The static pod that does not stay up. */
  crashing?: string;
  /** What it has been sent of its delivery, by path and as base64. */
  inbox?: Record<string, string>;
  /** The files that came in its parcel, by path. */
  parcel?: Record<string, string>;
  snapshot?: Snapshot;
  /** Set once it belongs to a cluster. */
  cluster?: string;
  addresses: string[];
  hasCNI?: boolean;
  /** Why its kubelet says that it is not ready. */
  complaint?: string;
  /** On the control plane: what kubeadm set up. */
  apiServer?: { version: string; names: string[] };
  /** What changes in place have written, by path. */
  files?: Record<string, string>;
  /** The latest change in place. */
  change?: ChangeInPlace;
}

export interface ChangeInPlace {
  id: string;
  state: "running" | "waiting" | "confirmed" | "undone";
  /** When it leaves that state by itself. */
  until: number;
  confirmWithin: number;
  /** The components that it restarts. */
  restarts: string[];
  complaint?: string;
  /** What undoing it puts back. */
  before?: Pick<Machine, "userData" | "apiServer" | "files">;
}

export interface Authority {
  /** May be a bundle, whose first goes with the key. */
  certificate: string;
  key: string;
  /** Of its public key, as kubeadm pins it. */
  hash: string;
}

/** What a machine makes of its user data. */
export interface UserData {
  ssh?: {
    /** A node makes its own. */
    hostKey?: string;
    authorized: { user?: string; key: string }[];
    /** Whether it is told to make a further host key, and that key once it is made. */
    makesOwnKey?: boolean;
    ownKey?: { public: string; private: string };
  };
  node?: NodeSetup;
  /** Why cloud-init could not use it. */
  error?: string;
}

export interface NodeSetup {
  task: "init" | "join" | "restore";
  name: string;
  /** The kubelet's version. */
  version: string;
  endpoint: { host: string; port: number };
  /** The token that it joins with. */
  token?: string;
  /** Whether it ends that token once it has joined. */
  spendsToken?: boolean;
  awaitsParcel?: boolean;
  /** While it waits to be sent its parcel: its key and certificate, and the authority of the sender. */
  receiver?: { identity: string; authority: string };
  /** The tokens that it gives a new cluster. */
  seeds: Seed[];
  caHashes: string[];
  kubeletArgs: Record<string, string>;
  /** Whether its kubelet asks the cluster for its serving certificate. */
  requestsCertificate: boolean;
  taints: { key: string; value?: string; effect: string }[];
  /** For init and restore: kubeadm's documents by kind. */
  documents: Record<string, Record<string, unknown>>;
  controlPlane?: ControlPlaneSetup;
  /** Set once it belongs to a cluster. */
  keyring?: Keyring;
}

/** Authorities go by their hashes, but for those with which the sandbox issues a server's certificate. */
export interface Keyring {
  trusts: string[];
  /** Who has signed the kubelet's certificate. */
  kubelet: string;
  /** The rest is the control plane's: who has signed what the API server serves, what it shows kubelets, and etcd's. */
  serving?: Authority;
  client?: string;
  etcd?: Authority;
  tokens?: { signs: string; verifies: string[] };
  /** The names of the keys for Secrets, of which the first writes. */
  encryption?: string[];
}

export interface Seed {
  token?: string;
  description?: string;
  /** Such as 24h0m0s. Zero is for ever. */
  ttl?: string;
}

export interface ControlPlaneSetup {
  /** Not set until its parcel has come. */
  ca?: Authority;
  etcdCA?: Authority;
  address?: string;
  port: number;
  /** Whether kube-vip or keepalived is set up to hold the endpoint's address. */
  holdsEndpoint: boolean;
  /** Static pods besides kubeadm's own. */
  extraPods: { name: string; image: string }[];
}

export interface Cluster {
  id: string;
  /** kubeadm's `clusterName`. */
  name: string;
  /** Of the authority that its first machine signed with. */
  caHash: string;
  /** By a Secret's uid: the name of the key that it is stored with. */
  encryptedWith?: Record<string, string>;
  /** By resource, such as `deployments.apps`, and then by `namespace/name`. */
  objects: Record<string, Record<string, KubeObject>>;
  revision: number;
  etcd: { id: string; members: EtcdMember[]; leader: string | null; term: number };
  /** Set for one that came from a snapshot. */
  restoredAt?: number;
  /** When it lost its quorum, for as long as it has none. */
  brokenAt?: number;
  /** By server id: since when its kubelet has not been heard from. */
  silentSince: Record<string, number>;
  /** The time of its last change, which never goes back. */
  time: number;
  /** When its controllers next have work. */
  wake: number | null;
}

export interface EtcdMember {
  /** A 64-bit number, in decimal. */
  id: string;
  name: string;
  address: string;
  machine: string;
  learner: boolean;
  /** For a learner: its etcd has run, and told the others its name. */
  started?: boolean;
}

export type Snapshot = Pick<Cluster, "objects" | "revision" | "encryptedWith">;

export interface Breach {
  kind: "quorum-lost" | "second-init" | "key-mismatch";
  /** The cluster's name. */
  cluster: string;
  at: number;
  message: string;
}

export interface Mishap {
  /** Part of the server's name. */
  name?: string;
  /** The name or id of its image. */
  image?: string;
  /** How many more machines it meets. Null is all of them. */
  times: number | null;
  /** What follows `davit: failed:`. Not set: the machine hangs in silence. */
  failure?: string;
  /** In place of that, how far it gets in joining the control plane. */
  joinFailure?: JoinFailure;
}

/** What a failed join of the control plane leaves behind. */
export type JoinFailure =
  | "noMember"
  // A learner that has never run.
  | "unstartedMember"
  // A learner that runs and is never promoted.
  | "learner"
  | "voterWithoutNode"
  // A voting member, and a Node that falls silent.
  | "crashingAPIServer"
  // These two leave a Ready Node, with that pod in CrashLoopBackOff.
  | "crashingControllerManager"
  | "crashingScheduler";

/** Why a pod's containers wait. */
export interface Symptoms {
  reason: string;
  message: string;
}

/** A name in DNS for an address, or something outside the cloud that forwards to a cluster's control plane. */
export type DeclaredHost = { host: string } & ({ address: string } | { cluster: string; from?: string });

/** The clusters and the cloud under them. */
export interface Scene {
  state: State;
  world: World;
}

const DELAYS: Delays = { boot: 1000, init: 2000, join: 1000, retry: 500, round: 200, notReady: 40 * SECOND };

export function worldOf(state: State, now: number): World {
  state.kubernetes ??= {
    at: now,
    machines: {},
    clusters: {},
    breaches: [],
    mishaps: [],
    sickWorkloads: [],
    hosts: [],
    outsideControllers: [],
    settings: { callerAddress: "192.0.2.200", insideNetwork: false, delays: { ...DELAYS } },
  } satisfies World;
  return state.kubernetes as World;
}

export const isUp = (machine: Machine | undefined): machine is Machine => machine?.downSince === null;

/** A control-plane machine's kubelet knows only the API server beside it. */
export const kubeletReports = (machine: Machine | undefined): machine is Machine =>
  isUp(machine) && machine.crashing !== "kube-apiserver";

export const clusterOf = (world: World, machine: Machine): Cluster | undefined => world.clusters[machine.cluster ?? ""];

export const machinesOf = (world: World, cluster: Cluster): Machine[] =>
  Object.values(world.machines).filter((machine) => machine.cluster === cluster.id);

/** Has the cluster's controllers look again, no later than this. */
export function wakeAt(cluster: Cluster, time: number): void {
  cluster.wake = Math.min(cluster.wake ?? time, time);
}

/** Tells the cluster that something happened at this time, which its controllers will see in their next round. */
export function stir(world: World, cluster: Cluster, time: number): void {
  cluster.time = Math.max(cluster.time, time);
  wakeAt(cluster, cluster.time + world.settings.delays.round);
}
