import { gzipSync } from "node:zlib";
import type { ClusterKeys, KeyPair } from "../store/record.ts";
import { apiServerFiles } from "./api-server.ts";
import { hostFiles } from "./host.ts";
import type { ClusterFacts, MachineFacts } from "./input.ts";
import { programFiles } from "./programs.ts";
import { kubeadmFiles } from "./registration.ts";
import { file, type NodeFile, toYAML } from "./text.ts";
import { userFiles } from "./user-files.ts";
import { vipFiles } from "./vip.ts";

/** Everything a machine is told, as Nova takes it. The same facts always give the same bytes. */
export function userData(cluster: ClusterFacts, machine: MachineFacts): string {
  const { name, pool } = machine;
  const controlPlane = (): NodeFile[] => [
    ...keyFiles(cluster.keys),
    ...apiServerFiles(cluster),
    ...vipFiles(cluster, machine),
  ];
  return encode({
    // Nova's own host name is cut short or has a domain added, and then differs from the server's name.
    hostname: name,
    fqdn: name,
    manage_etc_hosts: "localhost",
    users: ["default", { ...davitUser(cluster.keys), sudo: "ALL=(ALL) NOPASSWD:ALL" }],
    ssh_authorized_keys: unlessEmpty(pool.sshAuthorizedKeys),
    ca_certs: unlessEmpty(pool.trustedCAs) && { trusted: pool.trustedCAs },
    write_files: [
      ...programFiles(cluster, machine),
      ...kubeadmFiles(cluster, machine),
      ...hostFiles(cluster, machine),
      ...(pool.role === "controlPlane" ? controlPlane() : []),
      ...userFiles(machine),
    ],
    runcmd: [["systemctl", "enable", "--now", "--no-block", "davit-bootstrap.service"]],
  });
}

/** A bastion has a host key that Davit knows beforehand, and none of the cluster's other secrets. */
export function bastionUserData(bastion: { keys: ClusterKeys; sshAuthorizedKeys: readonly string[] }): string {
  const { keys, sshAuthorizedKeys } = bastion;
  return encode({
    users: ["default", davitUser(keys)],
    ssh_authorized_keys: unlessEmpty(sshAuthorizedKeys),
    ssh_pwauth: false,
    ssh_keys: { ed25519_private: keys.bastionHost.private.reveal(), ed25519_public: keys.bastionHost.public },
    write_files: [file("/etc/ssh/sshd_config.d/10-davit.conf", "AllowTcpForwarding yes\n", "0644")],
  });
}

function davitUser(keys: ClusterKeys): object {
  return { name: "davit", shell: "/bin/bash", ssh_authorized_keys: [keys.ssh.public] };
}

function keyFiles(keys: ClusterKeys): NodeFile[] {
  const pair = (name: string, suffix: string, key: KeyPair): NodeFile[] => [
    file(`/etc/kubernetes/pki/${name}.${suffix}`, key.public, "0644"),
    file(`/etc/kubernetes/pki/${name}.key`, key.private.reveal()),
  ];
  return [
    ...pair("ca", "crt", keys.ca),
    ...pair("etcd/ca", "crt", keys.etcdCA),
    ...pair("front-proxy-ca", "crt", keys.frontProxyCA),
    ...pair("sa", "pub", keys.serviceAccount),
  ];
}

/** cloud-init's schema refuses an empty list. */
function unlessEmpty(list: readonly string[] | undefined): readonly string[] | undefined {
  return list?.length ? list : undefined;
}

function encode(cloudConfig: object): string {
  return gzipSync(`#cloud-config\n${toYAML(cloudConfig)}`, { level: 9 }).toString("base64");
}
