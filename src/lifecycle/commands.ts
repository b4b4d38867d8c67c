// Each command is a list of planners, in the order in which their tasks run.

import type { Problem } from "../base/problems.ts";
import { expiringCertificates } from "../cluster/certificates.ts";
import { type Decide, decideRollout, NO_INTENTS } from "../cluster/decide.ts";
import type { Observed } from "../cluster/observe.ts";
import { checkAppliedContents } from "../cluster/pools.ts";
import type { Stage } from "../cluster/results.ts";
import type { Check, Planner } from "../cluster/task.ts";
import { checkKubeletConfig } from "../preflight/kubelet.ts";
import type { PoolTarget } from "../rollout/fleet.ts";
import type { Command } from "../runner/propose.ts";
import { poolsOf } from "../spec/pools.ts";
import {
  addonsAfterRollout,
  addonsBeforeRollout,
  addonsWithoutKeys,
  checkAddons,
  readAddonInputs,
} from "../tasks/addons.ts";
import { checkHistory, updateAnchor } from "../tasks/anchor.ts";
import { awaitAPI } from "../tasks/await-api.ts";
import { backupIfChangingOrDue } from "../tasks/backup.ts";
import { pinBastionKey } from "../tasks/bastion-key.ts";
import { convergeCloud } from "../tasks/cloud.ts";
import { updateCoreImages } from "../tasks/core-images.ts";
import { spreadDNS } from "../tasks/coredns.ts";
import { firstBootWithParcel } from "../tasks/early-delivery.ts";
import { closeNodePorts, moveLocalEndpoints } from "../tasks/handover.ts";
import { removeSpentTokens } from "../tasks/join-tokens.ts";
import { revertKubeadmConfig } from "../tasks/kubeadm-config.ts";
import { approveCertificates, checkKubeletsVerified } from "../tasks/kubelet-certificates.ts";
import { updateNodes } from "../tasks/nodes.ts";
import { updateRestoredKeys } from "../tasks/restored-keys.ts";
import { awaitServers, firstBoot, rollout } from "../tasks/rollout.ts";
import { updateServers } from "../tasks/servers.ts";
import { checkUnfinishedRestore } from "../tasks/standby.ts";
import { regainQuorum } from "../tasks/start-machines.ts";
import { taintNodes } from "../tasks/taints.ts";
import { rebootUnknownWorkers } from "../tasks/unknown-workers.ts";
import { updateMachines, updateMachinesLeft } from "../tasks/update-machines.ts";

/** Pods move before the label or taint that would cut them off, and ports close after it. */
const NODES: Planner[] = [moveLocalEndpoints, taintNodes, updateNodes, closeNodePorts];

const APPLY: Planner[] = [
  backupIfChangingOrDue,
  updateAnchor,
  regainQuorum,
  convergeCloud,
  updateServers,
  firstBootWithParcel,
  pinBastionKey,
  approveCertificates,
  awaitAPI,
  updateRestoredKeys,
  rebootUnknownWorkers,
  addonsBeforeRollout,
  revertKubeadmConfig,
  updateMachines,
  rollout,
  updateCoreImages,
  addonsAfterRollout,
  spreadDNS,
  ...NODES,
  removeSpentTokens,
  updateMachinesLeft,
];

const REPLACE: Planner[] = [
  updateAnchor,
  convergeCloud,
  pinBastionKey,
  approveCertificates,
  awaitAPI,
  updateRestoredKeys,
  rebootUnknownWorkers,
  revertKubeadmConfig,
  rollout,
];

const checkCertificates: Check = ({ machines, record }, { context }) =>
  expiringCertificates(machines, context.clock.now(), record);

/** With no store the applied file is unknown, and only machines that keep their kubelet's settings tell what they have. */
const checkKubelets: Check = ({ source, record, api, fleet, keyless }) => {
  const isUnknown = keyless && fleet.machines.some(({ outdated }) => outdated.includes("kubelet"));
  const applied = api.state === "absent" || isUnknown ? [] : poolsOf(record.cluster.spec);
  return checkKubeletConfig(poolsOf(source.cluster.spec), applied);
};

/** Follows the file in everything, as far as `until`. */
export function applying(until: Stage = "ready"): Command {
  const checks = [checkCertificates, checkKubelets, checkKubeletsVerified, checkHistory];
  const name = "apply";
  if (until === "prerequisites") {
    const decide: Decide = () => ({ intents: NO_INTENTS, problems: [] });
    return { name, planners: [updateAnchor, convergeCloud, updateServers], decide, checks, askKubernetes: false };
  }
  const decide: Decide = (observed, targets) =>
    decideRollout(observed, { targets, toReplace: new Map(), followFile: true }, until);
  return until === "servers"
    ? {
        name,
        planners: [updateAnchor, awaitServers, convergeCloud, updateServers, firstBoot],
        decide,
        checks,
        askKubernetes: false,
      }
    : {
        name,
        planners: APPLY,
        decide,
        checks: [...checks, checkUnfinishedRestore, checkAddons],
        inputs: readAddonInputs,
        askKubernetes: true,
      };
}

/** What a plan with no store can show of `applying`. */
export function previewing(until: Stage = "ready"): Command {
  const command = applying(until);
  if (until !== "ready") return { ...command, checks: [checkKubelets] };
  const needKeys = [backupIfChangingOrDue, pinBastionKey, addonsBeforeRollout, addonsAfterRollout, removeSpentTokens];
  const planners = [...APPLY.filter((each) => !needKeys.includes(each)), addonsWithoutKeys.planner];
  return {
    ...command,
    planners,
    checks: [checkKubelets, addonsWithoutKeys.check],
    inputs: addonsWithoutKeys.readInputs,
  };
}

/** Picks machines to replace, each with the reason. */
export type Choose = (
  observed: Observed,
  targets: PoolTarget[],
) => { toReplace: Map<string, string>; problems: Problem[] };

/** Replaces the chosen machines and the lost ones. It neither rolls what is outdated nor touches the add-ons. */
export function replacing(choose: Choose, first: Planner[] = [], spread = spreadDNS): Omit<Command, "name"> {
  const decide: Decide = (observed, targets) => {
    const { toReplace, problems } = choose(observed, targets);
    const decision = decideRollout(observed, { targets, toReplace, followFile: false });
    return { ...decision, problems: [...problems, ...decision.problems] };
  };
  return {
    planners: [...first, ...REPLACE, spread, ...NODES, removeSpentTokens],
    decide,
    checks: [checkCertificates, checkAppliedContents],
    askKubernetes: true,
  };
}
