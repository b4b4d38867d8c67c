import type { SubjectOf } from "../base/codes/table.ts";
import { error, type FieldPath, fieldName, note, warning } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import type { Launch } from "../blueprint/resolved.ts";
import type { Image } from "../openstack/glance.ts";
import type { Flavor } from "../openstack/nova.ts";
import type { Query } from "../openstack/service.ts";
import type { MachineSettings } from "../spec/machine.ts";
import { type Catalogue, type Inquiry, ifPermitted, pickOne, resolveRef } from "./refs.ts";
import { listZones } from "./zones.ts";

const GIB = 2 ** 30;
/** For a flavor that has no disk of its own. */
const ROOT_SIZE = 50;
/** kubeadm's least, for the control plane. */
const LEAST = { vcpus: 2, ram: 1700 };

export interface LaunchQuestion {
  settings: MachineSettings;
  pathOf(key: keyof MachineSettings): FieldPath;
  controlPlane: boolean;
  /** The image that the pool's machines run, while the file's ref is unchanged. */
  pinnedImageID?: string;
}

/** Resolves and checks all that goes into making a server. */
export async function resolveLaunch(inquiry: Inquiry, question: LaunchQuestion): Promise<Launch> {
  const { settings, pathOf } = question;
  const [image, flavor] = await Promise.all([
    resolveImage(inquiry, question),
    resolveFlavor(inquiry, question),
    checkZones(inquiry, question),
    checkKeypair(inquiry, settings.keypair, pathOf("keypair")),
  ]);
  const leastDisk = Math.max(image?.min_disk ?? 0, Math.ceil((image?.virtual_size ?? image?.size ?? 0) / GIB));
  const rootSize = settings.rootVolume?.size ?? (flavor?.disk === 0 ? Math.max(ROOT_SIZE, leastDisk) : undefined);
  if (flavor) checkFit(inquiry, question, { flavor, leastRAM: image?.min_ram ?? 0, leastDisk, rootSize });
  const needsCinder = rootSize !== undefined || (settings.volumes?.length ?? 0) > 0;
  return { image, flavor, rootSize, volumeZones: needsCinder ? await checkVolumes(inquiry, question) : [] };
}

function getImage(inquiry: Inquiry, id: string): Promise<Image | undefined> {
  return inquiry.once(`image ${id}`, () => inquiry.os.glance.images.get(id));
}

/** The images that are active. */
export function imageCatalogue(inquiry: Inquiry): Catalogue<Image> {
  const { images } = inquiry.os.glance;
  async function list({ id, tags, name }: Query): Promise<Image[]> {
    if (id)
      return [await getImage(inquiry, String(id))]
        .filter((each) => each !== undefined)
        .filter(({ status }) => status === "active");
    const query = { name, tag: tags ? String(tags).split(",") : undefined, status: "active" };
    const usual = await images.list(query);
    return usual.length > 0 || !name ? usual : images.list({ ...query, visibility: "community" });
  }
  return { subject: "image", list };
}

async function resolveImage(
  inquiry: Inquiry,
  { settings, pathOf, pinnedImageID }: LaunchQuestion,
): Promise<Image | undefined> {
  const path = pathOf("image");
  const pinned = pinnedImageID ? await getImage(inquiry, pinnedImageID) : undefined;
  const usable = pinned?.status === "active" ? pinned : undefined;
  // With an image to stay on, what the ref names today is only news.
  const named =
    settings.image &&
    (await resolveRef(usable ? { ...inquiry, problems: [] } : inquiry, imageCatalogue(inquiry), settings.image, path));
  if (named && pinnedImageID && named.id !== pinnedImageID) {
    inquiry.problems.push(
      usable
        ? note(
            "image-outdated",
            `${fieldName(path)} now names the image ${named.id}; the machines stay on ${usable.id}.`,
            { hint: "To move the machines to the new image, write its id in the file.", path },
          )
        : warning(
            "image-gone",
            `The image ${pinnedImageID} that the machines run is gone, so new ones get ${named.id}.`,
            { hint: "To move all machines to the new image, write its id in the file.", path },
          ),
    );
  }
  return usable ?? (named || undefined);
}

async function resolveFlavor(inquiry: Inquiry, { settings, pathOf }: LaunchQuestion): Promise<Flavor | undefined> {
  const all = await inquiry.once("flavors", () => inquiry.os.nova.flavors.list());
  return settings.flavor ? pickOne(inquiry, "flavor", settings.flavor, all, pathOf("flavor")) : undefined;
}

