import { HOUR, SECOND } from "../base/clock.ts";

/** What kind of cloud the sandbox is. */
export type Profile = typeof standard;

export interface SeedNetwork {
  name: string;
  cidr: string;
  /** `external` and `shared` ones are the operator's; an `owned` one is the first project's. */
  kind: "external" | "shared" | "owned";
  isDefault?: boolean;
}

export interface RateLimits {
  /** For each service but Keystone. */
  requestsPerSecond?: number;
  loginsPerMinute?: number;
}

const EXTENSIONS = [
  ...["allowed-address-pairs", "binding", "ext-gw-mode", "external-net", "extraroute", "filter-validation", "net-mtu"],
  ...["net-mtu-writable", "network-ip-availability", "pagination", "port-security", "project-id", "quota_details"],
  ...["quotas", "revision-if-match", "router", "security-group", "standard-attr-description"],
  ...["standard-attr-revisions", "standard-attr-tag", "standard-attr-timestamp", "stateful-security-group", "trunk"],
];

const extensionsWithout = (...aliases: string[]): string[] => EXTENSIONS.filter((alias) => !aliases.includes(alias));

const standard = {
  /** Each has its own endpoints, and all of them lead to the same resources. */
  regions: ["RegionOne"],
  tokenLifetime: HOUR,
  applicationCredentials: true,
  /** Services with no `service_type`, such as `network`. They refuse every token that has access rules. */
  withoutServiceType: [] as string[],
  /** Whether Keystone holds its own API to access rules, as Debian's 2025.1 does and its Zed does not. */
  keystoneAccessRules: false,
  /** The users' roles. */
  roles: ["member", "reader", "load-balancer_member"],
  /** Without it or `admin`, Octavia answers 403. Since 2025.1 it is `member`. */
  balancerRole: "load-balancer_member",
  /** The N of Nova's newest microversion, 2.N. */
  novaVersion: 96,
  zones: ["az1", "az2", "az3"],
  /** Those of them whose compute services are all down. */
  unavailableZones: [] as string[],
  hostsPerZone: 1,
  /** A deleted server keeps its ports and volumes until it is force-deleted. */
  softDelete: false,
  /** Aliases of Neutron's extensions. Without `router` there are no routers and no floating IPs. */
  extensions: EXTENSIONS,
  /** Neutron runs on OVN: Geneve, a metadata port in place of DHCP ports, and its own routers and floating IPs. */
  ovnRouting: false,
  /** Whether a project may create networks. */
  tenantNetworks: true,
  networks: [
    { name: "public", cidr: "203.0.113.0/24", kind: "external" },
    { name: "provider", cidr: "198.51.100.0/24", kind: "shared" },
  ] as SeedNetwork[],
  /** Octavia's providers, the default one first. None: no Octavia. */
  providers: ["amphora", "octavia"],
  /** In place of the first. */
  defaultProvider: undefined as string | undefined,
  /** The N of the newest version that Octavia says it has, 2.N. */
  octaviaVersion: 26,
  /** The types under which the catalog lists Cinder. None: no Cinder. */
  volumeServices: ["volumev3"],
  volumeZones: ["az1", "az2", "az3"],
  /** The default one first. */
  volumeTypes: ["__DEFAULT__", "ssd"],
  rateLimits: {} as RateLimits,
};

export const PROFILES = {
  default: standard,
  ovn: {
    ...standard,
    keystoneAccessRules: true,
    roles: ["member", "reader"],
    balancerRole: "member",
    novaVersion: 100,
    ovnRouting: true,
    providers: ["ovn"],
    octaviaVersion: 30,
  },
  provider: {
    ...standard,
    extensions: extensionsWithout("router", "ext-gw-mode", "extraroute"),
    tenantNetworks: false,
    networks: [
      { name: "provider", cidr: "198.51.100.0/24", kind: "owned" },
      { name: "shared", cidr: "192.0.2.0/24", kind: "shared" },
    ],
    providers: [],
    volumeServices: [],
  },
  old: {
    ...standard,
    applicationCredentials: false,
    novaVersion: 38,
    extensions: extensionsWithout(
      "port-security",
      "quota_details",
      "revision-if-match",
      "filter-validation",
      "stateful-security-group",
    ),
    volumeServices: ["volumev2", "volumev3"],
    volumeZones: ["nova"],
  },
} satisfies Record<string, Profile>;

export type ProfileName = keyof typeof PROFILES;

/** A name, or changes to the profile that `base` names. */
export type ProfileChoice = ProfileName | (Partial<Profile> & { base?: ProfileName });

export function chooseProfile(choice: ProfileChoice = "default"): Profile {
  const { base = "default", ...changes } = typeof choice === "string" ? { base: choice } : choice;
  return structuredClone({ ...PROFILES[base], ...changes });
}

/** Milliseconds of the clock's time. */
export interface Delays {
  /** From a server's creation until it is ACTIVE. */
  server: number;
  balancer: number;
  /** Everything else that is pending for a while: deletions, volumes, changes to a balancer. */
  change: number;
  request: number;
}

export const SHORT_DELAYS: Delays = { server: 1.5 * SECOND, balancer: 2 * SECOND, change: 300, request: 0 };
export const REALISTIC_DELAYS: Delays = {
  server: 40 * SECOND,
  balancer: 90 * SECOND,
  change: 3 * SECOND,
  request: 100,
};

export const GENEROUS_QUOTAS = {
  instances: 2000,
  cores: 8000,
  ram: 16_384_000,
  server_groups: 100,
  server_group_members: 1000,
  key_pairs: 100,
  network: 100,
  subnet: 100,
  router: 50,
  port: 20_000,
  floatingip: 200,
  security_group: 200,
  security_group_rule: 2000,
  trunk: -1,
  volumes: 2000,
  gigabytes: 200_000,
  load_balancer: -1,
  listener: -1,
  pool: -1,
  member: -1,
  health_monitor: -1,
};
