import { SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { path } from "../openstack/service.ts";
import type { KubeObject } from "./api.ts";
import type { KubernetesClient } from "./client.ts";
import { ignoring, KubernetesError } from "./errors.ts";

interface Resource {
  name: string;
  kind: string;
  namespaced: boolean;
}

/** A CRD is served a moment after it is stored, and by each API server in its own time. */
export const NEW_KIND_PATIENCE = 30 * SECOND;

/** Finds the path of any kind. It asks only about the groups in use, and again when a kind is missing. */
export class Discovery {
  readonly #client: KubernetesClient;
  readonly #groups = new Map<string, Promise<Resource[]>>();

  constructor(client: KubernetesClient) {
    this.#client = client;
  }

  async findPath({ apiVersion, kind, metadata }: KubeObject, patience: number): Promise<string> {
    const { name, namespaced } = await this.#find(apiVersion, kind, patience);
    const scope = namespaced ? path`/namespaces/${metadata.namespace || "default"}` : "";
    return rootOf(apiVersion) + scope + path`/${name}/${metadata.name}`;
  }

  async #find(apiVersion: string, kind: string, patience: number): Promise<Resource> {
    const look = async (): Promise<Resource | undefined> => {
      const found = (await this.#resources(apiVersion)).find((each) => each.kind === kind && !each.name.includes("/"));
      if (!found) this.#groups.delete(apiVersion);
      return found;
    };
    const known = this.#groups.has(apiVersion) && (await look());
    const found = known || (await poll(this.#client, { every: SECOND / 2, timeout: patience }, look));
    if (found) return found;
    throw unknownKind(apiVersion, kind);
  }

  #resources(apiVersion: string): Promise<Resource[]> {
    const resources = this.#groups.get(apiVersion) ?? this.#ask(apiVersion);
    this.#groups.set(apiVersion, resources);
    return resources;
  }

  async #ask(apiVersion: string): Promise<Resource[]> {
    try {
      const reply = this.#client.request<{ resources?: Resource[] }>({ method: "GET", path: rootOf(apiVersion) });
      return (await reply.catch(ignoring(404)))?.resources ?? [];
    } catch (thrown) {
      this.#groups.delete(apiVersion);
      throw thrown;
    }
  }
}

function rootOf(apiVersion: string): string {
  const steps = apiVersion.split("/").map(encodeURIComponent);
  return `/${steps.length > 1 ? "apis" : "api"}/${steps.join("/")}`;
}

function unknownKind(apiVersion: string, kind: string): KubernetesError {
  return new KubernetesError("kubernetes-kind-not-found", `The cluster has no kind ${kind} in ${apiVersion}.`, {
    hint: "Check the spelling and the version, and that its CustomResourceDefinition is applied first.",
    status: 404,
  });
}
