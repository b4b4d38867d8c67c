import { minorOf } from "../../spec/units.ts";
import { providerRelease } from "./releases.ts";

interface KnownCloud {
  name: string;
  /** Matches the host of its auth URL. */
  host: RegExp;
  /** Why the cloud controller's load balancers do not work there. */
  noLoadBalancers?: string;
}

const KNOWN_CLOUDS: readonly KnownCloud[] = [
  {
    name: "Open Telekom Cloud",
    host: /^iam(-pub)?\.[a-z0-9-]+\.(sc\.)?otc\.t-systems\.com$/,
    noLoadBalancers:
      "the cloud controller does not support its load balancers, and Kubernetes has no built-in provider",
  },
];

export function knownCloud(authURL: string): KnownCloud | undefined {
  const host = URL.canParse(authURL) ? new URL(authURL).hostname.replace(/\.$/, "") : "";
  return KNOWN_CLOUDS.find((cloud) => cloud.host.test(host));
}

export interface ControllerSupport {
  /** Whether all of it works. */
  supported: boolean;
  /** Whether it can initialise nodes. */
  nodes: boolean;
  loadBalancers: boolean;
  /** Why not. */
  reason?: string;
}

/** Whether the external cloud controller works on a cloud with a version of Kubernetes. */
export function cloudControllerSupport(
  authURL: string,
  kubernetesVersion: string,
  versions: Readonly<Record<string, string>> = {},
): ControllerSupport {
  if (!providerRelease(kubernetesVersion, versions)) {
    const reason = `Davit knows no release of the cloud controller for Kubernetes 1.${minorOf(kubernetesVersion)}.`;
    return { supported: false, nodes: false, loadBalancers: false, reason };
  }
  const cloud = knownCloud(authURL);
  if (!cloud?.noLoadBalancers) return { supported: true, nodes: true, loadBalancers: true };
  return { supported: false, nodes: true, loadBalancers: false, reason: `On ${cloud.name}, ${cloud.noLoadBalancers}.` };
}
