import type { Code } from "../../../base/codes/table.ts";
import { listed } from "../../../base/listed.ts";
import { DavitError, error, note, type Problem } from "../../../base/problems.ts";
import { didYouMean } from "../../../base/suggest.ts";
import { textAt } from "../../data.ts";
import { inNamespace, kindOf, type Manifest, manifestGroup, nameOf, namespaceOf, positionIn } from "../../manifest.ts";
import { type ClusterAPIKind, GROUPS } from "../names.ts";
import { Field } from "./field.ts";

/** The objects of one cluster, found by following its references. */
export interface Objects {
  cluster: Field;
  infrastructure: Field;
  controlPlane: { object: Field; machine: Field };
  deployments: { object: Field; machine: Field; bootstrap: Field }[];
  healthChecks: Field[];
  /** Each of the above once. */
  all: Field[];
  /** ORC's, of which only the names in Glance are read. */
  images: Field[];
}

export const isCluster = (manifest: Manifest): boolean =>
  kindOf(manifest) === "Cluster" && manifestGroup(manifest) === GROUPS.Cluster;

const isImage = (manifest: Manifest): boolean =>
  kindOf(manifest) === "Image" && manifestGroup(manifest) === "openstack.k-orc.cloud";

export const isClusterAPI = (manifest: Manifest): boolean =>
  manifestGroup(manifest).endsWith("cluster.x-k8s.io") || isImage(manifest);

const MEMBER_KINDS = ["MachineDeployment", "MachineHealthCheck", "MachinePool", "MachineSet", "Machine"];

const WAYS_FORWARD: Partial<Record<ClusterAPIKind, string>> = {
  KubeadmControlPlane: "Davit builds clusters with kubeadm. Use a KubeadmControlPlane, or start from `davit init`.",
  KubeadmConfigTemplate: "Davit builds clusters with kubeadm. Use a KubeadmConfigTemplate, or start from `davit init`.",
};

