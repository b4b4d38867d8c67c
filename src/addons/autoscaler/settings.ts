// All that the provider is told, in place of a store: how to make a worker, and how to log in. It holds no key of an authority.

import { Secret } from "../../base/secret.ts";
import type { Launch, Resolved, ResolvedPool } from "../../blueprint/resolved.ts";
import { delegatedSeedOf } from "../../bootstrap/tokens.ts";
import type { CloudConfig } from "../../openstack/config.ts";
import type { ClusterKeys, MachineKeys } from "../../store/record.ts";

export interface ProviderSettings {
  /** Only the pools of workers, and of the keys only their public halves. */
  resolved: Resolved;
  endpointHost: string;
  usesVolumes: boolean;
  /** The id of the server that last restored the cluster, or `none`. */
  restorer: string;
  cloud: CloudConfig;
}

/** The fields of a login that are Secrets. */
const HIDDEN_IN_LOGIN = ["password", "secret", "key"];

/** As the files of its Secret. They change only when a new worker would. */
export function encodeSettings({ cloud, restorer, ...cluster }: ProviderSettings): Record<string, string> {
  function revealing(this: Record<string, unknown>, key: string, value: unknown): unknown {
    const original = this[key];
    return original instanceof Secret ? original.reveal() : value;
  }
  return {
    "cluster.json": JSON.stringify(cluster),
    "cloud.json": JSON.stringify(cloud, revealing),
    seed: delegatedSeedOf(cluster.resolved.keys).reveal(),
    restorer,
  };
}

export function decodeSettings(read: (file: string) => string): ProviderSettings {
  const cluster = JSON.parse(read("cluster.json"));
  cluster.resolved.keys.delegatedSeed = new Secret(read("seed"));
  const hiding = (key: string, value: unknown): unknown =>
    HIDDEN_IN_LOGIN.includes(key) ? new Secret(String(value)) : value;
  return { ...cluster, restorer: read("restorer"), cloud: JSON.parse(read("cloud.json"), hiding) };
}

/** A pool with `replicas` whose image or flavor is gone is left out, and so is not repaired. */
export function tendedPools({ pools }: Resolved): ResolvedPool[] {
  return pools.filter(({ role, launch }) => role === "workers" && launch?.image && launch.flavor);
}

export function usesVolumes(resolved: Resolved): boolean {
  return tendedPools(resolved).some(({ volumes = [], launch, otherFlavors = [] }) => {
    return volumes.length > 0 || [launch, ...otherFlavors.map((each) => each.launch)].some((each) => each?.rootSize);
  });
}

/** What shapes a worker, and nothing of the control plane, the add-ons' values, or the moment at which this was planned. */
export function workersView(resolved: Resolved, network: { id: string; subnets: { id: string }[] }): Resolved {
  const { id, name, keys, spec, tags, nodeHost, adopted } = resolved;
  const { version, podCIDRs, serviceCIDRs, dnsDomain, registry, kubeProxy, signedKubeletCertificates } =
    spec.kubernetes;
  const { cni, cloudController, cinderCSI, manifests } = spec.addons;
  const { port_security_enabled } = resolved.network.existing?.network ?? {};
  const view = {
    id,
    name,
    keys: keysView(keys),
    nodeHost,
    adopted,
    spec: {
      kubernetes: { version, podCIDRs, serviceCIDRs, dnsDomain, registry, kubeProxy, signedKubeletCertificates },
      endpoint: { type: spec.endpoint.type, port: spec.endpoint.port },
      addons: { cni, cloudController, cinderCSI, manifests: manifests.slice(0, 1).map(() => "some") },
      health: spec.health,
    },
    tags: { wanted: tags.wanted, former: [] },
    network: {
      cidrs: resolved.network.cidrs,
      existing: {
        network: { id: network.id, port_security_enabled },
        subnets: network.subnets.map(({ id }) => ({ id })),
      },
    },
    endpoint: {},
    pools: tendedPools(resolved).map(poolView),
  };
  // A test holds that a worker made from this is the one that `apply` would make.
  return view as unknown as Resolved;
}

function poolView({
  replicas,
  maxSurge,
  maxUnavailable,
  path,
  overrides,
  settings,
  former,
  ...pool
}: ResolvedPool): object {
  return {
    ...pool,
    replicas: pool.autoscaling?.min ?? replicas,
    launch: launchView(pool.launch),
    otherFlavors: pool.otherFlavors?.map((each) => ({ ...each, launch: launchView(each.launch) })),
  };
}

function launchView({ image, flavor, rootSize, volumeZones = [] }: Partial<Launch> = {}): object {
  const extra_specs = Object.fromEntries(Object.entries(flavor?.extra_specs ?? {}).sort());
  return {
    image: { id: image?.id, architecture: image?.architecture ?? image?.hw_architecture },
    flavor: { ...flavor, extra_specs },
    rootSize,
    volumeZones: volumeZones.toSorted(),
  };
}

/** In a rotation's last stage, a new worker is already what it will be afterwards. */
function keysView(keys: ClusterKeys): object {
  const publicHalves = ({ ca, ssh }: Partial<MachineKeys>): object => ({
    ca: ca && { public: ca.public },
    ssh: ssh && { public: ssh.public },
  });
  const { epoch, rotation } = keys;
  return {
    ...publicHalves(keys),
    epoch,
    rotation: rotation && rotation.stage !== "drop" ? { other: publicHalves(rotation.other) } : undefined,
    delegatedSeed: delegatedSeedOf(keys),
  };
}
