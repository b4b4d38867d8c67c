// Sorts a machine's files into those that user data may hold and its parcel, which holds the secret ones.
import { gzipSync } from "node:zlib";
import type { KeyPair } from "../store/record.ts";
import { apiServerFiles, encryptionFile } from "./api-server.ts";
import { hostFiles } from "./host.ts";
import type { ClusterFacts, MachineFacts } from "./input.ts";
import { programFiles, repositorySettings } from "./programs.ts";
import { kubeadmFiles } from "./registration.ts";
import { file, type NodeFile, secretIf } from "./text.ts";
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

/** The certificates go with their keys: kubeadm takes one without its key for an authority that is kept elsewhere. */
function keyFiles(cluster: ClusterFacts): NodeFile[] {
  const { keys } = cluster;
  const pair = (name: string, suffix: string, key: KeyPair): NodeFile[] => [
    file(`/etc/kubernetes/pki/${name}.${suffix}`, key.public, "0644"),
    file(`/etc/kubernetes/pki/${name}.key`, key.private.reveal()),
  ];
  return [
    ...pair("ca", "crt", keys.ca),
    ...pair("etcd/ca", "crt", keys.etcdCA),
    ...pair("front-proxy-ca", "crt", keys.frontProxyCA),
    ...pair("sa", "pub", keys.serviceAccount),
    encryptionFile(cluster),
  ].map((each) => secretIf(true, each));
}
