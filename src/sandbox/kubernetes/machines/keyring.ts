// Whom each machine trusts and who has signed for it, and whether all the machines of a cluster still fit together.
import { createHash, createPublicKey } from "node:crypto";
import { all, find } from "../objects.ts";
import type { Data } from "../shapes.ts";
import { certificatesIn, hashOf } from "../tls.ts";
import { type Authority, type Cluster, type Keyring, type Machine, machinesOf, type World } from "../world.ts";

const PKI = "/etc/kubernetes/pki";
export const CLUSTER_INFO = { namespace: "kube-public", name: "cluster-info" };

const hashesIn = (bundle: string): string[] => certificatesIn(bundle).map(hashOf);
const idOf = (key: string): string =>
  createHash("sha256")
    .update(createPublicKey(key).export({ type: "spki", format: "der" }))
    .digest("hex");

/** What a joining machine is told to trust. */
export function publishedBy(cluster: Cluster): string[] {
  const { kubeconfig = "" } = find<Data>(cluster, "configmaps", CLUSTER_INFO)?.data ?? {};
  const data = /certificate-authority-data: (\S+)/.exec(kubeconfig)?.[1];
  return data ? hashesIn(Buffer.from(data, "base64").toString()) : [cluster.caHash];
}

/** As kubeadm leaves it. `signer` is the hash of the authority that signs a worker's certificate. */
export function newKeyring(machine: Machine, trusts: string[], signer: string): Keyring {
  const { ca, etcdCA } = machine.userData.node?.controlPlane ?? {};
  const keyring: Keyring = { trusts, kubelet: signer };
  if (!ca || !etcdCA) return keyring;
  const own = { trusts: hashesIn(ca.certificate), serving: ca, client: ca.hash, etcd: etcdCA };
  return { ...keyring, ...own, ...secretsIn(new Map(Object.entries(machine.parcel ?? {}))) };
}

/** The files that a change has written, and the certificates that its script would have kubeadm issue. */
export function takeKeys(cluster: Cluster, machine: Machine, files: Map<string, string>, script = ""): void {
  const setup = machine.userData.node;
  const bundle = files.get(`${PKI}/ca.crt`);
  if (!setup || !bundle) return;
  // A sandbox that an earlier release saved has none.
  setup.keyring ??= newKeyring(machine, [cluster.caHash], cluster.caHash);
  const { keyring, controlPlane } = setup;
  const runs = (line: string): boolean => script.split("\n").includes(line);
  keyring.trusts = hashesIn(bundle);
  if (runs("adopt_kubelet_certificates")) keyring.kubelet = hashOf(bundle);
  if (!controlPlane) return;
  const [ca, etcdCA] = ["ca", "etcd/ca"].map((name): Authority => {
    const certificate = files.get(`${PKI}/${name}.crt`) ?? "";
    return { certificate, key: files.get(`${PKI}/${name}.key`) ?? "", hash: hashOf(certificate) };
  });
  Object.assign(controlPlane, { ca, etcdCA });
  Object.assign(keyring, secretsIn(files));
  if (runs("renew_all_but_serving")) Object.assign(keyring, { client: ca?.hash, etcd: etcdCA });
  if (runs("renew apiserver")) keyring.serving = ca;
  machine.apiServer &&= { ...machine.apiServer };
}

function secretsIn(files: Map<string, string>): Pick<Keyring, "tokens" | "encryption"> {
  const [signs, verifies, config] = [`${PKI}/sa.key`, `${PKI}/sa.pub`, "/etc/kubernetes/davit/encryption.yaml"].map(
    (path) => files.get(path),
  );
  if (!signs || !verifies || !config) return {};
  return {
    tokens: {
      signs: idOf(signs),
      verifies: (verifies.match(/-----BEGIN[^-]+-----[^-]+-----END[^-]+-----/g) ?? []).map(idOf),
    },
    encryption: [...config.matchAll(/name: "(.*)"|identity:/g)].map(([, name = "identity"]) => name),
  };
}

export function etcdTrusts(machine: Machine, peer: Machine): boolean {
  const { keyring, controlPlane } = peer.userData.node ?? {};
  const issuer = (keyring?.etcd ?? controlPlane?.etcdCA)?.hash ?? "";
  return hashesIn(machine.userData.node?.controlPlane?.etcdCA?.certificate ?? "").includes(issuer);
}

/** Any write stores a Secret with the API server's first key, even one that changes nothing. */
export function noteEncryption(cluster: Cluster, machine: Machine, stored: unknown): void {
  const { kind, metadata } = Object(stored) as Partial<Data>;
  const [key = "davit-1"] = machine.userData.node?.keyring?.encryption ?? [];
  if (kind !== "Secret" || !metadata?.uid) return;
  cluster.encryptedWith ??= {};
  cluster.encryptedWith[metadata.uid] = key;
}

/** A real cluster would fail in part, and perhaps only later. */
export function watchKeys(world: World, cluster: Cluster): void {
  const secrets = all(cluster, "secrets").flatMap(({ metadata }) => cluster.encryptedWith?.[metadata.uid ?? ""] ?? []);
  const nodes = machinesOf(world, cluster).flatMap(({ name, userData: { node } }) =>
    node?.keyring ? [{ name, etcdCA: node.controlPlane?.etcdCA, ...node.keyring }] : [],
  );
  const servers = nodes.filter(({ serving }) => serving);
  function check(name: string, takes: string[] | undefined, what: string, given: (string | undefined)[]): void {
    if (!takes || given.every((each) => each === undefined || takes.includes(each))) return;
    const message = `${name} has no key for ${what}.`;
    if (!world.breaches.some((each) => each.message === message))
      world.breaches.push({ kind: "key-mismatch", cluster: cluster.name, at: cluster.time, message });
  }
  for (const { name, trusts } of nodes)
    check(
      name,
      trusts,
      "an API server",
      servers.flatMap(({ serving, client }) => [serving?.hash, client]),
    );
  for (const { name, trusts, etcdCA, tokens, encryption } of servers) {
    check(
      name,
      trusts,
      "a kubelet",
      nodes.map(({ kubelet }) => kubelet),
    );
    check(
      name,
      tokens?.verifies,
      "a token",
      servers.map((other) => other.tokens?.signs),
    );
    check(name, encryption, "a Secret", [...secrets, ...servers.map((other) => other.encryption?.[0])]);
    const peers = servers.map(({ etcd }) => etcd?.hash);
    if (peers.some((peer) => peer !== etcdCA?.hash))
      check(name, hashesIn(etcdCA?.certificate ?? ""), "an etcd member", peers);
  }
}
