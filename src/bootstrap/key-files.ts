// The files in which a control-plane machine has the cluster's keys, as they are at the record's stage.
import type { ClusterKeys } from "../store/record.ts";
import { encryptionFile } from "./api-server.ts";
import type { ClusterFacts } from "./input.ts";
import { file, type NodeFile, secretIf } from "./text.ts";
import { bundleOf } from "./trust.ts";

export const PKI = "/etc/kubernetes/pki";
export const SIGNER = `${PKI}/signer.crt`;
export const SIGNER_PATCH = "/etc/davit/patches/kube-controller-manager9999+json.json";

/** The certificates go with their keys: kubeadm takes one without its key for an authority that is kept elsewhere. */
export function keyFiles(cluster: Pick<ClusterFacts, "keys" | "spec">): NodeFile[] {
  const { keys } = cluster;
  const pair = (path: string, suffix: string, name: NonNullable<Parameters<typeof bundleOf>[1]>): NodeFile[] => [
    file(`${PKI}/${path}.${suffix}`, bundleOf(keys, name), "0644"),
    file(`${PKI}/${path}.key`, keys[name].private.reveal()),
  ];
  return [
    ...pair("ca", "crt", "ca"),
    ...pair("etcd/ca", "crt", "etcdCA"),
    ...pair("front-proxy-ca", "crt", "frontProxyCA"),
    ...pair("sa", "pub", "serviceAccount"),
    encryptionFile(cluster),
    ...(needsSigner(cluster) ? signerFiles(keys) : []),
  ].map((each) => secretIf(true, each));
}

/** All that reads ca.crt takes a bundle, but for the controller manager's signer. */
function needsSigner({ keys, spec }: Pick<ClusterFacts, "keys" | "spec">): boolean {
  const hasOwn = spec.kubernetes.controllerManager.extraArgs?.["cluster-signing-cert-file"] !== undefined;
  return keys.rotation?.other.ca !== undefined && !hasOwn;
}

function signerFiles({ ca }: ClusterKeys): NodeFile[] {
  const flag = { op: "add", path: "/spec/containers/0/command/-", value: `--cluster-signing-cert-file=${SIGNER}` };
  return [file(SIGNER, ca.public, "0644"), file(SIGNER_PATCH, JSON.stringify([flag]))];
}
