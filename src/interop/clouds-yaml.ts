import { failure } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import type { Auth, CloudConfig, KeystoneRef } from "../openstack/config.ts";
import { compact, type Mapping } from "./data.ts";
import { toYAML } from "./manifest.ts";

/** A clouds.yaml with one entry, so that no other cloud's credentials travel along. Its certificate goes beside it. */
export function cloudsYamlOf(cloud: CloudConfig, entry: string): Secret {
  const { auth, tls } = cloud;
  const overrides = Object.entries(cloud.endpointOverrides).map(([type, url]) => [
    `${type.replaceAll("-", "_")}_endpoint_override`,
    url,
  ]);
  const services = Object.entries(cloud.services ?? {}).flatMap(([type, own]) => [
    [`${type.replaceAll("-", "_")}_region_name`, own.region],
    [`${type.replaceAll("-", "_")}_interface`, own.interface],
  ]);
  const settings = {
    auth_type: auth.type === "applicationCredential" ? "v3applicationcredential" : "v3password",
    auth: { auth_url: cloud.authURL, ...credential(auth) },
    region_name: cloud.region,
    interface: cloud.interface,
    identity_api_version: 3,
    verify: tls.verify ? undefined : false,
    cert: tls.cert,
    key: tls.key?.reveal(),
    ...Object.fromEntries([...overrides, ...services]),
  };
  return new Secret(toYAML([{ clouds: { [entry]: compact(settings) } }]));
}

function credential(auth: Auth): Mapping {
  switch (auth.type) {
    case "password":
      return { ...named("user", auth.user), password: auth.password.reveal(), ...named("project", auth.project) };
    case "applicationCredential":
      return {
        application_credential_id: auth.id,
        application_credential_name: auth.name,
        application_credential_secret: auth.secret.reveal(),
        ...named("user", auth.user),
      };
    case "token":
      throw failure(
        "cluster-credential-expiring",
        "A token cannot serve as the cluster's credential, since it expires.",
        {
          hint: "Choose a cloud with an application credential or a password.",
        },
      );
  }
}

function named(what: "user" | "project", { id, name, domain }: KeystoneRef = {}): Mapping {
  return {
    [`${what}_id`]: id,
    [what === "user" ? "username" : "project_name"]: name,
    [`${what}_domain_id`]: domain?.id,
    [`${what}_domain_name`]: domain?.name,
  };
}
