// Each command is a list of planners, in the order in which their tasks run.

import type { Problem } from "../base/problems.ts";
import { expiringCertificates } from "../cluster/certificates.ts";
import { type Decide, decideRollout, NO_INTENTS } from "../cluster/decide.ts";
import type { Observed } from "../cluster/observe.ts";
import { checkAppliedContents } from "../cluster/pools.ts";
import type { Stage } from "../cluster/results.ts";
import type { Check, Planner } from "../cluster/task.ts";
import type { PoolTarget } from "../rollout/fleet.ts";
import type { Command } from "../runner/propose.ts";
import { addonsAfterRollout, addonsBeforeRollout, checkAddons } from "../tasks/addons.ts";
import { updateAnchor } from "../tasks/anchor.ts";
import { awaitAPI } from "../tasks/await-api.ts";
import { backupBeforeUpgrade } from "../tasks/backup.ts";
import { pinBastionKey } from "../tasks/bastion-key.ts";
import { convergeCloud } from "../tasks/cloud.ts";
import { updateCoreImages } from "../tasks/core-images.ts";
import { spreadDNS } from "../tasks/coredns.ts";
import { removeSpentTokens } from "../tasks/join-tokens.ts";
import { approveCertificates } from "../tasks/kubelet-certificates.ts";
import { labelNodes } from "../tasks/nodes.ts";
import { awaitServers, firstBoot, rollout } from "../tasks/rollout.ts";
import { regainQuorum } from "../tasks/start-machines.ts";

const APPLY: Planner[] = [
  backupBeforeUpgrade,
  updateAnchor,
  regainQuorum,
  convergeCloud,
  firstBoot,
  pinBastionKey,
  approveCertificates,
  awaitAPI,
  addonsBeforeRollout,
  rollout,
  updateCoreImages,
  addonsAfterRollout,
  spreadDNS,
  labelNodes,
  removeSpentTokens,
];

const REPLACE: Planner[] = [
  updateAnchor,
  convergeCloud,
  pinBastionKey,
  approveCertificates,
  awaitAPI,
  rollout,
  spreadDNS,
  labelNodes,
  removeSpentTokens,
];

const checkCertificates: Check = ({ machines, record }, { context }) =>
  expiringCertificates(machines, record, context.clock.now());

/** Follows the file in everything, as far as `until`. */
export function applying(until: Stage = "ready"): Command {
  const checks = [checkCertificates];
  if (until === "prerequisites") {
    const decide: Decide = () => ({ intents: NO_INTENTS, problems: [] });
    return { planners: [updateAnchor, convergeCloud], decide, checks, askKubernetes: false };
  }
  const decide: Decide = (observed, targets) =>
    decideRollout(observed, { targets, toReplace: new Map(), followFile: true }, until);
  return until === "servers"
    ? { planners: [updateAnchor, awaitServers, convergeCloud, firstBoot], decide, checks, askKubernetes: false }
    : { planners: APPLY, decide, checks: [...checks, checkAddons], askKubernetes: true };
}

/** Picks machines to replace, each with the reason. */
export type Choose = (
  observed: Observed,
  targets: PoolTarget[],
) => { toReplace: Map<string, string>; problems: Problem[] };

/** Replaces the chosen machines and the lost ones. It neither rolls what is outdated nor touches the add-ons. */
export function replacing(choose: Choose, first: Planner[] = []): Command {
  const decide: Decide = (observed, targets) => {
    const { toReplace, problems } = choose(observed, targets);
    const decision = decideRollout(observed, { targets, toReplace, followFile: false });
    return { ...decision, problems: [...problems, ...decision.problems] };
  };
  return {
    planners: [...first, ...REPLACE],
    decide,
    checks: [checkCertificates, checkAppliedContents],
    askKubernetes: true,
  };
}
