// A cluster as the add-ons need to know it.

import type { Resolved, ResolvedNetwork } from "../blueprint/resolved.ts";
import { lastRestorer } from "../blueprint/restorer.ts";
import type { CloudResources } from "../cluster/cloud-resources.ts";
import { endpointOf } from "../cluster/connection.ts";
import type { Context } from "../cluster/context.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import type { ClusterRecord } from "../store/record.ts";
import type { AddonContext, ClusterView } from "./context.ts";

export function clusterView(
  { os, clock }: Context,
  record: ClusterRecord,
  resolved: ResolvedNetwork,
  cloud: CloudResources,
): ClusterView {
  const { spec } = record.cluster;
  const { network, subnets } = resolved.existing ?? cloud;
  const { privateIP, url } = endpointOf(cloud, record);
  return {
    os,
    clock,
    record,
    spec,
    network: {
      id: network?.id ?? "",
      name: network?.name ?? "",
      shared: resolved.shared,
      mtu: network?.mtu ?? 0,
      subnets: subnets.map(({ id, cidr }) => ({ id, cidr })),
    },
    externalNetworkID: record.pinned.externalNetworkID,
    endpoint: {
      privateHost: privateIP ?? spec.endpoint.host ?? "",
      url: url ?? "",
      port: spec.endpoint.port,
      provider: cloud.balancer?.provider,
    },
  };
}

const READ_ONLY = { saveRecord: () => Promise.reject(new Error("A plan may not write the record")), onWait() {} };

export function addonContext(
  context: Context,
  { record, resolved }: { record: ClusterRecord; resolved: Resolved },
  cloud: CloudResources,
  kubernetes: Kubernetes,
  { saveRecord, onWait }: Pick<AddonContext, "saveRecord" | "onWait"> = READ_ONLY,
): AddonContext {
  const { options, env, signal, heartbeat } = context;
  return {
    ...clusterView(context, record, resolved.network, cloud),
    resolved,
    restorer: lastRestorer(cloud.servers)?.id,
    kubernetes,
    saveRecord,
    options,
    env,
    signal,
    heartbeat,
    onWait,
  };
}
