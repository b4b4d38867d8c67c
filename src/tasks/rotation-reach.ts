// Names what a rotation cannot change, or cannot change for those who hold it.

import { needsCloudConf } from "../addons/catalog/cloud-conf.ts";
import { listed } from "../base/listed.ts";
import { note, type Problem, warning } from "../base/problems.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { listTokenSecrets } from "../kubernetes/keys.ts";
import type { KeyName } from "../spec/key-names.ts";
import type { ClusterRecord } from "../store/record.ts";

/** `names` are rotated, of those that were `wished`. */
export async function checkReach(
  kubernetes: Kubernetes,
  record: ClusterRecord,
  names: readonly KeyName[],
  wished: readonly KeyName[],
): Promise<Problem[]> {
  const { spec } = record.cluster;
  const secrets = names.includes("service-account") ? await listTokenSecrets(kubernetes) : [];
  const tokens = listed(
    secrets.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
    Infinity,
  );
  const isForeign = wished.includes("cloud-credential") && !names.includes("cloud-credential") && !record.keys.rotation;
  const isOldBastion = spec.bastion && !spec.bastion.host && !record.bastion && !record.keysUnexposed;
  const hasRecipients = spec.backup.recipients.length > 0;
  return [
    names.includes("backup") &&
      (hasRecipients
        ? warning("key-not-rotated", "Backups are encrypted to backup.recipients, whose keys Davit cannot rotate.", {
            hint: "If one of those has leaked or its holder has left, change the list and apply before you rotate.",
          })
        : note("backup-key-in-store", "Your saved copy of the backup key will not decrypt later backups.", {
            hint: "Afterwards, save the new key with `davit backup --identity-out FILE`.",
          })),
    secrets.length > 0 &&
      warning(
        "token-secrets-renewed",
        `These Secrets get new tokens, and copies of the old ones stop working: ${tokens}.`,
        {
          hint: "Afterwards, give the new ones to whatever used them.",
        },
      ),
    isForeign &&
      needsCloudConf(spec) &&
      warning("key-not-rotated", "Davit did not create the cluster's cloud credential, so it is not rotated.", {
        hint: "Change the credential at its source, and run `davit apply`.",
      }),
    isOldBastion &&
      warning("key-not-rotated", "The bastion keeps the host key that Davit 0.1.0 put in its user data.", {
        hint: "The bastion gets a new host key when you change one of its fields, which replaces it.",
      }),
  ].filter((problem) => typeof problem === "object");
}
