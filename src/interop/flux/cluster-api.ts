import { cinderCSIObjects } from "../../addons/catalog/cinder-csi.ts";
import { needsCloudConf } from "../../addons/catalog/cloud-conf.ts";
import { cloudControllerObjects } from "../../addons/catalog/cloud-controller.ts";
import { cloudClusterName } from "../../addons/catalog/names.ts";
import { type FieldPath, failure, fieldName, type Problem, warning } from "../../base/problems.ts";
import { sha256 } from "../../base/sha256.ts";
import type { Spec } from "../../spec/cluster.ts";
import { clusterName, type ExportContext } from "../clusterapi/out/context.ts";
import { identityOf } from "../clusterapi/out/infrastructure.ts";
import { clusterAPIObjects, exportContext } from "../clusterapi/out/objects.ts";
import { type Mapping, overlay } from "../data.ts";
import { calicoCRDs, cniNamespace, cniRelease, kubeConfigOf } from "./cni.ts";
import { controllerObjects, PROVIDER_RELEASES } from "./controllers.ts";
import { abilitiesOf, cloudConfigTemplate, credentialValues, identityTemplate, keysToSupply } from "./credentials.ts";
import type { Job } from "./job.ts";
import type { Part } from "./layouts.ts";
import { addControllers, addSecret, secretValues } from "./management.ts";
import { fromRepository, KEEP, kustomization, type ObjectName } from "./objects.ts";
import { asTemplate, parameters, placeholder } from "./parameters.ts";

const CLUSTER = { apiVersion: "cluster.x-k8s.io/v1beta2", kind: "Cluster" };
const API_ANSWERS =
  "has(status.initialization) && has(status.initialization.controlPlaneInitialized) && status.initialization.controlPlaneInitialized";

/**
 * Adds a cluster that Cluster API builds, and gives its Kustomizations by part.
 *
 * No node is Ready without the CNI, and the CNI's own pods may wait for the cloud controller. So the cluster counts as
 * ready once its API answers, and the CNI and the post-install wait for that but not for each other.
 */
export async function addClusterAPI(job: Job): Promise<Map<Part | "credentials", Mapping>> {
  const { cluster, named, options, layout, repository } = job;
  const { spec } = cluster;
  // The catalog makes the identity Secret, and must not overwrite one that other clusters use.
  const base = exportContext({ ...cluster, spec: { ...spec, credentialsRef: undefined } }, options);
  const style = options.layout ?? "davit";
  const secret = `${named.name}-credentials`;
  const inValues = job.secrets.filter(({ path }) => path[2] === "cilium");
  refuseStraySecrets(job);
  const controllers = addControllers(job, "cluster-api", layout.controllers, controllerObjects(base.apiVersion));
  const credentials = await addSecret(job, {
    part: "credentials",
    name: secret,
    values: (cloud) => ({ ...credentialValues(job.specWithSecrets, cloud, base.cloud, style), ...secretValues(job) }),
    keys: [...inValues.map(({ variable }) => variable), keysToSupply(style)].join(", "),
  });

  const kustomizations = new Map<Part | "credentials", Mapping>(credentials && [["credentials", credentials.object]]);
  const after = (part: Part): Pick<ObjectName, "name">[] => [{ name: named.name + layout.suffixes[part] }];
  const add = (part: Part, file: string, build: (context: ExportContext) => unknown[], more: Mapping): void => {
    const { variable, substitute } = parameters(layout.variable);
    // Flux substitutes nothing, and so leaves the dollars doubled, unless there is at least one variable.
    substitute.cluster_name = named.name;
    const folder = repository.entry(layout.folders[part], file, asTemplate(build({ ...base, variable })));
    const labels = { cluster: named.name };
    const metadata = { ...named, name: named.name + layout.suffixes[part], labels };
    const own = { ...fromRepository(layout.source, folder), commonMetadata: { labels }, postBuild: { substitute } };
    kustomizations.set(part, kustomization(metadata, overlay(own, more) as Mapping));
  };
  const withCredentials = { postBuild: { substituteFrom: [{ kind: "Secret", name: secret }] } };
  // What is in the new cluster goes with it, and by then its kubeconfig may be gone.
  const remote = {
    kubeConfig: kubeConfigOf(named.name),
    deletionPolicy: "Orphan",
    wait: true,
  };

  add("cluster", "cluster.yaml", (context) => clusterObjects(job, context), {
    ...withCredentials,
    dependsOn: [controllers, ...(credentials ? [credentials.named] : [])],
    timeout: "30m",
    healthChecks: [{ ...CLUSTER, ...named }],
    healthCheckExprs: [{ ...CLUSTER, current: API_ANSWERS }],
  });
  const { cni } = spec.addons;
  if (cni !== "none") {
    add("cni", "namespace.yaml", () => [cniNamespace(cni)], { ...remote, dependsOn: after("cluster") });
    if (cni === "calico")
      add("cniCRDs", "crds.yaml", (context) => calicoCRDs(placeOf(job, context)), {
        wait: true,
        dependsOn: after("cni"),
      });
    const earlier = repository.applied(named.name + layout.suffixes.cniRelease, "release.yaml");
    add("cniRelease", "release.yaml", (context) => cniRelease(cni, spec, placeOf(job, context), earlier), {
      ...(inValues.length > 0 && withCredentials),
      wait: true,
      dependsOn: after(cni === "calico" ? "cniCRDs" : "cni"),
    });
  }
  if (needsCloudConf(spec)) {
    add("cloudConfig", "secret.yaml", () => [cloudConfigTemplate(spec, style)], {
      ...remote,
      ...withCredentials,
      dependsOn: after("cluster"),
    });
  }
  if (installsController(spec) || spec.addons.cinderCSI) {
    add("postInstall", "addons.yaml", (context) => postInstall(job, context), {
      ...remote,
      dependsOn: after("cloudConfig"),
    });
  }
  job.problems.push(...leftOut(base));
  return kustomizations;
}

