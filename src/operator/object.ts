import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { Metadata } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { ignoring } from "../kubernetes/errors.ts";
import { API_VERSION, KIND } from "../spec/cluster.ts";
import { clustersPath, FINALIZER, type Named, OPERATOR } from "./names.ts";
import { clipped, type ObjectStatus, type Readiness, timestamp, withReadiness } from "./status.ts";

export interface DavitCluster {
  metadata: Metadata & Named & { uid: string; generation: number; finalizers?: string[] };
  spec: Record<string, unknown>;
  status?: ObjectStatus;
}

/** One object during one reconciliation: its status, its Events and its finalizer. Nothing here writes to its spec. */
export class ClusterObject implements Named {
  readonly namespace: string;
  readonly name: string;
  /** As they were read. */
  readonly metadata: DavitCluster["metadata"];
  readonly spec: DavitCluster["spec"];
  readonly api: Kubernetes;
  readonly log: Logger;
  /** As it will be written. */
  status: ObjectStatus;
  #written: ObjectStatus;
  #events: Promise<unknown> = Promise.resolve();

  constructor(api: Kubernetes, object: DavitCluster, log: Logger) {
    ({ namespace: this.namespace, name: this.name } = object.metadata);
    this.metadata = object.metadata;
    this.spec = object.spec;
    this.api = api;
    this.log = log;
    this.status = this.#written = object.status ?? {};
  }

  get reference(): object {
    return { apiVersion: API_VERSION, kind: KIND, name: this.name, uid: this.metadata.uid };
  }

  get #path(): string {
    return `${clustersPath(this.namespace)}/${this.name}`;
  }

  setStatus(fields: ObjectStatus): void {
    this.status = { ...this.status, ...fields };
  }

  /** Sets the conditions and writes the status. A new reason or message is also an Event. */
  async setConditions(readiness: Readiness, { trouble = false } = {}): Promise<void> {
    const [before] = this.status.conditions ?? [];
    this.status = withReadiness(this.status, readiness, this.metadata.generation, this.api.clock.now());
    await this.saveStatus();
    if (before?.reason !== readiness.reason || before.message !== clipped(readiness.message))
      this.recordEvent(readiness.reason, readiness.message, { trouble });
  }

  /** Writes the status if it has changed. */
  async saveStatus(): Promise<void> {
    const value: ObjectStatus = JSON.parse(JSON.stringify(this.status));
    if (isDeepStrictEqual(value, this.#written)) return;
    // The test keeps it off a new object of the same name.
    const body = [
      { op: "test", path: "/metadata/uid", value: this.metadata.uid },
      { op: "add", path: "/status", value },
    ];
    await this.api.request({
      method: "PATCH",
      path: `${this.#path}/status`,
      body,
      contentType: "application/json-patch+json",
    });
    this.#written = value;
  }

  /** Logs it and sends it as an Event. No work waits for an Event, or fails with one. */
  recordEvent(reason: string, message: string, { trouble = false } = {}): void {
    this.log[trouble ? "warn" : "info"]({ reason }, message);
    const time = timestamp(this.api.clock.now());
    const event = {
      metadata: { generateName: `${this.name}-` },
      involvedObject: { ...this.reference, namespace: this.namespace },
      type: trouble ? "Warning" : "Normal",
      reason,
      message: clipped(message),
      source: { component: OPERATOR },
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    this.#events = this.#events
      .then(() => this.api.create(`/api/v1/namespaces/${this.namespace}/events`, event, { patience: 0 }))
      .catch((thrown) => this.log.debug(`An Event was lost: ${thrown}`));
  }

  async setFinalizer(wanted: boolean): Promise<void> {
    for (
      let object: DavitCluster | undefined = this;
      object?.metadata.uid === this.metadata.uid;
      object = await this.api.get<DavitCluster>(this.#path)
    ) {
      const { finalizers = [], resourceVersion } = object.metadata;
      if (finalizers.includes(FINALIZER) === wanted) return;
      const changed = wanted ? [...finalizers, FINALIZER] : finalizers.filter((each) => each !== FINALIZER);
      if (
        await this.api
          .patch(this.#path, { metadata: { resourceVersion, finalizers: changed } })
          .catch(ignoring(404, 409))
      )
        return;
    }
    if (wanted) throw new Error("The object has gone.");
  }
}
