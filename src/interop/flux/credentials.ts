// Secrets in the catalog are templates. Their values come from one encrypted Secret, through substituteFrom.
import { CLOUD_CONFIG, type CloudAbilities, cloudConf } from "../../addons/catalog/cloud-conf.ts";
import { Secret } from "../../base/secret.ts";
import type { CloudConfig } from "../../openstack/config.ts";
import type { Spec } from "../../spec/cluster.ts";
import { cloudsYamlOf } from "../clouds-yaml.ts";
import type { Mapping } from "../data.ts";
import type { LayoutName } from "./layouts.ts";
import { KEEP, type ObjectName } from "./objects.ts";
import { placeholder } from "./parameters.ts";

const optional = (name: string): string => placeholder(`${name}:=""`);

/** An export asks the cloud nothing, so it goes by the cluster's own endpoint. */
export function abilitiesOf({ endpoint }: Spec): CloudAbilities {
  const provider = endpoint.type === "loadBalancer" ? (endpoint.loadBalancer.provider ?? "amphora") : undefined;
  return { loadBalancerProvider: provider, sharedZones: false };
}

/** It outlives the Kustomization, since the provider needs it to delete the cluster. */
export function identityTemplate(metadata: ObjectName): Mapping {
  const data = { "clouds.yaml": placeholder("clouds_yaml_base64"), cacert: optional("cacert_base64") };
  return { apiVersion: "v1", kind: "Secret", metadata: { ...metadata, annotations: KEEP }, data };
}

/** The keys of cloud.conf's [Global], with OSM's names for them where it has any. */
const GLOBAL_KEYS =
  `auth-url region:region_name os-endpoint-type:endpoint_type username user-id password tenant-id:project_id
  tenant-name:project_name domain-id:project_domain_id user-domain-id user-domain-name tenant-domain-id tenant-domain-name
  application-credential-id application-credential-name application-credential-secret ca-file cert-file key-file tls-insecure`
    .split(/\s+/)
    .map((entry) => {
      const [key = "", name = key] = entry.split(":");
      return { key, variable: `os_${name.replaceAll("-", "_")}` };
    });

export function cloudConfigTemplate(spec: Spec, layout: LayoutName): Mapping {
  const head = { apiVersion: "v1", kind: "Secret", metadata: { name: CLOUD_CONFIG, namespace: "kube-system" } };
  const files = {
    "ca.crt": optional("cacert_base64"),
    "tls.crt": optional("cert_base64"),
    "tls.key": optional("key_base64"),
  };
  if (layout === "davit") return { ...head, data: { "cloud.conf": placeholder("cloud_conf_base64"), ...files } };

  const global = GLOBAL_KEYS.map(
    ({ key, variable }) => `${key}="${placeholder(key === "auth-url" ? variable : `${variable}:=`)}"\n`,
  );
  const auth = { type: "applicationCredential", secret: new Secret("") } as const;
  const [, ...others] = sectionsOf(spec, {
    authURL: "https://cloud.invalid/v3",
    auth,
    interface: "public",
    tls: { verify: true },
  });
  return { ...head, data: files, stringData: { "cloud.conf": [`[Global]\n${global.join("")}`, ...others].join("\n") } };
}

function sectionsOf(spec: Spec, cloud: Parameters<typeof cloudConf>[0]["cloud"]): string[] {
  return cloudConf({ spec, cloud, abilities: abilitiesOf(spec) })
    .reveal()
    .split(/\n(?=\[)/);
}

/** What the templates need. Flux removes line breaks from a value, so files travel as base64. */
export function credentialValues(
  spec: Spec,
  cloud: CloudConfig,
  entry: string,
  layout: LayoutName,
): Record<string, Secret> {
  const sections = sectionsOf(spec, cloud);
  const files = {
    clouds_yaml: cloudsYamlOf(cloud, entry).reveal(),
    cloud_conf: layout === "davit" ? sections.join("\n") : undefined,
    cacert: cloud.tls.cacert,
    cert: cloud.tls.cert,
    key: cloud.tls.key?.reveal(),
  };
  const encoded = Object.entries(files).map(([name, text]) => [
    `${name}_base64`,
    text && Buffer.from(text).toString("base64"),
  ]);
  // These are taken from the rendered file, where they are escaped already.
  const settings = GLOBAL_KEYS.map(({ key, variable }) => [
    variable,
    new RegExp(`^${key} = "?(.*?)"?$`, "m").exec(sections[0] ?? "")?.[1],
  ]);
  const all = [...encoded, ...(layout === "osm" ? settings : [])];
  return Object.fromEntries(all.flatMap(([name, value]) => (value ? [[name, new Secret(value)]] : [])));
}

export function keysToSupply(layout: LayoutName): string {
  const conf =
    layout === "davit"
      ? "cloud_conf_base64"
      : "os_auth_url, os_region_name, os_username, os_password, os_project_id, os_project_domain_id";
  return `clouds_yaml_base64, ${conf} and, if needed, cacert_base64`;
}
