import { createHmac } from "node:crypto";
import { Secret } from "../base/secret.ts";
import type { ClusterKeys } from "../store/record.ts";
import { createLabel, isUnique } from "./labels.ts";

/** How the id of every token of the autoscaler's provider starts, and of none that opens a control-plane parcel. */
export const DELEGATED_ID = "z";
const DELEGATED_LABEL = ".auto";

/** The provider has only `delegatedSeed`, which gives the tokens of its own machines and nothing else. */
type Seeds = Pick<ClusterKeys, "tokenSeed"> & { delegatedSeed?: Secret };

/** A bootstrap token. It is derived, not drawn, so that any later run can put a waiting machine's token back. */
export function joinToken(keys: Seeds, label: string): Secret {
  const seed = isDelegated(label) ? delegatedSeedOf(keys) : keys.tokenSeed;
  const digest = createHmac("sha256", seed.reveal()).update(`join-token:${label}`).digest("hex");
  const drawn = BigInt(`0x${digest}`).toString(36).padStart(22, "0").slice(-22);
  const mustDiffer = isUnique(label) && drawn.startsWith(DELEGATED_ID);
  const first = isDelegated(label) ? DELEGATED_ID : mustDiffer ? "y" : drawn[0];
  return new Secret(`${first}${drawn.slice(1, 6)}.${drawn.slice(6)}`);
}

export function delegatedSeedOf({ tokenSeed, delegatedSeed }: Seeds): Secret {
  return (
    delegatedSeed ?? new Secret(createHmac("sha256", tokenSeed.reveal()).update("delegated-seed").digest("base64"))
  );
}

export function createDelegatedLabel(server: string): string {
  return createLabel(server) + DELEGATED_LABEL;
}

export function isDelegated(label: string): boolean {
  return label.endsWith(DELEGATED_LABEL);
}
