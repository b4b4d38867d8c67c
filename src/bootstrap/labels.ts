// All that a server's user data holds to prove who it is comes from a stored secret and the server's label.
import { createECDH, createHmac, createPrivateKey, type KeyObject, randomBytes } from "node:crypto";
import type { ClusterKeys } from "../store/record.ts";

/** No two servers have the same, even if they have one name, so nothing that is derived from it ever serves again. */
export function createLabel(server: string): string {
  return `${server}.${randomBytes(8).toString("hex")}`;
}

/** False for a machine of 0.1.0, whose label is its name or `first-boot`, and whose user data holds all that it needs. */
export function isUnique(label: string): boolean {
  return label.includes(".");
}

/** A P-256 key. */
export function deriveKey(keys: Pick<ClusterKeys, "tokenSeed">, purpose: string, label: string): KeyObject {
  const scalar = createHmac("sha256", keys.tokenSeed.reveal()).update(`${purpose}:${label}`).digest();
  const curve = createECDH("prime256v1");
  curve.setPrivateKey(scalar);
  const point = curve.getPublicKey();
  const [d, x, y] = [scalar, point.subarray(1, 33), point.subarray(33)].map((part) => part.toString("base64url"));
  return createPrivateKey({ format: "jwk", key: { kty: "EC", crv: "P-256", d, x, y } });
}
