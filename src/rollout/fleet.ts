import type { Role } from "../spec/network.ts";

/** `busy` is any state that Davit does not act on: migrating, rebooting, unknown. */
export type ServerState = "building" | "running" | "busy" | "stopped" | "error" | "deleting" | "gone";

export interface MemberHealth {
  healthy: boolean;
  learner: boolean;
  /** It could not be asked, as when it has no Node, and the healthy members are connected to it. */
  connected?: boolean;
}

/** One machine, as the cloud, Kubernetes and etcd each see it. */
export interface Machine {
  name: string;
  pool: string;
  role: Role;
  number: number;
  zone?: string;
  version?: string;
  server: ServerState;
  /** False only where Nova shows that it never ran. */
  booted: boolean;
  /** It was told to run kubeadm init. */
  init: boolean;
  /** The fields in which it differs from the file. One that is `inPlace` leaves out those that the cloud changes. */
  outdated: string[];
  /** It can take them all while it runs. */
  inPlace?: boolean;
  /** `ready` covers the control plane's pods too, and `since` is when that last changed. The autoscaler has given up one that is `released`. */
  node?: { ready: boolean; since: number; leaving: boolean; released?: boolean };
  member?: MemberHealth;
}

export interface Fleet {
  machines: Machine[];
  /** Whether Kubernetes was asked. Without it there are no nodes and no members to see. */
  online: boolean;
  /** Members of etcd that are no machine of ours. They count towards its quorum, and are never touched. */
  foreignMembers: MemberHealth[];
  /** A node that has been NotReady since before this time is not waited for. */
  notReadyCutoff: number;
}

/** What the file wants of one pool. */
export interface PoolTarget {
  name: string;
  role: Role;
  /** A machine's name is this, a dash and its number. */
  stem: string;
  replicas: number;
  version: string;
  maxSurge: number;
  maxUnavailable: number;
  zones?: string[];
  /** The highest number that a machine has had. */
  lastNumber: number;
}

export interface NewMachine {
  name: string;
  pool: string;
  role: Role;
  zone?: string;
  /** In an autoscaled pool, if it is not the pool's own. */
  flavor?: string;
  task: "init" | "join" | "restore";
}

/** `coming` may still become healthy by itself, and `broken` will not. */
export type MachineHealth = "healthy" | "coming" | "broken";

export function healthOf(machine: Machine, fleet: Fleet): MachineHealth {
  const { server, node, member } = machine;
  if (server === "building") return "coming";
  if (server !== "running" && server !== "busy") return "broken";
  if (!fleet.online) return "healthy";
  if (!node || !hasJoined(machine)) return "coming";
  if (!node.ready) return node.since < fleet.notReadyCutoff ? "broken" : "coming";
  return !member || member.healthy ? "healthy" : "coming";
}

export function hasJoined(machine: Machine): boolean {
  return machine.node !== undefined && (machine.role === "workers" || votes(machine));
}

export function votes({ member }: Pick<Machine, "member">): boolean {
  return member !== undefined && !member.learner;
}

/** Whether it does its part for etcd's quorum. */
export function isAlive(member: MemberHealth | undefined): boolean {
  return member !== undefined && (member.healthy || member.connected === true);
}

/** It runs no pods, and will not again. One that is NotReady for a moment is not: many may be at once, and come back. */
export function isDead(machine: Machine, fleet: Fleet): boolean {
  return !hasJoined(machine) || isHalfRemoved(machine) || healthOf(machine, fleet) === "broken";
}

/** Its removal has begun and cannot be taken back. */
export function isHalfRemoved({ server, role, node, member }: Machine): boolean {
  return server === "gone" || server === "deleting" || (role === "controlPlane" && !member && node?.leaving === true);
}

/** What is wrong with a machine that is not healthy, to follow its name. */
export function faultOf(machine: Machine): string {
  const { server, node, member } = machine;
  if (server === "gone") return "has lost its server";
  if (server === "error") return "is in ERROR";
  if (server !== "running" && server !== "busy") return `is ${server}`;
  if (!node) return "has not joined";
  if (!hasJoined(machine)) return "has not joined etcd";
  return member && !isAlive(member) ? "has an unhealthy etcd member" : "is NotReady";
}