async function checkZones(inquiry: Inquiry, { settings: { zones = [] }, pathOf }: LaunchQuestion): Promise<void> {
  const known = zones.length > 0 ? await listZones(inquiry) : undefined;
  for (const [index, zone] of zones.entries()) checkName(inquiry, "zone", zone, known, [...pathOf("zones"), index]);
}

async function checkKeypair(inquiry: Inquiry, keypair: string | undefined, path: FieldPath): Promise<void> {
  const known = keypair ? await ifPermitted(inquiry, "keypairs", () => inquiry.os.nova.keypairs.list()) : undefined;
  checkName(inquiry, "keypair", keypair, known, path);
}

function checkName(
  { problems }: Inquiry,
  subject: SubjectOf<"not-found">,
  name: string | undefined,
  known: readonly { name: string }[] | undefined,
  path: FieldPath,
): void {
  const names = known?.map((each) => each.name);
  if (!name || !names || names.includes(name)) return;
  const noun = subject.replaceAll("-", " ");
  problems.push(
    error(`${subject}-not-found`, `${fieldName(path)}: there is no ${noun} "${name}".`, {
      hint: didYouMean(name, names),
      path,
    }),
  );
}

function checkFit(
  { problems }: Inquiry,
  { controlPlane, pathOf }: LaunchQuestion,
  { flavor, leastRAM, leastDisk, rootSize }: { flavor: Flavor; leastRAM: number; leastDisk: number; rootSize?: number },
): void {
  const tooSmall = (message: string, key: "flavor" | "rootVolume" = "flavor"): void => {
    problems.push(error("machine-too-small", message, { hint: `Choose a larger ${key}.`, path: pathOf(key) }));
  };
  if (controlPlane && (flavor.vcpus < LEAST.vcpus || flavor.ram < LEAST.ram)) {
    tooSmall(
      `The flavor ${flavor.name} has ${flavor.vcpus} vCPU and ${flavor.ram} MiB; a control plane needs ${LEAST.vcpus} and ${LEAST.ram}.`,
    );
  }
  if (flavor.ram < leastRAM) tooSmall(`The flavor ${flavor.name} has ${flavor.ram} MiB; the image needs ${leastRAM}.`);
  const disk = rootSize ?? flavor.disk;
  if (disk < leastDisk)
    tooSmall(`The root disk has ${disk} GiB; the image needs ${leastDisk}.`, rootSize ? "rootVolume" : "flavor");
}

/** Answers with Cinder's zones. */
async function checkVolumes(inquiry: Inquiry, { settings, pathOf }: LaunchQuestion): Promise<string[]> {
  const { os, problems } = inquiry;
  const { rootVolume, volumes = [] } = settings;
  if (!os.has("block-storage")) {
    const path = pathOf(rootVolume ? "rootVolume" : volumes.length > 0 ? "volumes" : "flavor");
    const hint = "Remove the volumes from the file, and use a flavor that has a disk.";
    problems.push(error("service-missing", `${fieldName(path)} needs Cinder, which this cloud lacks.`, { hint, path }));
    return [];
  }
  const all = [
    { ...rootVolume, path: pathOf("rootVolume") },
    ...volumes.map((each, index) => ({ ...each, path: [...pathOf("volumes"), index] })),
  ];
  const [zones, types] = await Promise.all([
    ifPermitted(inquiry, "volume zones", () => os.cinder.zones()),
    all.some(({ type }) => type) ? ifPermitted(inquiry, "volume types", () => os.cinder.types.list()) : undefined,
  ]);
  const zoneNames = zones?.filter((zone) => zone.available).map(({ name }) => name);
  for (const { zone, type, path } of all) {
    checkName(inquiry, "volume-zone", zone, zones, [...path, "zone"]);
    if (zones?.some(({ name, available }) => name === zone && !available)) {
      const details = { hint: "Wait for the zone, or name another.", path: [...path, "zone"] };
      problems.push(
        error("zone-unavailable", `${fieldName(details.path)}: Cinder lists ${zone} as unavailable.`, details),
      );
    }
    if (!types?.some(({ id }) => id === type)) checkName(inquiry, "volume-type", type, types, [...path, "type"]);
  }
  return zoneNames ?? [];
}
