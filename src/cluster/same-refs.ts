// Whether an edit only names the same things in the cloud in another way: by id, by name or by tags, or after a rename.
// It goes by what the server has, since a name may have come to mean something else since the server was made.

import { isMapping } from "../base/data.ts";
import { canonicalText, meaningOf } from "../blueprint/meaning.ts";
import { type Hasher, isHashOf } from "../blueprint/shape.ts";
import { imageCatalogue } from "../preflight/launch.ts";
import { networks } from "../preflight/network.ts";
import { type Candidate, type Inquiry, ifPermitted, pickOne, resolveRef } from "../preflight/refs.ts";
import { META } from "../resources/marker.ts";
import type { Instance } from "../resources/server.ts";
import type { Ref } from "../spec/fields.ts";
import type { CloudResources } from "./cloud-resources.ts";
import type { Setting } from "./drift.ts";

interface Scene {
  /** Its problems are dropped: preflight reports a ref that names nothing. */
  inquiry: Inquiry;
  hasher: Hasher;
  cloud: CloudResources;
  server: Instance;
}

/** What the ref names, if the server has that. `index` is its place in the field's list. */
type Find = (scene: Scene, ref: Ref, index: number, holder: Record<string, unknown>) => Promise<Candidate | undefined>;

/** For each field, the keys of its value, or of its items, that hold refs. The empty key is the value itself. */
const REFS: Record<string, Record<string, Find>> = {
  image: { "": findImage },
  flavor: { "": findFlavor },
  securityGroups: { "": findSecurityGroup },
  networks: { network: findNetwork, subnet: findSubnet },
  rootVolume: { type: findVolumeType },
  volumes: { type: findVolumeType },
  serverGroup: { name: findServerGroup },
};

export async function namesWhatItHas(scene: Scene, { field, hash, had, wanted }: Setting): Promise<boolean> {
  if (!REFS[field] || !wanted) return false;
  // All else in the field must be as it was.
  const blank = async (value: unknown): Promise<string | undefined> =>
    canonicalText(meaningOf(field, await mapRefs(field, value, (_find, _ref, index) => String(index))));
  const isOneRef = field === "image" || field === "flavor";
  if (had && !isOneRef && (await blank(had.value)) !== (await blank(wanted))) return false;

  let hasAll = true;
  const spelt = (by: "id" | "name"): Promise<unknown> =>
    mapRefs(field, wanted, async (find, ref, index, holder) => {
      const found = await find(scene, ref, index, holder);
      hasAll &&= found !== undefined;
      return found?.[by];
    });
  const spellings = [await spelt("id"), await spelt("name")];
  return (
    hasAll && (isOneRef || had !== undefined || spellings.some((each) => isHashOf(scene.hasher, hash, field, each)))
  );
}

async function mapRefs(
  field: string,
  value: unknown,
  change: (find: Find, ref: Ref, index: number, holder: Record<string, unknown>) => unknown,
): Promise<unknown> {
  const { "": whole, ...keys } = REFS[field] ?? {};
  async function mapItem(item: unknown, index: number): Promise<unknown> {
    if (whole) return change(whole, item as Ref, index, {});
    if (!isMapping(item)) return item;
    const copy = { ...item };
    for (const [key, find] of Object.entries(keys))
      if (item[key]) copy[key] = await change(find, item[key] as Ref, index, item);
    return copy;
  }
  return Array.isArray(value) ? Promise.all(value.map(mapItem)) : value && mapItem(value, 0);
}

async function findImage({ inquiry, server }: Scene, ref: Ref): Promise<Candidate | undefined> {
  const id = server.metadata[META.image] ?? server.imageID;
  // The image may have been deleted since.
  if (id && meaningOf("image", ref) === id) return { id, name: id };
  const image = await resolveRef(inquiry, imageCatalogue(inquiry), ref, []);
  return image?.id === id ? image : undefined;
}

/** From microversion 2.47, Nova tells a server's flavor only by its name and size. */
async function findFlavor({ inquiry, server: { size = {} } }: Scene, ref: Ref): Promise<Candidate | undefined> {
  const flavor = pickOne(
    inquiry,
    "flavor",
    ref,
    await inquiry.once("flavors", () => inquiry.os.nova.flavors.list()),
    [],
  );
  const isAlike =
    flavor?.name === size.original_name &&
    (["vcpus", "ram", "disk"] as const).every((key) => flavor?.[key] === size[key]);
  return isAlike || flavor?.id === size.id ? flavor : undefined;
}

async function findSecurityGroup({ inquiry, cloud, server }: Scene, ref: Ref): Promise<Candidate | undefined> {
  const group = await resolveRef(
    inquiry,
    { subject: "security-group", list: inquiry.os.neutron.securityGroups.list },
    ref,
    [],
  );
  const ports = [...cloud.ports, cloud.endpointPort].filter((each) => each?.device_id === server.id);
  return group && ports.some((each) => each?.security_groups.includes(group.id)) ? group : undefined;
}

function extraPort({ cloud, server }: Scene, index: number): CloudResources["ports"][number] | undefined {
  const wanted = `${server.name}.port-${index + 1}`;
  return cloud.ports.find(({ name }) => name === wanted);
}

async function findNetwork(scene: Scene, ref: Ref, index: number): Promise<Candidate | undefined> {
  const network = await resolveRef(scene.inquiry, networks(scene.inquiry), ref, []);
  return network?.id === extraPort(scene, index)?.network_id ? network : undefined;
}

async function findSubnet(scene: Scene, ref: Ref, index: number): Promise<Candidate | undefined> {
  const { inquiry } = scene;
  const { network_id, fixed_ips = [] } = extraPort(scene, index) ?? {};
  const all = network_id
    ? await inquiry.once(`subnets ${network_id}`, () => inquiry.os.neutron.subnets.list({ network_id }))
    : [];
  const subnet = pickOne(inquiry, "subnet", ref, all, []);
  return fixed_ips.some(({ subnet_id }) => subnet_id === subnet?.id) ? subnet : undefined;
}

async function findVolumeType(
  { inquiry, cloud, server }: Scene,
  ref: Ref,
  _: number,
  { name }: Record<string, unknown>,
): Promise<Candidate | undefined> {
  const volumeName = `${server.name}.${name ? `volume-${name}` : "root"}`;
  const has = cloud.volumes.find((each) => (each.metadata[META.name] ?? each.name) === volumeName)?.volume_type;
  const types = has ? await ifPermitted(inquiry, "volume types", () => inquiry.os.cinder.types.list()) : [];
  return types?.find(({ id, name }) => (ref === id || ref === name) && (has === id || has === name));
}

async function findServerGroup({ cloud, server }: Scene, ref: Ref): Promise<Candidate | undefined> {
  return cloud.groups.find(({ id, name, members }) => (ref === id || ref === name) && members.includes(server.id));
}
