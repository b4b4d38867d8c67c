import { familyOf } from "../../base/addresses.ts";
import { failure } from "../../base/problems.ts";
import { Secret } from "../../base/secret.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import type { Auth, CloudConfig, KeystoneRef } from "../../openstack/config.ts";
import type { Spec } from "../../spec/cluster.ts";
import { knownCloud } from "./clouds.ts";
import { SYSTEM, secret } from "./objects.ts";

export const CLOUD_CONFIG = "cloud-config";
export const CONFIG_FOLDER = "/etc/config";

/** What the cloud can do, as far as cloud.conf depends on it. */
export interface CloudAbilities {
  /** The Octavia provider for Services. Not set: the cloud has no Octavia. */
  loadBalancerProvider?: string;
  /** Octavia does not tell its default. The one that the endpoint's balancer got is a better answer. */
  providerIsGuess?: boolean;
  /** Whether Cinder has a zone for each of Nova's, by the same name. */
  sharedZones: boolean;
}

export interface CloudConfInput {
  spec: Spec;
  /** With the credential that the cluster is to have, and the region filled in. */
  cloud: Pick<CloudConfig, "authURL" | "auth" | "region" | "interface" | "tls">;
  abilities: CloudAbilities;
  /** Not set: the controller finds the network itself. */
  network?: { subnets: readonly { id: string; cidr: string }[]; shared?: boolean; externalNetworkID?: string };
}

type Section = Readonly<Record<string, string | boolean | Secret | undefined>>;

export function needsCloudConf({ addons }: Spec): boolean {
  return addons.cloudController !== "none" || addons.cinderCSI;
}

export function cloudConf(input: CloudConfInput): Secret {
  const { cloudConfig: own } = input.spec.addons;
  const ranges = input.network?.subnets.map(({ cidr }) => cidr);
  return new Secret(
    renderINI({
      Global: { ...global(input.cloud), ...own.global },
      LoadBalancer: { ...loadBalancer(input), ...own.loadBalancer },
      Networking: {
        "ipv6-support-disabled": input.spec.kubernetes.podCIDRs.every((range) => familyOf(range) === 4),
        // Nova lists addresses in no fixed order, and a node's first is the one that balancers and the API use.
        "address-sort-order": ranges?.join(", "),
        ...own.networking,
      },
      BlockStorage: blockStorage(input),
      Metadata: own.metadata,
    }),
  );
}

/** The part that Cinder CSI's node plugin reads. It holds no credential. */
export function nodeCloudConf(input: Pick<CloudConfInput, "spec" | "abilities">): string {
  return renderINI({ BlockStorage: blockStorage(input), Metadata: input.spec.addons.cloudConfig.metadata });
}

/** cloud.conf with the files that it names, to mount at `CONFIG_FOLDER`. */
export function cloudConfigSecret(input: CloudConfInput, namespace = SYSTEM): KubeObject {
  const { cacert, cert, key } = input.cloud.tls;
  return secret(CLOUD_CONFIG, namespace, {
    "cloud.conf": cloudConf(input).reveal(),
    ...(cacert && { "ca.crt": cacert }),
    ...(cert && key && { "tls.crt": cert, "tls.key": key.reveal() }),
  });
}

function global({ authURL, auth, region, interface: endpoints, tls }: CloudConfInput["cloud"]): Section {
  return {
    "auth-url": authURL,
    region: region || undefined,
    "os-endpoint-type": endpoints,
    ...credential(auth),
    "ca-file": tls.cacert && `${CONFIG_FOLDER}/ca.crt`,
    "cert-file": tls.cert && `${CONFIG_FOLDER}/tls.crt`,
    "key-file": tls.cert && `${CONFIG_FOLDER}/tls.key`,
    "tls-insecure": tls.verify ? undefined : true,
  };
}

