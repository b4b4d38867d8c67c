// Trying a production file with --sandbox must touch nothing real.
import { failure } from "../../base/problems.ts";
import type { Options } from "../../cluster/options.ts";
import { kubeconfigFromText } from "../../kubernetes/kubeconfig.ts";
import type { Environment } from "../../openstack/config.ts";
import type { ClusterSource } from "../../spec/source.ts";

const HOSTED_KUBECONFIG = ["spec", "addons", "controller", "hosted", "kubeconfig"];

/** A file may name a second entry of clouds.yaml, for the cluster's own credential. */
export function confinedEnvironment(env: Environment, cloudsFile: string): Environment {
  const others = Object.entries(env).filter(([name]) => !name.startsWith("OS_"));
  return { ...Object.fromEntries(others), OS_CLIENT_CONFIG_FILE: cloudsFile };
}

/** A hosted cloud controller is installed in another cluster, which has to be on this machine too. */
export async function checkConfined(
  source: ClusterSource | undefined,
  { managementKubeconfig }: Options,
): Promise<void> {
  const hint =
    "Remove the management cluster's kubeconfig, or give --management-kubeconfig for another cluster in the sandbox.";
  if (source?.cluster.spec.addons.controller.hosted.kubeconfig) {
    const details = { hint, ...source.locate(HOSTED_KUBECONFIG) };
    throw failure(
      "management-not-allowed",
      "The file names a management cluster, which --sandbox will not change.",
      details,
    );
  }
  if (!managementKubeconfig) return;
  const { server, route } = await kubeconfigFromText(managementKubeconfig);
  if (!/^https?:\/\/(127\.0\.0\.1|localhost|\[::1\])(:\d+)?\/?$/.test(route?.proxy ?? server)) {
    throw failure(
      "management-not-allowed",
      "The management cluster is not on this machine, so --sandbox will not change it.",
      {
        hint,
      },
    );
  }
}
