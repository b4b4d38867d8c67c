import { gunzipSync, gzipSync } from "node:zlib";
import { parse, parseAllDocuments } from "yaml";
import { systemClock } from "../../src/base/clock.ts";
import type { ClusterFacts, MachineFacts } from "../../src/bootstrap/input.ts";
import { createKeys } from "../../src/bootstrap/keys.ts";
import { machineFiles } from "../../src/bootstrap/parcel.ts";
import { file, type NodeFile, toMachineYAML } from "../../src/bootstrap/text.ts";
import { joinToken } from "../../src/bootstrap/tokens.ts";
import { userData } from "../../src/bootstrap/user-data.ts";
import { API_VERSION, type ClusterInput, clusterSchema, KIND } from "../../src/spec/cluster.ts";
import { poolsOf } from "../../src/spec/pools.ts";

export type SpecInput = Omit<Partial<ClusterInput["spec"]>, "kubernetes"> & {
  kubernetes?: Partial<ClusterInput["spec"]["kubernetes"]>;
};
export type MachineKind = "init" | "restore" | "controlPlane" | "worker";

export const keys = await createKeys(systemClock);

export function clusterFacts(input: SpecInput = {}, facts: Partial<ClusterFacts> = {}): ClusterFacts {
  const { spec } = clusterSchema.parse({
    apiVersion: API_VERSION,
    kind: KIND,
    metadata: { name: "demo" },
    spec: { workers: [{ name: "general" }], ...input, kubernetes: { version: "v1.34.3", ...input.kubernetes } },
  });
  return { id: "1", name: "demo", spec, keys, endpointHost: "192.0.2.10", subnets: ["192.0.2.0/24"], ...facts };
}

export function machineFacts(cluster: ClusterFacts, kind: MachineKind, facts: Partial<MachineFacts> = {}) {
  const pool = poolsOf(cluster.spec)[kind === "worker" ? 1 : 0];
  if (!pool) throw new Error("The cluster has no workers.");
  const task = kind === "init" || kind === "restore" ? kind : "join";
  const defaults = { name: `demo-${pool.name}-1`, tokenLabel: "first", addresses: ["192.0.2.11"], volumes: [] };
  return { ...defaults, pool, task, ...facts } satisfies MachineFacts;
}

/** Opens user data as cloud-init does. */
export function unpack(encoded: string) {
  const text = gunzipSync(Buffer.from(encoded, "base64")).toString();
  return opened(text, parse(text, { version: "1.1" }));
}

function opened(text: string, config) {
  const files: NodeFile[] = [];
  for (const each of config.write_files) {
    const earlier = each.append && files.find(({ path }) => path === each.path);
    if (earlier) earlier.content += each.content;
    else files.push({ ...each });
  }
  const read = (path: string) => {
    const found = files.find((each) => each.path === path);
    if (!found) throw new Error(`The user data has no ${path}.`);
    return found.content;
  };
  const kubeadm = () => parseAllDocuments(read("/etc/davit/kubeadm.yaml")).map((document) => document.toJS());
  return { text, config, files, read, kubeadm };
}

/** User data for a machine that no Davit attends. It has had its parcel, and a first machine seeds its own label's token. */
export function unattended(cluster: ClusterFacts, machine: MachineFacts) {
  const { config, kubeadm } = unpack(userData(cluster, machine));
  const { parcel } = machineFiles(cluster, machine);
  const marks = parcel.length > 0 ? ["parcel", "release", "take_parcel"] : [];
  config.write_files = [...marks.map((name) => file(`/var/lib/davit/${name}`, "")), ...config.write_files, ...parcel];
  if (machine.task !== "join") {
    const [init, ...rest] = kubeadm();
    const token = joinToken(cluster.keys, machine.tokenLabel).reveal();
    const seeded = { ...init, bootstrapTokens: [{ token, description: "davit", ttl: "24h0m0s" }] };
    config.write_files.find(({ path }) => path === "/etc/davit/kubeadm.yaml").content = toMachineYAML(seeded, ...rest);
  }
  return gzipSync(`#cloud-config\n${toMachineYAML(config)}`).toString("base64");
}

/** What a machine of this kind is told, in its user data and its parcel. */
export function told(kind: MachineKind, spec: SpecInput = {}, machine: Partial<MachineFacts> = {}) {
  const cluster = clusterFacts(spec);
  const facts = machineFacts(cluster, kind, machine);
  const text = gunzipSync(Buffer.from(userData(cluster, facts), "base64")).toString();
  const config = parse(text, { version: "1.1" });
  config.write_files.push(...machineFiles(cluster, facts).parcel);
  return opened(text, config);
}
