// The autoscaler's part of preflight.

import { error } from "../../base/problems.ts";
import { hasAutoscaling } from "../../spec/pools.ts";
import { type ClusterLogin, chooseLogin } from "../credentials/login.ts";
import { ADDONS_FIELD, CREDENTIAL, type Findings } from "../findings.ts";
import type { PrepareInputs } from "../prepare.ts";
import type { PreparedCloud } from "../prepared.ts";
import { providersRecord } from "./credential.ts";

/** Where Davit makes the cluster no credential, the provider gets the one that the cluster has. */
export async function chooseProviderLogin(
  { source, os, options, env, record }: PrepareInputs,
  { login, management }: PreparedCloud,
  findings: Findings,
): Promise<ClusterLogin | undefined> {
  const { spec } = source.cluster;
  if (!hasAutoscaling(spec)) return undefined;
  if (spec.addons.cloudController === "hosted" && !management && !spec.addons.controller.hosted.kubeconfig) {
    const message =
      "The autoscaler runs with the hosted cloud controller, but Davit has no kubeconfig for the management cluster.";
    const hint = "Give it in `addons.controller.hosted.kubeconfig`, or with --management-kubeconfig.";
    findings.add(error("management-kubeconfig-missing", message, { hint, path: [...ADDONS_FIELD, "cloudController"] }));
  }
  if (login && !login.minted) return login;
  const around = { directory: source.directory, env, options };
  const inputs = {
    spec,
    os,
    around,
    record: record && providersRecord(record),
    rotate: options.rotateCredential ?? false,
  };
  return findings.attempt(CREDENTIAL, () => chooseLogin(inputs, findings));
}
