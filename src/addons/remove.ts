import { DavitError, type Problem } from "../base/problems.ts";
import type { Options } from "../cluster/options.ts";
import type { Change } from "../cluster/results.ts";
import type { Environment } from "../openstack/config.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { ClusterRecord } from "../store/record.ts";
import { CONTROLLER } from "./catalog/cloud-controller.ts";
import { hostedNamespace } from "./catalog/hosted.ts";
import { cloudClusterName } from "./catalog/names.ts";
import { deleteCredential, listCredentials, stillValid } from "./credentials/retire.ts";
import { leftBehind, removeHosted } from "./hosted/controller.ts";
import { loadManagement, withManagement } from "./hosted/management.ts";

interface Inputs {
  os: OpenStack;
  name: string;
  id: string;
  /** Not set if the store has lost it. */
  record?: ClusterRecord;
  options: Options;
  env: Environment;
}

/** What `removeAddons` would do. */
export async function planAddonRemoval(inputs: Inputs): Promise<Change[]> {
  const change = { action: "delete", purpose: "addons", destructive: true } as const;
  const credentials = await listCredentials(inputs);

  return [
    ...(mayBeHosted(inputs) ? [{ ...change, kind: "hostedController", name: CONTROLLER }] : []),
    ...credentials.map(({ name }) => ({ ...change, kind: "applicationCredential", name })),
  ];
}

/**
 * Removes what the add-ons have outside the cluster, and gives warnings for what it has to leave. Call it before
 * sweeping Services' balancers, which a controller with a valid credential would make again.
 */
export async function removeAddons(inputs: Inputs): Promise<Problem[]> {
  const problems = await removeController(inputs);
  for (const credential of await listCredentials(inputs)) {
    if (!(await deleteCredential(inputs.os, credential))) problems.push(stillValid(credential));
  }
  return problems;
}

/** Without a record, a kubeconfig for the management cluster is the only sign. */
function mayBeHosted({ record, options }: Inputs): boolean {
  return record ? record.cluster.spec.addons.cloudController === "hosted" : Boolean(options.managementKubeconfig);
}

async function removeController(inputs: Inputs): Promise<Problem[]> {
  const { name, id, record, options, env } = inputs;
  if (!mayBeHosted(inputs)) return [];
  const spec = record?.cluster.spec;
  const namespace = hostedNamespace(spec, cloudClusterName(name, id));
  try {
    const kubeconfig = await loadManagement(spec, { directory: record?.directory, env, options });
    if (!kubeconfig) return [leftBehind(namespace, "Davit has no kubeconfig for that cluster")];
    await withManagement(kubeconfig, inputs, (management) => removeHosted(management, namespace, inputs));
    return [];
  } catch (thrown) {
    if (!(thrown instanceof DavitError) || options.signal?.aborted) throw thrown;
    return [leftBehind(namespace, thrown.message.replace(/\.$/, ""))];
  }
}
