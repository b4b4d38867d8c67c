// How Davit and a machine that starts a cluster know each other, before it has any of the cluster's keys.
import type { ClusterKeys, KeyPair } from "../store/record.ts";
import { createTimelessAuthority, issueTimelessCertificate } from "./certificates.ts";
import { deriveKey } from "./labels.ts";

export const RECEIVER_NAME = "davit-delivery";

export interface DeliveryIdentity extends KeyPair {
  /** The certificate of an authority that is this one machine's, and that nothing else trusts. */
  authority: string;
}

/** The receiver's is good for a server alone, so whoever reads it in the user data cannot send a parcel with it. */
export async function issueDeliveryIdentity(
  keys: ClusterKeys,
  label: string,
  side: "sender" | "receiver",
): Promise<DeliveryIdentity> {
  const authority = await createTimelessAuthority("davit-delivery-ca", deriveKey(keys, "delivery", label));
  const own = await (side === "sender"
    ? issueTimelessCertificate(authority, "davit", "clientAuth")
    : issueTimelessCertificate(authority, RECEIVER_NAME, "serverAuth"));
  return { ...own, authority: authority.public };
}
