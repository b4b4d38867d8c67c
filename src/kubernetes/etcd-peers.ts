import { lines } from "../base/stream.ts";
import type { Gateway } from "./etcd-gateway.ts";

const ACTIVE_PEER = /^etcd_network_active_peers\{.*Remote="([0-9a-f]+)".*\} [1-9]/;

/** The ids of the members that this one is connected to. etcd judges a change of members by the same measure. */
export async function listActivePeers(gateway: Gateway): Promise<Set<string>> {
  const ids = new Set<string>();
  for await (const line of lines(await gateway.metrics())) {
    const hex = ACTIVE_PEER.exec(line)?.[1];
    if (hex) ids.add(BigInt(`0x${hex}`).toString());
  }
  return ids;
}
