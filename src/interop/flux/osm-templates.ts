import { type Mapping, mapStrings, valueAt } from "../data.ts";
import type { Job } from "./job.ts";
import { MANAGEMENT, type Part } from "./layouts.ts";
import { generated } from "./repository.ts";

const FOLDER = "cloud-resources/capi/openstack-kubeadm/templates";
const FILES: Record<string, Part[]> = {
  "capi-cluster.yaml": ["cluster"],
  "capi-cluster-secret.yaml": ["cloudConfig"],
  "capi-cluster-postinstall.yaml": ["postInstall"],
  "cni.yaml": ["cni", "cniCRDs", "cniRelease"],
};

/** Beside its manifests, OSM's catalog has templates from which OSM makes Kustomizations. Those that exist are kept. */
export function addOSMTemplates({ repository, named }: Job, kustomizations: ReadonlyMap<string, Mapping>): void {
  const add = (path: string, text: string | undefined): void => {
    if (text && (repository.existing.get(path) ?? text) === text) repository.files.set(path, text);
  };
  const generalise = (object: unknown): unknown =>
    mapStrings(object, (text, path) => {
      const key = path.at(-1);
      const isValue = text !== key;
      if (path.includes("kubeConfig") && isValue)
        return key === "key" ? "${CLUSTER_KUBECONFIG_SECRET_KEY}" : "${CLUSTER_KUBECONFIG_SECRET_NAME}";
      const isShared =
        valueAt(object, ...path.slice(0, -1), "namespace") === "flux-system" && !text.endsWith("-credentials");
      const namesCluster =
        isValue && !isShared && ["name", "cluster", "cluster_name", "cloud_cluster_name"].includes(String(key));
      return namesCluster && text.startsWith(named.name)
        ? `\${CLUSTER_KUSTOMIZATION_NAME}${text.slice(named.name.length)}`
        : text;
    });

  for (const [file, parts] of Object.entries(FILES)) {
    const objects = parts.flatMap((part) => kustomizations.get(part) ?? []);
    if (objects.length > 0) add(`${FOLDER}/${file}`, generated(objects.map(generalise)));
  }
  add(
    "infra-controllers/capi/templates/capi-controllers.yaml",
    repository.files.get(`${MANAGEMENT}/controllers/cluster-api/kustomizations.yaml`),
  );
}
