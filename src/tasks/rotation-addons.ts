// Davit's own add-ons hold the cloud credential, and a hosted controller holds a kubeconfig.

import { awaitAddons } from "../addons/await.ts";
import { installAddons } from "../addons/install.ts";
import { prepareOwnAddons } from "../addons/own.ts";
import { planAddons } from "../addons/plan.ts";
import { addonContext } from "../addons/view.ts";
import { hasErrors, type Problem, warning } from "../base/problems.ts";
import type { Context } from "../cluster/context.ts";
import type { Desired } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Change } from "../cluster/results.ts";
import type { ClusterRecord } from "../store/record.ts";

export interface KeyAddons {
  changes: Change[];
  problems: Problem[];
  /** Gives them the record's keys, and replaces those of `credentials` that they still use. */
  update(cluster: LockedCluster, credentials?: string[]): Promise<Problem[]>;
}

/** The ids of the cloud credentials that Davit made and the cluster uses. */
export function ownCredentials({
  cluster: { spec },
  credentials,
  autoscalerCredentials = [],
}: ClusterRecord): string[] {
  const { cloud, secret, useLogin } = spec.addons.cloudConfig.credential;
  return cloud || secret || useLogin
    ? []
    : [credentials, autoscalerCredentials].flatMap((each) => each.at(-1)?.id ?? []);
}

/** `ending` are the credentials that the run is to replace. */
export async function planKeyAddons(
  context: Context,
  desired: Desired,
  { api, cloud, source, record }: Observed,
  ending: string[],
): Promise<KeyAddons> {
  const replacing = (now: ClusterRecord, credentials: string[]): Context => {
    const rotateCredential = ownCredentials(now).some((id) => credentials.includes(id));
    return { ...context, options: { ...context.options, rotateCredential } };
  };
  const planning = replacing(record, ending);
  const { prepared, problems: found } = await prepareOwnAddons({ ...planning, source, record });
  const problems = found.flatMap(concerningKeys);
  const canPlan = api.state === "up" && !hasErrors(problems);
  return {
    changes: canPlan
      ? await planAddons(prepared, addonContext(planning, desired, cloud, api.connection.kubernetes))
      : [],
    problems,
    update: (cluster, credentials = []) =>
      context.timeline.span({ title: "give the add-ons the keys" }, async (onWait) => {
        const { desired, state, kubernetes } = cluster;
        const hooks = { saveRecord: () => cluster.saveRecord(), onWait };
        const view = addonContext(replacing(desired.record, credentials), desired, state.cloud, kubernetes, hooks);
        return [...(await installAddons(prepared, view)), ...(await awaitAddons(prepared, view))];
      }),
  };
}

function concerningKeys(problem: Problem): Problem[] {
  const { code, severity, hint } = problem;
  if (code === "cluster-credential-not-rotatable")
    return [{ ...problem, hint: `${hint} Or leave it out with --except cloud-credential.` }];
  if (code === "management-kubeconfig-missing") {
    const message =
      "Davit has no kubeconfig for the management cluster, so the cloud controller there keeps its old keys.";
    return [
      warning(code, message, {
        hint: `${hint} To avoid an interruption, do so after --until trust, and again at the end.`,
      }),
    ];
  }
  return severity === "error" || code === "controller-not-restarted" ? [problem] : [];
}
