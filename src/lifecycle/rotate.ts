import { failure } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import { type Target, withContext } from "../cluster/context.ts";
import { NO_INTENTS } from "../cluster/decide.ts";
import type { WriteOptions } from "../cluster/options.ts";
import type { Outcome } from "../cluster/results.ts";
import { KEY_NAMES, type KeyName } from "../spec/key-names.ts";
import { updateAnchor } from "../tasks/anchor.ts";
import { pinBastionKey } from "../tasks/bastion-key.ts";
import { removeSpentTokens } from "../tasks/join-tokens.ts";
import { approveCertificates } from "../tasks/kubelet-certificates.ts";
import { updateRestoredKeys } from "../tasks/restored-keys.ts";
import { backupBeforeRotation, checkRotation, rotateKeys } from "../tasks/rotation.ts";
import { checkReaders } from "../tasks/rotation-readers.ts";
import { runAsApplied } from "./repair.ts";

export interface RotateOptions extends WriteOptions {
  /** Default: all, or those of a rotation that is under way. */
  only?: readonly KeyName[];
  except?: readonly KeyName[];
  /** Stops once the cluster trusts both the old keys and the new, so that clients can get new kubeconfigs. */
  until?: "trust";
  /** False leaves the pods that use the API to you, but for those of the `kube-` namespaces. */
  restartPods?: boolean;
  /** @internal The operator's request that this answers. */
  generation?: number;
}

/** Gives a running cluster new keys, on the machines that it has. It goes on with a rotation that is under way. */
export async function rotate(target: Target, given: RotateOptions = {}): Promise<Outcome> {
  const { only, except, until, restartPods = true, generation, ...options } = given;
  if (until !== undefined && until !== "trust")
    throw failure("usage-invalid", `A rotation cannot stop at "${until}".`, { hint: "Use --until trust." });
  const wish = { names: chooseNames(only, except), until, restartPods, generation };
  return withContext(target, options, (context) =>
    runAsApplied(context, {
      name: "rotate",
      // The bastion's first host key and the join tokens come from the seed, so they are done with first.
      planners: [
        approveCertificates,
        backupBeforeRotation,
        updateAnchor,
        pinBastionKey,
        removeSpentTokens,
        updateRestoredKeys,
        rotateKeys(wish),
      ],
      decide: () => ({ intents: NO_INTENTS, problems: [] }),
      checks: [checkRotation(wish), checkReaders],
      leavesMachines: true,
      askKubernetes: true,
    }),
  );
}

function chooseNames(only?: readonly KeyName[], except?: readonly KeyName[]): KeyName[] | undefined {
  if (!only && !except) return undefined;
  const unknown = [...(only ?? []), ...(except ?? [])].find((name) => !KEY_NAMES.includes(name));
  if (unknown !== undefined)
    throw failure("usage-invalid", `A cluster has no key "${unknown}".`, { hint: didYouMean(unknown, KEY_NAMES) });
  const names = (only ?? KEY_NAMES).filter((name) => !except?.includes(name));
  if (names.length > 0) return names;
  throw failure("usage-invalid", "No key is left to rotate.", { hint: `Name some of ${KEY_NAMES.join(", ")}.` });
}
