// What a running machine is sent when fields of its file have changed. Only what those fields shape is sent, so that
// nothing restarts for a difference between releases.
import type { Component, KubeadmComponent, MachineChange } from "./change.ts";
import { kubeadmChange } from "./change.ts";
import type { ClusterFacts, MachineFacts } from "./input.ts";
import { machineFiles } from "./parcel.ts";
import { repositorySettings } from "./programs.ts";
import { type NodeFile, variables } from "./text.ts";
import { templatePaths } from "./user-files.ts";

export interface Update {
  fields: readonly string[];
  restarts: readonly Component[];
  /** An earlier release made the machine, which lacks programs that new ones have. */
  lacksPrograms: boolean;
  kubeletBase?: string;
}

/** Every other field goes through kubeadm. */
const OF_THE_HOST = ["sshAuthorizedKeys", "trustedCAs", "registryMirrors", "proxy"];
const PROXY_FILES = ["/etc/davit/proxy.env", "/etc/systemd/system/containerd.service.d/davit-proxy.conf"];
const MIRRORS = "/etc/containerd/certs.d/";
const KUBEADMS_INPUT = /^\/etc\/davit\/(patches\/|(kubeadm|images|renewal)\.yaml)/;
const USERS_PATCHES = "/etc/davit/patches/*1[0-9][0-9][0-9]+*.yaml";
const API_SERVERS_FILES = ["/etc/kubernetes/davit/audit-policy.yaml", "/etc/kubernetes/davit/oidc-ca.crt"];
/** Those that 0.1.0 did not have. */
const LATER_UNITS = ["davit-complaints.service", "davit-renew-certificates.timer", "davit-regain-quorum.service"];

export function usesKubeadm(fields: readonly string[]): boolean {
  return fields.some((field) => !OF_THE_HOST.includes(field));
}

export function updateOf(cluster: ClusterFacts, machine: MachineFacts, update: Update): MachineChange {
  const { pool } = machine;
  const { fields, restarts, lacksPrograms } = update;
  const has = (field: string): boolean => fields.includes(field);
  const named = restarts.filter((each): each is KubeadmComponent => usesKubeadm(fields) && each !== "containerd");
  const rewritesPods = named.some((each) => each !== "kubelet");
  // A rotation may not have reached this machine, whose signer would refuse the bundle that it now gets.
  const signer = rewritesPods && cluster.keys.rotation?.other.ca ? ["kube-controller-manager" as const] : [];
  const rewritten = [...new Set([...named, ...signer])];

  function isSent(path: string): boolean {
    if (PROXY_FILES.includes(path)) return has("proxy");
    if (path.startsWith(MIRRORS)) return has("registryMirrors");
    if (KUBEADMS_INPUT.test(path)) return lacksPrograms || rewritten.length > 0;
    if (path.startsWith("/etc/kubernetes/")) return rewritesPods && !path.startsWith("/etc/kubernetes/manifests/");
    return /^\/etc\/(davit|systemd)\//.test(path);
  }

  const all = wholeFiles(cluster, machine);
  const commandless = { ...pool, files: [], preKubeadmCommands: [], postKubeadmCommands: [] };
  const davits = wholeFiles(cluster, { ...machine, pool: commandless }).map(({ path }) => path);
  // The machine has filled in a template of the user's, which may stand in the place of one of Davit's files.
  const files = all.filter(
    ({ path }) => davits.includes(path) && isSent(path) && !templatePaths(machine).includes(path),
  );
  const remove = [
    ...(has("proxy") ? PROXY_FILES : []),
    ...(rewritten.length > 0 ? [USERS_PATCHES] : []),
    ...(rewritten.includes("kube-apiserver") ? API_SERVERS_FILES : []),
  ].filter((pattern) => !all.some(({ path }) => path === pattern));
  const kept = variables({ KEPT: all.map(({ path }) => path).filter((path) => path.startsWith(MIRRORS)) });
  const units = LATER_UNITS.filter((unit) => davits.includes(`/etc/systemd/system/${unit}`));
  return {
    files,
    remove,
    ...(rewritten.length > 0 && { kubeadm: kubeadmChange(cluster, machine, rewritten, update.kubeletBase) }),
    ...(has("version") && { packages: repositorySettings(machine).content + variables({ VERSION: pool.version }) }),
    ...(has("registryMirrors") && { script: `${kept}forget_mirrors "\${KEPT[@]}"\nconfigure_containerd` }),
    ...(has("sshAuthorizedKeys") && { sshAuthorizedKeys: pool.sshAuthorizedKeys ?? [] }),
    ...(has("trustedCAs") && {
      trustedCAs: pool.trustedCAs ?? [],
      restart: restarts.filter((each) => each === "containerd" || each === "kube-apiserver"),
    }),
    ...(lacksPrograms && { enable: units }),
  };
}

/** As a first boot leaves them: a later entry for a path replaces the earlier, or adds to it. */
function wholeFiles(cluster: ClusterFacts, machine: MachineFacts): NodeFile[] {
  const { open, parcel } = machineFiles(cluster, machine);
  const whole = new Map<string, NodeFile>();
  for (const { append, ...each } of [...open, ...parcel]) {
    const earlier = append ? whole.get(each.path) : undefined;
    whole.set(each.path, earlier && !each.encoding ? { ...each, content: earlier.content + each.content } : each);
  }
  return [...whole.values()];
}
