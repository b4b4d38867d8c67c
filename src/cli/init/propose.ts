// What suits a cloud, best first.
import { providerRelease } from "../../addons/catalog/releases.ts";
import { contains } from "../../base/addresses.ts";
import type { Image } from "../../openstack/glance.ts";
import type { Network, Subnet } from "../../openstack/neutron.ts";
import type { Flavor } from "../../openstack/nova.ts";
import { builtInVersion, obstacleIn, systemOf } from "../../preflight/images.ts";
import type { Spec } from "../../spec/cluster.ts";
import type { PromptChoice } from "../ask.ts";
import type { Survey } from "./survey.ts";

const DEFAULT_VERSION = "v1.36.4";

export type EndpointType = Exclude<Spec["endpoint"]["type"], "external">;

/** By name, or by id where the name would match several. */
function choicesOf<Item extends { id: string; name: string }>(
  items: readonly Item[],
  all: readonly Item[],
  hintOf: (item: Item) => string,
): PromptChoice[] {
  return items.map((item) => {
    const unique = item.name && all.filter(({ name }) => name === item.name).length === 1;
    return { value: unique ? item.name : item.id, label: item.name || item.id, hint: hintOf(item) };
  });
}

/** The image's own Kubernetes, if Davit knows a cloud controller for it. */
function ownVersion(image: Image): string | undefined {
  const version = builtInVersion(image);
  return version && providerRelease(version) ? version : undefined;
}

/** What makes an image a good choice, most weighty first. More is better. */
function meritsOf(image: Image, wanted: string | undefined): number[] {
  const { distribution, release = 0 } = systemOf(image) ?? {};
  const own = wanted && ownVersion(image) !== `v${wanted.replace(/^v/, "")}` ? undefined : ownVersion(image);
  const isSnapshot = image.image_type === "snapshot" || image.instance_uuid || /snapshot|backup/i.test(image.name);
  const isForeign = /aarch64|arm64|ppc64|s390|riscv/i.test(
    `${image.architecture} ${image.hw_architecture} ${image.name}`,
  );
  const [, minor = 0, patch = 0] = own?.split(".") ?? [];
  return [
    Boolean(own || canInstall(image)),
    !isSnapshot,
    !isForeign,
    minor,
    patch,
    release > 0,
    distribution === "ubuntu",
    // Ubuntu's other releases are maintained for nine months.
    /^\d[02468]\.04$/.test(String(release)),
    release,
    image.visibility === "public",
  ].map(Number);
}

const canInstall = (image: Image): boolean => ["ubuntu", "debian"].includes(systemOf(image)?.distribution ?? "");

/** Those with Kubernetes in them, then those on which Davit can install it. None that is known not to work. */
export function images({ images }: Survey, wanted?: string): PromptChoice[] {
  const key = (image: Image): string => `${image.name} ${image.created_at}`;
  const sorted = images
    .filter((image) => !obstacleIn(image, wanted ?? ownVersion(image) ?? DEFAULT_VERSION))
    .map((image) => ({ image, merits: meritsOf(image, wanted) }))
    .sort(
      (a, b) =>
        b.merits.map((merit, index) => merit - (a.merits[index] ?? 0)).find(Boolean) ??
        key(b.image).localeCompare(key(a.image), "en", { numeric: true }),
    )
    .map(({ image }) => image);
  return choicesOf(sorted, images, (image) => {
    if (builtInVersion(image)) return "has Kubernetes";
    return canInstall(image) ? "Davit installs Kubernetes" : "needs kubeadm in it";
  });
}

const find = <Item extends { id: string; name: string }>(items: readonly Item[], ref?: string): Item | undefined =>
  items.find(({ id, name }) => id === ref || name === ref);

export function version(survey: Survey, image: string): string {
  const found = find(survey.images, image);
  return (found && ownVersion(found)) ?? DEFAULT_VERSION;
}