function credential(auth: Auth): Section {
  switch (auth.type) {
    case "password":
      return { ...named("user", auth.user), password: auth.password, ...named("tenant", auth.project) };
    case "applicationCredential":
      // No project: Keystone refuses a scope with an application credential.
      return {
        ...(auth.id
          ? { "application-credential-id": auth.id }
          : { "application-credential-name": auth.name, ...named("user", auth.user) }),
        "application-credential-secret": auth.secret,
      };
    case "token":
      throw failure(
        "cluster-credential-expiring",
        "A token cannot serve as the cluster's credential, since it expires.",
        {
          hint: "Name a service credential in `addons.cloudConfig.credential`.",
          path: ["spec", "addons", "cloudConfig", "credential"],
        },
      );
  }
}

/** The controller ignores `project-id` and its like without a word: to it a project is a tenant. */
function named(what: "user" | "tenant", { id, name, domain }: KeystoneRef = {}): Section {
  if (id) return { [`${what}-id`]: id };
  return {
    [what === "user" ? "username" : "tenant-name"]: name,
    ...(domain?.id ? { [`${what}-domain-id`]: domain.id } : { [`${what}-domain-name`]: domain?.name }),
  };
}

function loadBalancer({ spec, cloud, abilities, network }: CloudConfInput): Section {
  const own = spec.addons.cloudConfig.loadBalancer;
  const provider = own["lb-provider"] ?? abilities.loadBalancerProvider;
  const works = abilities.loadBalancerProvider !== undefined && !knownCloud(cloud.authURL)?.noLoadBalancers;
  if (!works && own.enabled !== "true") return { enabled: false, "manage-security-groups": false };

  const [subnet, second] = network?.subnets ?? [];
  return {
    enabled: true,
    "lb-provider": provider,
    "lb-method": provider === "ovn" ? "SOURCE_IP_PORT" : undefined,
    // The nodes' own groups admit neither a shared network nor a client's own address, which OVN keeps, to NodePorts.
    "manage-security-groups": provider === "ovn" || network?.shared === true,
    // Without a monitor, `externalTrafficPolicy: Local` sends traffic to nodes that have no pod.
    "create-monitor": true,
    // With two subnets, the controller takes the one of each Service's family.
    "subnet-id": second || own["network-id"] ? undefined : subnet?.id,
    "floating-network-id": network?.externalNetworkID,
    "internal-lb": network && !network.externalNetworkID && !own["floating-network-id"] ? true : undefined,
  };
}

function blockStorage({ spec, abilities }: Pick<CloudConfInput, "spec" | "abilities">): Section {
  const { cinderCSI, storageClass, cloudConfig } = spec.addons;
  const ignoreZones = !abilities.sharedZones || storageClass.zone !== undefined;
  return {
    ...(cinderCSI && { "ignore-volume-az": ignoreZones, "rescan-on-resize": true }),
    ...cloudConfig.blockStorage,
  };
}

function renderINI(sections: Readonly<Record<string, Section>>): string {
  const blocks = Object.entries(sections).flatMap(([name, section]) => {
    const lines = Object.entries(section).flatMap(([key, value]) =>
      value === undefined ? [] : [`${key} = ${typeof value === "boolean" ? value : quote(key, value)}\n`],
    );
    return lines.length > 0 ? [`[${name}]\n${lines.join("")}`] : [];
  });
  return blocks.join("\n");
}

const ESCAPES: Readonly<Record<string, string>> = { "\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t" };

/** The controller's parser knows these four escapes and no other, so JSON's quoting would not do. */
function quote(key: string, value: string | Secret): string {
  const text = typeof value === "string" ? value : value.reveal();
  if (/[\r\0]|\p{Surrogate}/u.test(text)) {
    throw failure("cloud-conf-invalid", `The ${key} for cloud.conf holds a character that is not allowed there.`, {
      hint: "Remove the carriage return or NUL.",
      path: ["spec", "addons", "cloudConfig"],
    });
  }
  return `"${text.replace(/[\\"\n\t]/g, (character) => ESCAPES[character] ?? character)}"`;
}
