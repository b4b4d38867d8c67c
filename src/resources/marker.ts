// How resources say whose they are. These formats are stored in users' clouds: see docs/reference/formats.md before changing one.
import type { Scope } from "./scope.ts";

/** For a description. It names a role and no more, so that one exact filter finds all resources of a kind. */
export function marker(clusterID: string, role: string): string {
  return `davit/v1 cluster=${clusterID} role=${role}`;
}

export function roleOf({ description }: { description: string }): string {
  return description.slice(description.lastIndexOf("=") + 1);
}

/** The filter for this cluster's resources in the given roles. */
export function owned({ os, id }: Scope, roles: readonly string[]): { project_id: string; description: string[] } {
  return { project_id: os.project.id, description: roles.map((role) => marker(id, role)) };
}

/** On servers, and on what the cluster has borrowed from the user. */
export function clusterTag(clusterID: string): string {
  return `davit:v1:${clusterID}`;
}

/** Keys of the metadata of servers and volumes. */
export const META = {
  cluster: "davit.v1.cluster",
  name: "davit.v1.name",
  pool: "davit.v1.pool",
  task: "davit.v1.task",
  token: "davit.v1.token",
  version: "davit.v1.version",
  image: "davit.v1.image",
  zone: "davit.v1.zone",
  /** On a control-plane server that renews its own certificates. */
  renewal: "davit.v1.renewal",
  /** The SSH host key that Davit has pinned. */
  hostKey: "davit.v1.hostKey",
  /** On a control-plane machine whose API server checks the kubelets' certificates. */
  kubelets: "davit.v1.kubelets",
  /** The epoch of the keys that the machine has. Not set before the first rotation. */
  keys: "davit.v1.keys",
  /** The epoch that a control-plane machine was last sent. Until `keys` is the same, it may still undo that. */
  rekeying: "davit.v1.rekeying",
  /** On a worker of 0.1.0 that has been given the programs of later releases. */
  programs: "davit.v1.programs",
  /** The fields, with commas between them, that a change in place has begun on and not ended. */
  changing: "davit.v1.changing",
  /** Followed by a field's name; the value is a hash of that field. */
  shape: "davit.v1.shape.",
} as const;

/** The `task` of a machine that Cluster API made. It has none of Davit's programs, and does not admit Davit's SSH key. */
export const ADOPTED = "adopted";

export function isAdopted(server: { metadata: Record<string, string> } | undefined): boolean {
  return server?.metadata[META.task] === ADOPTED;
}

/** A machine's ports and volumes are named MACHINE or MACHINE.PART, and a machine's name has no dot. */
export function machineOf(partName: string): string {
  return partName.split(".")[0] ?? "";
}

/** Puts first, among twins, the one that is in use. */
export function inUseFirst<Live>(lives: Live[], inUse: (live: Live) => unknown): Live[] {
  return lives.toSorted((a, b) => Number(Boolean(inUse(b))) - Number(Boolean(inUse(a))));
}
