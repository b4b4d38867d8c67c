import { SECOND } from "../base/clock.ts";
import type { Code } from "../base/codes/table.ts";
import { poll } from "../base/poll.ts";
import { DavitError } from "../base/problems.ts";
import { reasonOf } from "../net/faults.ts";
import type { KubeObject } from "./api.ts";
import { type CallOptions, KubernetesClient, type KubernetesOptions } from "./client.ts";
import { Discovery, NEW_KIND_PATIENCE } from "./discovery.ts";
import { hasStatus, ignoring } from "./errors.ts";
import { type ListOptions, listAll, type WatchEvent, watchAll } from "./listing.ts";
import { SharedReads } from "./shared-reads.ts";

const PATCH_TYPES = { merge: "application/merge-patch+json", strategic: "application/strategic-merge-patch+json" };
const fieldManager = "davit";

/** `code` is `kubernetes-unreachable`, `kubernetes-not-ready`, or that of a fault which waiting may not mend. */
export type APIProbe = { up: true } | { up: false; reason: string; code: Code };

/** Nothing is dialled until the first call. */
export function connectKubernetes(options: KubernetesOptions): Kubernetes {
  return new Kubernetes(options);
}

/** A cluster's API, in plain JSON. Paths are the API's own, such as `/api/v1/nodes`. */
export class Kubernetes extends KubernetesClient {
  readonly shared = new SharedReads();
  readonly #discovery = new Discovery(this);

  /** Undefined if there is no such object. */
  get<T = KubeObject>(path: string, options?: CallOptions): Promise<T | undefined> {
    return this.request<T>({ ...options, method: "GET", path }).catch(ignoring(404));
  }

  async list<T = KubeObject>(path: string, options: ListOptions = {}): Promise<T[]> {
    return (await listAll<T>(this, path, options)).objects;
  }

  watch<T = KubeObject>(path: string, options: ListOptions = {}): AsyncGenerator<WatchEvent<T>> {
    return watchAll<T>(this, path, options);
  }

  /** A named object is sent again if the reply is lost, so a 409 may be about this very call. */
  create<T = KubeObject>(collection: string, body: object, options?: CallOptions): Promise<T> {
    const idempotent = Boolean((body as Partial<KubeObject>).metadata?.name);
    return this.request<T>({ ...options, method: "POST", path: collection, query: { fieldManager }, body, idempotent });
  }

  /** With `metadata.resourceVersion` in the patch, it fails with 409 if the object has changed. */
  patch<T = KubeObject>(
    path: string,
    body: object,
    { type = "merge", ...options }: CallOptions & { type?: keyof typeof PATCH_TYPES } = {},
  ): Promise<T> {
    return this.request<T>({ ...options, method: "PATCH", path, body, contentType: PATCH_TYPES[type] });
  }

  /** Succeeds if the object is gone already. */
  async remove(path: string, options?: CallOptions): Promise<void> {
    await this.request({ ...options, method: "DELETE", path }).catch(ignoring(404));
  }

  /** The path of an object of any kind. For a kind that the cluster lacks, it throws with status 404. */
  findPath(object: KubeObject): Promise<string> {
    return this.#discovery.findPath(object, 0);
  }

  /** Server-side apply. Davit takes over the fields that it names, and gets the object as stored. */
  async apply<T = KubeObject>(object: KubeObject, { dryRun = false } = {}): Promise<T> {
    const patience = dryRun ? 0 : NEW_KIND_PATIENCE;
    const path = await this.#discovery.findPath(object, patience);
    const query = { fieldManager, force: "true", dryRun: dryRun ? "All" : undefined };
    const contentType = "application/apply-patch+yaml";
    const deadline = this.clock.now() + patience;
    return poll(this, { every: SECOND }, () =>
      this.request<T>({ method: "PATCH", path, query, body: object, contentType }).catch((thrown): undefined => {
        // This API server may not have heard yet of a kind or a namespace that another has.
        if (!hasStatus(thrown, 404) || this.clock.now() >= deadline) throw thrown;
      }),
    );
  }

  /** One quick try. */
  async probe(): Promise<APIProbe> {
    try {
      await this.request({ method: "GET", path: "/readyz", patience: 0, timeout: 4 * SECOND });
      return { up: true };
    } catch (thrown) {
      if (!(thrown instanceof DavitError) || this.signal.aborted) throw thrown;
      const { code, cause } = thrown;
      if (code === "kubernetes-failed") return { up: false, reason: "it is not ready", code: "kubernetes-not-ready" };
      return { up: false, reason: reasonOf(cause ?? thrown), code };
    }
  }
}
