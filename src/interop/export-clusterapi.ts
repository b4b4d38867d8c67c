import { failure, note, type Problem, warning } from "../base/problems.ts";
import type { CloudConfig } from "../openstack/config.ts";
import type { Cluster } from "../spec/cluster.ts";
import { withholdSecrets } from "../spec/secrets.ts";
import { cloudsYamlOf } from "./clouds-yaml.ts";
import type { ExportContext } from "./clusterapi/out/context.ts";
import { identityOf } from "./clusterapi/out/infrastructure.ts";
import { clusterAPIObjects, type ExportOptions, exportContext } from "./clusterapi/out/objects.ts";
import { compact, type Mapping, overlay, someString } from "./data.ts";
import { reportWithheld } from "./import.ts";
import { SUBSTITUTE, toYAML } from "./manifest.ts";

export interface ClusterAPIOptions extends ExportOptions {
  /** With these, the identity Secret and the file's own secrets are part of the export, in the clear. */
  credentials?: CloudConfig;
}

/** The cluster as manifests for `kubectl apply` on a management cluster, and what they leave out. */
export function exportClusterAPI(
  cluster: Cluster,
  options: ClusterAPIOptions = {},
): { text: string; problems: Problem[] } {
  const { cluster: shown, secrets } = options.credentials ? { cluster, secrets: [] } : withholdSecrets(cluster);
  const context = exportContext(shown, options);
  if (context.endpoint.needsAddress && !context.endpoint.address) {
    throw failure("address-missing", "Cluster API needs this endpoint's address in advance.", {
      hint: `Set spec.endpoint.fixedIP${cluster.spec.endpoint.type === "vip" ? ", or run `davit apply --until prerequisites` first" : ""}.`,
      path: ["spec", "endpoint"],
    });
  }
  const { objects, problems } = clusterAPIObjects(context);
  if (options.credentials) objects.unshift(identitySecret(context, options.credentials));
  else {
    const hint = "Create the Secret with the key clouds.yaml, and cacert if needed, or pass --with-secrets.";
    problems.push(
      note("secret-not-exported", `The Secret ${identityOf(context)} is not part of the export.`, { hint }),
    );
  }
  return {
    text: toYAML(objects.map(exemptFromSubstitution)),
    problems: [...problems, ...reportWithheld(secrets), ...addonsLeftOut(cluster)],
  };
}

function identitySecret(context: ExportContext, cloud: CloudConfig): Mapping {
  const base64 = (text?: string): string | undefined => text && Buffer.from(text).toString("base64");
  return compact({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: identityOf(context), namespace: context.cluster.metadata.namespace },
    data: { "clouds.yaml": base64(cloudsYamlOf(cloud, context.cloud).reveal()), cacert: base64(cloud.tls.cacert) },
  });
}

/** The export is no template, so its dollars are not for Flux or Davit to fill. */
function exemptFromSubstitution(object: Mapping): unknown {
  const hasDollars = someString(object, (text) => /\$[${]/.test(text));
  return hasDollars ? overlay(object, { metadata: { annotations: { [SUBSTITUTE]: "disabled" } } }) : object;
}

function addonsLeftOut({ spec: { addons } }: Cluster): Problem[] {
  const installed = [
    addons.cni !== "none" && addons.cni,
    ["inCluster", "hosted"].includes(addons.cloudController) && "the cloud controller",
    addons.cinderCSI && "Cinder CSI",
    addons.manifests.length > 0 && "your manifests",
  ].filter(Boolean);
  if (installed.length === 0) return [];
  const hint = "Install them in the new cluster yourself, or use `davit export flux`.";
  return [
    warning("field-not-exported", `Cluster API installs no add-ons: ${installed.join(", ")}.`, {
      hint,
      path: ["spec", "addons"],
    }),
  ];
}
