// What only the running cluster can say of itself, and what an apply changes in it that Cluster API would miss.

import { attempt } from "../base/attempt.ts";
import { Secret } from "../base/secret.ts";
import { plainValue } from "../base/yaml.ts";
import { all } from "../engine/delete.ts";
import { listAt, textAt } from "../interop/data.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { KUBEADM_CONFIG } from "../kubernetes/control-plane.ts";
import { ignoring } from "../kubernetes/errors.ts";
import { listNodes, nodePath, syncNode } from "../kubernetes/nodes.ts";

export interface Running {
  /** The ClusterConfiguration, whose flags may hold passwords. */
  kubeadmConfig: Secret;
  /** kubeadm's defaults are not Davit's. */
  podCIDRs?: string[];
  serviceCIDRs?: string[];
  dnsDomain?: string;
  kubeProxy: string;
  /** By which its cloud controller knows the balancers of its Services. */
  cloudName?: string;
}

const KUBE_PROXY = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy";
const OWN_KEY = /^davit\.dev\//;

export async function readRunning(k: Kubernetes): Promise<Running> {
  const [kubeadm, proxy, proxyConfig, ...workloads] = await Promise.all([
    k.get(KUBEADM_CONFIG),
    k.get(KUBE_PROXY),
    k.get("/api/v1/namespaces/kube-system/configmaps/kube-proxy"),
    k.list("/apis/apps/v1/daemonsets"),
    k.list("/apis/apps/v1/deployments"),
  ]);
  const parsed = (text: string): unknown => attempt(() => plainValue(text, "A ConfigMap"));
  const text = textAt(kubeadm, "data", "ClusterConfiguration");
  const networking = (key: string): string | undefined => textAt(parsed(text), "networking", key) || undefined;
  return {
    kubeadmConfig: new Secret(text),
    podCIDRs: networking("podSubnet")?.split(","),
    serviceCIDRs: networking("serviceSubnet")?.split(","),
    dnsDomain: networking("dnsDomain"),
    kubeProxy: proxy ? textAt(parsed(textAt(proxyConfig, "data", "config.conf")), "mode") || "iptables" : "none",
    cloudName: cloudNameIn(workloads.flat()),
  };
}

function cloudNameIn(workloads: unknown[]): string | undefined {
  const controller = workloads
    .flatMap((each) => listAt(each, "spec", "template", "spec", "containers"))
    .find((each) => textAt(each, "image").includes("openstack-cloud-controller-manager"));
  if (!controller) return undefined;
  const line = [...listAt(controller, "command"), ...listAt(controller, "args")].join(" ");
  const [, name = "kubernetes"] = /--cluster-name[= ](\S+)/.exec(line) ?? [];
  const variable = listAt(controller, "env").find((each) => `$(${textAt(each, "name")})` === name);
  return variable ? textAt(variable, "value") || undefined : name;
}

/** Cluster API's next control-plane machine would take Davit's flags from kubeadm's ConfigMap, and lack their files. */
export async function putBackRunning(k: Kubernetes, kubeadmConfig: Secret): Promise<void> {
  const data = { ClusterConfiguration: kubeadmConfig.reveal() };
  if (textAt(await k.get(KUBEADM_CONFIG), "data", "ClusterConfiguration") !== data.ClusterConfiguration)
    await k.patch(KUBEADM_CONFIG, { data });
  const removal = (values: Record<string, string>): Record<string, null> =>
    Object.fromEntries(Object.keys(values).flatMap((key) => (OWN_KEY.test(key) ? [[key, null]] : [])));
  await all(
    (await listNodes(k)).map(async (node) => {
      // A drain that was cut off has left it cordoned.
      if (node.leaving) await syncNode(k, node, { labels: node.labels, taints: node.taints });
      const metadata = { labels: removal(node.labels), annotations: removal(node.annotations) };
      const isMarked = node.leaving || Object.values(metadata).some((each) => Object.keys(each).length > 0);
      const annotations = { ...metadata.annotations, "davit.dev/managed": null };
      if (isMarked) await k.patch(nodePath(node.name), { metadata: { ...metadata, annotations } }).catch(ignoring(404));
    }),
  );
}
