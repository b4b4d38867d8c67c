// The adopted cluster's file: what the objects say, corrected by what the cloud and the cluster show.

import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { makeFolder, writeWhole } from "../base/files.ts";
import { failure } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import type { Context } from "../cluster/context.ts";
import { contentKey } from "../cluster/pools.ts";
import { importCluster } from "../interop/import.ts";
import { readCluster } from "../interop/read.ts";
import type { Spec } from "../spec/cluster.ts";
import { clusterFromData } from "../spec/load.ts";
import type { MachineSettings } from "../spec/machine.ts";
import { CONTROL_PLANE, poolsOf } from "../spec/pools.ts";
import type { ClusterSource } from "../spec/source.ts";
import { borrowsPort } from "./holdings.ts";
import type { AdoptionInventory } from "./inventory.ts";
import { type Management, readSecretKey } from "./management.ts";
import type { Running } from "./running.ts";

const EXTERNAL = { "cloud-provider": "external" };

/** The endpoint alone, which it takes to reach the cluster. */
export function withEndpoint(source: ClusterSource, found: AdoptionInventory): ClusterSource {
  const { type, host, address, floatingIP, ownsFloatingIP, balancer, port } = found.endpoint;
  const cluster = structuredClone(source.cluster);
  const { endpoint } = cluster.spec;
  if (type === "external") return source;
  endpoint.type = type;
  endpoint.floatingIP = floatingIP ? ownsFloatingIP || floatingIP.name : false;
  endpoint.host = [address, floatingIP?.name].includes(host) ? undefined : host;
  if (borrowsPort(found)) Object.assign(endpoint, { existingPort: port?.id, fixedIP: undefined });
  // The provider falls back to the cloud's default.
  endpoint.loadBalancer.provider &&= balancer?.live.provider;
  if (balancer) {
    // It adds the router's addresses, from which the nodes call the floating IP. Under OVN it enforces none.
    const allowed = balancer.listener.allowed_cidrs;
    const own = found.subnets.map(({ cidr }) => cidr);
    endpoint.allowedCIDRs = allowed.length > 0 ? allowed.filter((cidr) => !own.includes(cidr)) : undefined;
  }
  return { ...source, cluster };
}

/** Its `contents` are those of the Secrets that the machines' files came from, which now come from files beside `path`. */
export async function deriveSource(
  management: Management,
  converted: ClusterSource,
  { found, running, path }: { found: AdoptionInventory; running: Running; path: string },
): Promise<ClusterSource> {
  const cluster = structuredClone(converted.cluster);
  const { spec } = cluster;
  const { kubeadmConfig: _, cloudName, ...settings } = running;
  Object.assign(spec.kubernetes, Object.fromEntries(Object.entries(settings).filter(([, value]) => value)));
  if (cloudName) spec.addons.controller.extraArgs = { "cluster-name": cloudName };
  leaveCloudController(spec);
  keepFirewall(spec, found);
  const zones = new Set(found.machines.flatMap(({ pool, zone }) => (pool === CONTROL_PLANE && zone ? [zone] : [])));
  // Given none, Cluster API spreads the control plane over the cloud's zones.
  if (!poolsOf(spec)[0]?.zones?.length && zones.size > 0) spec.controlPlane.zones = [...zones].sort();
  const contents = await takeContents(management, spec, `${basename(path).replace(/\.ya?ml$/, "")}.files`);
  const checked = clusterFromData(JSON.parse(JSON.stringify(cluster)), { locate: converted.locate });
  return { ...checked, problems: converted.problems, directory: dirname(resolve(path)), contents };
}

function settingsOf({ machineDefaults, controlPlane, workers }: Spec): MachineSettings[] {
  return [machineDefaults, controlPlane, ...workers];
}

/** With `external`, Davit would replace the Secret that the user's controller reads. So the file only has its flags. */
function leaveCloudController(spec: Spec): void {
  if (spec.addons.cloudController === "none") return;
  spec.addons.cloudController = "none";
  Object.assign(spec.kubernetes.controllerManager.extraArgs, EXTERNAL);
  for (const each of settingsOf(spec).filter((own) => own.kubelet || own === spec.machineDefaults))
    each.kubelet = { config: {}, ...each.kubelet, extraArgs: { ...each.kubelet?.extraArgs, ...EXTERNAL } };
}

/** What the provider opens or attaches without being asked. */
function keepFirewall(spec: Spec, { groups, machines }: AdoptionInventory): void {
  const callers = (groups.workers?.security_group_rules ?? [])
    .filter((rule) => rule.port_range_min === 30000 && rule.port_range_max === 32767 && !rule.remote_group_id)
    .map((rule) => rule.remote_ip_prefix ?? (rule.ethertype === "IPv6" ? "::/0" : "0.0.0.0/0"));
  spec.network.nodePortAllowedCIDRs = [...new Set([...spec.network.nodePortAllowedCIDRs, ...callers])];
  if (groups.workers) return;
  for (const pool of poolsOf(spec).filter(({ securityGroups }) => !securityGroups?.length)) {
    const ports = machines.filter((machine) => machine.pool === pool.name).map(({ ports }) => ports[0]);
    // Neutron's default group, which every machine of the cluster has. The cloud controller's are not on all.
    const ids = ports[0]?.security_groups.filter((id) =>
      machines.every(({ ports }) => ports[0].security_groups.includes(id)),
    );
    const own = spec.workers.find(({ name }) => name === pool.name) ?? spec.controlPlane;
    if (ids?.length) own.securityGroups = ids;
  }
}

async function takeContents(management: Management, spec: Spec, folder: string): Promise<Record<string, Secret>> {
  const contents: Record<string, Secret> = {};
  for (const file of settingsOf(spec).flatMap(({ files = [] }) => files)) {
    const { name, key } = file.contentFrom?.secret ?? {};
    if (!name || !key) continue;
    const content = await readSecretKey(management, name, key);
    if (content === undefined) {
      throw failure(
        "secret-not-found",
        `The Secret ${management.namespace}/${name} has no key ${key} for ${file.path}.`,
        {
          hint: "Restore that key. Cluster API cannot create machines without it either.",
        },
      );
    }
    file.contentFrom = { file: `${folder}/${encodeURIComponent(name)}_${encodeURIComponent(key)}` };
    contents[contentKey(file.contentFrom)] = new Secret(content);
  }
  return contents;
}

/** Writes it unless it exists, and reads it as any later command will. It may hold passwords. */
export async function settleFile(
  { env, clock }: Context,
  path: string,
  derived: ClusterSource,
): Promise<ClusterSource> {
  if (!existsSync(path)) {
    for (const [key, content] of Object.entries(derived.contents ?? {})) {
      const file = join(dirname(path), key.replace(/^file:/, ""));
      await makeFolder(dirname(file), 0o700);
      await writeWhole(file, content.reveal(), 0o600);
    }
    await writeWhole(path, importCluster(derived), 0o600);
  }
  const source = await readCluster([path], { env, clock });
  const [own, wanted] = [source, derived].map(({ cluster }) => cluster.metadata.name);
  if (own === wanted) return source;
  throw failure("name-mismatch", `${path} exists, and describes the cluster ${own}, not ${wanted}.`, {
    hint: "Name another file with --file.",
  });
}
