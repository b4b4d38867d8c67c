import { failure } from "../../../base/problems.ts";
import { Secret } from "../../../base/secret.ts";
import { inNamespace, kindOf, type Manifest, nameOf, namespaceOf, storedValue } from "../../manifest.ts";
import type { Field } from "./field.ts";
import type { Objects } from "./objects.ts";

/** What the identity Secret holds. */
export interface IdentitySecret {
  cloudsYaml: Secret;
  cacert?: string;
  /** The entry to use. */
  cloud?: string;
}

function findSecret(manifests: readonly Manifest[], cluster: Manifest, name: string): Manifest | undefined {
  return manifests.find(
    (each) => kindOf(each) === "Secret" && nameOf(each) === name && inNamespace(each, namespaceOf(cluster)),
  );
}

export function importCredentials(
  { cluster, infrastructure, all }: Objects,
  manifests: readonly Manifest[],
): IdentitySecret | undefined {
  const identity = infrastructure.at("spec.identityRef");
  const [name, cloud] = [identity.at("name").text(), identity.at("cloudName").text()];
  for (const object of all)
    checkSame(object.at("spec.template.spec.identityRef", "spec.bastion.spec.identityRef"), identity);

  const isSecret = identity.at("type").text() !== "ClusterIdentity";
  const secret = isSecret && name ? findSecret(manifests, cluster.manifest, name) : undefined;
  const cloudsYaml = secret && storedValue(secret, "clouds.yaml");
  if (secret && cloudsYaml) {
    return { cloudsYaml: new Secret(cloudsYaml), cacert: storedValue(secret, "cacert")?.trim() || undefined, cloud };
  }
  const state = secret ? "holds no readable clouds.yaml" : "is not among the inputs";
  const message = `The identity "${name ?? ""}" ${state}, so your own clouds.yaml is used.`;
  identity.note("credentials-assumed", message, "cloudName chooses the entry, and --cloud overrides it.");
  return undefined;
}

function checkSame(own: Field, identity: Field): void {
  const differs = (key: string): boolean => (own.at(key).text() ?? identity.at(key).text()) !== identity.at(key).text();
  const type = (field: Field): string => field.at("type").text() ?? "Secret";
  if (own.isSet && (["name", "cloudName", "region"].some(differs) || type(own) !== type(identity))) {
    own.refuse("A cluster has one identity, that of its OpenStackCluster. Remove the field.", "names another identity");
  }
}

/** Serves the files whose content is in a Secret, which thereby stays out of the cluster file. */
export function secretReader(
  manifests: readonly Manifest[],
  cluster: Manifest,
): (name: string, key: string) => Promise<string> {
  return async (name, key) => {
    const secret = findSecret(manifests, cluster, name);
    const value = secret && storedValue(secret, key);
    if (value !== undefined) return value;
    throw failure("secret-not-found", `No Secret "${name}" with a readable key ${key} is among the inputs.`, {
      hint: "Add the file that holds it, decrypted if need be.",
    });
  };
}
