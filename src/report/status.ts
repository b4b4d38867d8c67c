import type { ClusterSummary, EndpointStatus, MachineStatus, Status } from "../cluster/results.ts";
import { ageText } from "./backups.ts";
import { printable } from "./printable.ts";
import { columns, indented, type Paint, paragraphs, table } from "./style.ts";
import { healthOf, spelt } from "./words.ts";

export function statusText(untrusted: Status, paint: Paint): string {
  const status = printable(untrusted);
  const health = (healthy: boolean): string => (healthy ? paint("green", "healthy") : paint("red", "not healthy"));
  const addons = status.addons.map(({ name, healthy, detail }) => [name, health(healthy), healthy ? "" : detail]);
  return paragraphs(
    [`${paint("bold", status.name)} is ${health(status.healthy)}.`],
    columns(factsOf(status).map(([name, value]) => [paint("dim", name), value])),
    machinesText(status.machines, paint),
    addons.length > 0 ? table(["Add-on", "Health", ""], addons, paint) : [],
  );
}

export function factsOf(status: Status): [name: string, value: string][] {
  const { endpoint, network, loadBalancer, bastion, credentialOwner, protect, machines } = status;
  const [expiry] = machines.flatMap((machine) => machine.certificatesExpire ?? []).sort();
  const facts = {
    Endpoint: endpointText(endpoint),
    Network: network && `${network.name} (${network.subnets.map(({ cidr }) => cidr).join(", ")})`,
    "Load balancer": loadBalancer && `${loadBalancer.name} (${loadBalancer.provider}), ${loadBalancer.state}`,
    Bastion: bastion && (bastion.address ?? bastion.name),
    Certificates: expiry && `expire on ${expiry.slice(0, 10)}`,
    Credential: credentialOwner && `belongs to ${credentialOwner}`,
    Backup: status.lastBackup ? `${ageText(status.lastBackup.age)} old` : "none in this store",
    Protected: protect && "destroy is refused",
  };
  return Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []));
}

export function endpointText({ url, type, privateIP }: EndpointStatus): string {
  return `${url ?? "no address yet"} (${spelt(type)}${privateIP ? ` at ${privateIP}` : ""})`;
}

export const MACHINE_HEAD = ["Machine", "Zone", "Address", "Version", "Server", "Node", "etcd"];

export function machineCells({ name, zone, address, version, state, node, etcd }: MachineStatus): string[] {
  return [name, zone, address, version, state, node, etcd].map((cell) => cell || "-");
}

/** A table, with each fault under its machine. */
function machinesText(machines: readonly MachineStatus[], paint: Paint): string[] {
  const colours = { healthy: "green", unhealthy: "red", unknown: "yellow" } as const;
  const rows = machines.map((machine) =>
    machineCells(machine).map((cell, index) => (index === 0 ? paint(colours[healthOf(machine)], cell) : cell)),
  );
  const [head = "", ...lines] = table(MACHINE_HEAD, rows, paint);
  const faults = machines.map(({ fault }) => indented(fault ? [paint("red", fault)] : []));
  return lines.length > 0 ? [head, ...lines.flatMap((line, index) => [line, ...(faults[index] ?? [])])] : [];
}

export function clustersText(clusters: readonly ClusterSummary[], paint: Paint): string {
  const rows = printable(clusters).map((cluster) => {
    const remarks = [
      cluster.protect && "protected",
      !cluster.initialised && "not initialised",
      !cluster.inStore && "keys not in this store",
    ];
    const { name, version, controlPlane, workers, id } = cluster;
    return [name, version ?? "-", `${controlPlane}`, `${workers}`, id, remarks.filter(Boolean).join(", ")];
  });
  return table(["Cluster", "Version", "Control plane", "Workers", "ID", ""], rows, paint).join("\n");
}
