// Puts the autoscaler's add-on together.

import { readFile } from "node:fs/promises";
import { clusterFacts } from "../../blueprint/machines.ts";
import { stemOf } from "../../blueprint/names.ts";
import { machineFiles } from "../../bootstrap/parcel.ts";
import { DELEGATED_ID } from "../../bootstrap/tokens.ts";
import { fromBase64, type KubeObject } from "../../kubernetes/api.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import type { CloudConfig } from "../../openstack/config.ts";
import { path } from "../../openstack/service.ts";
import { hashKeyOf } from "../../store/record.ts";
import { AUTOSCALER_SECRETS, autoscalerDeployment, CLIENT_CONFIG, STARTER } from "../catalog/autoscaler.ts";
import { autoscalerRights, type ProviderNeeds } from "../catalog/autoscaler-rights.ts";
import { digest } from "../catalog/digest.ts";
import { hostedNamespace } from "../catalog/hosted.ts";
import { cloudClusterName } from "../catalog/names.ts";
import { SYSTEM, secret } from "../catalog/objects.ts";
import type { AddonContext } from "../context.ts";
import { authOf } from "../credentials/probe.ts";
import { withManagement } from "../hosted/management.ts";
import type { PreparedAddons } from "../prepared.ts";
import { boundsObject } from "./bounds.ts";
import { identityFiles } from "./identity.ts";
import { encodeSettings, tendedPools, usesVolumes, workersView } from "./settings.ts";

/** Adds its objects, once the logins are settled. It only reads. */
export async function withAutoscaler(prepared: PreparedAddons, context: AddonContext): Promise<PreparedAddons> {
  if (!prepared.providerLogin) return prepared;
  const { spec, record, kubernetes } = context;
  const management = spec.addons.cloudController === "hosted" && prepared.management;
  const always = [...autoscalerRights(needsOf(context)), boundsObject(spec)];
  if (management) {
    const namespace = hostedNamespace(spec, cloudClusterName(record.name, record.id));
    const hosted = await withManagement(management, context, (each) => secretsIn(each, namespace, prepared, context));
    return { ...prepared, autoscaler: { inCluster: always, hosted } };
  }
  const secrets = await secretsIn(kubernetes, SYSTEM, prepared, context);
  const deployment = autoscalerDeployment(spec, digest(secrets, hashKeyOf(record)));
  return { ...prepared, autoscaler: { inCluster: [...always, ...secrets, deployment], hosted: [] } };
}

async function secretsIn(
  host: Kubernetes,
  namespace: string,
  prepared: PreparedAddons,
  context: AddonContext,
): Promise<KubeObject[]> {
  const { resolved, network, endpoint } = context;
  async function read(side: "autoscaler" | "provider"): Promise<Record<string, string>> {
    const found = await host.get(path`/api/v1/namespaces/${namespace}/secrets/${AUTOSCALER_SECRETS[side]}`);
    const files = Object.entries<string>(Object(found?.data)).map(([name, value]) => [name, fromBase64(value)]);
    return Object.fromEntries(files);
  }
  const [autoscalers, providers] = await Promise.all([read("autoscaler"), read("provider")]);
  const [autoscaler, provider, packed] = await Promise.all([
    identityFiles("autoscaler", context, autoscalers),
    identityFiles("provider", context, providers),
    // The build puts it beside the bundle.
    readFile(new URL("provider.br", import.meta.url), "base64"),
  ]);
  const settings = encodeSettings({
    resolved: workersView(resolved, network),
    endpointHost: endpoint.privateHost,
    usesVolumes: usesVolumes(resolved),
    // It outlasts that server, whose replacement is no change to the add-on.
    restorer: context.restorer ?? providers.restorer ?? "none",
    cloud: loginOf(prepared, context),
  });
  const program = secret(AUTOSCALER_SECRETS.program, namespace, { "start.cjs": STARTER });
  return [
    secret(AUTOSCALER_SECRETS.autoscaler, namespace, { ...autoscaler, "provider.yaml": CLIENT_CONFIG }),
    secret(AUTOSCALER_SECRETS.provider, namespace, { ...provider, ...settings }),
    { ...program, data: { ...Object(program.data), "provider.br": packed } },
  ];
}

/** As with cloud.conf, what only helps this machine to reach the cloud stays behind. */
function loginOf({ login: clusters, providerLogin }: PreparedAddons, { record }: AddonContext): CloudConfig {
  const login = clusters && !clusters.minted ? clusters : providerLogin;
  if (!login || login.unusable) throw login?.unusable;
  const own = login.minted && record.autoscalerCredentials?.at(-1);
  const { authURL, region, tls, auth } = login.cloud;
  const place = { authURL, region, tls, interface: login.cloud.interface, endpointOverrides: {} };
  return {
    name: "autoscaler",
    source: `the Secret ${AUTOSCALER_SECRETS.provider}`,
    ...place,
    auth: own ? authOf(own) : auth,
  };
}

function needsOf({ resolved, spec }: AddonContext): ProviderNeeds {
  const pools = tendedPools(resolved);
  const machine = { name: "", addresses: [], task: "join" as const, tokenLabel: "", volumes: [] };
  return {
    stems: pools.map(({ name }) => stemOf(resolved.name, name)),
    idPrefix: DELEGATED_ID,
    parcels: pools.some((pool) => machineFiles(clusterFacts(resolved, ""), { ...machine, pool }).parcel.length > 0),
    signedKubeletCertificates: spec.kubernetes.signedKubeletCertificates,
  };
}
