import { isDeepStrictEqual } from "node:util";
import { valueAt } from "../base/data.ts";
import { error, fieldName, type Problem } from "../base/problems.ts";
import type { ResolvedEndpoint, ResolvedNetwork } from "../blueprint/resolved.ts";
import type { Port } from "../openstack/neutron.ts";
import type { LoadBalancer } from "../openstack/octavia.ts";
import { isOVN } from "../resources/listener.ts";
import { roleOf } from "../resources/marker.ts";
import { addressesOf } from "../resources/port.ts";
import type { Spec } from "../spec/cluster.ts";
import type { Ref } from "../spec/fields.ts";
import { balancerFlavorOf, isHeldAddress } from "../spec/network.ts";
import type { ClusterRecord } from "../store/record.ts";

const NETWORK = ["network.cidrs", "network.existing", "network.subnets"];
const CLUSTER = [
  "kubernetes.podCIDRs",
  "kubernetes.serviceCIDRs",
  "kubernetes.dnsDomain",
  "kubernetes.kubeProxy",
  "endpoint.type",
  "endpoint.port",
  "endpoint.existingPort",
  "endpoint.loadBalancer.flavor",
  "endpoint.loadBalancer.flavorID",
  "endpoint.loadBalancer.zone",
];

/** The fields that are fixed for every cluster that has machines. */
export const IMMUTABLE = [...NETWORK, ...CLUSTER];

/** How far the cluster has come. Until a machine has been told the endpoint, the endpoint can still change. */
export interface Progress {
  hasNetwork: boolean;
  hasMachines: boolean;
}

/** Changes that would take a new network or endpoint, and so a new cluster. */
export function checkImmutable(spec: Spec, record: ClusterRecord, { hasNetwork, hasMachines }: Progress): Problem[] {
  const before = record.cluster.spec;
  const fields = [
    ...(hasNetwork || hasMachines ? NETWORK : []),
    ...(hasMachines ? CLUSTER : []),
    ...(hasMachines && before.endpoint.type === "vip" ? ["endpoint.vip.holder"] : []),
    ...(hasMachines && before.endpoint.type === "external" ? ["endpoint.host"] : []),
    // From one CNI to another, every pod would lose its network.
    ...(hasMachines && before.addons.cni !== "none" && spec.addons.cni !== "none" ? ["addons.cni"] : []),
  ];
  const meaning = (of: Spec, field: string): unknown =>
    field.includes(".flavor") ? flavorNamed(of) : valueIn(of, field);
  const differs = (read: typeof meaning, field: string): boolean =>
    !isDeepStrictEqual(read(before, field), read(spec, field));
  const changed = fields.filter((field) => differs(valueIn, field) && differs(meaning, field));
  return [...changed, ...(hasMachines ? againstPins(spec, record) : [])].map((field) => {
    const path = ["spec", ...field.split(".")];
    return error("field-immutable", `${fieldName(path)} cannot change on an existing cluster.`, {
      hint: `Revert it (${JSON.stringify(valueIn(before, field)) ?? "not set"}), or create a new cluster under another name.`,
      path,
    });
  });
}

function flavorNamed({ endpoint }: Spec): Ref | undefined {
  const ref = balancerFlavorOf(endpoint);
  return typeof ref === "object" ? (ref.id ?? ref.name) : ref;
}

/** These fields may be spelt another way, so long as they mean what the cluster already has. */
function againstPins({ endpoint, network }: Spec, { pinned, cluster: { spec: before } }: ClusterRecord): string[] {
  const agrees = (written: string | undefined, has: string | undefined): boolean => !written || !has || written === has;
  const same = {
    "endpoint.floatingIP": sameFloatingIP(endpoint.floatingIP, before.endpoint.floatingIP, pinned),
    "network.externalNetwork": sameExternalNetwork(network.externalNetwork, before.network.externalNetwork, pinned),
    "endpoint.fixedIP": agrees(endpoint.fixedIP, pinned.endpointIP),
    "endpoint.loadBalancer.provider": agrees(endpoint.loadBalancer.provider, pinned.loadBalancerProvider),
  };
  return Object.entries(same).flatMap(([field, isSame]) => (isSame ? [] : [field]));
}

type Pins = ClusterRecord["pinned"];

function sameFloatingIP(now: string | boolean, before: string | boolean, { hasFloatingIP = false }: Pins): boolean {
  if (isHeldAddress(now) || isHeldAddress(before)) return now === before;
  return now === "auto" || now === hasFloatingIP;
}

function sameExternalNetwork(now: Ref | false | undefined, before: Ref | false | undefined, pinned: Pins): boolean {
  if (now === undefined) return true;
  if ((now === false) !== (pinned.externalNetworkID === undefined)) return false;
  return before === undefined || now === pinned.externalNetworkID || isDeepStrictEqual(now, before);
}

function valueIn(spec: Spec, field: string): unknown {
  return valueAt(spec, ...field.split("."));
}

/** A ref can stay the same while what it names does not: someone moves a name or a tag. */
export function checkSameGround(
  { existing }: ResolvedNetwork,
  { existingPort }: ResolvedEndpoint,
  { ports, endpointPort }: { ports: Port[]; endpointPort?: Port },
): Problem[] {
  const first = ports.find((each) => roleOf(each) === "machine") ?? endpointPort;
  const moved = (path: string[], id: string): Problem =>
    error("field-immutable", `${fieldName(path)} now names something other than what the cluster uses.`, {
      hint: `Name it by its id, ${id}.`,
      path,
    });
  if (existing && first && first.network_id !== existing.network.id)
    return [moved(["spec", "network", "existing"], first.network_id)];
  if (!existingPort || !endpointPort || existingPort.id === endpointPort.id) return [];
  return [moved(["spec", "endpoint", "existingPort"], endpointPort.id)];
}

/** OVN's balancer has a port of its own, and the old port of either kind goes only once the new one is made. */
export function checkAddressHandover(
  { address, provider }: ResolvedEndpoint,
  { endpointPort, balancer }: { endpointPort?: Port; balancer?: LoadBalancer },
): Problem[] {
  if (!address || !endpointPort || !addressesOf(endpointPort).includes(address)) return [];
  if (isOVN(provider) === isOVN(balancer?.provider ?? "")) return [];
  const message = `The endpoint cannot keep ${address} through a change to or from Octavia's OVN provider.`;
  const hint = "The cluster has no machines yet, so destroy it and apply again; or choose another address.";
  return [error("field-immutable", message, { hint, path: ["spec", "endpoint", "fixedIP"] })];
}
