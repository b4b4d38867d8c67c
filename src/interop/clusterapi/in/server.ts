import { isDeepStrictEqual } from "node:util";
import { warning } from "../../../base/problems.ts";
import type { Ref } from "../../../spec/fields.ts";
import { isPlainMapping, type Mapping } from "../../data.ts";
import { countOf, flagOf } from "./draft.ts";
import { sweep } from "./fates.ts";
import type { Carried, Field } from "./field.ts";
import { imageOf } from "./images.ts";
import { isEnabled } from "./network.ts";
import { differ, flavorOf, refOf } from "./references.ts";

export interface ServerContext {
  /** The cluster's network, unless Davit makes it. */
  network?: Ref;
  /** The endpoint's private address, for the control plane. */
  address?: string;
  /** ORC's. */
  images: readonly Field[];
}

/** A pool's settings for Nova, Neutron and Cinder, from the `spec.template.spec` of an OpenStackMachineTemplate. */
export function readServer(machine: Field, around: ServerContext): Mapping {
  const [first = machine.at("ports").child(0), ...further] = machine.at("ports").items();
  checkFirstPort(first, around);
  const group = machine.at("serverGroup").at("id", "filter.name");
  const root = machine.at("rootVolume");
  return {
    image: imageOf(machine, around.images) ?? machine.at("image").gives(null),
    flavor: flavorOf(machine) ?? machine.at("flavor").gives(null),
    keypair: machine.at("sshKeyName"),
    rootVolume: root.at("sizeGiB").count() ? volumeOf(root, root) : root.ignore("It has no size."),
    volumes: machine.at("additionalBlockDevices").items().map(blockDeviceOf),
    serverGroup: group.isSet ? { name: group } : false,
    configDrive: flagOf(machine.at("configDrive")),
    metadata: Object.fromEntries(
      machine
        .at("serverMetadata")
        .items()
        .map((item) => [item.at("key").text(), item.gives(item.at("value").text() ?? "")]),
    ),
    securityGroups: [first, machine].flatMap((each) => groupsOf(each.at("securityGroups"))),
    allowedAddressPairs: pairsOf(first).filter((pair) => pair.text()?.replace(/\/32$/, "") !== around.address),
    networks: further.map(networkOf),
  };
}

/** Those that the provider makes for a cluster do not exist without it, and Davit makes its own. */
const MANAGED_GROUP = /^k8s-cluster-.+-secgroup-(controlplane|worker|bastion)$/;

function groupsOf(list: Field): Carried<Ref>[] {
  // The same field of a further port is refused, so this one is swept here.
  list.settled = Array.isArray(list.value);
  return list.items().flatMap((item) => {
    const ref = refOf(item);
    if (typeof ref?.value === "string" && MANAGED_GROUP.test(ref.value))
      return item.ignore(`Cluster API creates ${ref.value}, and Davit creates its own groups instead.`) ?? [];
    if (!isPlainMapping(item.value)) item.unknown();
    for (const [, child] of item.entries()) sweep(child);
    return ref ?? [];
  });
}

function volumeOf(sized: Field, volume: Field): Mapping {
  const zone = volume.at("availabilityZone");
  const ofMachine = zone.at("from").text() === "Machine";
  if (ofMachine) zone.at("from").ignore("A volume is in its machine's zone anyway, if Cinder has one of that name.");
  return {
    size: countOf(sized.at("sizeGiB")),
    type: volume.at("type"),
    zone: ofMachine ? zone.at("name").ignore("The zone is the machine's.") : zone.at("name"),
  };
}

function blockDeviceOf(device: Field): unknown {
  if ((device.at("storage.type").text() ?? "Volume") !== "Volume") {
    return device.refuse("Davit attaches only Cinder volumes. Use the type Volume.", "is not a volume");
  }
  return { name: device.at("name"), ...volumeOf(device, device.at("storage.volume")) };
}

function pairsOf(port: Field): Field[] {
  return port
    .at("allowedAddressPairs")
    .items()
    .map((pair) => pair.at("ipAddress"));
}

function checkFirstPort(port: Field, { network, address }: ServerContext): void {
  const named = refOf(port.at("network"))?.value;
  if (named && (!network || differ(named, network))) {
    const hint = "Put a port with no network first: the first port is always on the cluster's network.";
    port.at("network").refuse(hint, "is not the cluster's network");
  } else if (named && !isDeepStrictEqual(named, network)) {
    port.at("network").ignore("The first port is always on the cluster's network.", warning);
  }
  for (const fixed of port.at("fixedIPs").items()) {
    fixed.at("subnet").ignore("The first port is on the subnets that the OpenStackCluster names.", warning);
    if (fixed.at("ipAddress").value === address) fixed.at("ipAddress").text();
  }
  if (port.at("vnicType").value === "normal") port.at("vnicType").text();
}

function networkOf(port: Field): unknown {
  const [fixed, ...more] = port.at("fixedIPs").items();
  for (const each of more)
    each.refuse("An additional port uses one subnet, or all subnets of its network. Give one subnet or none.");
  const security = port.at("disablePortSecurity", "enablePortSecurity");
  return port.gives({
    network: refOf(port.at("network")),
    subnet: fixed && refOf(fixed.at("subnet")),
    vnicType: port.at("vnicType"),
    portSecurity: security.gives(isEnabled(security)),
    allowedAddressPairs: pairsOf(port),
    trunk: flagOf(port.at("trunk")),
  });
}
