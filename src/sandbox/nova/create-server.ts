import { randomUUID } from "node:crypto";
import { byId, exceeds, quotasOf, schedule, zuluTime } from "../cloud.ts";
import { findImage } from "../glance.ts";
import { type Call, Refusal, refuse } from "../http/api.ts";
import { keypairsOf } from "./catalog.ts";
import { chooseHost } from "./compute.ts";
import { planPorts, planVolumes } from "./devices.ts";
import { groupsOf, membersOf } from "./groups.ts";
import type { Flavor, Server, ServerGroup } from "./records.ts";
import { createSchema, type ServerRequest } from "./server-schema.ts";
import { MOST_METADATA, usage } from "./usage.ts";
import { checkIntroduced, minor, parse } from "./versions.ts";

const NO_HOST = "No valid host was found. There are not enough hosts available.";

export function createServer(call: Call): Server {
  const { cloud, state } = call;
  const { server: request, ...hints } = parse(createSchema, call.body);
  checkIntroduced(call, request, { description: 19, tags: 52, hostname: 90 });
  const flavor =
    byId(state.flavors, request.flavorRef) ?? refuse(400, `Flavor ${request.flavorRef} could not be found.`);
  const groupId = (hints["os:scheduler_hints"] ?? hints["OS-SCH-HNT:scheduler_hints"])?.group;
  const group = groupId
    ? (byId(groupsOf(call), groupId) ?? refuse(400, `Instance group ${groupId} could not be found.`))
    : undefined;
  const volumes = planVolumes(call, request);
  const plugPorts = planPorts(call, request);
  if (!volumes.root) checkImage(call, request.imageRef, flavor);
  checkNames(call, request);
  checkQuota(call, request, flavor, group);

  const host = chooseHost(state, request.availability_zone, group);
  const server = newServer(call, request, flavor);
  server["OS-EXT-AZ:availability_zone"] = host?.zone ?? "";
  server.image = volumes.root ? "" : { id: request.imageRef ?? "" };
  server.hidden.image_id = (volumes.root ? volumes.root.imageId : request.imageRef) ?? null;
  server.hidden.host = host?.name ?? null;
  server.hidden.group = group?.id ?? null;
  state.servers.push(server);
  volumes.reserve(server);

  // From here on the API has said yes, and whatever goes wrong shows later as ERROR.
  const { id } = server;
  try {
    if (!host) refuse(500, NO_HOST);
    plugPorts(server);
    volumes.create(server);
    const failure = cloud.mishaps.serverFailure(server.name);
    schedule(cloud, cloud.delays.server, { id, action: failure ? "server.fail" : "server.boot", ...failure });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const message = host ? `Build of instance ${id} aborted: ${error.message}` : NO_HOST;
    schedule(cloud, cloud.delays.change, { id, action: "server.fail", message, detachPorts: true });
  }
  return server;
}

export function newServer(
  call: Pick<Call, "cloud" | "project"> & { token: { user_id: string } },
  request: ServerRequest,
  flavor: Flavor,
): Server {
  const now = zuluTime(call.cloud.now());
  return {
    id: randomUUID(),
    name: request.name,
    tenant_id: call.project,
    user_id: call.token.user_id,
    status: "BUILD",
    description: request.description ?? null,
    metadata: request.metadata,
    tags: [...new Set(request.tags)],
    key_name: request.key_name ?? null,
    config_drive: request.config_drive ? "True" : "",
    flavor: { ...flavor },
    image: "",
    created: now,
    updated: now,
    locked: false,
    "OS-EXT-AZ:availability_zone": "",
    "OS-EXT-STS:task_state": "spawning",
    "OS-EXT-SRV-ATTR:hostname": request.hostname ?? hostnameFrom(request.name),
    "OS-SRV-USG:launched_at": null,
    hidden: {
      user_data: request.user_data ?? null,
      launched: null,
      started: null,
      console: "",
      image_id: null,
      host: null,
      group: null,
      own_ports: [],
    },
  };
}

const hostnameFrom = (name: string): string =>
  name
    .slice(0, 63)
    .replace(/[ _.]/g, "-")
    .replace(/[^\w-]/g, "")
    .toLowerCase()
    .replace(/^-+|-+$/g, "");

function checkImage(call: Call, id: string | undefined, flavor: Flavor): void {
  if (!id) refuse(400, "Missing imageRef attribute");
  const image = findImage(call, id) ?? refuse(400, "Can not find requested image");
  if (image.status !== "active") refuse(400, `Image ${id} is not active.`);
  if (flavor.ram < image.min_ram) refuse(400, "Flavor's memory is too small for requested image.");
  if (flavor.disk === 0) refuse(403, "Only volume-backed servers are allowed for flavors with zero disk.");
  if (flavor.disk < image.min_disk)
    refuse(400, "Flavor's disk is smaller than the minimum size specified in image metadata.");
}

function checkNames(call: Call, { key_name, availability_zone: zone, hostname }: ServerRequest): void {
  if (key_name && !keypairsOf(call).some(({ name }) => name === key_name)) refuse(400, "Invalid key_name provided.");
  const isDown = call.cloud.profile.unavailableZones.includes(zone ?? "");
  if (zone && (isDown || !call.state.hosts.some((host) => host.zone === zone)))
    refuse(400, "The requested availability zone is not available");
  const labels = minor(call) >= 94 ? hostname?.split(".") : hostname && [hostname];
  if (labels && !labels.every((label) => /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/i.test(label))) {
    refuse(400, `Invalid input for field/attribute hostname. Value: ${hostname}.`);
  }
}

function checkQuota(call: Call, request: ServerRequest, flavor: Flavor, group: ServerGroup | undefined): void {
  const [limits, used] = [quotasOf(call.cloud, call.project), usage(call)];
  const wanted = { cores: flavor.vcpus, instances: 1, ram: flavor.ram };
  const over = (["cores", "instances", "ram"] as const).filter((key) => exceeds(limits[key], used[key] + wanted[key]));
  if (over.length > 0) {
    const list = (numbers: typeof wanted): string => over.map((key) => numbers[key]).join(", ");
    const names = over.join(", ");
    refuse(
      403,
      `Quota exceeded for ${names}: Requested ${list(wanted)}, but already used ${list(used)} of ${list(limits)} ${names}`,
    );
  }
  if (group && exceeds(limits.server_group_members, membersOf(call.state, group).length + 1)) {
    refuse(403, "Quota exceeded, too many servers in group");
  }
  if (Object.keys(request.metadata).length > MOST_METADATA)
    refuse(403, `Maximum number of metadata items exceeds ${MOST_METADATA}`);
}
