// What `export cloud-conf`, `export cloud-controller` and `export artifacts` print.

import { stringify } from "yaml";
import { autoscalerDeployment } from "../addons/catalog/autoscaler.ts";
import { cinderCSIObjects } from "../addons/catalog/cinder-csi.ts";
import { cloudConf, cloudConfigSecret } from "../addons/catalog/cloud-conf.ts";
import { cloudControllerObjects } from "../addons/catalog/cloud-controller.ts";
import { hostedDeployment } from "../addons/catalog/hosted.ts";
import { imagesOf, withMirror } from "../addons/catalog/images.ts";
import type { Artifact } from "../addons/catalog/releases.ts";
import type { ClusterView } from "../addons/context.ts";
import { ADDONS_FIELD, Findings } from "../addons/findings.ts";
import { hostedObjects } from "../addons/hosted/controller.ts";
import { issueHostedKubeconfig } from "../addons/hosted/identity.ts";
import { type PrepareInputs, prepareCloud } from "../addons/prepare.ts";
import type { PreparedCloud } from "../addons/prepared.ts";
import { findAddress } from "../addons/sources/artifacts.ts";
import { loadSources } from "../addons/sources/load.ts";
import { clusterView } from "../addons/view.ts";
import { cloudConfInput, controllerInput } from "../addons/wanted.ts";
import { DavitError, hasErrors, type Problem } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import { checkTagsKnown } from "../bootstrap/images.ts";
import { coreImages } from "../bootstrap/kubeadm.ts";
import { trialImage } from "../check/objects.ts";
import { type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys, observeApplied, readNetwork } from "../cluster/existing.ts";
import type { Options } from "../cluster/options.ts";
import type { KubeObject } from "../kubernetes/api.ts";
import type { Spec } from "../spec/cluster.ts";
import { hasAutoscaling, poolsOf } from "../spec/pools.ts";
import type { ClusterSource } from "../spec/source.ts";

type ExportedCluster = ClusterView & Pick<PrepareInputs, "source" | "options" | "env">;

/** The cloud.conf of a cluster that exists, with its credential. */
export function exportCloudConf(
  target: Target,
  options: Options = {},
): Promise<{ cloudConf: Secret; problems: Problem[] }> {
  return inspect(target, options, async (cluster) => {
    const { prepared, problems } = await prepare(cluster);
    return { cloudConf: cloudConf(cloudConfInput(prepared, cluster)), problems };
  });
}

/** The controller's objects, as YAML. Their Secrets are left out unless `withSecrets` is set. */
export function exportCloudController(
  target: Target,
  options: Options & { withSecrets?: boolean } = {},
): Promise<{ manifest: Secret; problems: Problem[] }> {
  return inspect(target, options, (cluster) => findCloudController(cluster, options));
}

/** The hosted controller if the file asks for one, and else the one for the cluster itself. */
export async function findCloudController(
  cluster: ExportedCluster,
  { withSecrets = false } = {},
): Promise<{ manifest: Secret; problems: Problem[] }> {
  const { prepared, problems } = await prepare(cluster);
  const objects =
    cluster.spec.addons.cloudController === "hosted"
      ? hostedObjects(prepared, cluster, await issueHostedKubeconfig(cluster))
      : [
          cloudConfigSecret(cloudConfInput(prepared, cluster)),
          ...cloudControllerObjects(controllerInput(prepared, cluster)),
        ];
  const documents = objects
    .filter(({ kind }) => withSecrets || kind !== "Secret")
    .map((object) => stringify(object, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false }));
  return { manifest: new Secret(documents.join("---\n")), problems };
}

async function prepare(cluster: ExportedCluster): Promise<{ prepared: PreparedCloud; problems: Problem[] }> {
  const findings = new Findings();
  const prepared = await prepareCloud(cluster, findings);
  return { prepared, problems: settled(findings, cluster.source) };
}

export interface Artifacts {
  files: Artifact[];
  /** `mirror` is where the nodes pull it from, if that is not where it is published. */
  images: { image: string; mirror?: string }[];
  problems: Problem[];
}

/** Everything that a closed network has to be given. It reads the files to find their images, and needs no cloud. */
export async function exportArtifacts(source: ClusterSource, options: Options = {}): Promise<Artifacts> {
  const { spec } = source.cluster;
  const unmirrored = { ...spec, kubernetes: { ...spec.kubernetes, registry: undefined } };
  const findings = new Findings();
  const route = { directory: source.directory, env: options.env ?? process.env, options };
  const { cni, manifests, artifacts } = await loadSources(unmirrored, route, findings);
  const fetched = [...(cni?.objects ?? []), ...manifests.flatMap(({ objects }) => objects)];
  const imagesFor = (each: Spec): string[] => [
    ...poolsOf(each).flatMap(({ version }) => coreImages(each, version).all),
    ...imagesOf([...ownObjects(each), ...withMirror(fetched, each.kubernetes.registry)]),
    trialImage(each),
  ];
  const [published = [], pulled = []] =
    (await findings.attempt(ADDONS_FIELD, () => [unmirrored, spec].map(imagesFor))) ?? [];
  findings.add(...checkTagsKnown(spec, "this list leaves them out"));
  const problems = settled(findings, source);

  const mirrors = new Map(published.map((image, index) => [image, pulled[index]]));
  return {
    files: await Promise.all(artifacts.map(async (each) => ({ ...each, url: await findAddress(each) }))),
    images: [...mirrors].map(([image, mirror]) => ({ image, ...(mirror !== image && { mirror }) })),
    problems,
  };
}

function ownObjects(spec: Spec): KubeObject[] {
  const { cloudController, cinderCSI } = spec.addons;
  const input = { spec, clusterName: "any", abilities: { sharedZones: true } };
  return [
    ...(cloudController === "inCluster" ? cloudControllerObjects(input) : []),
    ...(cloudController === "hosted" ? [hostedDeployment(input)] : []),
    ...(cinderCSI ? cinderCSIObjects(input) : []),
    ...(hasAutoscaling(spec) ? [autoscalerDeployment(spec)] : []),
  ];
}

function settled({ problems }: Findings, source: ClusterSource): Problem[] {
  const located = problems.map((problem) => ({ ...(problem.path && source.locate(problem.path)), ...problem }));
  if (hasErrors(located)) throw new DavitError(located);
  return located;
}

/** Runs `work` on a cluster as the file at hand describes it, or else as it was last applied. */
function inspect<Value>(
  target: Target,
  options: Options,
  work: (cluster: ExportedCluster) => Promise<Value>,
): Promise<Value> {
  return withContext(target, options, async (context) => {
    const observed = await observeApplied(context, await identifyWithKeys(context));
    const source = context.source ?? observed.source;
    const record = { ...observed.record, cluster: source.cluster };
    const network = await readNetwork(context, observed.cloud, record);
    return work({ ...clusterView(context, record, network, observed.cloud), source, options, env: context.env });
  });
}
