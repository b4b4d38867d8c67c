import type { Clock } from "../base/clock.ts";
import type { ProgressEvent } from "../engine/timeline.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import type { CloudConfig } from "../openstack/config.ts";
import type { ConnectOptions, OpenStack } from "../openstack/connect.ts";
import type { Store } from "../store/store.ts";
import type { Plan, Stage } from "./results.ts";

/** What every lifecycle call takes. */
export interface Options {
  /** Credentials, or the name of an entry of clouds.yaml. Default: the file's `cloud`, then the environment. */
  cloud?: string | CloudConfig;
  /** A connection to use and leave open, instead of logging in. */
  connection?: OpenStack;
  /** A store, a folder or a URL. Default: `DAVIT_STATE`, then the user's state folder. */
  state?: string | Store;
  /** Default: the process's. */
  env?: Record<string, string | undefined>;
  /** Stops the call, which rejects with its reason. The next one goes on from there. */
  signal?: AbortSignal;
  /** Stands in for time, in tests. */
  clock?: Clock;
  /** Hears each step start, wait and end. */
  onProgress?: (event: ProgressEvent) => void;
  /** Limits and tracing for requests. `allowHost` also binds clusters, bastions and downloads. */
  http?: Pick<ConnectOptions, "concurrency" | "requestsPerSecond" | "throttle" | "allowHost" | "onRequest">;
  /** A folder that stands in for every download. Default: `DAVIT_ARTIFACTS`. */
  artifacts?: string;
  /** The kubeconfig, as text, of the cluster that runs a hosted cloud controller. */
  managementKubeconfig?: string;
  /** @internal The operator's own connection to that cluster, to use and leave open. */
  management?: Kubernetes;
  /** Reads a Secret that the file names. */
  readSecret?: (name: string, key: string) => Promise<string>;
  /** Names this writer in the lease. A run under the same name takes the lease over at once. Default: the process. */
  holder?: string;
}

/** What calls that write take besides. */
export interface WriteOptions extends Options, Pick<PlanOptions, "backup"> {
  /** Asked before the first write of each plan that has changes. Default: approved. */
  approve?: (plan: Plan) => boolean | Promise<boolean>;
}

export interface PlanOptions extends Options {
  /** False takes no backup before a control-plane machine is removed, a restore or a destroy, nor one that is due. */
  backup?: boolean;
  /** Default: `ready`. */
  until?: Stage;
  /** Give the cluster a new application credential. */
  rotateCredential?: boolean;
  /** As for `repair`. Without it, a plan that loses bare pods or local volumes has errors. */
  forceDrain?: boolean;
  /** Go on from an older copy of the store, and take the file at hand as the current one. */
  catchUp?: boolean;
}

export interface RepairOptions extends WriteOptions {
  /** Lose bare pods and local volumes, and delete the pods that a disruption budget still holds when time is up. */
  forceDrain?: boolean;
}

export interface ApplyOptions extends PlanOptions, RepairOptions {}

export interface DestroyOptions extends WriteOptions {
  /** Also delete the volumes that Cinder CSI made. */
  deleteVolumes?: boolean;
}
