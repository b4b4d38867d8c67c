// Reads user data as cloud-init, the bootstrap script and kubeadm would.
import { gunzipSync } from "node:zlib";
import { parse, parseAllDocuments } from "yaml";

import { dig, isRecord, type Pod, type Taint } from "../shapes.ts";
import { hashOf } from "../tls.ts";
import type { Authority, ControlPlaneSetup, Machine, NodeSetup, Seed, UserData } from "../world.ts";

interface CloudConfig {
  users?: (string | { name: string; ssh_authorized_keys?: string[] })[];
  ssh_authorized_keys?: string[];
  ssh_keys?: Record<string, string>;
  runcmd?: unknown[];
  write_files?: { path: string; content?: string; encoding?: string; append?: boolean }[];
}

interface Registration {
  name?: string;
  taints?: Taint[];
  kubeletExtraArgs?: Record<string, string> | { name: string; value: string }[];
}

interface Discovery {
  apiServerEndpoint?: string;
  token?: string;
  caCertHashes?: string[];
}

type Files = Map<string, string>;

const YAML = { version: "1.1", logLevel: "error" } as const;
const MANIFESTS = "/etc/kubernetes/manifests/";

export function readUserData(encoded: string): UserData {
  try {
    const config = cloudConfigOf(encoded);
    if (!config) return {};
    const files = filesOf(config);
    return { ssh: sshOf(config), node: files.has("/etc/davit/settings") ? nodeOf(files) : undefined };
  } catch (error) {
    return { error: String(error instanceof Error ? error.message : error).split("\n")[0] };
  }
}

export function readParcel(encoded: string): Files {
  return filesOf({ write_files: JSON.parse(gunzipSync(Buffer.from(encoded, "base64")).toString()) });
}

export function hasUnit(encoded: string, { files = {} }: Machine, name: string): boolean {
  const path = `/etc/systemd/system/${name}`;
  return path in files || filesOf(cloudConfigOf(encoded) ?? {}).has(path);
}

function cloudConfigOf(encoded: string): CloudConfig | undefined {
  const bytes = Buffer.from(encoded, "base64");
  const text = (bytes[0] === 0x1f ? gunzipSync(bytes) : bytes).toString();
  return /^(## template: jinja\n)?#cloud-config\s/.test(text) ? (parse(text, YAML) ?? {}) : undefined;
}

export function filesOf({ write_files = [] }: CloudConfig): Files {
  const files: Files = new Map();
  for (const { path, content = "", encoding, append } of write_files) {
    const text = encoding?.includes("64") ? Buffer.from(content, "base64").toString() : content;
    files.set(path, (append ? (files.get(path) ?? "") : "") + text);
  }
  return files;
}

function sshOf({ users = [], ssh_authorized_keys = [], ssh_keys = {}, runcmd = [] }: CloudConfig): UserData["ssh"] {
  const hostKey = Object.entries(ssh_keys).find(([name]) => name.endsWith("_private"))?.[1];
  const named = users.flatMap((user) =>
    typeof user === "string" ? [] : (user.ssh_authorized_keys ?? []).map((key) => ({ user: user.name, key })),
  );
  const authorized = [...named, ...ssh_authorized_keys.map((key) => ({ key }))];
  return { hostKey, authorized, makesOwnKey: !hostKey || runcmd.includes("ssh-keygen -A") };
}

function need<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new Error(`${what} is missing`);
  return value;
}

const read = (files: Files, path: string): string => need(files.get(path), path);

function setting(files: Files, key: string): string {
  return need(new RegExp(`^${key}='?(.*?)'?$`, "m").exec(read(files, "/etc/davit/settings"))?.[1], key);
}

