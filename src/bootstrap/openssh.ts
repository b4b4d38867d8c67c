import { createPublicKey, type KeyObject, randomBytes } from "node:crypto";
import { generateRawEd25519 } from "../base/node20.ts";
import { Secret } from "../base/secret.ts";
import type { KeyPair } from "../store/record.ts";

const TYPE = "ssh-ed25519";

/** An Ed25519 key as `ssh-keygen` writes it. Node cannot export this format, and ssh2 now and then gets it wrong. */
export function createSSHKey(comment: string): KeyPair {
  const { point, seed } = generateRawEd25519();
  const publicKey = fields(TYPE, point);
  const check = randomBytes(4);
  const secret = Buffer.concat([seed, point]);
  const body = Buffer.concat([check, check, publicKey, fields(secret, comment)]);
  const padding = Buffer.from(Array.from({ length: -body.length & 7 }, (_, index) => index + 1));
  const file = Buffer.concat([
    Buffer.from("openssh-key-v1\0"),
    fields("none", "none", ""),
    uint32(1),
    fields(publicKey, Buffer.concat([body, padding])),
  ]);
  const lines = file.toString("base64").replace(/.{1,70}/g, "$&\n");
  const label = "OPENSSH PRIVATE KEY";
  return {
    public: `${TYPE} ${publicKey.toString("base64")} ${comment}`,
    private: new Secret(`-----BEGIN ${label}-----\n${lines}-----END ${label}-----\n`),
  };
}

/** A P-256 key, in the older format that OpenSSH shares with OpenSSL. */
export function asSSHKey(key: KeyObject): KeyPair {
  const type = "ecdsa-sha2-nistp256";
  const point = createPublicKey(key).export({ type: "spki", format: "der" }).subarray(-65);
  return {
    public: `${type} ${fields(type, "nistp256", point).toString("base64")}`,
    private: new Secret(key.export({ type: "sec1", format: "pem" }).toString()),
  };
}

function fields(...values: (string | Buffer)[]): Buffer {
  return Buffer.concat(values.flatMap((value) => [uint32(Buffer.byteLength(value)), Buffer.from(value)]));
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
