// Stand-ins for the CNIs' releases, so that the sandbox needs no download. They have the objects that Davit
// adjusts, and would run no network on a real cluster.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256 } from "../base/sha256.ts";

function configMap(name: string, namespace: string, data: Record<string, string>): object {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace }, data };
}

function workload(kind: "DaemonSet" | "Deployment", name: string, namespace: string): object {
  const labels = { "k8s-app": name };
  const pod = {
    hostNetwork: kind === "DaemonSet",
    tolerations: [{ operator: "Exists", effect: "NoSchedule" }],
    containers: [{ name, image: `sandbox.invalid/${name}:stand-in` }],
  };
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
  return { apiVersion: "apps/v1", kind, metadata: { name, namespace }, spec };
}

const calico = [
  configMap("calico-config", "kube-system", {
    veth_mtu: "0",
    cni_network_config: '{ "ipam": { "type": "calico-ipam" } }',
  }),
  workload("DaemonSet", "calico-node", "kube-system"),
  workload("Deployment", "calico-kube-controllers", "kube-system"),
];

const flannel = [
  { apiVersion: "v1", kind: "Namespace", metadata: { name: "kube-flannel" } },
  configMap("kube-flannel-cfg", "kube-flannel", { "net-conf.json": "{}" }),
  workload("DaemonSet", "kube-flannel-ds", "kube-flannel"),
];

const FILES = {
  "calico-vxlan-v3.32.1.yaml": calico,
  "calico-v3.32.1.yaml": calico,
  "kube-flannel-v0.28.9.yaml": flannel,
};

/** Fills a folder for `DAVIT_ARTIFACTS`, with the SHA256SUMS that lets its files pass for the pinned ones. */
export async function writeStandInArtifacts(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  const sums = Object.entries(FILES).map(async ([file, items]) => {
    const text = JSON.stringify({ apiVersion: "v1", kind: "List", items }, null, 2);
    await writeFile(join(folder, file), text);
    return `${sha256(text)}  ${file}\n`;
  });
  await writeFile(join(folder, "SHA256SUMS"), (await Promise.all(sums)).join(""));
}