/** The other sections of cloud.conf are also written to the catalog, for Cinder's node plugin and for OSM. */
function refuseStraySecrets({ secrets }: Job): void {
  const { path } = secrets.find((each) => each.path[2] === "cloudConfig" && each.path[3] !== "global") ?? {};
  if (!path) return;
  const hint = "Move it to cloudConfig.global, where the cloud controller reads its credentials.";
  throw failure("field-not-exportable", `${fieldName(path)} holds a secret, in a section that is not encrypted.`, {
    hint,
    path,
  });
}

const installsController = ({ addons }: Spec): boolean => ["inCluster", "hosted"].includes(addons.cloudController);

function placeOf({ named }: Job, context: ExportContext): ObjectName {
  return { name: clusterName(context), namespace: context.variable("namespace", named.namespace) };
}

function clusterObjects(job: Job, context: ExportContext): unknown[] {
  const { needsAddress, address } = context.endpoint;
  const isOpen = needsAddress && !address;
  if (isOpen) {
    const hint = "Add it to postBuild.substitute, or set spec.endpoint.fixedIP and export again.";
    job.problems.push(
      warning("address-missing", "The endpoint's address is not set, so the export uses the variable api_address.", {
        hint,
        path: ["spec", "endpoint"],
      }),
    );
  }
  const endpoint = { ...context.endpoint, address: isOpen ? placeholder("api_address") : address };
  const { objects, problems } = clusterAPIObjects({ ...context, endpoint });
  // Here it can be had: Flux is told never to prune the cluster.
  job.problems.push(...problems.filter(({ path }) => path?.[1] !== "protect"));
  const kept = context.spec.protect
    ? objects.map((each) => overlay(each, { metadata: { annotations: KEEP } }))
    : objects;
  return [identityTemplate({ ...placeOf(job, context), name: identityOf(context) }), ...kept];
}

function postInstall({ named }: Job, { spec, variable }: ExportContext): unknown[] {
  const id = sha256(`${named.namespace}/${named.name}`);
  const input = {
    spec,
    clusterName: variable("cloud_cluster_name", cloudClusterName(named.name, id)),
    // Cinder's zones are not known here, so the driver keeps its own default, which is to follow the pod's zone.
    abilities: { ...abilitiesOf(spec), sharedZones: true },
  };
  return [
    ...(installsController(spec) ? cloudControllerObjects(input) : []),
    ...(spec.addons.cinderCSI ? cinderCSIObjects(input) : []),
  ];
}

function leftOut({ spec: { addons, kubernetes }, apiVersion }: ExportContext): Problem[] {
  const { credential } = addons.cloudConfig;
  const cases: [applies: unknown, path: FieldPath, what: string, hint: string][] = [
    [
      addons.manifests.length > 0,
      ["addons", "manifests"],
      "is left out",
      "Add a Kustomization or HelmRelease with the same kubeConfig.",
    ],
    [
      addons.cni === "none",
      ["addons", "cni"],
      "is none, so nodes stay NotReady",
      "Add a CNI with the same kubeConfig, or pass --cni.",
    ],
    [
      addons.cloudController === "external",
      ["addons", "cloudController"],
      "is external, so none is installed",
      "Add yours, or pass --cloud-controller inCluster.",
    ],
    [
      addons.cloudController === "hosted",
      ["addons", "cloudController"],
      "runs in the cluster instead",
      "Only Davit and its operator can run a hosted cloud controller.",
    ],
    [
      credential.cloud || credential.secret || credential.roles.length > 0,
      ["addons", "cloudConfig", "credential"],
      "is left out",
      "The cluster gets the credentials that the export ran with.",
    ],
    [
      kubernetes.registry && addons.cni !== "none",
      ["kubernetes", "registry"],
      "is not applied to the CNI's chart",
      "Set the chart's image values.",
    ],
  ];
  const problems = cases
    .filter(([applies]) => applies)
    .map(([, path, what, hint]) =>
      warning("field-not-exported", `spec.${fieldName(path)} ${what}.`, { hint, path: ["spec", ...path] }),
    );
  if (apiVersion === "v1beta2") {
    const message = `v1beta2 needs the OpenStack provider ${PROVIDER_RELEASES.v1beta2}, which is not a stable release.`;
    problems.push(warning("api-version-unstable", message, { hint: "Export v1beta1 to stay on a stable one." }));
  }
  return problems;
}
