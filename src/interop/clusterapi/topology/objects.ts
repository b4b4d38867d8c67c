// The objects that a class's templates become, for the control plane and for each pool of workers.

import { failure } from "../../../base/problems.ts";
import { didYouMean } from "../../../base/suggest.ts";
import { type Mapping, textAt } from "../../data.ts";
import { sweep } from "../in/fates.ts";
import type { Field } from "../in/field.ts";
import { CLUSTER_LABEL, GROUPS } from "../names.ts";
import type { Use } from "./patches.ts";
import { type Placed, placed } from "./placed.ts";
import { templateReference } from "./references.ts";
import { chosen, healthCheckOf, machineSettings, metadataOf } from "./settings.ts";

export const OWNED = "topology.cluster.x-k8s.io/owned";
const DEPLOYMENT = "topology.cluster.x-k8s.io/deployment-name";

export interface Expansion {
  name: string;
  namespace: string | undefined;
  topology: Field;
  /** The class's. */
  spec: Field;
  find(ref: Field): Field;
  /** A template with the patches that select it. `pool` has the overrides. */
  instantiate(ref: Field, use: Use, pool?: { settings: Field; builtins: Mapping }): Placed;
}

export function expandControlPlane(expansion: Expansion): [Placed, ...Placed[]] {
  const { topology, spec, instantiate } = expansion;
  const [settings, ofClass] = [topology.at("controlPlane"), spec.at("controlPlane")];
  const name = `${expansion.name}-control-plane`;
  // No patch changes what the template says of its Machines.
  const ofTemplate = expansion.find(templateReference(ofClass)).at("spec.template.spec.machineTemplate");
  const { labels, annotations } = metadataOf([settings, ofClass, ofTemplate]);
  const controlPlane = {
    ...poolBuiltins(expansion, name, settings, { labels, annotations }),
    machineTemplate: { infrastructureRef: { name } },
  };
  const pool = { settings, builtins: { controlPlane } };

  const machine = templateOf(
    expansion,
    name,
    instantiate(templateReference(ofClass.at("machineInfrastructure")), "controlPlane", pool),
  );
  const machineTemplate = {
    metadata: { labels: atFirst(labels), annotations: atFirst(annotations) },
    infrastructureRef: objectReference(machine),
    ...machineSettings([settings, ofClass, ofTemplate, ofTemplate.at("spec")]),
  };
  sweep(ofTemplate);
  const own = { replicas: settings.at("replicas"), version: versionOf(topology), machineTemplate };
  const object = objectOf(expansion, name, instantiate(templateReference(ofClass), "controlPlane", pool), own);
  return [object, machine, ...healthChecks(expansion, name, settings, ofClass)];
}

export function expandWorkers(expansion: Expansion, settings: Field): Placed[] {
  const classes = expansion.spec.at("workers.machineDeployments").items();
  const [className = "", topologyName] = [settings.at("class").text(), settings.at("name").text()];
  const ofClass = classes.find((each) => each.at("class").text() === className);
  if (!topologyName)
    throw failure("field-invalid", "A pool of the topology has no name.", { hint: "Give it one.", ...settings.place });
  if (!ofClass) {
    const hint = didYouMean(
      className,
      classes.map(({ value }) => textAt(value, "class")),
    );
    throw failure("object-not-found", `The ClusterClass has no worker class "${className}".`, {
      hint,
      ...settings.at("class").place,
    });
  }
  const name = `${expansion.name}-${topologyName}`;
  const sources = [settings, ofClass];
  const { labels, annotations } = metadataOf(sources);
  const machineDeployment = {
    ...poolBuiltins(expansion, name, settings, { labels: { ...labels, [DEPLOYMENT]: topologyName }, annotations }),
    ...{ class: className, topologyName, infrastructureRef: { name }, bootstrap: { configRef: { name } } },
  };
  const part = (key: string): Placed => {
    const ref = templateReference(ofClass.at(key, `template.${key}`));
    return templateOf(
      expansion,
      name,
      expansion.instantiate(ref, { machineDeploymentClass: className }, { settings, builtins: { machineDeployment } }),
    );
  };
  const [machine, bootstrap] = [part("infrastructure"), part("bootstrap")];
  const spec = {
    ...machineSettings(sources),
    version: versionOf(expansion.topology),
    failureDomain: chosen(sources, "failureDomain"),
    bootstrap: { configRef: objectReference(bootstrap) },
    infrastructureRef: objectReference(machine),
  };
  const deployment = member(expansion, "MachineDeployment", { name, annotations: atFirst(annotations) }, settings, {
    replicas: settings.at("replicas"),
    strategy: chosen(sources, "strategy", "rollout.strategy"),
    template: { metadata: { labels: atFirst(labels) }, spec },
  });
  return [deployment, machine, bootstrap, ...healthChecks(expansion, name, settings, ofClass)];
}

/** What is said of labels or annotations as a whole is then said where the first is written. */
function atFirst(fields: Record<string, Field>): Placed | undefined {
  const [first] = Object.values(fields);
  return first && placed(fields, first.place);
}

/** A version that is left out is then reported at the topology. */
const versionOf = (topology: Field): unknown =>
  topology.at("version").isSet ? topology.at("version") : placed(null, topology.place);

function poolBuiltins(
  { name: cluster, topology }: Expansion,
  name: string,
  settings: Field,
  { labels, annotations }: Record<string, Mapping>,
): Mapping {
  const metadata = {
    labels: { ...labels, [CLUSTER_LABEL]: cluster, [OWNED]: "" },
    annotations: Object.keys(annotations ?? {}).length > 0 ? annotations : undefined,
  };
  return { name, version: topology.at("version"), replicas: settings.at("replicas").count(), metadata };
}

function healthChecks(expansion: Expansion, name: string, settings: Field, ofClass: Field): Placed[] {
  const spec = healthCheckOf([settings, ofClass]);
  return spec ? [member(expansion, "MachineHealthCheck", { name }, settings, spec)] : [];
}

function member(
  { name: clusterName, namespace }: Expansion,
  kind: keyof typeof GROUPS,
  metadata: Mapping,
  { place }: Field,
  spec: Mapping,
): Placed {
  return placed(
    {
      apiVersion: `${GROUPS[kind]}/v1beta2`,
      kind,
      metadata: { ...metadata, namespace },
      spec: { clusterName, ...spec },
    },
    place,
  );
}

/** The object that a template stands for, as an OpenStackClusterTemplate does for an OpenStackCluster. */
export function objectOf({ namespace }: Expansion, name: string, template: Placed, own: Mapping = {}): Placed {
  const given = template.child("spec")?.child("template")?.child("spec") ?? placed({}, template.place);
  const kind = String(template.child("kind")?.value).replace(/Template$/, "");
  const spec = placed({ ...Object.fromEntries(given.entries()), ...own }, given.place);
  return placed(
    { apiVersion: template.child("apiVersion"), kind, metadata: { name, namespace }, spec },
    template.place,
  );
}

function templateOf({ namespace }: Expansion, name: string, template: Placed): Placed {
  return placed(
    { ...Object.fromEntries(template.entries()), metadata: { name, namespace }, status: undefined },
    template.place,
  );
}

export const objectReference = (object: Placed): Mapping => ({
  kind: object.child("kind"),
  name: object.child("metadata")?.child("name"),
});
