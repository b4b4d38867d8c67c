// The provider's own application credential. It is made, rotated and retired as the cluster's is, under narrower rules.

import type { Problem } from "../../base/problems.ts";
import type { ClusterRecord, Credential } from "../../store/record.ts";
import { cloudClusterName } from "../catalog/names.ts";
import type { AddonContext } from "../context.ts";
import { providerRules } from "../credentials/access-rules.ts";
import { findDueCredential, mintCredential } from "../credentials/mint.ts";
import { retireEach } from "../credentials/retire.ts";
import type { PreparedAddons } from "../prepared.ts";
import { usesVolumes } from "./settings.ts";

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

/** Its name tells whether it may use Cinder, which it gets only where workers have volumes. */
export async function findDueProviderCredential(
  { providerLogin }: PreparedAddons,
  context: AddonContext,
): ReturnType<typeof findDueCredential> {
  if (!providerLogin?.minted) return undefined;
  const { record, resolved, options } = context;
  const prefix = usesVolumes(resolved) ? "davit-autoscaler-with-volumes-" : "davit-autoscaler-";
  const fits = record.autoscalerCredentials?.at(-1)?.name.startsWith(prefix + cloudClusterName(record.name, record.id));
  const rotateCredential = options.rotateCredential || fits === false;
  const due = await findDueCredential(providerLogin, {
    ...providersContext(context),
    options: { ...options, rotateCredential },
  });
  return (
    due && {
      ...due,
      name: due.name.replace(/^davit-/, prefix),
      ...(fits === false && { reason: "the workers' volumes have changed" }),
    }
  );
}

export async function mintProviderCredential(prepared: PreparedAddons, context: AddonContext): Promise<Problem[]> {
  const due = await findDueProviderCredential(prepared, context);
  return due
    ? mintCredential(due.name, providersContext(context), providerRules({ volumes: usesVolumes(context.resolved) }))
    : [];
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
