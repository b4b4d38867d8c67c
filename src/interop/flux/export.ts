import { failure, type Problem, warning } from "../../base/problems.ts";
import type { Cluster } from "../../spec/cluster.ts";
import { withholdSecrets } from "../../spec/secrets.ts";
import type { Mapping } from "../data.ts";
import { addClusterAPI } from "./cluster-api.ts";
import type { FluxOptions, Job } from "./job.ts";
import { layoutOf, MANAGEMENT } from "./layouts.ts";
import { FLUX_NAMESPACE, KEEP, namespaceObject } from "./objects.ts";
import { addDavitCluster } from "./operator.ts";
import { addOSMTemplates } from "./osm-templates.ts";
import { Repository } from "./repository.ts";

/** A Flux repository that builds the cluster, as text by path. It asks no cloud and downloads nothing. */
export async function exportFlux(
  cluster: Cluster,
  options: FluxOptions = {},
): Promise<{ files: Map<string, string>; problems: Problem[] }> {
  const standard = layoutOf(options.layout ?? "davit", cluster);
  const layout = { ...standard, source: options.source ?? standard.source };
  const { name, namespace = layout.namespace } = cluster.metadata;
  if (!/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(namespace) || name.length > 46) {
    // Flux puts the names of Kustomizations, which are longer than the cluster's, in labels.
    const [key, rule] = name.length > 46 ? ["name", "up to 46 characters"] : ["namespace", "a DNS label"];
    throw failure("field-not-exportable", `For Flux, metadata.${key} must be ${rule}.`, {
      hint: "Change it.",
      path: ["metadata", key],
    });
  }
  const repository = new Repository(name, options.existing ?? new Map());
  const placed = { ...cluster, metadata: { ...cluster.metadata, namespace } };
  const job: Job = {
    ...withholdSecrets(placed),
    specWithSecrets: cluster.spec,
    named: { name, namespace },
    options,
    layout,
    repository,
    problems: [],
  };

  const kustomizations = await addTarget(job);
  repository.checkNames(kustomizations);
  repository.own(repository.home, "kustomizations.yaml", kustomizations);
  if (!["default", FLUX_NAMESPACE].includes(namespace)) {
    repository.shared(`${MANAGEMENT}/namespaces/${namespace}`, "namespace.yaml", [
      namespaceObject(namespace, { annotations: KEEP }),
    ]);
  }
  for (const folder of [MANAGEMENT, `${MANAGEMENT}/clusters`].filter((each) =>
    repository.existing.has(`${each}/kustomization.yaml`),
  )) {
    const message = `${folder}/kustomization.yaml decides what Flux applies from that folder.`;
    job.problems.push(
      warning("folders-not-listed", message, { hint: "Add the new folders below it to its resources." }),
    );
  }
  return { files: new Map([...repository.files].toSorted(([a], [b]) => (a < b ? -1 : 1))), problems: job.problems };
}

async function addTarget(job: Job): Promise<Mapping[]> {
  if (job.options.target === "operator") return addDavitCluster(job);
  const kustomizations = await addClusterAPI(job);
  if (job.options.layout === "osm") addOSMTemplates(job, kustomizations);
  return [...kustomizations.values()];
}
