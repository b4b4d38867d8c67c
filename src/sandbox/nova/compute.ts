// What Nova's scheduler and compute hosts do after the API has accepted a request.
import { deleteVolume } from "../cinder.ts";
import { byId, type Cloud, count, microTime, zuluTime } from "../cloud.ts";
import { asAdmin, revise } from "../neutron/kind.ts";
import { ports } from "../neutron/ports.ts";
import type { Port } from "../neutron/records.ts";
import type { Job, State, Volume } from "../state.ts";
import { membersOf } from "./groups.ts";
import type { Server, ServerGroup } from "./records.ts";

/** The least busy host that the zone and the group's hard policy allow. */
export function chooseHost(
  state: State,
  zone: string | undefined,
  group: ServerGroup | undefined,
): State["hosts"][number] | undefined {
  const peers = group ? membersOf(state, group).filter(({ hidden }) => hidden.host !== null) : [];
  const on = (servers: Server[], host: string): number => count(servers, ({ hidden }) => hidden.host === host);
  const allows = (host: string): boolean => {
    if (group?.policy === "anti-affinity") return on(peers, host) < (group.rules.max_server_per_host ?? 1);
    return group?.policy !== "affinity" || on(peers, host) === peers.length;
  };
  const liking = group?.policy === "soft-affinity" ? -1 : 1;
  return state.hosts
    .filter((host) => host.zone === (zone ?? host.zone) && allows(host.name))
    .map((host) => ({ host, peers: liking * on(peers, host.name), load: on(state.servers, host.name) }))
    .sort((a, b) => a.peers - b.peers || a.load - b.load)[0]?.host;
}

export const portsOf = (state: State, server: Server): Port[] =>
  state.ports.filter((port) => port.device_id === server.id);

const volumesOf = (state: State, server: Server): Volume[] =>
  state.volumes.filter((volume) => volume.attachments.some(({ server_id }) => server_id === server.id));

export function finishServerJob(cloud: Cloud, job: Job): void {
  const { state } = cloud;
  const server = byId(state.servers, job.id);
  if (!server) return;
  const now = cloud.now();
  const become = (status: string): void => {
    Object.assign(server, { status, updated: zuluTime(now), "OS-EXT-STS:task_state": null });
    for (const port of portsOf(state, server)) revise(cloud, port, { status: status === "ACTIVE" ? "ACTIVE" : "DOWN" });
  };
  switch (job.action) {
    case "server.boot":
      server["OS-SRV-USG:launched_at"] = microTime(now);
      server.hidden.launched = now;
      server.hidden.started = now;
      for (const volume of volumesOf(state, server)) volume.status = "in-use";
      become("ACTIVE");
      break;
    case "server.start":
      server.hidden.started = now;
      become("ACTIVE");
      break;
    case "server.stop":
      become("SHUTOFF");
      break;
    case "server.detach":
      releasePorts(cloud, server, job.port);
      break;
    case "server.fail":
      server.fault = { code: 500, message: job.message ?? "", created: zuluTime(now) };
      if (job.detachPorts) releasePorts(cloud, server);
      become("ERROR");
      break;
    default:
      if (cloud.profile.softDelete && !job.force && server.hidden.launched !== null) become("SOFT_DELETED");
      else destroy(cloud, server);
  }
}

/** Ports that were made beforehand outlive the server. */
function releasePorts(cloud: Cloud, server: Server, only?: string): void {
  for (const port of portsOf(cloud.state, server).filter(({ id }) => id === (only ?? id))) {
    const trunked = cloud.state.trunks.some(({ port_id }) => port_id === port.id);
    if (server.hidden.own_ports.includes(port.id) && !trunked) ports.remove(asAdmin(cloud, server.tenant_id), port);
    else revise(cloud, port, { device_id: "", device_owner: "", status: "DOWN" });
  }
}

function destroy(cloud: Cloud, server: Server): void {
  releasePorts(cloud, server);
  for (const volume of volumesOf(cloud.state, server)) {
    Object.assign(volume, { status: "available", attachments: [] });
    if (volume.hidden.delete_on_termination && !volume.hidden.snapshots?.length) deleteVolume(cloud, volume);
  }
  const index = cloud.state.servers.indexOf(server);
  const remains = { ...server, status: "DELETED", updated: zuluTime(cloud.now()), "OS-EXT-STS:task_state": null };
  cloud.state.servers.splice(index, 1);
  cloud.state.deletedServers.push({ index, server: { ...remains, hidden: { ...server.hidden, user_data: null } } });
}
