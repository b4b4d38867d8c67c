// Does offline what Cluster API's topology controller does: a Cluster and its class become the objects that Davit reads.

import { DavitError, hasErrors, type Problem } from "../../../base/problems.ts";
import { type Mapping, textAt, valueAt } from "../../data.ts";
import { kindOf, type Manifest, nameOf, namespaceOf } from "../../manifest.ts";
import { sweep } from "../in/fates.ts";
import { Field } from "../in/field.ts";
import { CLUSTER_LABEL } from "../names.ts";
import { type Expansion, expandControlPlane, expandWorkers, OWNED, objectOf, objectReference } from "./objects.ts";
import { checkPatches, patched, type Use } from "./patches.ts";
import { manifestOf, type Placed, placed } from "./placed.ts";
import { findObject, findTemplate, templateReference, templateReferences } from "./references.ts";
import { clusterBuiltins, clusterVariables, givenVariables } from "./variables.ts";

interface Expanded {
  root: Manifest;
  manifests: readonly Manifest[];
  problems: Problem[];
}

/** The Cluster and the inputs with the class's objects in the class's place. Any other Cluster stays as it is. */
export function expandTopology(root: Manifest, manifests: readonly Manifest[]): Expanded {
  const problems: Problem[] = [];
  const cluster = new Field(root, problems);
  const topology = cluster.at("spec.topology");
  if (!topology.isSet) return { root, manifests, problems };
  const withSpec = (spec: Mapping): Manifest => {
    const own = { ...Object.fromEntries(cluster.at("spec").entries()), topology: undefined, ...spec };
    return manifestOf(placed({ ...Object.fromEntries(cluster.entries()), spec: own }, cluster.place));
  };
  const others = manifests.filter((each) => each !== root);
  const className = topology.at("class", "classRef.name");
  const namespace = topology.at("classNamespace", "classRef.namespace").text() ?? namespaceOf(root);
  const hasClass = others.some((each) => kindOf(each) === "ClusterClass" && nameOf(each) === className.text());
  if (!hasClass && cluster.at("spec.controlPlaneRef").isSet) {
    topology.ignore("Its class is not among the inputs, so Davit reads the objects that it has been expanded to.");
    const bare = withSpec({});
    return { root: bare, manifests: [bare, ...others], problems };
  }

  const template = findObject("ClusterClass", className, namespace, others);
  const spec = new Field(template, problems).at("spec");
  const refs = templateReferences(spec);
  checkPatches(spec.at("patches"), refs);
  const expansion = expansionOf(cluster, spec, (ref) => findTemplate(ref, namespace, others), problems);
  const infrastructure = objectOf(
    expansion,
    expansion.name,
    expansion.instantiate(templateReference(spec.at("infrastructure")), "infrastructureCluster"),
  );
  const [controlPlane, ...beside] = expandControlPlane(expansion);
  const workers = topology
    .at("workers.machineDeployments")
    .items()
    .flatMap((pool) => expandWorkers(expansion, pool));
  sweepRest(expansion);
  if (hasErrors(problems)) throw new DavitError(problems);

  const expanded = withSpec({
    infrastructureRef: objectReference(infrastructure),
    controlPlaneRef: objectReference(controlPlane),
  });
  const made = [infrastructure, controlPlane, ...beside, ...workers].map(manifestOf);
  const isSpent = (each: Manifest): boolean =>
    each === template ||
    isOwned(each, root) ||
    [
      ...refs.map(({ value }) => [textAt(value, "kind"), textAt(value, "name")]),
      ...made.map((one) => [kindOf(one), nameOf(one)]),
    ].some(([kind, name]) => kind === kindOf(each) && name === nameOf(each));
  // A patch is run, and an override is checked, once for each template.
  const distinct = [...new Map(problems.map((each) => [JSON.stringify(each), each])).values()];
  return {
    root: expanded,
    manifests: [expanded, ...made, ...others.filter((each) => !isSpent(each))],
    problems: distinct,
  };
}

/** Whether the real controller has made it for this Cluster. */
function isOwned({ data }: Manifest, cluster: Manifest): boolean {
  const labels = valueAt(data, "metadata", "labels");
  return valueAt(labels, OWNED) !== undefined && textAt(labels, CLUSTER_LABEL) === nameOf(cluster);
}

function expansionOf(cluster: Field, spec: Field, find: (ref: Field) => Manifest, problems: Problem[]): Expansion {
  const topology = cluster.at("spec.topology");
  const definitions = spec.at("variables");
  const variables = clusterVariables(topology, definitions, problems);
  const namespace = namespaceOf(cluster.manifest) || undefined;
  const classRef = { name: nameOf(spec.manifest), namespace: namespaceOf(spec.manifest) || namespace || "default" };
  const open = (ref: Field): Field => new Field(find(ref), problems);

  function instantiate(ref: Field, use: Use, pool?: { settings: Field; builtins: Mapping }): Placed {
    const overrides = pool && givenVariables(pool.settings.at("variables.overrides"), definitions, problems);
    // A patch would only stumble over what is wrong with them.
    if (hasErrors(problems)) throw new DavitError(problems);
    const builtin = { cluster: clusterBuiltins(cluster, classRef), ...pool?.builtins };
    return patched(
      open(ref),
      use,
      spec.at("patches"),
      placed({ ...variables, ...overrides, builtin }, topology.place),
      problems,
    );
  }
  return { name: nameOf(cluster.manifest), namespace, topology, spec, find: open, instantiate };
}

/** Reports what the expansion has not read. A class of workers that the Cluster does not use is no concern of Davit's. */
function sweepRest({ topology, spec }: Expansion): void {
  const used = topology
    .at("workers.machineDeployments")
    .items()
    .map(({ value }) => textAt(value, "class"));
  for (const each of spec.at("workers.machineDeployments").items())
    each.settled = !used.includes(textAt(each.value, "class"));
  spec.at("workers.machinePools").settled = true;
  topology.at("workers.machinePools").refuse("Use machineDeployments.");
  for (const field of [topology, spec]) sweep(field);
}
