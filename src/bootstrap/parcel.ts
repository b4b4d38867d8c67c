// Sorts a machine's files into those that user data may hold and its parcel, which holds the secret ones.
import { gzipSync } from "node:zlib";
import { apiServerFiles } from "./api-server.ts";
import { hostFiles } from "./host.ts";
import type { ClusterFacts, MachineFacts } from "./input.ts";
import { keyFiles } from "./key-files.ts";
import { programFiles, repositorySettings } from "./programs.ts";
import { kubeadmFiles } from "./registration.ts";
import type { NodeFile } from "./text.ts";
import { userFiles } from "./user-files.ts";
import { vipFiles } from "./vip.ts";

/** Each list is in the order of writing, and the parcel is written after the others. */
export function machineFiles(cluster: ClusterFacts, machine: MachineFacts): { open: NodeFile[]; parcel: NodeFile[] } {
  const isControlPlane = machine.pool.role === "controlPlane";
  const keys = isControlPlane ? keyFiles(cluster) : [];
  const { open, parcel } = sorted([
    repositorySettings(machine),
    ...kubeadmFiles(cluster, machine),
    ...hostFiles(cluster, machine),
    ...keys,
    ...(isControlPlane ? [...apiServerFiles(cluster), ...vipFiles(cluster, machine)] : []),
    ...userFiles(machine),
  ]);
  // Only kubeadm reads the keys. Anything else may be what the user's commands or the install need.
  const time = parcel.length > keys.length ? "first" : isControlPlane ? "last" : "none";
  return { open: [...programFiles(cluster, machine, time), ...open], parcel };
}

export function packParcel(files: NodeFile[]): Buffer {
  return gzipSync(JSON.stringify(files));
}

/** What replaces a secret file or adds to it must come after it, and so goes in the parcel too. */
function sorted(files: NodeFile[]): { open: NodeFile[]; parcel: NodeFile[] } {
  const [open, parcel]: [NodeFile[], NodeFile[]] = [[], []];
  for (const { secret, ...each } of files)
    (secret || parcel.some(({ path }) => path === each.path) ? parcel : open).push(each);
  return { open, parcel };
}
