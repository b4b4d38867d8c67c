// A hosted cloud controller runs in a namespace that belongs to its object and that no tenant chooses.

import { CONTROLLER } from "../addons/catalog/cloud-controller.ts";
import { DavitError, error, failure, note } from "../base/problems.ts";
import { sha256 } from "../base/sha256.ts";
import type { Metadata } from "../kubernetes/api.ts";
import type { KubernetesOptions, Request } from "../kubernetes/client.ts";
import { Kubernetes } from "../kubernetes/connect.ts";
import { KubernetesError } from "../kubernetes/errors.ts";
import type { ClusterSource } from "../spec/source.ts";
import { GROUP, MANAGED_BY, type Named, OPERATOR, objectKey } from "./names.ts";
import type { Settings } from "./settings.ts";

const HOSTED = ["spec", "addons", "controller", "hosted"];
const OBJECT = `${GROUP}/object`;
const SECURITY = "pod-security.kubernetes.io/enforce";

export function hostingNamespace(object: Named): string {
  const digest = sha256(objectKey(object)).slice(0, 20);
  return `davit-${object.name.replaceAll(".", "-").slice(0, 30)}-${digest}`;
}

/** The cluster with its controller put in that namespace. Throws if it asks for more than the administrator gives. */
export function confined(source: ClusterSource, object: Named, level: Settings["hosted"]): ClusterSource {
  if (source.cluster.spec.addons.cloudController !== "hosted") return source;
  const cluster = structuredClone(source.cluster);
  const { controller } = cluster.spec.addons;
  const { kubeconfig, namespace: named, ...rest } = controller.hosted;
  if (level === "none" || (rest.openVPN && level !== "privileged")) {
    const [what, needed] = rest.openVPN
      ? ["privileged OpenVPN sidecars", "privileged"]
      : ["cloud controllers", "restricted"];
    const hint = `Use cloudController: inCluster, or ask for the operator to be run with --hosted ${needed}.`;
    throw new DavitError([
      error("hosting-not-allowed", `This operator does not allow ${what}.`, { hint, path: HOSTED }),
    ]);
  }
  const namespace = hostingNamespace(object);
  controller.hosted = { ...rest, namespace };
  const ignored = note(
    "field-ignored",
    `The cloud controller runs beside the operator, in the namespace ${namespace}.`,
    {
      hint: "The file's kubeconfig and namespace are for the command line.",
      path: HOSTED,
    },
  );
  return { ...source, cluster, problems: [...source.problems, ...(kubeconfig || named ? [ignored] : [])] };
}

/**
 * The operator's rights, for one namespace. The add-ons also look in namespaces that the record or the workload
 * cluster names, and a tenant can write both, so to this connection no other exists.
 */
export class Confined extends Kubernetes {
  readonly #namespace: string | undefined;

  constructor(options: KubernetesOptions, namespace: string | undefined) {
    super(options);
    this.#namespace = namespace;
  }

  override async request<T = unknown>(request: Request): Promise<T> {
    const { method, path } = request;
    const [, namespace, inside] = /^\/(?:api|apis\/apps)\/v1\/namespaces\/([^/]+)(\/\w+\/\w[\w.-]*)?$/.exec(path) ?? [];
    const ours = namespace !== undefined && namespace === this.#namespace;
    const harmless = method === "GET" && (ours || /^\/(readyz|api\/v1|apis\/apps\/v1)$/.test(path));
    if (harmless || (ours && inside)) return super.request(request);
    throw new KubernetesError(
      "kubernetes-object-not-found",
      `${path} is outside the namespace of this cluster's controller.`,
      {
        hint: "The operator creates that namespace at its next reconciliation.",
        status: 404,
      },
    );
  }
}

export async function ensureHosting(api: Kubernetes, object: Named, level: Settings["hosted"]): Promise<void> {
  const name = hostingNamespace(object);
  const path = `/api/v1/namespaces/${name}`;
  const found = await api.get(path);
  if (found && found.metadata.annotations?.[OBJECT] !== objectKey(object)) {
    throw failure("hosted-namespace-taken", `The namespace ${name} does not belong to this cluster.`, {
      hint: "Delete it, if nothing else uses it.",
    });
  }
  if (found?.metadata.labels?.[SECURITY] === level) return;
  const labels = { ...found?.metadata.labels, [MANAGED_BY]: OPERATOR, [SECURITY]: level };
  if (found) await api.request({ method: "PUT", path, body: { ...found, metadata: { ...found.metadata, labels } } });
  else
    await api.create("/api/v1/namespaces", {
      metadata: { name, labels, annotations: { [OBJECT]: objectKey(object) } },
    });
}

export async function checkForController(api: Kubernetes, object: Named): Promise<boolean> {
  return Boolean(await api.get(`/apis/apps/v1/namespaces/${hostingNamespace(object)}/deployments/${CONTROLLER}`));
}

export async function removeHosting(api: Kubernetes, object: Named): Promise<void> {
  const path = `/api/v1/namespaces/${hostingNamespace(object)}`;
  const { annotations, deletionTimestamp } = (await api.get<{ metadata: Metadata }>(path))?.metadata ?? {};
  if (annotations?.[OBJECT] === objectKey(object) && !deletionTimestamp) await api.remove(path);
}
