import { isDeepStrictEqual } from "node:util";
import { DavitError, type FieldPath, hasErrors, type Problem } from "../../../base/problems.ts";
import { API_VERSION, KIND, type Spec } from "../../../spec/cluster.ts";
import { machine } from "../../../spec/machine.ts";
import type { ClusterSource } from "../../../spec/source.ts";
import { compact, type Mapping, textAt, valueAt } from "../../data.ts";
import { type Manifest, nameOf, SUBSTITUTE } from "../../manifest.ts";
import { CLUSTER_LABEL, identityName } from "../names.ts";
import { Origins } from "./draft.ts";
import { type Holder, readEndpoint } from "./endpoint.ts";
import { sweep } from "./fates.ts";
import type { Field } from "./field.ts";
import { readHealth } from "./health.ts";
import { type IdentitySecret, importCredentials } from "./identity.ts";
import { readKubernetes } from "./kubernetes.ts";
import { importNetwork, readBastion } from "./network.ts";
import { collectObjects, type Objects } from "./objects.ts";
import { type PoolDraft, readControlPlane, readWorkers } from "./pools.ts";
import { refOf } from "./references.ts";
import { readRules } from "./rules.ts";
import { settingsOf, withPoolSettings, withSettings } from "./settings.ts";

/** What Cluster API manifests cannot say. */
export interface Choices {
  /** Holds the address when several control-plane machines have no load balancer. Default: kube-vip. */
  vipHolder?: Holder;
  /** Default: none. */
  cni?: Spec["addons"]["cni"];
  /** Default: none is installed. */
  cloudController?: Spec["addons"]["cloudController"];
}

interface Conversion extends Pick<ClusterSource, "problems" | "locate"> {
  /** The cluster file, still to be checked. */
  data: Mapping;
  credentials?: IdentitySecret;
}

/** Turns a Cluster and what it refers to into a cluster file. Every field is carried over, reported or refused. */
export function convert(root: Manifest, manifests: readonly Manifest[], choices: Choices): Conversion {
  const problems: Problem[] = [];
  const objects = collectObjects(root, manifests, problems);
  const { cluster } = objects;
  const settings = settingsOf(cluster);
  const credentials = importCredentials(objects, manifests);
  const { draft, pools } = draftSpec(objects, settings, choices);

  const origins = new Origins();
  const metadata = origins.settle(draftMetadata(cluster), ["metadata"]);
  const [controlPlane, ...workers] = pools.map(({ object, draft }, index) => {
    const path = index === 0 ? ["spec", "controlPlane"] : ["spec", "workers", index - 1];
    return withPoolSettings(origins.settle(object.gives(draft), path) as Mapping, settingsOf(object));
  });
  const spec = withSettings(
    { ...(origins.settle(cluster.gives(draft), ["spec"]) as Mapping), controlPlane, workers },
    settings,
  );
  for (const object of objects.all) sweepObject(object, object === cluster);

  const unique = folded(problems);
  if (hasErrors(unique)) throw new DavitError(unique);
  const inControlPlane = (path: FieldPath): FieldPath =>
    path.map((step, index) => (index === 1 && step === "machineDefaults" ? "controlPlane" : step));
  return {
    data: { apiVersion: API_VERSION, kind: KIND, metadata: compact(metadata), spec: finish(spec, choices) },
    problems: unique,
    credentials,
    locate: (path) => (origins.of(inControlPlane(path)) ?? cluster).place,
  };
}

