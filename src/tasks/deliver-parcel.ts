// A machine that starts a cluster has no API to ask for its parcel, so Davit sends it through the endpoint.

import { clusterFacts } from "../blueprint/machines.ts";
import { issueDeliveryIdentity, RECEIVER_NAME } from "../bootstrap/delivery.ts";
import { isUnique } from "../bootstrap/labels.ts";
import { machineFiles, packParcel } from "../bootstrap/parcel.ts";
import type { NodeFile } from "../bootstrap/text.ts";
import type { ClusterConnection } from "../cluster/connection.ts";
import type { Desired } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import { sendFile } from "../kubernetes/receiver.ts";
import { Transport } from "../kubernetes/transport.ts";
import { META } from "../resources/marker.ts";

export function labelOf({ standing }: ObservedMachine): string | undefined {
  return standing?.server.metadata[META.token];
}

export function parcelOf({ resolved, record }: Desired, { machine, addresses }: ObservedMachine): NodeFile[] {
  const pool = resolved.pools.find(({ name }) => name === machine.pool);
  if (!pool) return [];
  const { endpointIP = resolved.spec.endpoint.host ?? "", floatingIP } = record.pinned;
  // No secret file depends on the task, the label or the volumes.
  const facts = { name: machine.name, pool, addresses, task: "join" as const, tokenLabel: "", volumes: [] };
  return machineFiles(clusterFacts(resolved, endpointIP, floatingIP), facts).parcel;
}

/** Takes the delivery as far as it can go now. True once the machine has been seen to take all of it. */
export type Deliver = () => Promise<boolean>;

/**
 * Once the machine runs pods, they can read its certificate in the user data and pose as it. So it does not go on until
 * the record says that its parcel is never to be sent again, and Davit has then sent the release, which is no secret.
 */
export async function prepareDelivery(
  cluster: LockedCluster,
  { server, route }: ClusterConnection,
  founder: string | undefined,
): Promise<Deliver> {
  const { context, desired, lease } = cluster;
  const { record } = desired;
  const seen = cluster.state.machines.find(({ machine }) => machine.name === founder);
  const label = seen && labelOf(seen);
  if (!seen || !label || !isUnique(label)) return async () => true;

  const sender = await issueDeliveryIdentity(record.keys, label, "sender");
  const tls = { serverName: RECEIVER_NAME, ca: sender.authority, certificate: sender.public, key: sender.private };
  const transport = new Transport(
    { server, route, allowHost: context.options.http?.allowHost, ...tls },
    context.signal ?? new AbortController().signal,
  );
  context.defer(() => transport.close());
  const parcel = packParcel(parcelOf(desired, seen));
  async function send(name: string, data: Buffer): Promise<boolean> {
    await lease.keep();
    return sendFile(transport, name, data, context.signal);
  }

  return async () => {
    if (record.deliveredTo !== label) {
      if (!(await send("parcel", parcel))) return false;
      record.deliveredTo = label;
      await cluster.saveRecord();
    }
    if (cluster.released !== label && (await send("release", Buffer.from("go on\n")))) cluster.released = label;
    return cluster.released === label;
  };
}
