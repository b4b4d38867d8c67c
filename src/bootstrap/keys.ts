import { generateKeyPair, randomBytes, X509Certificate } from "node:crypto";
import { promisify } from "node:util";
import type { Clock } from "../base/clock.ts";
import { memo } from "../base/memo.ts";
import { Secret } from "../base/secret.ts";
import { sha256 } from "../base/sha256.ts";
import type { ClusterKeys, KeyPair } from "../store/record.ts";
import { createAuthority } from "./certificates.ts";
import { createSSHKey } from "./openssh.ts";

/** OpenSSL tells two authorities apart by their names, so those that follow others have a `suffix`. */
export async function createKeys(clock: Clock, suffix = ""): Promise<ClusterKeys> {
  const [serviceAccount, ca, etcdCA, frontProxyCA, identity] = await Promise.all([
    createServiceAccountKey(),
    createAuthority(`kubernetes${suffix}`, clock),
    createAuthority(`etcd-ca${suffix}`, clock),
    createAuthority(`front-proxy-ca${suffix}`, clock),
    import("age-encryption").then((age) => age.generateX25519Identity()),
  ]);
  return {
    ca,
    etcdCA,
    frontProxyCA,
    serviceAccount,
    encryptionKey: new Secret(randomBytes(32).toString("base64")),
    tokenSeed: new Secret(randomBytes(32).toString("base64")),
    ssh: createSSHKey("davit"),
    bastionHost: createSSHKey("bastion"),
    backupIdentity: new Secret(identity),
  };
}

/** How kubeadm pins a certificate authority: by the hash of its public key. */
export const caHash = memo((certificate): string => {
  const key = new X509Certificate(certificate).publicKey.export({ type: "spki", format: "der" });
  return `sha256:${sha256(key)}`;
});

/** RSA, because RS256 is the one algorithm that every verifier of a service account's token must know. */
async function createServiceAccountKey(): Promise<KeyPair> {
  const { publicKey, privateKey } = await promisify(generateKeyPair)("rsa", {
    modulusLength: 2048,
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  return { public: publicKey, private: new Secret(privateKey) };
}
