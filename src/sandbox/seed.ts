import { stringify } from "yaml";
import { rangeOf, toAddress } from "./addresses.ts";
import { type Cloud, zuluTime } from "./cloud.ts";
import { fixedUUID, hexId, OPERATOR } from "./ids.ts";
import { asAdmin } from "./neutron/kind.ts";
import { networks } from "./neutron/networks.ts";
import { subnets } from "./neutron/subnets.ts";
import { fingerprint } from "./nova/catalog.ts";
import { GENEROUS_QUOTAS, type Profile, type SeedNetwork } from "./profiles.ts";
import type { Image, Quotas, State } from "./state.ts";

/** Every account's. It guards nothing: the sandbox holds nothing real and listens only on loopback. */
const PASSWORD = "sandbox-secret";
const CREDENTIAL_ID = hexId("application credential");
const PUBLIC_KEY = `ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI${"A".repeat(43)} sandbox`;

const ACCOUNTS = [
  { entry: "sandbox", user: "demo", project: "demo" },
  { entry: "sandbox-other", user: "other", project: "other" },
  { entry: "sandbox-colleague", user: "colleague", project: "demo" },
];
const FLAVORS = [
  { name: "m1.small", vcpus: 1, ram: 2048, disk: 20 },
  { name: "m1.medium", vcpus: 2, ram: 4096, disk: 40 },
  { name: "m1.large", vcpus: 4, ram: 8192, disk: 80 },
];
const IMAGES = {
  "node-image": {},
  "blank-image": {},
  "ubuntu-24.04": { os_distro: "ubuntu", os_version: "24.04" },
  "debian-13": { os_distro: "debian", os_version: "13" },
};

export const projectId = (name: string): string => hexId(`project ${name}`);
export const userId = (name: string): string => hexId(`user ${name}`);

/** A cloud with its accounts, flavors and images. `addNetwork` gives it its networks. */
export function newState(profile: Profile, quotas: Partial<Quotas>, now: number): State {
  const projects = ["demo", "other"].map((name) => ({ id: projectId(name), name }));
  const credential = {
    id: CREDENTIAL_ID,
    name: "sandbox",
    description: null,
    secret: PASSWORD,
    user_id: userId("demo"),
    project_id: projectId("demo"),
    unrestricted: false,
    expires_at: null,
    roles: profile.roles.map((name) => ({ id: hexId(`role ${name}`), name })),
  };
  return {
    format: 1,
    projects,
    users: ACCOUNTS.map(({ user, project }) => ({
      id: userId(user),
      name: user,
      password: PASSWORD,
      project_ids: [projectId(project)],
      roles: [...profile.roles],
    })),
    applicationCredentials: profile.applicationCredentials ? [credential] : [],
    quotas: Object.fromEntries(projects.map(({ id }) => [id, { ...GENEROUS_QUOTAS, ...quotas }])),
    hosts: profile.zones.flatMap((zone) =>
      Array.from({ length: profile.hostsPerZone }, (_, index) => ({ name: `${zone}-${index + 1}`, zone })),
    ),
    flavors: FLAVORS.map((flavor) => ({ id: fixedUUID(flavor.name), ...flavor })),
    keypairs: ["demo", "other"].map((user) => ({
      name: "lab",
      user_id: userId(user),
      public_key: PUBLIC_KEY,
      fingerprint: fingerprint(PUBLIC_KEY),
    })),
    images: Object.entries(IMAGES).map(([name, properties]) => ({ ...newImage(name, now), ...properties })),
    tokens: [],
    serverGroups: [],
    servers: [],
    deletedServers: [],
    volumes: [],
    networks: [],
    subnets: [],
    routers: [],
    ports: [],
    securityGroups: [],
    securityGroupRules: [],
    floatingIPs: [],
    trunks: [],
    loadBalancers: [],
    listeners: [],
    pools: [],
    members: [],
    healthMonitors: [],
    pending: [],
  };
}

function newImage(name: string, now: number): Image {
  return {
    id: fixedUUID(name),
    name,
    status: "active",
    visibility: "public",
    owner: OPERATOR,
    os_hidden: false,
    disk_format: "qcow2",
    container_format: "bare",
    min_disk: 0,
    min_ram: 0,
    size: 600 * 2 ** 20,
    tags: [],
    created_at: zuluTime(now),
    updated_at: zuluTime(now),
  };
}

export function addNetwork(cloud: Cloud, { name, cidr, kind, isDefault = false }: SeedNetwork): void {
  const owner = asAdmin(cloud, kind === "owned" ? projectId("demo") : OPERATOR);
  const external = kind === "external";
  const network = networks.create(owner, { name, mtu: 1500, shared: kind === "shared", "router:external": external });
  const id = fixedUUID(`network ${name} ${cidr}`);
  for (const port of cloud.state.ports) if (port.network_id === network.id) port.network_id = id;
  network.id = id;
  if (external) network.is_default = isDefault;
  const { first, last, version } = rangeOf(cidr);
  const pool = { start: toAddress(first + 10n, version), end: toAddress(last - 5n, version) };
  subnets.create(owner, {
    name: `${name}-subnet`,
    network_id: network.id,
    ip_version: version,
    cidr,
    enable_dhcp: !external,
    ...(last - first >= 15n && { allocation_pools: [pool] }),
  });
}

export function cloudsYaml(url: string, profile: Profile): string {
  const auth_url = `${url}/identity/v3`;
  // With several regions, the choice is left to the user.
  const common = { ...(profile.regions.length === 1 && { region_name: profile.regions[0] }), cluster_proxy: url };
  const domains = { user_domain_name: "Default", project_domain_name: "Default" };
  const byPassword = ACCOUNTS.map(({ entry, user, project }) => [
    entry,
    { ...common, auth: { auth_url, username: user, password: PASSWORD, project_name: project, ...domains } },
  ]);
  const auth = { auth_url, application_credential_id: CREDENTIAL_ID, application_credential_secret: PASSWORD };
  const byCredential = { ...common, auth_type: "v3applicationcredential", auth };
  return stringify({ clouds: { ...Object.fromEntries(byPassword), "sandbox-appcred": byCredential } });
}
