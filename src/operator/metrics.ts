import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { Trace } from "../openstack/http/client.ts";
import { type Named, objectKey } from "./names.ts";
import type { Slots } from "./slots.ts";
import type { ObjectStatus } from "./status.ts";

export class Metrics {
  readonly registry = new Registry();
  /** Set while this replica leads. */
  #slots: Slots | undefined;
  readonly #clusters = new Map<string, Named & Pick<ObjectStatus, "conditions" | "lastBackup">>();
  readonly #durations = new Histogram({
    name: "davit_pass_duration_seconds",
    help: "Reconciliations of clusters, with their wait for a slot.",
    labelNames: ["result"],
    buckets: [0.25, 1, 5, 15, 60, 300, 900, 3600],
    registers: [this.registry],
  });
  readonly #requests = new Counter({
    name: "davit_cloud_requests_total",
    help: "Requests to clouds. The status is none if there was no reply.",
    labelNames: ["service", "method", "status"],
    registers: [this.registry],
  });

  constructor() {
    collectDefaultMetrics({ register: this.registry });
    this.#gauge("davit_leader", "1 on the replica that leads.", [], () => [[{}, this.#slots ? 1 : 0]]);
    this.#gauge("davit_passes", "Reconciliations that are running, or waiting for a slot.", ["state"], () =>
      Object.entries(this.#slots?.counts ?? {}).map(([state, count]) => [{ state }, count]),
    );
    this.#gauge(
      "davit_cluster_ready",
      "1 if the cluster's last reconciliation left it Ready.",
      ["namespace", "name", "reason"],
      () =>
        [...this.#clusters.values()].flatMap(({ namespace, name, conditions: [ready] = [] }) =>
          ready ? [[{ namespace, name, reason: ready.reason }, Number(ready.status === "True")]] : [],
        ),
    );
    this.#gauge(
      "davit_cluster_last_backup_timestamp_seconds",
      "When the newest backup was taken.",
      ["namespace", "name"],
      () =>
        [...this.#clusters.values()].flatMap(({ namespace, name, lastBackup }) =>
          lastBackup ? [[{ namespace, name }, Date.parse(lastBackup.takenAt) / 1000]] : [],
        ),
    );
  }

  leading(slots: Slots | undefined): void {
    this.#slots = slots;
    this.#clusters.clear();
  }

  cluster(named: Named, status: ObjectStatus | undefined): void {
    if (status)
      this.#clusters.set(objectKey(named), { ...named, conditions: status.conditions, lastBackup: status.lastBackup });
    else this.#clusters.delete(objectKey(named));
  }

  reconciled(result: "success" | "failure" | "interrupted", milliseconds: number): void {
    this.#durations.observe({ result }, milliseconds / 1000);
  }

  request({ service, method, status }: Trace): void {
    this.#requests.inc({ service, method, status: status ?? "none" });
  }

  #gauge(name: string, help: string, labelNames: string[], read: () => [Record<string, string>, number][]): void {
    const gauge: Gauge = new Gauge({
      name,
      help,
      labelNames,
      registers: [this.registry],
      collect() {
        gauge.reset();
        for (const [labels, value] of read()) gauge.set(labels, value);
      },
    });
  }
}
