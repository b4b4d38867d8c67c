// The provider's own application credential. It is made, rotated and retired as the cluster's is, under narrower rules.

import type { Problem } from "../../base/problems.ts";
import { sha256 } from "../../base/sha256.ts";
import type { ClusterRecord, Credential } from "../../store/record.ts";
import { cloudClusterName } from "../catalog/names.ts";
import type { AddonContext } from "../context.ts";
import { type AccessRule, providerRules } from "../credentials/access-rules.ts";
import { findDueCredential, mintCredential } from "../credentials/mint.ts";
import { retireEach } from "../credentials/retire.ts";
import type { PreparedAddons } from "../prepared.ts";
import { tendedPools, usesVolumes } from "./settings.ts";

/** The record as if the provider's credentials were the cluster's. */
export function providersRecord(record: ClusterRecord): ClusterRecord {
  return { ...record, credentials: [...(record.autoscalerCredentials ?? [])] };
}

function providersContext(context: AddonContext): AddonContext {
  const record = providersRecord(context.record);
  function saveRecord(): Promise<void> {
    context.record.autoscalerCredentials = record.credentials.length > 0 ? [...record.credentials] : undefined;
    context.record.leftCredentials = record.leftCredentials;
    return context.saveRecord();
  }
  return { ...context, record, saveRecord };
}

function rulesOf({ resolved }: AddonContext): AccessRule[] {
  const trunks = tendedPools(resolved).some(({ extraNetworks }) => extraNetworks.some(({ trunk }) => trunk));
  return providerRules({ volumes: usesVolumes(resolved), trunks });
}

/** Keystone cannot change a credential's rules. Its name has their hash, so that it is replaced when they change. */
export async function findDueProviderCredential(
  { providerLogin }: PreparedAddons,
  context: AddonContext,
): Promise<(Credential & { reason?: string; rules: AccessRule[] }) | undefined> {
  if (!providerLogin?.minted) return undefined;
  const { record, options } = context;
  const rules = rulesOf(context);
  const prefix = `davit-autoscaler-${sha256(JSON.stringify(rules)).slice(0, 6)}-`;
  const fits = record.autoscalerCredentials?.at(-1)?.name.startsWith(prefix + cloudClusterName(record.name, record.id));
  const rotateCredential = options.rotateCredential || fits === false;
  const due = await findDueCredential(providerLogin, {
    ...providersContext(context),
    options: { ...options, rotateCredential },
  });
  return (
    due && {
      ...due,
      rules,
      name: due.name.replace(/^davit-/, prefix),
      ...(fits === false && { reason: "it needs other access rules" }),
    }
  );
}

export async function mintProviderCredential(prepared: PreparedAddons, context: AddonContext): Promise<Problem[]> {
  const due = await findDueProviderCredential(prepared, context);
  return due ? mintCredential(due.name, providersContext(context), due.rules) : [];
}

export function unusedProviderCredentials(
  { providerLogin }: PreparedAddons,
  { autoscalerCredentials = [] }: ClusterRecord,
): Credential[] {
  return providerLogin?.minted ? autoscalerCredentials.slice(0, -1) : autoscalerCredentials;
}

/** Once the add-ons are healthy. */
export function retireProviderCredentials(prepared: PreparedAddons, context: AddonContext): Promise<Problem[]> {
  return retireEach(unusedProviderCredentials(prepared, context.record), providersContext(context));
}
