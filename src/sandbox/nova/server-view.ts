import { groupBy } from "../../base/node20.ts";
import { versionOf } from "../addresses.ts";
import { byId, shown } from "../cloud.ts";
import type { Call } from "../http/api.ts";
import { hexId } from "../ids.ts";
import type { Port } from "../neutron/records.ts";
import type { Server } from "./records.ts";
import { minor } from "./versions.ts";

const INTRODUCED = { locked: 9, description: 19, tags: 26, server_groups: 71, "OS-EXT-SRV-ATTR:hostname": 90 };
const VM_STATES: Record<string, string> = {
  BUILD: "building",
  SHUTOFF: "stopped",
  SOFT_DELETED: "soft-delete",
  MIGRATING: "active",
};

/** Prepares what a whole list needs once, and gives the function that shows each of its servers. */
export function serverViewer(call: Call): (server: Server) => object {
  const { state } = call;
  const version = minor(call);
  const ports = groupBy(
    state.ports.filter((port) => port.device_id),
    (port) => port.device_id,
  );
  const volumes = groupBy(state.volumes, (volume) => volume.attachments[0]?.server_id ?? null);
  return (server) => {
    const { id, name, extra_specs = {}, ...size } = server.flavor;
    const own = ports.get(server.id) ?? [];
    const view: Record<string, unknown> = {
      ...shown(server),
      flavor: version >= 47 ? { ...size, original_name: name, ephemeral: 0, swap: 0, extra_specs } : { id },
      hostId: server.hidden.host ? hexId(server.tenant_id + server.hidden.host) : "",
      addresses: server.status === "BUILD" ? {} : addresses(call, own),
      server_groups: call.params.id
        ? [server.hidden.group].filter((group) => byId(state.serverGroups, group))
        : undefined,
      // A listing takes faults from one cell's database, and a server that found no host is in another's.
      fault: server.status === "ERROR" && (call.params.id || server.hidden.host) ? server.fault : undefined,
      "OS-EXT-STS:vm_state": VM_STATES[server.status] ?? server.status.toLowerCase(),
      "OS-EXT-STS:power_state": { ACTIVE: 1, MIGRATING: 1, SHUTOFF: 4 }[server.status] ?? 0,
      "os-extended-volumes:volumes_attached": (volumes.get(server.id) ?? []).map((volume) => ({
        id: volume.id,
        ...(version >= 3 && volume.hidden),
      })),
    };
    for (const [field, since] of Object.entries(INTRODUCED)) if (version < since) view[field] = undefined;
    return view;
  };
}

/** Nova promises no order among networks, so they come in that of their ports' random ids. */
function addresses({ state }: Call, ports: Port[]): object {
  const byNetwork = new Map<string, object[]>();
  for (const port of ports.toSorted((a, b) => (a.id < b.id ? -1 : 1))) {
    const entry = (addr: string, type: string): object => ({
      version: versionOf(addr),
      addr,
      "OS-EXT-IPS:type": type,
      "OS-EXT-IPS-MAC:mac_addr": port.mac_address,
    });
    const name = byId(state.networks, port.network_id)?.name ?? "";
    byNetwork.set(name, [
      ...(byNetwork.get(name) ?? []),
      ...port.fixed_ips.map(({ ip_address }) => entry(ip_address, "fixed")),
      ...state.floatingIPs
        .filter(({ port_id }) => port_id === port.id)
        .map((ip) => entry(ip.floating_ip_address, "floating")),
    ]);
  }
  return Object.fromEntries(byNetwork);
}