function draftSpec(objects: Objects, settings: Mapping, choices: Choices): { draft: Mapping; pools: PoolDraft[] } {
  const { images } = objects;
  const spec = objects.infrastructure.at("spec");
  const network = importNetwork(spec);
  const existing = network.existing ? refOf(spec.at("network"))?.value : undefined;
  const endpoint = readEndpoint(objects, choices.vipHolder);
  const pools = [
    readControlPlane(objects, { network: existing, address: endpoint.address, images }),
    ...readWorkers(objects, { network: existing, images }),
  ];
  const cni = choices.cni ?? (textAt(settings, "addons", "cni") || "none");
  const rules = readRules(spec.at("managedSecurityGroups"), {
    ownCNI: cni !== "none" || textAt(settings, "addons", "cni") === "none",
    ownGroups: pools.some(({ draft }) => valueAt(draft, "securityGroups", 0)),
  });
  const external = pools.some((pool) => pool.external);
  if (cni === "none" && !valueAt(settings, "addons")) {
    const hint =
      "Nodes stay NotReady until you install a CNI. To have Davit install the add-ons, pass --cni and --cloud-controller.";
    objects.cluster.note("cni-missing", "The manifests include no CNI, and Davit adds none.", hint);
  }
  const identity = spec.at("identityRef");
  const draft = {
    cloud: identity.at("cloudName"),
    credentialsRef: {
      name:
        identity.at("name").text() === identityName(nameOf(objects.cluster.manifest)) ? undefined : identity.at("name"),
    },
    region: identity.at("region"),
    tags: spec.at("tags").scalars(),
    kubernetes: objects.controlPlane.object.gives(readKubernetes(objects)),
    network: spec.gives({ ...network, ...rules }),
    endpoint: spec.gives(endpoint.draft),
    bastion: readBastion(spec.at("bastion"), objects.controlPlane.machine.at("spec.template.spec"), images),
    addons: { cni, cloudController: external ? "external" : "none" },
    health: readHealth(objects),
  };
  return { draft, pools };
}

function draftMetadata(cluster: Field): Mapping {
  const metadata = cluster.at("metadata");
  const mapping = (key: string): Mapping =>
    Object.fromEntries(
      foreignEntries(metadata.at(key)).map(([name, field]) => [name, field.gives(field.text() ?? "")]),
    );
  return {
    name: metadata.at("name"),
    namespace: metadata.at("namespace"),
    labels: mapping("labels"),
    annotations: mapping("annotations"),
  };
}

/** Labels or annotations, but for those that are there for the tools' own bookkeeping. */
function foreignEntries(field: Field): [string, Field][] {
  const own = [
    CLUSTER_LABEL,
    SUBSTITUTE,
    "kubectl.kubernetes.io/last-applied-configuration",
    "kustomize.toolkit.fluxcd.io/prune",
  ];
  return field.entries().filter(([key]) => !own.includes(key) && !/^davit\.dev\/(settings|pool)$/.test(key));
}

function sweepObject(object: Field, isCluster: boolean): void {
  const metadata = object.at("metadata");
  for (const field of [metadata.at("labels"), metadata.at("annotations")]) {
    if (!isCluster && foreignEntries(field).length > 0) field.ignore("Davit creates no such object.");
  }
  metadata.settled = true;
  object.at("kind").text();
  object.at("status").ignore("Davit asks the cloud. It builds a new cluster, and does not take over Cluster API's.");
  sweep(object);
}

/** Applies the user's choices, and moves what all pools share to `machineDefaults`. */
function finish(spec: Mapping, { cni, cloudController }: Choices): Mapping {
  const {
    controlPlane = {},
    workers = [],
    ...rest
  } = compact(spec) as { controlPlane?: Mapping; workers?: Mapping[] } & Mapping;
  const shared = Object.keys(machine.shape).filter(
    (key) =>
      key !== "taints" &&
      key in controlPlane &&
      workers.every((pool) => isDeepStrictEqual(pool[key], controlPlane[key])),
  );
  const own = (pool: Mapping): Mapping =>
    Object.fromEntries(Object.entries(pool).filter(([key]) => !shared.includes(key)));
  const isDefault = (key: string): boolean => isDeepStrictEqual(controlPlane[key], { policy: "soft-anti-affinity" });
  return {
    ...rest,
    machineDefaults: Object.fromEntries(shared.filter((key) => !isDefault(key)).map((key) => [key, controlPlane[key]])),
    controlPlane: own(controlPlane),
    workers: workers.map(own),
    addons: { ...(rest.addons as Mapping), ...compact({ cni, cloudController }) },
  };
}

/** A field that has no effect on many objects of one file is reported once, with all its lines. */
function folded(problems: readonly Problem[]): Problem[] {
  const groups = new Map<string, { first: Problem; lines: Set<number | undefined> }>();
  for (const problem of problems) {
    const key = JSON.stringify({ ...problem, line: problem.severity === "note" ? 0 : problem.line });
    const group = groups.get(key) ?? { first: problem, lines: new Set() };
    groups.set(key, group);
    group.lines.add(problem.line);
  }
  return [...groups.values()].map(({ first, lines }) =>
    lines.size > 1 ? { ...first, message: `${first.message.slice(0, -1)} (lines ${[...lines].join(", ")}).` } : first,
  );
}