/** Those that can run a control plane, with the smallest comfortable one first. */
export function flavors(survey: Survey, image: string): PromptChoice[] {
  const { min_ram = 0, min_disk = 0 } = find(survey.images, image) ?? {};
  const tight = ({ ram, disk }: Flavor): number => Number(ram < 4096 || (disk > 0 && disk < 20));
  const fitting = survey.flavors
    .filter(({ vcpus, ram, disk }) => vcpus >= 2 && ram >= Math.max(2048, min_ram) && (disk === 0 || disk >= min_disk))
    .sort((a, b) => tight(a) - tight(b) || a.vcpus - b.vcpus || a.ram - b.ram || Number(!a.disk) - Number(!b.disk));
  return choicesOf(fitting, survey.flavors, ({ vcpus, ram, disk }) =>
    [`${vcpus} vCPU`, `${Math.round(ram / 1024)} GiB RAM`, disk ? `${disk} GiB disk` : "root volume"].join(", "),
  );
}

function free({ quota }: Survey, resource: string): number {
  const { limit = Infinity, used = 0 } = quota[resource] ?? {};
  return limit - used;
}

export function externalNetworks({ networks, extensions }: Survey): PromptChoice[] {
  const external = networks.filter((network) => network["router:external"] && extensions.has("router"));
  const sorted = external.toSorted((a, b) => Number(Boolean(b.is_default)) - Number(Boolean(a.is_default)));
  return choicesOf(sorted, networks, ({ is_default }) => (is_default ? "the cloud's default" : ""));
}

export function canMakeNetwork(survey: Survey): boolean {
  return externalNetworks(survey).length > 0 && ["network", "subnet", "router"].every((each) => free(survey, each) > 0);
}

/** Those that machines can join, the project's own first. */
export function networks({ networks, projectID }: Survey): PromptChoice[] {
  const own = (network: Network): boolean => network.project_id === projectID;
  const usable = networks.filter((network) => own(network) || network.shared);
  const sorted = usable.toSorted((a, b) => Number(own(b)) - Number(own(a)));
  return choicesOf(sorted, networks, (network) => (own(network) ? "this project's" : "shared"));
}

/** Those of the subnets that the cloud or the project has, but none on a private one, which a new network cannot reach. */
export function nameServers({ networks, subnets }: Survey): string[] | undefined {
  const isExternal = ({ network_id }: Subnet): boolean => Boolean(find(networks, network_id)?.["router:external"]);
  const [outer, inner] = [subnets.filter(isExternal), subnets.filter((each) => !isExternal(each))];
  return [...outer, ...inner]
    .map((each) => each.dns_nameservers.filter((server) => !inner.some(({ cidr }) => contains(cidr, server))))
    .find((servers) => servers.length > 0);
}

/** One, unless Neutron hides whether a balancer would answer. `replicas` is the control plane's, if the user gave it. */
export function endpoints(survey: Survey, network: string | undefined, replicas = 1): PromptChoice[] {
  const existing = find(survey.networks, network);
  const answers = !network || (survey.balancedSubnets?.some(({ network_id }) => network_id === existing?.id) ?? true);
  if (survey.loadBalancers && answers) return [{ value: "loadBalancer" }];
  // Neutron lets only a network's owner set address pairs, and see its routers.
  const isOurs = !network || existing?.project_id === survey.projectID;
  if (isOurs) return [{ value: survey.extensions.has("allowed-address-pairs") ? "vip" : "node" }];
  const node = { value: "node", hint: "one control-plane machine, with no failover" };
  const balancer = { value: "loadBalancer", hint: "answers only if a Neutron router is the network's gateway" };
  if (!survey.loadBalancers) return [node];
  return replicas > 1 ? [balancer] : [node, balancer];
}

export function hasFloatingIP(survey: Survey): boolean {
  return free(survey, "floatingip") > 0;
}

/** How many machines of a flavor the quota has room for. */
export function room(survey: Survey, flavor: string): number {
  const { vcpus = 1, ram = 1 } = find(survey.flavors, flavor) ?? {};
  return Math.floor(Math.min(free(survey, "instances"), free(survey, "cores") / vcpus, free(survey, "ram") / ram));
}