function nodeOf(files: Files): NodeSetup {
  const task = need(
    (["init", "join", "restore"] as const).find((each) => each === setting(files, "TASK")),
    "TASK",
  );
  const documents = documentsIn(read(files, "/etc/davit/kubeadm.yaml"));
  const kind = task === "join" ? "JoinConfiguration" : "InitConfiguration";
  const own = need(documents[kind], kind);
  const { name = setting(files, "NAME"), taints } = (own.nodeRegistration ?? {}) as Registration;
  const local = task === "join" ? own.controlPlane : own;
  const hasParcel = /^PARCEL='(first|last)'$/m.test(read(files, "/etc/davit/settings"));
  const awaitsParcel = hasParcel && !files.has("/var/lib/davit/take_parcel");
  return {
    task,
    name,
    version: setting(files, "VERSION"),
    ...(task === "join" ? discoveryOf(own) : seedOf(own, need(documents.ClusterConfiguration, "ClusterConfiguration"))),
    kubeletArgs: kubeletArgsOf(own),
    requestsCertificate: [...files].some(
      ([path, text]) => path.includes("/kubeletconfiguration") && /serverTLSBootstrap"?: ?true/.test(text),
    ),
    taints: taints ?? (local ? [{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }] : []),
    documents: task === "join" ? {} : documents,
    controlPlane: local ? { ...controlPlaneOf(files, local), ...(!awaitsParcel && keysIn(files)) } : undefined,
    awaitsParcel,
    spendsToken: files.has("/etc/davit/authorization"),
    receiver:
      awaitsParcel && task !== "join"
        ? { identity: read(files, "/etc/davit/delivery.pem"), authority: read(files, "/etc/davit/delivery-ca.crt") }
        : undefined,
  };
}

/** kubeadm's, by kind. */
export function documentsIn(text: string): NodeSetup["documents"] {
  const parsed = parseAllDocuments(text, YAML).map((document) => document.toJS());
  return Object.fromEntries(parsed.filter(isRecord).map((document) => [String(document.kind), document]));
}

export function kubeletArgsOf(configuration: unknown): NodeSetup["kubeletArgs"] {
  const { kubeletExtraArgs: flags = {} } = (dig(configuration, "nodeRegistration") ?? {}) as Registration;
  return Array.isArray(flags) ? Object.fromEntries(flags.map((flag) => [flag.name, flag.value])) : flags;
}

type Access = Pick<NodeSetup, "endpoint" | "token" | "seeds" | "caHashes">;

function discoveryOf(join: unknown): Access {
  const {
    apiServerEndpoint,
    token,
    caCertHashes = [],
  } = need(dig(join, "discovery", "bootstrapToken"), "discovery") as Discovery;
  return { endpoint: endpointOf(apiServerEndpoint), token, seeds: [], caHashes: caCertHashes };
}

function seedOf({ bootstrapTokens = [] }: Record<string, unknown>, cluster: Record<string, unknown>): Access {
  return { endpoint: endpointOf(cluster.controlPlaneEndpoint), seeds: bootstrapTokens as Seed[], caHashes: [] };
}

export function endpointOf(text: unknown): NodeSetup["endpoint"] {
  const [, host, port] = /^\[?(.+?)\]?:(\d+)$/.exec(String(text)) ?? [];
  return { host: need(host, "the endpoint"), port: Number(port) };
}

export function keysIn(files: Files): Pick<ControlPlaneSetup, "ca" | "etcdCA"> {
  const authority = (name: string): Authority => {
    const certificate = read(files, `/etc/kubernetes/pki/${name}.crt`);
    return { certificate, key: read(files, `/etc/kubernetes/pki/${name}.key`), hash: hashOf(certificate) };
  };
  return { ca: authority("ca"), etcdCA: authority("etcd/ca") };
}

function controlPlaneOf(files: Files, local: unknown): ControlPlaneSetup {
  const manifests = [...files].filter(([path]) => path.startsWith(MANIFESTS)).map(([, text]): Pod => parse(text, YAML));
  const holders = [`${MANIFESTS}kube-vip.yaml`, "/etc/keepalived/keepalived.conf"].map((path) => files.get(path) ?? "");
  const address = dig(local, "localAPIEndpoint", "advertiseAddress");
  return {
    address: typeof address === "string" ? address : undefined,
    port: Number(dig(local, "localAPIEndpoint", "bindPort") ?? 6443),
    holdsEndpoint: holders.some((text) => text.split(/[\s"'/=]+/).includes(setting(files, "ENDPOINT_HOST"))),
    extraPods: manifests
      .filter((pod) => pod?.kind === "Pod")
      .map(({ metadata, spec }) => ({ name: metadata.name, image: spec.containers[0]?.image ?? "" })),
  };
}
