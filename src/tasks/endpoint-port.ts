// With the endpoint type `node`, the endpoint is the control-plane machine's own port. A restore moves it.

import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { failure } from "../base/problems.ts";
import { listResources } from "../cluster/cloud-resources.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import { persist } from "../engine/writes.ts";
import type { Port } from "../openstack/neutron.ts";
import { borrowedPort } from "../resources/borrowed.ts";
import { port } from "../resources/port.ts";
import type { Instance } from "../resources/server.ts";

/** Takes the port off the server, if that has it. The port keeps its address, its MAC and its floating IP. */
export async function detachEndpoint(cluster: LockedCluster, { id, name }: Instance): Promise<void> {
  const { context, engine } = cluster;
  const findHeld = async (): Promise<Port | undefined> => {
    const live = await findSharedPort(cluster);
    return live?.device_id === id ? live : undefined;
  };
  if (!(await findHeld())) return;
  await context.timeline.span({ title: `detach the endpoint's port from ${name}` }, async () => {
    await persist(engine, async () => {
      const held = await findHeld();
      if (held) await context.os.nova.servers.detachPort(id, held.id);
    });
    if (await poll(context, { every: SECOND, timeout: 5 * MINUTE }, async () => !(await findHeld()))) return;
    throw failure("server-busy", `Nova does not detach the endpoint's port from ${name}.`, {
      hint: `Ask the cloud's operator why. If you do not need the data on ${name}, delete that server and restore again.`,
    });
  });
}

/** Gives the server the port, if no other has it. */
export function attachEndpoint(cluster: LockedCluster, { id }: Instance): Promise<void> {
  return persist(cluster.engine, async () => {
    const live = await findSharedPort(cluster);
    if (live && !live.device_id) await cluster.context.os.nova.servers.attachPort(id, live.id);
  });
}

async function findSharedPort({ desired, engine: { cache } }: LockedCluster): Promise<Port | undefined> {
  if (desired.resolved.spec.endpoint.type !== "node") return undefined;
  await Promise.all([cache.poll(port), cache.poll(borrowedPort)]);
  return (await listResources(cache)).endpointPort;
}
