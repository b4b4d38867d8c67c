// Fits each CNI's own release to a cluster. Port security drops packets from pods' addresses, so all of them encapsulate.
import { familyOf } from "../../base/addresses.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import type { Spec } from "../../spec/cluster.ts";
import { poolsOf } from "../../spec/pools.ts";
import { minorOf } from "../../spec/units.ts";
import { digest } from "./digest.ts";
import { withMirror } from "./images.ts";
import { objectIn, podTemplateOf, setChecksum, setEnv, UNINITIALIZED } from "./objects.ts";

export interface CNIFacts {
  /** Of the nodes' network. 0 leaves the CNI to detect it. */
  mtu: number;
  /** Where nodes find the API. */
  endpointHost: string;
}

const VXLAN_OVERHEAD = { 4: 50, 6: 70 };
const IPIP_OVERHEAD = 20;

/** `release` is the maker's manifest, or for Cilium its chart as rendered with `ciliumValues`. */
export function cniObjects(spec: Spec, release: readonly KubeObject[], facts: CNIFacts): KubeObject[] {
  const objects = withMirror(release, spec.kubernetes.registry);
  const { cni } = spec.addons;
  if (cni !== "none") ({ calico, cilium, flannel })[cni](objects, spec, facts);
  return objects;
}

/** By how much a pod's MTU is below the nodes'. Cilium leaves the room in a pod's routes instead. */
export function encapsulationOf(spec: Spec): number {
  const { cni, calico } = spec.addons;
  if (cni === "cilium" || cni === "none") return 0;
  if (podRanges(spec).v6) return VXLAN_OVERHEAD[6];
  return cni === "calico" && calico.encapsulation === "ipip" ? IPIP_OVERHEAD : VXLAN_OVERHEAD[4];
}

function podRanges({ kubernetes: { podCIDRs } }: Spec): { v4?: string; v6?: string } {
  return { v4: podCIDRs.find((range) => familyOf(range) === 4), v6: podCIDRs.find((range) => familyOf(range) === 6) };
}

function dataOf(configMap: KubeObject): Record<string, string> {
  configMap.data ??= {};
  return configMap.data as Record<string, string>;
}

function calico(objects: KubeObject[], spec: Spec, { mtu }: CNIFacts): void {
  const { v4 = "", v6 } = podRanges(spec);
  const ipip = spec.addons.calico.encapsulation === "ipip";

  const config = dataOf(objectIn(objects, "ConfigMap", "calico-config"));
  config.veth_mtu = String(mtu && mtu - encapsulationOf(spec));
  // The template is not JSON: it has bare placeholders.
  const ipam = '"type": "calico-ipam"';
  const bothFamilies = `${ipam}, "assign_ipv4": "true", "assign_ipv6": "true"`;
  if (v6) config.cni_network_config = (config.cni_network_config ?? "").replace(ipam, bothFamilies);

  const node = podTemplateOf(objectIn(objects, "DaemonSet", "calico-node"));
  setChecksum(node, digest(config));
  for (const container of node.spec.containers.filter(({ name }) => name === "calico-node")) {
    setEnv(container, {
      CALICO_IPV4POOL_CIDR: v4,
      // Upstream's CrossSubnet would leave traffic within the one subnet bare.
      CALICO_IPV4POOL_IPIP: ipip ? "Always" : "Never",
      CALICO_IPV4POOL_VXLAN: ipip ? "Never" : "Always",
      // The first address found might be the endpoint's, or a second network's.
      IP_AUTODETECTION_METHOD: "kubernetes-internal-ip",
      ...(spec.kubernetes.kubeProxy === "nftables" && { FELIX_NFTABLESMODE: "Enabled" }),
      ...(v6 && {
        IP6: "autodetect",
        IP6_AUTODETECTION_METHOD: "kubernetes-internal-ip",
        FELIX_IPV6SUPPORT: "true",
        CALICO_IPV6POOL_CIDR: v6,
        CALICO_IPV6POOL_VXLAN: "Always",
        CALICO_IPV6POOL_NAT_OUTGOING: "true",
      }),
    });
  }
  // A cloud controller that the user installs may well come later.
  const { spec: controllers } = podTemplateOf(objectIn(objects, "Deployment", "calico-kube-controllers"));
  controllers.tolerations = [...(controllers.tolerations ?? []), UNINITIALIZED];
  if (minorOf(spec.kubernetes.version) < 31) dropCIDRRules(objects);
}

