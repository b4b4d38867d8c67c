// The way to the management cluster, which runs a hosted cloud controller.
import { systemClock } from "../../base/clock.ts";
import { failure, note } from "../../base/problems.ts";
import { localPath, readContent, type Surroundings } from "../../cluster/local-files.ts";
import type { Options } from "../../cluster/options.ts";
import { connectKubernetes, Kubernetes } from "../../kubernetes/connect.ts";
import { type Kubeconfig, kubeconfigFromText, loadKubeconfig } from "../../kubernetes/kubeconfig.ts";
import type { Spec } from "../../spec/cluster.ts";
import { ADDONS_FIELD, type Findings } from "../findings.ts";

export const HOSTED = [...ADDONS_FIELD, "controller", "hosted"] as const;

export type HostingCluster = Kubeconfig | Kubernetes;

export async function loadManagement(
  spec: Spec | undefined,
  around: Surroundings,
): Promise<HostingCluster | undefined> {
  const { options, env } = around;
  const kubeconfig = spec?.addons.controller.hosted.kubeconfig;
  const settings = { env, clock: options.clock };
  if (options.management) return options.management;
  if (options.managementKubeconfig) return kubeconfigFromText(options.managementKubeconfig, settings);
  if (kubeconfig?.file) return loadKubeconfig({ ...settings, file: localPath(around, kubeconfig.file) });
  return kubeconfig && kubeconfigFromText(await readContent(around, kubeconfig), settings);
}

export async function withManagement<T>(
  kubeconfig: HostingCluster,
  { options, signal = options.signal }: { options: Options; signal?: AbortSignal },
  work: (management: Kubernetes) => Promise<T>,
): Promise<T> {
  if (kubeconfig instanceof Kubernetes) return work(kubeconfig);
  const { clock = systemClock, http } = options;
  const management = connectKubernetes({ ...kubeconfig, clock, signal, allowHost: http?.allowHost });
  try {
    return await work(management);
  } finally {
    await management.close();
  }
}

export async function checkManagement(
  kubeconfig: HostingCluster | undefined,
  around: Surroundings,
  findings: Findings,
): Promise<void> {
  if (!kubeconfig) {
    return findings.add(
      note(
        "management-kubeconfig-missing",
        "Davit has no kubeconfig for the management cluster. Nodes take no pods until the cloud controller runs there.",
        {
          hint: "Give it in `addons.controller.hosted.kubeconfig`, or apply what `davit export cloud-controller --with-secrets` prints.",
          path: [...ADDONS_FIELD, "cloudController"],
        },
      ),
    );
  }
  const probe = await withManagement(kubeconfig, around, (management) => management.probe());
  if (probe.up) return;
  throw failure(
    "management-unreachable",
    `The management cluster at ${kubeconfig.server} cannot be used: ${probe.reason}.`,
    {
      hint: "Check its kubeconfig.",
    },
  );
}
