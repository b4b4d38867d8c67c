import { error, note, type Problem, warning } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import { readContent, type Surroundings } from "../cluster/local-files.ts";
import type { ApplyOptions } from "../cluster/options.ts";
import type { Environment } from "../openstack/config.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { Spec } from "../spec/cluster.ts";
import { hasAutoscaling } from "../spec/pools.ts";
import type { ClusterSource } from "../spec/source.ts";
import type { ClusterRecord } from "../store/record.ts";
import { checkStorage, readAbilities } from "./abilities.ts";
import { chooseProviderLogin } from "./autoscaler/prepare.ts";
import { type CloudAbilities, cloudConf, needsCloudConf } from "./catalog/cloud-conf.ts";
import { providerImage } from "./catalog/cloud-controller.ts";
import { knownCloud } from "./catalog/clouds.ts";
import type { OpenVPNFiles } from "./catalog/hosted.ts";
import { checkLoginReach, chooseLogin } from "./credentials/login.ts";
import { checkLeftCredentials } from "./credentials/retire.ts";
import { ADDONS_FIELD, CREDENTIAL, Findings } from "./findings.ts";
import { checkManagement, HOSTED, loadManagement } from "./hosted/management.ts";
import type { PreparedAddons, PreparedCloud } from "./prepared.ts";
import { loadSources } from "./sources/load.ts";

export interface PrepareInputs {
  source: ClusterSource;
  os: OpenStack;
  options: ApplyOptions;
  env: Environment;
  /** Of a cluster that exists: it may have a credential already, and someone else's. */
  record?: ClusterRecord;
}

/** The add-ons' part of preflight. It writes nothing but the cache of downloads. */
export async function prepareAddons(inputs: PrepareInputs): Promise<{ prepared: PreparedAddons; problems: Problem[] }> {
  const { source, os, options, env } = inputs;
  const { spec } = source.cluster;
  const route = { directory: source.directory, env, options, proxy: os.config.clusterProxy };
  const [fromSources, fromCloud] = [new Findings(), new Findings()];
  const [sources, cloud] = await Promise.all([loadSources(spec, route, fromSources), prepareCloud(inputs, fromCloud)]);
  fromCloud.add(...((await fromCloud.attempt(CREDENTIAL, () => checkLeftCredentials(inputs.record, inputs))) ?? []));
  if (spec.addons.cloudController === "hosted" && (cloud.management || !spec.addons.controller.hosted.kubeconfig)) {
    await fromCloud.attempt([...HOSTED, "kubeconfig"], () => checkManagement(cloud.management, route, fromCloud));
  }
  const providerLogin = await chooseProviderLogin(inputs, cloud, fromCloud);
  return {
    prepared: { name: source.cluster.metadata.name, spec, ...sources, ...cloud, providerLogin },
    problems: [...fromSources.problems, ...fromCloud.problems, ...cautions(spec, options)],
  };
}

/** What cloud.conf and the cloud controller need. It downloads nothing. */
export async function prepareCloud(inputs: PrepareInputs, findings: Findings): Promise<PreparedCloud> {
  const { source, os, options, env, record } = inputs;
  const { spec } = source.cluster;
  const { cloudController, cinderCSI, controller } = spec.addons;
  const around: Surroundings = { directory: source.directory, env, options };
  const management = await findings.attempt([...HOSTED, "kubeconfig"], () => loadManagement(spec, around));
  if (!needsCloudConf(spec)) return { abilities: { sharedZones: false }, management };

  const rotate = options.rotateCredential ?? false;
  const [login, abilities] = await Promise.all([
    findings.attempt(CREDENTIAL, () => chooseLogin({ spec, os, record, around, rotate }, findings)),
    readAbilities(spec, os, findings),
    cinderCSI && checkStorage(spec, os, findings),
  ]);
  if (login) findings.add(...checkLoginReach(login.cloud, env));
  if (login && !login.minted && !login.unusable)
    await findings.attempt(CREDENTIAL, () => cloudConf({ spec, cloud: login.cloud, abilities }));
  if (cinderCSI || (!controller.image && (cloudController === "inCluster" || cloudController === "hosted"))) {
    await findings.attempt(ADDONS_FIELD, () => providerImage(spec, "cloud-provider-openstack"));
  }
  if (cloudController !== "none") findings.add(...loadBalancerNotes(spec, os, abilities));
  const openVPN = cloudController === "hosted" ? await readOpenVPN(spec, around, findings) : undefined;
  return { login, abilities, management, openVPN };
}

async function readOpenVPN(spec: Spec, around: Surroundings, findings: Findings): Promise<OpenVPNFiles | undefined> {
  const { openVPN } = spec.addons.controller.hosted;
  if (!openVPN) return undefined;
  const read = async (key: keyof OpenVPNFiles): Promise<Secret> =>
    new Secret((await findings.attempt([...HOSTED, "openVPN", key], () => readContent(around, openVPN[key]))) ?? "");
  return { ca: await read("ca"), cert: await read("cert"), key: await read("key") };
}

function loadBalancerNotes(spec: Spec, os: OpenStack, { loadBalancerProvider }: CloudAbilities): Problem[] {
  if (spec.addons.cloudConfig.loadBalancer.enabled !== undefined) return [];
  const cloud = knownCloud(os.config.authURL);
  const details = {
    hint: 'To try them anyway, set `addons.cloudConfig.loadBalancer.enabled: "true"`.',
    path: [...ADDONS_FIELD, "cloudController"],
  };
  const off = "LoadBalancer Services and manage-security-groups are off";
  if (cloud?.noLoadBalancers)
    return [note("service-balancers-unsupported", `${off}: on ${cloud.name}, ${cloud.noLoadBalancers}.`, details)];
  if (loadBalancerProvider) return [];
  return [
    note("service-balancers-unsupported", `${off}: the cloud has no Octavia.`, { ...details, hint: "Use NodePorts." }),
  ];
}

function cautions(spec: Spec, { rotateCredential }: ApplyOptions): Problem[] {
  const { addons, kubernetes } = spec;
  const { cni, cloudController, cinderCSI } = addons;
  const at = (field: string, hint: string) => ({ hint, path: [...ADDONS_FIELD, field] });
  return [
    kubernetes.kubeProxy === "none" &&
      (cni === "calico" || cni === "flannel") &&
      error(
        "kube-proxy-missing",
        `${cni} needs kube-proxy, which the file turns off.`,
        at("cni", "Turn kube-proxy on, or use cilium."),
      ),
    cloudController === "hosted" &&
      cinderCSI &&
      warning(
        "cluster-credential-exposed",
        "Cinder CSI puts the cloud's credential into the cluster, although the cloud controller is hosted.",
        at("cinderCSI", "Turn cinderCSI off to keep the credential out of the cluster."),
      ),
    cloudController === "none" &&
      !cinderCSI &&
      !hasAutoscaling(spec) &&
      rotateCredential &&
      error(
        "cluster-credential-not-rotatable",
        "The cluster has no credential to rotate.",
        at("cloudController", "A cluster has a credential only with a cloud controller or Cinder CSI."),
      ),
    cloudController === "external" &&
      rotateCredential &&
      warning(
        "controller-not-restarted",
        "Davit does not restart your own cloud controller, so it keeps the old credential until the next apply.",
        at("cloudController", "Restart it before then, so that it reads kube-system/cloud-config again."),
      ),
  ].filter((problem) => typeof problem === "object");
}