/** Before 1.31 an API server refuses a whole CRD for a validation rule that calls `isCIDR`. */
function dropCIDRRules(value: unknown): void {
  if (typeof value !== "object" || value === null) return;
  const schema = value as { "x-kubernetes-validations"?: { rule: string }[] };
  const rules = schema["x-kubernetes-validations"];
  if (rules) schema["x-kubernetes-validations"] = rules.filter(({ rule }) => !rule.includes("isCIDR("));
  Object.values(value).forEach(dropCIDRRules);
}

function flannel(objects: KubeObject[], spec: Spec, { mtu }: CNIFacts): void {
  const { v4, v6 } = podRanges(spec);
  const config = dataOf(objectIn(objects, "ConfigMap", "kube-flannel-cfg"));
  const network = {
    Network: v4,
    ...(v6 && { EnableIPv6: true, IPv6Network: v6 }),
    EnableNFTables: spec.kubernetes.kubeProxy === "nftables",
    // Flannel takes off 50 bytes itself, for either family.
    Backend: { Type: "vxlan", ...(mtu > 0 && { MTU: mtu - (encapsulationOf(spec) - VXLAN_OVERHEAD[4]) }) },
  };
  config["net-conf.json"] = `${JSON.stringify(network, null, 2)}\n`;

  const node = podTemplateOf(objectIn(objects, "DaemonSet", "kube-flannel-ds"));
  setChecksum(node, digest(config));
  // Unlike the others, its release does not tolerate these, and such a node would never be Ready.
  if (poolsOf(spec).some(({ taints }) => taints?.some(({ effect }) => effect === "NoExecute")))
    node.spec.tolerations = [...(node.spec.tolerations ?? []), { operator: "Exists", effect: "NoExecute" }];
  // Left to itself it takes the default route's interface, and there prefers keepalived's address to DHCP's.
  for (const container of node.spec.containers.filter(({ name }) => name === "kube-flannel")) {
    const nodeIP = { name: "NODE_IP", valueFrom: { fieldRef: { fieldPath: "status.hostIP" } } };
    container.env = [...(container.env ?? []), nodeIP];
    container.args = [...(container.args ?? []), "--iface=$(NODE_IP)"];
  }
}

/** Stands in for the endpoint, since the chart is rendered in preflight, before there is one. */
const ENDPOINT = "endpoint.davit.invalid";

/** Helm merges these in order, so the file's own come last. */
export function ciliumValues(spec: Spec): object[] {
  const machines = poolsOf(spec).reduce((sum, pool) => sum + pool.replicas, 0);
  const fitted = {
    // Its default pool ignores the cluster's pod ranges and overlaps most networks.
    ipam: { mode: "kubernetes" },
    routingMode: "tunnel",
    ipv6: { enabled: podRanges(spec).v6 !== undefined },
    operator: { replicas: Math.min(2, machines), rollOutPods: true },
    rollOutCiliumPods: true,
    envoy: { rollOutPods: true },
    hubble: { enabled: false },
    ...(spec.kubernetes.kubeProxy === "none" && {
      kubeProxyReplacement: true,
      k8sServiceHost: ENDPOINT,
      k8sServicePort: spec.endpoint.port,
    }),
  };
  return [fitted, spec.addons.cilium.values];
}

function cilium(objects: KubeObject[], _: Spec, { mtu, endpointHost }: CNIFacts): void {
  const config = dataOf(objectIn(objects, "ConfigMap", "cilium-config"));
  // Cilium takes the MTU of the network below, not the pods'.
  if (mtu > 0) config.mtu ??= String(mtu);
  setChecksum(podTemplateOf(objectIn(objects, "DaemonSet", "cilium")), digest(config));

  const pods = objects.filter(({ kind }) => kind === "DaemonSet" || kind === "Deployment").map(podTemplateOf);
  const containers = pods.flatMap(({ spec }) => [...(spec.initContainers ?? []), ...spec.containers]);
  for (const variable of containers.flatMap(({ env }) => env ?? [])) {
    if (variable.value === ENDPOINT) variable.value = endpointHost;
  }
}
