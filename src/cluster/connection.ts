// The way from Davit to a running cluster.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { hostPort } from "../base/addresses.ts";
import { DAY } from "../base/clock.ts";
import { Secret } from "../base/secret.ts";
import { readText } from "../base/text.ts";
import { bastionName } from "../blueprint/names.ts";
import { issueClientCertificate } from "../bootstrap/certificates.ts";
import { bundleOf } from "../bootstrap/trust.ts";
import { firstHostKey } from "../bootstrap/user-data.ts";
import { connectKubernetes, type Kubernetes } from "../kubernetes/connect.ts";
import { connectEtcd, type Etcd } from "../kubernetes/etcd.ts";
import { proxyFor } from "../net/proxy.ts";
import type { Route } from "../net/route.ts";
import { META } from "../resources/marker.ts";
import { addressesOf } from "../resources/port.ts";
import type { ClusterSource } from "../spec/source.ts";
import type { ClusterRecord } from "../store/record.ts";
import type { CloudResources } from "./cloud-resources.ts";
import type { Context } from "./context.ts";
import { requireDirectory } from "./local-files.ts";
import type { EndpointStatus } from "./results.ts";

export interface ClusterConnection {
  kubernetes: Kubernetes;
  etcd: Etcd;
  /** The URL that Davit dials, and how. */
  server: string;
  route: Route;
  etcdClient: { certificate: string; key: Secret };
}

/** What it takes to find the way to a cluster. */
interface Destination {
  source: ClusterSource;
  record: ClusterRecord;
  cloud: CloudResources;
}

/** With no record, it tells what the cloud alone shows. */
export function endpointOf(cloud: CloudResources, record?: Pick<ClusterRecord, "cluster" | "pinned">): EndpointStatus {
  const { endpointPort, floatingIP: own, balancer } = cloud;
  const guess = balancer ? "loadBalancer" : !endpointPort ? "external" : endpointPort.device_id ? "node" : "vip";
  const {
    type = guess,
    host,
    port = balancer?.parts?.listener?.protocol_port ?? 6443,
    existingPort,
  } = record?.cluster.spec.endpoint ?? {};
  const privateIP = (endpointPort && addressesOf(endpointPort)[0]) ?? record?.pinned.endpointIP ?? null;
  // A floating IP that came with the user's port is in no listing of ours.
  const floatingIP = own?.name ?? (existingPort ? record?.pinned.floatingIP : undefined) ?? null;
  const address = host ?? floatingIP ?? (record?.pinned.hasFloatingIP ? null : privateIP);
  return {
    type,
    privateIP,
    floatingIP,
    portID: endpointPort?.id ?? null,
    url: address && `https://${hostPort(address, port)}`,
  };
}

/** Undefined while the endpoint or the bastion has no address. Nothing is dialled yet. */
export async function connectCluster(context: Context, where: Destination): Promise<ClusterConnection | undefined> {
  const { source, record, cloud } = where;
  const { spec } = source.cluster;
  const { privateIP, floatingIP } = endpointOf(cloud, record);
  const direct = record.pinned.hasFloatingIP ? floatingIP : privateIP;
  const host = spec.endpoint.type === "external" ? spec.endpoint.host : spec.bastion ? privateIP : direct;
  const server = host && `https://${hostPort(host, spec.endpoint.port)}`;
  const route = server && (await findRoute(context, where, server));
  if (!server || !route) return undefined;

  const { clock, signal, options } = context;
  const { ca, etcdCA } = record.keys;
  const [admin, etcd] = await Promise.all([
    // This group needs no role binding, so it works while init is still running.
    issueClientCertificate(ca, { user: "davit", groups: ["system:masters"], ttl: 2 * DAY }, clock),
    issueClientCertificate(etcdCA, { user: "davit", groups: [], ttl: 2 * DAY }, clock),
  ]);
  const kubernetes = connectKubernetes({
    server,
    route,
    // Every API server has this name, whatever has become of the floating IP since it booted.
    serverName: "kubernetes",
    ca: bundleOf(record.keys),
    certificate: admin.public,
    key: admin.private,
    allowHost: options.http?.allowHost,
    clock,
    signal,
    beforeWrite: context.heartbeat,
  });
  context.defer(() => kubernetes.close());
  const etcdClient = { certificate: etcd.public, key: etcd.private };
  const etcdAccess = { ca: bundleOf(record.keys, "etcdCA"), ...etcdClient };
  return { kubernetes, server, route, etcdClient, etcd: connectEtcd(kubernetes, etcdAccess) };
}

/** Undefined while the bastion has no address. */
export async function findRoute(context: Context, where: Destination, url: string): Promise<Route | undefined> {
  const proxyTo = (target: string): string | undefined =>
    context.os.config.clusterProxy ?? proxyFor(new URL(target), context.env);
  if (!where.source.cluster.spec.bastion) return { proxy: proxyTo(url) };
  const bastion = await loadBastion(context, where);
  return bastion && { bastion, proxy: proxyTo(`https://${hostPort(bastion.host, bastion.port)}`) };
}

export function bastionAddress({ bastionIP, ports }: CloudResources, clusterName: string): string | undefined {
  const own = ports.find(({ name }) => name === bastionName(clusterName));
  return bastionIP?.name ?? (own && addressesOf(own)[0]);
}

/** A bastion of 0.1.0 has none. */
export function bastionLabel({ servers }: CloudResources, clusterName: string): string | undefined {
  return servers.find(({ name }) => name === bastionName(clusterName))?.metadata[META.token];
}

function ownBastionKey({ name, keys, bastion: pinned }: ClusterRecord, cloud: CloudResources): string {
  // The cloud's pin outlives a store that was put back, whose record would trust the key in the user data again.
  const inCloud = cloud.servers.find((each) => each.name === bastionName(name))?.metadata[META.hostKey];
  if (inCloud) return inCloud;
  const label = bastionLabel(cloud, name);
  if (label && label !== pinned?.label) return firstHostKey(keys, label).public;
  return pinned?.hostKey ?? keys.bastionHost.public;
}

async function loadBastion(context: Context, { source, record, cloud }: Destination): Promise<Route["bastion"]> {
  const { host, port = 22, user = "", hostKey = "", privateKeyFile } = source.cluster.spec.bastion ?? {};
  if (!host) {
    const address = record.pinned.externalNetworkID ? cloud.bastionIP?.name : bastionAddress(cloud, record.name);
    return address
      ? {
          host: address,
          port: 22,
          user: "davit",
          hostKey: ownBastionKey(record, cloud),
          privateKey: record.keys.ssh.private,
        }
      : undefined;
  }
  const { env, options } = context;
  const directory = requireDirectory(
    { directory: source.directory, env, options },
    "an SSH key or agent for its bastion",
  );
  const keyFile = privateKeyFile && resolve(directory, privateKeyFile.replace(/^~(?=\/)/, env.HOME ?? "~"));
  // A person's own key is not in the record, and the checkout that held it may be gone.
  const hasKey = keyFile && (!source.contents || existsSync(keyFile));
  return {
    host,
    port,
    user,
    hostKey,
    ...(hasKey ? { privateKey: new Secret(await readText(keyFile)) } : { agent: env.SSH_AUTH_SOCK }),
  };
}
