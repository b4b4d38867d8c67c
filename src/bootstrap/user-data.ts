// Nova keeps user data for good, and many can read it. Nothing in it opens anything once its machine has joined.
import { gzipSync } from "node:zlib";
import type { ClusterKeys, KeyPair } from "../store/record.ts";
import type { DeliveryIdentity } from "./delivery.ts";
import type { ClusterFacts, MachineFacts } from "./input.ts";
import { deriveKey } from "./labels.ts";
import { asSSHKey } from "./openssh.ts";
import { machineFiles } from "./parcel.ts";
import { file, type NodeFile, toMachineYAML } from "./text.ts";
import { joinToken } from "./tokens.ts";
import { bundleOf, trusted } from "./trust.ts";

/** As Nova takes it. A machine that does not join needs `receiver`. The same facts always give the same bytes. */
export function userData(cluster: ClusterFacts, machine: MachineFacts, receiver?: DeliveryIdentity): string {
  const { name, pool } = machine;
  return encode({
    // Nova's own host name is cut short or has a domain added, and then differs from the server's name.
    hostname: name,
    fqdn: name,
    manage_etc_hosts: "localhost",
    users: ["default", { ...davitUser(cluster.keys), sudo: "ALL=(ALL) NOPASSWD:ALL" }],
    ssh_authorized_keys: unlessEmpty(pool.sshAuthorizedKeys),
    ca_certs: unlessEmpty(pool.trustedCAs) && { trusted: pool.trustedCAs },
    write_files: [
      ...(receiver ? receiverFiles(receiver) : []),
      ...(machine.task === "join" ? joinerFiles(cluster, machine) : []),
      ...machineFiles(cluster, machine).open,
    ],
    runcmd: [["systemctl", "enable", "--now", "--no-block", "davit-bootstrap.service"]],
  });
}

function receiverFiles(identity: DeliveryIdentity): NodeFile[] {
  return [
    file("/etc/davit/delivery-ca.crt", identity.authority),
    file("/etc/davit/delivery.pem", identity.private.reveal() + identity.public),
  ];
}

function joinerFiles({ keys }: ClusterFacts, { tokenLabel }: MachineFacts): NodeFile[] {
  return [
    file("/etc/davit/cluster-ca.crt", bundleOf(keys)),
    file("/etc/davit/authorization", `Authorization: Bearer ${joinToken(keys, tokenLabel).reveal()}\n`),
  ];
}

/** Davit trusts it for one connection, over which it reads the Ed25519 key that the bastion made. SSH clients prefer that. */
export function firstHostKey(keys: ClusterKeys, label: string): KeyPair {
  return asSSHKey(deriveKey(keys, "first-host-key", label));
}

export function bastionUserData(keys: ClusterKeys, label: string, sshAuthorizedKeys: readonly string[] = []): string {
  const hostKey = firstHostKey(keys, label);
  return encode({
    users: ["default", davitUser(keys)],
    ssh_authorized_keys: unlessEmpty(sshAuthorizedKeys),
    ssh_pwauth: false,
    ssh_keys: { ecdsa_private: hostKey.private.reveal(), ecdsa_public: hostKey.public },
    write_files: [file("/etc/ssh/sshd_config.d/10-davit.conf", "AllowTcpForwarding yes\n", "0644")],
    // Given one host key, cloud-init makes no others.
    runcmd: ["ssh-keygen -A", "systemctl try-restart ssh || systemctl try-restart sshd"],
  });
}

function davitUser(keys: ClusterKeys): object {
  return { name: "davit", shell: "/bin/bash", ssh_authorized_keys: trusted(keys, "ssh") };
}

/** cloud-init's schema refuses an empty list. */
function unlessEmpty(list: readonly string[] | undefined): readonly string[] | undefined {
  return list?.length ? list : undefined;
}

function encode(cloudConfig: object): string {
  return gzipSync(`#cloud-config\n${toMachineYAML(cloudConfig)}`, { level: 9 }).toString("base64");
}
