import type { ProviderSettings } from "../addons/autoscaler/settings.ts";
import type { Clock } from "../base/clock.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import type { OpenStack } from "../openstack/connect.ts";

/** The provider's handles, for as long as it runs. */
export interface ProviderOptions {
  settings: ProviderSettings;
  os: OpenStack;
  kubernetes: Kubernetes;
  clock: Clock;
  signal?: AbortSignal;
  log(line: string): void;
}
