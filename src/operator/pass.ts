// What a pass has at hand, and how it comes by a connection to the cloud.
import type { Logger } from "pino";
import { failure } from "../base/problems.ts";
import type { Options } from "../cluster/options.ts";
import type { ProgressEvent } from "../cluster/results.ts";
import type { ConnectOptions } from "../kubernetes/client.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import type { AllowHost } from "../net/allowed-hosts.ts";
import type { Environment } from "../openstack/config.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { Store } from "../store/store.ts";
import { type Clouds, cloudOf } from "./clouds.ts";
import type { Credentials } from "./credentials.ts";
import { Confined, hostingNamespace } from "./hosting.ts";
import { judgedProxy } from "./hosts.ts";
import type { Essentials } from "./intent.ts";
import type { Settings } from "./settings.ts";
import type { Slots } from "./slots.ts";
import type { Reason } from "./status.ts";
import type { Subject } from "./subject.ts";
import { secretIn, tenantStore } from "./tenant.ts";

/** What the passes of one term share. */
export interface Context {
  api: Kubernetes;
  /** What `api` was made from. */
  access: ConnectOptions;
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

export interface Pass {
  context: Context;
  subject: Subject;
  essentials: Essentials;
  signal: AbortSignal;
  failing: boolean;
  /** The reason to give for a failure at this stage, unless its code says more. */
  stage: Reason;
  /** When the next chore is due, as far as this pass has found out. */
  due: number;
}

export interface Connected extends Pass {
  credentials: Credentials;
  /** For the lifecycle calls. */
  options: Options & { connection: OpenStack; state: Store };
  /** The id in the cluster's record, once a call has read it. */
  id?: string;
}

/** Waits for a slot, logs in, and runs `work`. */
export function withCloud<T>(
  pass: Pass,
  credentials: Credentials,
  work: (connected: Connected) => Promise<T>,
): Promise<T> {
  const { context, subject, signal, failing } = pass;
  const { config, key } = credentials;
  const { slots, clouds, allowHost, access, settings } = context;
  return slots.run({ cloud: cloudOf(config), namespace: subject.namespace, failing }, signal, async () => {
    const clusterProxy = config.clusterProxy && (await judgedProxy(config.clusterProxy, allowHost));
    return clouds.use(key, config, async (os) => {
      assertSamePlace(subject, os);
      const management = new Confined(
        { ...access, signal },
        settings.hosted === "none" ? undefined : hostingNamespace(subject),
      );
      const connection = { ...os, config: { ...os.config, clusterProxy } };
      const state = storeOf(subject, (id) => {
        connected.id = id;
      });
      const connected: Connected = Object.assign(pass, {
        credentials,
        options: { ...optionsOf(pass, config), management, connection, state },
      });
      return work(connected).finally(() => management.close());
    });
  });
}

function optionsOf({ context, subject, signal }: Pass, config: Credentials["config"]): Options {
  const { api, env, holder, allowHost, clouds } = context;
  return {
    env,
    holder,
    signal,
    clock: api.clock,
    http: { allowHost, throttle: () => clouds.throttle(cloudOf(config)) },
    readSecret: async (name, key) => (await secretIn(api, subject.namespace, name, key)).get(key) ?? "",
    onProgress: (event) => tellProgress(subject, event),
  };
}

function storeOf(subject: Subject, onID: (id: string) => void): Store {
  return tenantStore(subject.api, subject.namespace, {
    onRead({ name, id }) {
      if (name === subject.name) onID(id);
    },
    // The status learns the id before the cloud does. It outlives the keys when a namespace is deleted.
    async beforeWrite({ id }) {
      onID(id);
      subject.note({ id });
      await subject.save();
    },
  });
}

function tellProgress(subject: Subject, event: ProgressEvent): void {
  if (event.type === "start") subject.tell("Step", event.title);
  if (event.type === "wait") subject.log.debug({ step: event.id }, event.reason);
}

/** Other credentials would find no cluster, and so make a second one, or take the first for destroyed. */
function assertSamePlace({ status: { cloud }, name }: Subject, { project, region }: OpenStack): void {
  if (!cloud || (cloud.projectID === project.id && cloud.region === region)) return;
  const [there, here] = [`${cloud.projectID} in "${cloud.region}"`, `${project.id} in "${region}"`];
  throw failure(
    "project-mismatch",
    `The cluster ${name} is in the project ${there}, but its credentials are now for ${here}.`,
    {
      hint: "Put its own credentials and region back. A cluster cannot move.",
    },
  );
}
