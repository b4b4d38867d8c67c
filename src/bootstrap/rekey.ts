// What each stage of a rotation changes on a running machine, and what must restart to read it.
import { type Clock, DAY } from "../base/clock.ts";
import type { Spec } from "../spec/cluster.ts";
import type { KeyName } from "../spec/key-names.ts";
import type { Role } from "../spec/network.ts";
import { issueClientCertificate, issueServerCertificate } from "./certificates.ts";
import type { Component, MachineChange } from "./change.ts";
import { keyFiles, PKI, SIGNER, SIGNER_PATCH } from "./key-files.ts";
import { renewalFile } from "./renewal.ts";
import type { RotatingKeys, RotationStage } from "./rotation.ts";
import { file, type NodeFile, readProgram } from "./text.ts";
import { bundleOf, trusted } from "./trust.ts";

export interface Rekeyed {
  name: string;
  role: Role;
  version: string;
  /** Of its first port, and then of the others. */
  addresses: string[];
  /** It has the file that tells kubeadm how to renew certificates, which a machine of 0.1.0 may lack. */
  renews: boolean;
}

const CLIENTS: Component[] = ["kube-controller-manager", "kube-scheduler", "kubelet"];
const TRUST: Restarts = { authorities: ["etcd", "kube-apiserver", ...CLIENTS], ssh: [] };
const API: Restarts = { "service-account": ["kube-apiserver"], encryption: ["kube-apiserver"] };
/** A key that is not named changes nothing on the machine in that stage. */
type Restarts = Partial<Record<KeyName, Component[]>>;

/**
 * etcd reads its own certificates for each connection, and the API server reloads the one that it serves. Authorities are
 * read only at a start. A kubelet that starts fetches new tokens for all its pods.
 */
const RESTARTS: Record<Role, Record<RotationStage, Restarts>> = {
  controlPlane: {
    trust: { ...TRUST, ...API },
    sign: {
      authorities: ["kube-apiserver", ...CLIENTS],
      "service-account": ["kube-apiserver", "kube-controller-manager", "kubelet"],
      encryption: ["kube-apiserver"],
    },
    serve: { authorities: [] },
    drop: { ...TRUST, ...API },
  },
  workers: {
    trust: { authorities: ["kubelet"], ssh: [] },
    sign: { authorities: ["kubelet"], "service-account": ["kubelet"] },
    serve: {},
    drop: { authorities: ["kubelet"], ssh: [] },
  },
};

/** Undefined if the stage leaves such a machine alone. */
export function restartsIn(stage: RotationStage, role: Role, names: readonly KeyName[]): Component[] | undefined {
  const lists = names.map((name) => RESTARTS[role][stage][name]).filter((list) => list !== undefined);
  return lists.length > 0 ? [...new Set(lists.flat())] : undefined;
}

export async function rekey(
  cluster: { keys: RotatingKeys; spec: Spec },
  machine: Rekeyed,
  clock: Clock,
): Promise<MachineChange> {
  const { keys, spec } = cluster;
  const { stage, names } = keys.rotation;
  const isControlPlane = machine.role === "controlPlane";
  const reissues = names.includes("authorities") && stage === "sign";
  const files = [
    ...(isControlPlane ? keyFiles(cluster) : [file(`${PKI}/ca.crt`, bundleOf(keys), "0644")]),
    ...(isControlPlane && !machine.renews ? [renewalFile({ pool: machine, addresses: machine.addresses })] : []),
    ...(reissues ? await kubeletFiles(keys, machine, clock) : []),
    ...(names.includes("ssh") ? [{ ...file(AUTHORIZED_KEYS, authorizedKeys(keys)), owner: "davit:davit" }] : []),
  ];
  const steps = [
    ...(isControlPlane && reissues ? ["renew_all_but_serving"] : []),
    ...(isControlPlane && stage === "serve" ? ["renew apiserver"] : []),
    ...(reissues ? ["adopt_kubelet_certificates"] : []),
    ...(isControlPlane ? ["point_signer"] : []),
    "embed_authorities /etc/kubernetes",
  ];
  const hasVIP = isControlPlane && spec.endpoint.type === "vip" && spec.endpoint.vip.holder === "kube-vip";
  const restart = restartsIn(stage, machine.role, names) ?? [];
  return {
    files,
    remove: isControlPlane && stage === "drop" ? [SIGNER, SIGNER_PATCH] : [],
    script: names.includes("authorities") ? [readProgram("rekey.sh"), ...steps].join("\n") : undefined,
    // kube-vip has admin.conf, as it was when the pod started.
    restart: hasVIP && restart.includes("kube-scheduler") ? [...restart, "kube-vip"] : restart,
  };
}

const AUTHORIZED_KEYS = "/home/davit/.ssh/authorized_keys";

export function authorizedKeys(keys: RotatingKeys): string {
  return `${trusted(keys, "ssh").join("\n")}\n`;
}

/** As long as the controller manager signs them for. */
const KUBELET_LIFE = 365 * DAY;

async function kubeletFiles({ ca }: RotatingKeys, { name, addresses }: Rekeyed, clock: Clock): Promise<NodeFile[]> {
  const subject = { user: `system:node:${name}`, groups: ["system:nodes"], ttl: KUBELET_LIFE };
  const pairs = {
    client: await issueClientCertificate(ca, subject, clock),
    server: await issueServerCertificate(ca, { ...subject, hosts: [name, ...addresses] }, clock),
  };
  return Object.entries(pairs).map(([kind, pair]) =>
    file(`/var/lib/kubelet/pki/kubelet-${kind}-davit.pem`, pair.public + pair.private.reveal()),
  );
}
