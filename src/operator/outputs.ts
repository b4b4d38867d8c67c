// What other units read: a kubeconfig, and the cluster's addresses and ids.

import { familyOf } from "../base/addresses.ts";
import { DAY } from "../base/clock.ts";
import { sha256 } from "../base/sha256.ts";
import { bundleOf, clientAuthority } from "../bootstrap/trust.ts";
import type { Options } from "../cluster/options.ts";
import type { Topology } from "../cluster/results.ts";
import { toBase64 } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { kubeconfig } from "../lifecycle/kubeconfig.ts";
import { readRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { GROUP, type Named } from "./names.ts";
import type { ClusterObject } from "./object.ts";
import { type OwnedName, readOwned, removeOwned, writeOwned } from "./owned.ts";

const LIFETIME = 14 * DAY;
const EXPIRES = `${GROUP}/expires`;
const CHECKSUM = `${GROUP}/checksum`;
/** Makes Flux act on a change at once. */
const labels = { "reconcile.fluxcd.io/watch": "Enabled" };

const kubeconfigOf = ({ namespace, name }: Named): OwnedName => ({
  resource: "secrets",
  namespace,
  name: `${name}-kubeconfig`,
});
const outputsOf = ({ namespace, name }: Named): OwnedName => ({
  resource: "configmaps",
  namespace,
  name: `${name}-outputs`,
});

/** The keys are names of shell variables, as Flux's `substituteFrom` needs. What a cluster lacks is empty. */
function outputValues(name: string, id: string, topology: Topology): Record<string, string> {
  const { endpoint, network, router, externalNetwork, loadBalancer, serverGroups } = topology;
  const subnet = (family: number): string | null | undefined =>
    network?.subnets.find(({ cidr }) => familyOf(cidr) === family)?.id;
  const groups = serverGroups.flatMap((group) =>
    group.pools.map((pool) => [`server_group_id_${pool.replace(/\W/g, "_")}`, group.id]),
  );
  const values = {
    cluster_name: name,
    cluster_id: id,
    endpoint_url: endpoint.url,
    vip_address: endpoint.privateIP,
    vip_port_id: endpoint.portID,
    floating_ip: endpoint.floatingIP,
    network_id: network?.id,
    subnet_id: subnet(4),
    ipv6_subnet_id: subnet(6),
    router_id: router?.id,
    external_network_id: externalNetwork?.id,
    load_balancer_id: loadBalancer?.id,
  };
  return Object.fromEntries([...Object.entries(values), ...groups].map(([key, value]) => [key, value ?? ""]));
}

export function publishOutputs(object: ClusterObject, topology: Topology): Promise<void> {
  return writeOwned(object, outputsOf(object), {
    labels,
    data: outputValues(object.name, object.status.id ?? "", topology),
  });
}

/** Renews it halfway through its life, and when it was changed, leads elsewhere or has other authorities. Returns when that is next due. */
export async function publishKubeconfig(object: ClusterObject, options: Options & { state: Store }): Promise<number> {
  const { api, name, status } = object;
  const { keys } = (await readRecord(options.state, status.id ?? "")) ?? {};
  const authorities = keys?.epoch ? [bundleOf(keys), clientAuthority(keys).public] : [];
  const facts = [status.id, status.endpoint?.url, options.connection?.config.clusterProxy, ...authorities];
  const checksum = (value = ""): string => sha256(JSON.stringify([value, facts]));
  const dueAt = (expires = ""): number => Date.parse(expires) - LIFETIME / 2;

  const found = await readOwned(api, kubeconfigOf(object));
  const noted = found?.metadata.annotations ?? {};
  if (noted[CHECKSUM] === checksum(found?.data?.value) && dueAt(noted[EXPIRES]) > api.clock.now())
    return dueAt(noted[EXPIRES]);

  const { kubeconfig: text, expires } = await kubeconfig(name, { ...options, ttl: LIFETIME });
  const value = toBase64(text.reveal());
  await writeOwned(object, kubeconfigOf(object), {
    labels,
    data: { value },
    annotations: { [EXPIRES]: expires, [CHECKSUM]: checksum(value) },
  });
  object.recordEvent("KubeconfigIssued", `The Secret ${name}-kubeconfig is valid until ${expires}.`);
  return dueAt(expires);
}

export async function removeOutputs(api: Kubernetes, object: Named): Promise<void> {
  await removeOwned(api, kubeconfigOf(object));
  await removeOwned(api, outputsOf(object));
}
