// What a reconciliation has at hand, and how it comes by a connection to the cloud.
import type { Logger } from "pino";
import { failure } from "../base/problems.ts";
import type { Options } from "../cluster/options.ts";
import type { ProgressEvent } from "../cluster/results.ts";
import type { KubernetesOptions } from "../kubernetes/client.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import type { AllowHost } from "../net/allowed-hosts.ts";
import type { Environment } from "../openstack/config.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { Store } from "../store/store.ts";
import { type Clouds, cloudOf } from "./clouds.ts";
import type { Credentials } from "./credentials.ts";
import { Confined, hostingNamespace } from "./hosting.ts";
import { checkProxy } from "./hosts.ts";
import type { Essentials } from "./intent.ts";
import type { ClusterObject } from "./object.ts";
import type { Settings } from "./settings.ts";
import type { Slots } from "./slots.ts";
import type { Reason } from "./status.ts";
import { fetchSecret, tenantStore } from "./tenant.ts";

/** What the reconciliations of one term share. */
export interface Manager {
  api: Kubernetes;
  /** What `api` was made from. */
  access: KubernetesOptions;
  settings: Settings;
  /** Only what a tenant's cluster may see. */
  env: Environment;
  allowHost: AllowHost;
  /** The name in the cloud's lease. Every replica has the same, so a new leader need not wait for it to run out. */
  holder: string;
  clouds: Clouds;
  slots: Slots;
  log: Logger;
}

export interface Reconciliation {
  manager: Manager;
  object: ClusterObject;
  essentials: Essentials;
  signal: AbortSignal;
  failing: boolean;
  /** The reason to give for a failure at this stage, unless its code says more. */
  stage: Reason;
  /** When the next maintenance is due, as far as this reconciliation has found out. */
  due: number;
}

export interface Connected extends Reconciliation {
  credentials: Credentials;
  /** For the lifecycle calls. */
  options: Options & { connection: OpenStack; state: Store };
  /** The id in the cluster's record, once a call has read it. */
  id?: string;
}

/** Waits for a slot, logs in, and runs `work`. */
export function withLogin<T>(
  reconciliation: Reconciliation,
  credentials: Credentials,
  work: (connected: Connected) => Promise<T>,
): Promise<T> {
  const { manager, object, signal, failing } = reconciliation;
  const { config, key } = credentials;
  const { slots, clouds, allowHost, access, settings } = manager;
  return slots.run({ cloud: cloudOf(config), namespace: object.namespace, failing }, signal, async () => {
    const clusterProxy = config.clusterProxy && (await checkProxy(config.clusterProxy, allowHost));
    return clouds.use(key, config, async (os) => {
      assertSamePlace(object, os);
      const management = new Confined(
        { ...access, signal },
        settings.hosted === "none" ? undefined : hostingNamespace(object),
      );
      const connection = { ...os, config: { ...os.config, clusterProxy } };
      const state = storeOf(object, (id) => {
        connected.id = id;
      });
      const connected: Connected = Object.assign(reconciliation, {
        credentials,
        options: { ...optionsOf(reconciliation, config), management, connection, state },
      });
      return work(connected).finally(() => management.close());
    });
  });
}

function optionsOf({ manager, object, signal }: Reconciliation, config: Credentials["config"]): Options {
  const { api, env, holder, allowHost, clouds } = manager;
  return {
    env,
    holder,
    signal,
    clock: api.clock,
    http: { allowHost, throttle: () => clouds.throttle(cloudOf(config)) },
    readSecret: async (name, key) => (await fetchSecret(api, object.namespace, name, key)).get(key) ?? "",
    onProgress: (event) => recordProgress(object, event),
  };
}

function storeOf(object: ClusterObject, onID: (id: string) => void): Store {
  return tenantStore(object.api, object.namespace, {
    onRead({ name, id }) {
      if (name === object.name) onID(id);
    },
    // The status learns the id before the cloud does. It outlives the keys when a namespace is deleted.
    async beforeWrite({ id }) {
      onID(id);
      object.setStatus({ id });
      await object.saveStatus();
    },
  });
}

function recordProgress(object: ClusterObject, event: ProgressEvent): void {
  if (event.type === "start") object.recordEvent("Step", event.title);
  if (event.type === "wait") object.log.debug({ step: event.id }, event.reason);
}

/** Other credentials would find no cluster, and so make a second one, or take the first for destroyed. */
function assertSamePlace({ status: { cloud }, name }: ClusterObject, { project, region }: OpenStack): void {
  if (!cloud || (cloud.projectID === project.id && cloud.region === region)) return;
  const [there, here] = [`${cloud.projectID} in "${cloud.region}"`, `${project.id} in "${region}"`];
  throw failure(
    "project-mismatch",
    `The cluster ${name} is in the project ${there}, but its credentials are now for ${here}.`,
    {
      hint: "Restore the original credentials and region. A cluster cannot move.",
    },
  );
}
