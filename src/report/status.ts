import type { ClusterSummary, EndpointStatus, MachineStatus, Status } from "../cluster/results.ts";
import { ageText } from "./backups.ts";
import { type Finding, findingsOf, verdictOf } from "./findings.ts";
import { printable } from "./printable.ts";
import { columns, indented, type Paint, paragraphs, table } from "./style.ts";
import { healthOf, placeOf, spelt } from "./words.ts";

export function statusText(untrusted: Status, paint: Paint, now: number): string {
  const status = printable(untrusted);
  const health = (healthy: boolean): string => (healthy ? paint("green", "healthy") : paint("red", "not healthy"));
  const addons = status.addons.map(({ name, healthy }) => [name, health(healthy)]);
  return paragraphs(
    [`${paint("bold", status.name)} is ${paint(status.healthy ? "green" : "red", verdictOf(status))}.`],
    findingsOf(status).flatMap((finding) => findingText(finding, paint)),
    columns(statusFacts(status).map(([name, value]) => [paint("dim", name), value])),
    machinesText(status.machines, paint, now),
    addons.length > 0 ? table(["Add-on", "Health"], addons, paint) : [],
  );
}

function findingText({ severity, message, hint, code, ...place }: Finding, paint: Paint): string[] {
  const [first, ...rest] = message.split("\n");
  const aside = [code && `[${code}]`, placeOf(place)].filter(Boolean).join(" ");
  const head = `${paint(severity === "error" ? "red" : "yellow", `! ${first}`)} ${paint("dim", aside)}`.trimEnd();
  return [head, ...indented([...rest, hint].filter(Boolean))];
}

export function statusFacts(status: Status): [name: string, value: string][] {
  const { endpoint, network, loadBalancer, bastion, credentialOwner, protect, machines } = status;
  const [expiry] = machines.flatMap((machine) => machine.certificatesExpire ?? []).sort();
  const renewed = status.authoritiesExpire && `renew themselves until ${status.authoritiesExpire.slice(0, 10)}`;
  const facts = {
    Endpoint: endpointText(endpoint),
    Network: network && `${network.name} (${network.subnets.map(({ cidr }) => cidr).join(", ")})`,
    "Load balancer":
      loadBalancer && `${loadBalancer.name} (${loadBalancer.provider}), ${loadBalancer.state ?? "missing"}`,
    Bastion: bastion && (bastion.address ?? bastion.name),
    Certificates: expiry ? `expire on ${expiry.slice(0, 10)}` : renewed,
    Credential: credentialOwner && `belongs to ${credentialOwner}`,
    Backup: status.lastBackup ? `${ageText(status.lastBackup.age)} old` : "none in this store",
    Protected: protect && "destroy is refused",
  };
  return Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []));
}

export function endpointText({ url, type, privateIP }: EndpointStatus): string {
  return `${url ?? "no address yet"} (${spelt(type)}${privateIP ? ` at ${privateIP}` : ""})`;
}

export const MACHINE_HEAD = [
  "Machine",
  "Zone",
  "Address",
  "Version",
  "Server",
  "Node",
  "etcd",
  "Flavor",
  "Image",
  "Age",
];

export function machineCells(machine: MachineStatus, now: number): string[] {
  const { name, zone, address, version, state, node, etcd, flavor, image, created } = machine;
  const age = created && ageText(now - Date.parse(created));
  return [name, zone, address, version, state, node, etcd, flavor, image, age].map((cell) => cell || "-");
}

function machinesText(machines: readonly MachineStatus[], paint: Paint, now: number): string[] {
  const colours = { healthy: "green", unhealthy: "red", unknown: "yellow" } as const;
  const rows = machines.map((machine) =>
    machineCells(machine, now).map((cell, index) => (index === 0 ? paint(colours[healthOf(machine)], cell) : cell)),
  );
  return rows.length > 0 ? table(MACHINE_HEAD, rows, paint) : [];
}

export function clustersText(clusters: readonly ClusterSummary[], paint: Paint): string {
  const rows = printable(clusters).map((cluster) => {
    const remarks = [
      cluster.halfDestroyed && "half destroyed",
      cluster.protect && "protected",
      !cluster.initialised && "not initialised",
      !cluster.inStore && "keys not in this store",
    ];
    const { name, version, controlPlane, workers, id } = cluster;
    return [name, version ?? "-", `${controlPlane}`, `${workers}`, id, remarks.filter(Boolean).join(", ")];
  });
  return table(["Cluster", "Version", "Control plane", "Workers", "ID", ""], rows, paint).join("\n");
}
