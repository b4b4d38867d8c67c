import { fieldName, note, warning } from "../../base/problems.ts";
import { Secret } from "../../base/secret.ts";
import { withheldAs } from "../../spec/secrets.ts";
import { cloudsYamlOf } from "../clouds-yaml.ts";
import { ASSUMED_CLOUD, identityName } from "../clusterapi/names.ts";
import { checkManagementReach } from "../clusterapi/out/exposure.ts";
import { compact, type Mapping, overlay, stringsIn } from "../data.ts";
import { shorten } from "../shorten.ts";
import type { Job } from "./job.ts";
import { addControllers, addSecret, secretValues } from "./management.ts";
import { fromRepository, KEEP, kustomization } from "./objects.ts";
import { asTemplate } from "./parameters.ts";

/** Adds a DavitCluster for the operator, and gives its Kustomizations. The object is the cluster file, so only its secrets are variables. */
export async function addDavitCluster(job: Job): Promise<Mapping[]> {
  const { cluster, named, options, layout, repository } = job;
  const { operatorManifests } = options;
  const cloud = options.cloud ?? cluster.spec.cloud;
  const secret = cluster.spec.credentialsRef?.name ?? identityName(named.name);
  const controllers =
    operatorManifests && addControllers(job, "davit-operator", "catalog/controllers/davit-operator", operatorManifests);
  const credentials = await addSecret(job, {
    part: "credentials",
    name: secret,
    values: (config) => ({
      "clouds.yaml": cloudsYamlOf(config, cloud ?? ASSUMED_CLOUD),
      ...(config.tls.cacert && { cacert: new Secret(config.tls.cacert) }),
    }),
    keys: "clouds.yaml and, if needed, cacert",
  });
  // A Secret of its own, since Flux takes every key for a variable, and `clouds.yaml` is no name for one.
  const variables = job.secrets.length > 0 ? { kind: "Secret", name: `${named.name}-settings` } : undefined;
  const settings =
    variables &&
    (await addSecret(job, {
      part: "settings",
      name: variables.name,
      values: () => secretValues(job),
      keys: `${job.secrets.map(({ variable }) => variable).join(", ")}, each value in double quotes`,
    }));

  const own = {
    metadata: { annotations: cluster.spec.protect ? KEEP : {} },
    spec: { cloud, credentialsRef: { name: secret } },
  };
  const objects = [overlay(shorten(cluster), compact(own))];
  const folder = repository.own(
    `catalog/clusters/${named.name}/cluster`,
    "cluster.yaml",
    variables ? asTemplate(objects) : objects,
  );
  const labels = { cluster: named.name };
  const main = kustomization(
    { ...named, labels },
    {
      ...fromRepository(layout.source, folder),
      dependsOn: [controllers, credentials?.named, settings?.named].filter(Boolean),
      postBuild: variables && { substituteFrom: [variables] },
      commonMetadata: { labels },
      timeout: "45m",
      wait: true,
    },
  );
  reportLocalPaths(job);
  job.problems.push(...checkManagementReach(cluster.spec, { throughBastion: true }));
  const message = `Once Ready, the cluster's outputs are the Secret ${named.name}-kubeconfig and the ConfigMap ${named.name}-outputs.`;
  job.problems.push(
    note("outputs-named", message, { hint: "Use them in kubeConfig.secretRef and postBuild.substituteFrom." }),
  );
  return [credentials?.object, settings?.object, main].filter((each) => each !== undefined);
}

/** The operator reads no file or variable of its own for a cluster. */
function reportLocalPaths({ cluster, problems }: Job): void {
  const LOCAL = /(contentFrom|kubeconfig|ca|cert|key)\.(file|env)$|privateKeyFile$|manifests\[\d+\](\.path)?$/;
  for (const [text, path] of stringsIn(cluster)) {
    const field = fieldName(path);
    if (!LOCAL.test(field) || text === path.at(-1) || /^https?:/.test(text) || withheldAs(text)) continue;
    const message = `${field} names something on this machine, which the operator cannot read.`;
    problems.push(
      warning("field-not-exported", message, { hint: "Take it from a Secret or a pinned URL instead.", path }),
    );
  }
}
