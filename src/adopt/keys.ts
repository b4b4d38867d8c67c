// The cluster's keys, from the Secrets in which Cluster API keeps them.

import { createPrivateKey, createPublicKey, type KeyObject } from "node:crypto";
import { attempt } from "../base/attempt.ts";
import { type DavitError, error, failure, type Problem } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import { caHash } from "../bootstrap/keys.ts";
import { UNENCRYPTED } from "../bootstrap/trust.ts";
import { all } from "../engine/delete.ts";
import { type ClusterKeys, type ClusterRecord, foundingCAOf, type KeyPair } from "../store/record.ts";
import { findCluster, type Management, readSecretKey } from "./management.ts";
import { noteOn } from "./pause.ts";

/** The ends of the Secrets' names. */
const SECRETS = { ca: "ca", etcdCA: "etcd", frontProxyCA: "proxy", serviceAccount: "sa" };

/** They take the place of those among `fresh`. */
export async function readKeys(management: Management, name: string, fresh: ClusterKeys): Promise<ClusterKeys> {
  const pairs = await all(
    Object.entries(SECRETS).map(async ([field, end]) => [field, await readPair(management, `${name}-${end}`)]),
  );
  return { ...fresh, ...Object.fromEntries(pairs), encryptionKeyName: UNENCRYPTED };
}

async function readPair(management: Management, secret: string): Promise<KeyPair> {
  const [open, closed] = await Promise.all(["tls.crt", "tls.key"].map((key) => readSecretKey(management, secret, key)));
  const refuse = (what: string, hint: string): DavitError =>
    failure("adoption-unsupported", `The Secret ${management.namespace}/${secret} ${what}.`, { hint });
  if (!open || !closed)
    throw refuse(
      "is missing, or lacks tls.crt or tls.key",
      "Davit needs all of the cluster's keys to sign certificates.",
    );
  const key = attempt(() => createPrivateKey(closed));
  if (!key || !attempt(() => createPublicKey(open).equals(createPublicKey(key))))
    throw refuse(
      "has a tls.key that does not match its tls.crt",
      "Copy the correct pair from a control-plane machine into the Secret.",
    );
  if (!canSignWith(key))
    throw refuse("has a key that is neither RSA nor P-256", "Davit supports only those key types.");
  return { public: `${open.trim()}\n`, private: new Secret(`${closed.trim()}\n`) };
}

function canSignWith({ asymmetricKeyType, asymmetricKeyDetails }: KeyObject): boolean {
  return asymmetricKeyType === "rsa" || asymmetricKeyDetails?.namedCurve === "prime256v1";
}

/** An undo drops Davit's copy. Secrets that the user supplied may have been pruned since the adoption. */
export async function checkKeysKept(management: Management, name: string): Promise<Problem[]> {
  async function check(secret: string): Promise<Problem[]> {
    if (await readSecretKey(management, secret, "tls.key")) return [];
    const message = `The Secret ${management.namespace}/${secret} is missing or lacks tls.key, so Cluster API would get the cluster back without that key.`;
    const hint = "Recreate the Secret from /etc/kubernetes/pki on a control-plane machine, and run the command again.";
    return [error("secret-not-found", message, { hint })];
  }
  return (await all(Object.values(SECRETS).map((end) => check(`${name}-${end}`)))).flat();
}

/** Two management clusters may each have a Cluster of one name. Where its Secret has gone, only the note of the pause tells. */
export async function assertSameCluster(management: Management, { id, name, keys }: ClusterRecord): Promise<void> {
  const certificate = await readSecretKey(management, `${name}-${SECRETS.ca}`, "tls.crt");
  if (certificate && attempt(() => caHash(certificate)) === caHash(foundingCAOf(keys))) return;
  const cluster = await findCluster(management, name);
  if (!certificate && (!cluster || noteOn(cluster)?.id === id)) return;
  const why = certificate ? "has another CA than" : `has no Secret ${name}-${SECRETS.ca}, and was not paused for`;
  const place = `${management.namespace}/${name} of ${management.kubernetes.server}`;
  throw failure("adoption-conflict", `The Cluster ${place} ${why} Davit's cluster ${name}.`, {
    hint: "Check --management-kubeconfig, --namespace and --cloud.",
  });
}