/** Throws if the cluster is of a sort that Davit cannot build, or if an object is missing. */
export function collectObjects(root: Manifest, manifests: readonly Manifest[], problems: Problem[]): Objects {
  const faults: Problem[] = [];
  const opened = new Map<Manifest, Field>();
  const refuse = (code: Code, message: string, hint: string, field: Field): undefined =>
    void faults.push(error(code, message, { hint, ...field.place }));

  const open = (manifest: Manifest): Field => {
    const known = opened.get(manifest);
    if (known) return known;
    const object = new Field(manifest, problems);
    opened.set(manifest, object);
    const apiVersion = object.at("apiVersion").text() ?? "";
    if (!/\/v1beta[12]$/.test(apiVersion)) {
      const hint = "Davit reads v1beta1 and v1beta2. Upgrade the management cluster and take the objects from there.";
      refuse("api-version-unsupported", `${apiVersion} is not supported.`, hint, object.at("apiVersion"));
    }
    return object;
  };

  const follow = (reference: Field, kind: ClusterAPIKind): Field | undefined => {
    const [actual, name] = [reference.at("kind").text(), reference.at("name").text()];
    reference.at("apiVersion", "apiGroup").text();
    if (!actual || !name) {
      const hint = `Give it the kind ${kind} and a name.`;
      return refuse("object-not-found", `${reference.path.join(".")} names no ${kind}.`, hint, reference);
    }
    if (actual !== kind) {
      const hint = WAYS_FORWARD[kind] ?? `Davit builds clusters on OpenStack. Use an ${kind}.`;
      return refuse("kind-unsupported", `${actual} is not supported.`, hint, reference.at("kind"));
    }
    const namespace = reference.at("namespace").text() ?? namespaceOf(root);
    const ofKind = manifests.filter((each) => kindOf(each) === kind && inNamespace(each, namespace));
    const [found, twin] = ofKind.filter((each) => nameOf(each) === name);
    if (found && twin) {
      const hint = `Give only one of them. The other is in ${found.file}, line ${found.lineOf([])}.`;
      refuse("object-duplicated", `There are two of the ${kind} "${name}".`, hint, new Field(twin, problems));
    }
    if (found) return open(found);
    const hint = ofKind.length > 0 ? didYouMean(name, ofKind.map(nameOf)) : "Add the file that holds it.";
    return refuse("object-not-found", `There is no ${kind} "${name}" among the inputs.`, hint, reference.at("name"));
  };

  const belongs = (member: Manifest, cluster: Manifest): boolean =>
    textAt(member.data, "spec", "clusterName") === nameOf(cluster) && inNamespace(member, namespaceOf(cluster));
  const owned = manifests.filter((each) => belongs(each, root));
  // Passed over in silence, a pool with a misspelt owner or kind would lose its machines.
  for (const stray of manifests.filter((each) => /^Machine(Deployment|HealthCheck)$/.test(kindOf(each)))) {
    if (manifests.some((each) => isCluster(each) && belongs(stray, each))) continue;
    const message = `The ${kindOf(stray)} "${nameOf(stray)}" belongs to no Cluster among the inputs.`;
    const hint = "Check its spec.clusterName and its namespace, or leave it out.";
    refuse("object-not-found", message, hint, new Field(stray, problems).at("spec.clusterName"));
  }
  for (const odd of owned.filter(
    (each) => manifestGroup(each) === GROUPS.Cluster && !MEMBER_KINDS.includes(kindOf(each)),
  )) {
    const hint = didYouMean(kindOf(odd), MEMBER_KINDS);
    refuse("kind-unsupported", `Cluster API has no kind ${kindOf(odd)}.`, hint, new Field(odd, problems).at("kind"));
  }
  const members = (kind: string): Field[] => owned.filter((each) => kindOf(each) === kind).map(open);

  const cluster = open(root);
  const infrastructure = follow(cluster.at("spec.infrastructureRef"), "OpenStackCluster");
  const controlPlane = follow(cluster.at("spec.controlPlaneRef"), "KubeadmControlPlane");
  const template = controlPlane?.at("spec.machineTemplate").at("infrastructureRef", "spec.infrastructureRef");
  const machine = template && follow(template, "OpenStackMachineTemplate");
  const deployments = members("MachineDeployment").flatMap((object) => {
    const machine = follow(object.at("spec.template.spec.infrastructureRef"), "OpenStackMachineTemplate");
    const bootstrap = follow(object.at("spec.template.spec.bootstrap.configRef"), "KubeadmConfigTemplate");
    return machine && bootstrap ? [{ object, machine, bootstrap }] : [];
  });
  const healthChecks = members("MachineHealthCheck");
  for (const pool of members("MachinePool")) {
    refuse("kind-unsupported", "MachinePool is not supported.", "Use a MachineDeployment.", pool.at("kind"));
  }
  for (const object of opened.values()) {
    const config = object.at("spec.kubeadmConfigSpec", "spec.template.spec");
    const ignition = config.at("format").text() === "ignition" ? config.at("format") : config.at("ignition");
    const hint = "Use an image with cloud-init, such as Ubuntu or Debian, and the format cloud-config.";
    if (ignition.isSet) refuse("ignition-unsupported", "Ignition is not supported.", hint, ignition);
  }
  if (faults.length > 0 || !infrastructure || !controlPlane || !machine) throw new DavitError(faults);

  problems.push(...unused(manifests.filter((each) => !opened.has(each) && !isImage(each))));
  const all = [...opened.values()];
  const images = manifests
    .filter((each) => isImage(each) && inNamespace(each, namespaceOf(root)))
    .map((each) => new Field(each, problems));
  return {
    cluster,
    infrastructure,
    controlPlane: { object: controlPlane, machine },
    deployments,
    healthChecks,
    all,
    images,
  };
}

/** Why Davit could not build a cluster whatever its variables are, so that nobody supplies them in vain. */
export function unsupportedSorts(root: Manifest, manifests: readonly Manifest[]): Problem[] {
  try {
    collectObjects(root, manifests, []);
    return [];
  } catch (thrown) {
    if (!(thrown instanceof DavitError)) throw thrown;
    return thrown.problems.filter(({ code, message }) => code.endsWith("-unsupported") && !message.includes("${"));
  }
}

function unused(manifests: readonly Manifest[]): Problem[] {
  const others = manifests.filter((each) => !["Secret", "Kustomization", "Namespace", ""].includes(kindOf(each)));
  const [first] = others;
  if (!first) return [];
  const names = listed(others.map((each) => `${kindOf(each)} ${nameOf(each)}`));
  const hint = "They are not part of this cluster. What should run in it goes under addons.manifests.";
  return [note("object-ignored", `These objects have no effect: ${names}.`, { hint, ...positionIn(first) })];
}
