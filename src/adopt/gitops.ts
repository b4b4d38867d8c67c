// Whatever applies Cluster API's objects could undo their pause, and would bring them back once they are removed.
// Cluster API would then find the network and the balancer by their names, and build a second cluster on them.

import { error, type Problem, warning } from "../base/problems.ts";
import { listAt, textAt, valueAt } from "../interop/data.ts";
import { ignoring } from "../kubernetes/errors.ts";
import { type LiveObject, listKinds, type Management } from "./management.ts";

const FLUX = {
  Kustomization: { group: "kustomize.toolkit.fluxcd.io", exemption: "reconcile" },
  HelmRelease: { group: "helm.toolkit.fluxcd.io", exemption: "driftDetection" },
};
const FLUX_VERSIONS = ["v2", "v1", "v2beta2", "v2beta1", "v1beta2"];

interface Applier {
  name: string;
  /** Whether the Cluster is still among its sources. Not set where that cannot be told. */
  applies?: boolean;
  /** It puts objects back by itself, and no annotation stops that. */
  heals?: boolean;
}

/** The annotations that make Flux leave an object alone. */
export function exemptions({ metadata: { labels = {} } }: LiveObject): Record<string, string> {
  const owners = Object.values(FLUX).filter(({ group }) => `${group}/name` in labels);
  return Object.fromEntries(owners.map(({ group, exemption }) => [`${group}/${exemption}`, "disabled"]));
}

export async function checkAppliers(
  management: Management,
  cluster: LiveObject,
  before: "pause" | "removal",
): Promise<Problem[]> {
  const appliers = [...(await findFlux(management, cluster)), ...(await findArgo(management, cluster))];
  const live = appliers.length > 0 ? appliers.filter(({ applies }) => applies !== false) : findOthers(cluster);
  return live.map(({ name, applies, heals }) => {
    const subject = `${name} ${applies ? "applies" : "may apply"} the Cluster ${cluster.metadata.name}`;
    if (before === "removal") {
      const hint =
        "Remove the cluster from that tool's sources, and let it sync. Pruning the paused objects deletes nothing in the cloud.";
      return (applies ? error : warning)("objects-reapplied", `${subject}, and would create it again.`, { hint });
    }
    return heals
      ? error("objects-reapplied", `${subject}, and could undo its pause.`, { hint: "Turn off its automated sync." })
      : warning("objects-reapplied", `${subject}.`, {
          hint: "Stop that tool from syncing or deleting the cluster. Remove the cluster from its sources just before --finish.",
        });
  });
}

async function findFlux(management: Management, { metadata }: LiveObject): Promise<Applier[]> {
  const found: Applier[] = [];
  const id = `${metadata.namespace}_${metadata.name}_cluster.x-k8s.io_Cluster`;
  for (const [kind, { group }] of Object.entries(FLUX)) {
    const { [`${group}/name`]: name, [`${group}/namespace`]: namespace = "" } = metadata.labels ?? {};
    if (!name) continue;
    const all = await listKinds({ ...management, namespace }, { [kind]: group }, FLUX_VERSIONS).catch(ignoring(403));
    const owner = all?.find((each) => each.metadata.name === name);
    const inventory = valueAt(owner, "status", "inventory");
    const listed = inventory ? listAt(inventory, "entries").some((each) => textAt(each, "id") === id) : undefined;
    // A Flux that runs in another cluster has no object here.
    found.push({
      name: `Flux's ${kind} ${namespace}/${name}`,
      applies: owner ? listed : all?.length ? false : undefined,
    });
  }
  return found;
}

async function findArgo(management: Management, { metadata }: LiveObject): Promise<Applier[]> {
  const everywhere = { ...management, namespace: "" };
  const all = await listKinds(everywhere, { Application: "argoproj.io" }, ["v1alpha1"]).catch(ignoring(403));
  const isCluster = (resource: unknown): boolean =>
    ["kind", "namespace", "name"].map((key) => textAt(resource, key)).join() ===
    ["Cluster", metadata.namespace, metadata.name].join();
  return (all ?? []).flatMap((application) => {
    const resource = listAt(application, "status", "resources").find(isCluster);
    const automated = valueAt(application, "spec", "syncPolicy", "automated");
    const name = `Argo CD's Application ${application.metadata.namespace}/${application.metadata.name}`;
    const heals = Boolean(automated) && valueAt(automated, "enabled") !== false;
    return resource ? [{ name, heals, applies: valueAt(resource, "requiresPruning") !== true }] : [];
  });
}

/** Those that only the Cluster's own metadata tells of. */
function findOthers({ metadata: { annotations = {}, ownerReferences = [] } }: LiveObject): Applier[] {
  const [application] = annotations["argocd.argoproj.io/tracking-id"]?.split(":") ?? [];
  const release = annotations["meta.helm.sh/release-name"];
  return [
    ...(application ? [`Argo CD's Application ${application}`] : []),
    ...(release ? [`The Helm release ${release}`] : []),
    ...ownerReferences.map(({ kind, name }) => `The ${kind} ${name}`),
  ].map((name) => ({ name }));
}
