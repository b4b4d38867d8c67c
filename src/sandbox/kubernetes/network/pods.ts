// Follows a connection from a pod: through kube-proxy, the CNI's overlay and NetworkPolicies.
import { machineOf } from "../controllers/nodes.ts";
import { all, find, inSystem } from "../objects.ts";
import { selects } from "../selectors.ts";
import { type Data, isReady, type KubeObject, type Node, type Pod, type Selector, type Service } from "../shapes.ts";
import type { Cluster, Machine, World } from "../world.ts";
import type { Protocol } from "./firewall.ts";
import { canReach, type Wiring } from "./route.ts";

const VXLAN_HEADERS = 50;

interface Policy extends KubeObject {
  spec: { podSelector?: Selector; policyTypes?: string[]; ingress?: { from?: { podSelector?: Selector }[] }[] };
}

export interface Backend {
  pod: Pod;
  port: number;
}

const readyPods = (cluster: Cluster): Pod[] => all<Pod>(cluster, "pods").filter(isReady);

/** Whether a ready pod of that name is on the same node. */
const runsBeside = (cluster: Cluster, { spec }: Pod, name: RegExp): boolean =>
  readyPods(cluster).some((each) => each.spec.nodeName === spec.nodeName && name.test(each.metadata.name));

const settingsOf = (cluster: Cluster, name: string): Data["data"] =>
  find<Data>(cluster, "configmaps", inSystem(name))?.data;

function machineUnder(world: World, cluster: Cluster, pod: Pod): Machine | undefined {
  const node = find<Node>(cluster, "nodes", { name: pod.spec.nodeName ?? "" });
  return node && machineOf(world, cluster, node);
}

export function backendOf(cluster: Cluster, { metadata, spec }: Service, port: number): Backend | undefined {
  const opening = spec?.ports?.find((each) => each.port === port);
  const pod = readyPods(cluster).find(
    (each) =>
      each.metadata.namespace === metadata.namespace && selects({ matchLabels: spec?.selector }, each.metadata.labels),
  );
  return opening && pod && { pod, port: Number(opening.targetPort ?? port) };
}

/** Undefined if nothing answers. */
export function connect(
  wiring: Wiring,
  cluster: Cluster,
  from: Pod,
  address: string,
  port: number,
): Backend | undefined {
  const service = all<Service>(cluster, "services").find(({ spec }) => spec?.clusterIP === address);
  if (service && !runsBeside(cluster, from, /^(kube-proxy|cilium)/)) return undefined;
  const pod = readyPods(cluster).findLast(({ status }) => status?.podIP === address);
  const target = service ? backendOf(cluster, service, port) : pod && { pod, port };
  return target && overlayJoins(wiring, cluster, from, target.pod) && isAdmitted(cluster, from, target.pod)
    ? target
    : undefined;
}

function overlayJoins(wiring: Wiring, cluster: Cluster, ...pods: [Pod, Pod]): boolean {
  const [one, other] = pods.map((pod) => machineUnder(wiring.world, cluster, pod));
  if (!one || !other) return false;
  const [port, protocol] = overlayOf(cluster);
  const reaches = (from: Machine, to: Machine): boolean =>
    canReach(wiring, from, to, to.addresses[0] ?? "", port, protocol);
  return one === other || (reaches(one, other) && reaches(other, one));
}

/** Of Calico with IP-in-IP, only BGP is looked at. */
function overlayOf(cluster: Cluster): [number, Protocol] {
  const calico = readyPods(cluster).find(({ metadata }) => metadata.name.startsWith("calico-node"));
  const isIPIP = calico?.spec.containers[0]?.env?.some(
    ({ name, value }) => name === "CALICO_IPV4POOL_IPIP" && value === "Always",
  );
  if (calico) return isIPIP ? [179, "tcp"] : [4789, "udp"];
  const cilium = settingsOf(cluster, "cilium-config");
  return [Number(cilium?.["tunnel-port"]) || (cilium?.["tunnel-protocol"] === "geneve" ? 6081 : 8472), "udp"];
}

/** Only ingress, and only by the labels of pods. */
function isAdmitted(cluster: Cluster, from: Pod, to: Pod): boolean {
  const policies = all<Policy>(cluster, "networkpolicies.networking.k8s.io").filter(
    ({ metadata, spec }) =>
      metadata.namespace === to.metadata.namespace &&
      (spec.policyTypes?.includes("Ingress") ?? true) &&
      selects(spec.podSelector ?? {}, to.metadata.labels),
  );
  if (policies.length === 0 || !runsBeside(cluster, to, /^(calico-node|cilium)/)) return true;
  return policies
    .flatMap(({ spec }) => spec.ingress ?? [])
    .some((rule) => rule.from?.some(({ podSelector = {} }) => selects(podSelector, from.metadata.labels)) ?? true);
}

export function mtuOf({ world, topology }: Wiring, cluster: Cluster, pod: Pod): number {
  const [port] = topology.portsOf(machineUnder(world, cluster, pod)?.id ?? "");
  const network = topology.state.networks.find(({ id }) => id === port?.network_id);
  return Number(settingsOf(cluster, "calico-config")?.veth_mtu) || (network?.mtu ?? 1500) - VXLAN_HEADERS;
}

export function carriesFullPackets(wiring: Wiring, cluster: Cluster, from: Pod, to: Pod): boolean {
  const { pathMTU = Infinity } = wiring.world.settings;
  return from.spec.nodeName === to.spec.nodeName || mtuOf(wiring, cluster, from) + VXLAN_HEADERS <= pathMTU;
}

/** What CoreDNS says of a Service's full name. */
export function addressOfName(
  wiring: Wiring,
  cluster: Cluster,
  from: Pod,
  host: string,
): { address?: string; error: string } {
  const resolvers = readyPods(cluster).filter(({ metadata }) => metadata.labels?.["k8s-app"] === "kube-dns");
  if (!resolvers.some((each) => overlayJoins(wiring, cluster, from, each)))
    return { error: ";; connection timed out; no servers could be reached" };
  const [name = "", namespace] = host.split(".");
  const address = find<Service>(cluster, "services", { name, namespace })?.spec?.clusterIP;
  return { address, error: `** server can't find ${host}: NXDOMAIN` };
}
