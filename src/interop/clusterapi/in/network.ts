import { isDeepStrictEqual } from "node:util";
import type { Mapping } from "../../data.ts";
import { countOf } from "./draft.ts";
import type { Field } from "./field.ts";
import { imageOf } from "./images.ts";
import { flavorOf, refOf } from "./references.ts";

/** `network`, but for its rules, from an OpenStackCluster's spec. */
export function importNetwork(spec: Field): Mapping {
  const managed = spec
    .at("managedSubnets")
    .items()
    .filter((subnet) => subnet.isSet);
  return { ...(managed.length > 0 ? managedNetwork(spec, managed) : existingNetwork(spec)), ...externalNetwork(spec) };
}

function managedNetwork(spec: Field, subnets: Field[]): Mapping {
  for (const key of ["network", "subnets", "primarySubnet"])
    spec.at(key).ignore("managedSubnets asks for a new network.");
  spec
    .at("router")
    .refuse("Davit creates its own router. To use yours, create the network too and name it as network.");
  return {
    cidrs: subnets.map((subnet) => subnet.at("cidr")),
    dns: subnets.flatMap((subnet) => subnet.at("dnsNameservers").scalars().flatMap(addressesOf)),
    mtu: countOf(spec.at("networkMTU", "managedNetwork.mtu")),
  };
}

/** A variable named for several servers is often given several. */
function addressesOf(field: Field): unknown[] {
  return (field.text()?.match(/[^\s,[\]"']+/g) ?? []).map((address) => field.gives(address));
}

function existingNetwork(spec: Field): Mapping {
  const existing = refOf(spec.at("network"));
  const primary = spec.at("primarySubnet");
  if (primary.isSet) spec.at("subnets").ignore("Machines and the endpoint use primarySubnet.");
  const subnets = primary.isSet ? [primary] : spec.at("subnets").items();
  if (!existing) {
    for (const subnet of subnets) subnet.refuse("Name its network too, as spec.network.", "needs a network");
    spec.note(
      "network-assumed",
      "No network is named, so Davit creates one.",
      "Set managedSubnets or network to choose.",
    );
  }
  spec.at("router").ignore("Davit finds the router of the network.");
  const mtu = spec.at("networkMTU", "managedNetwork.mtu");
  return {
    existing,
    subnets: existing && subnets.map(refOf),
    mtu: existing ? mtu.ignore("The network exists already.") : countOf(mtu),
  };
}

function externalNetwork(spec: Field): Mapping {
  const toggle = spec.at("disableExternalNetwork", "enableExternalNetwork");
  if (isEnabled(toggle) !== false) return { externalNetwork: refOf(spec.at("externalNetwork")) };
  spec.at("externalNetwork").ignore("The external network is turned off.");
  return { externalNetwork: toggle.gives(false) };
}

/** v1beta2 turned each `disableX` into an `enableX`. */
export function isEnabled(toggle: Field): boolean | undefined {
  const flag = toggle.flag();
  return flag === undefined ? undefined : flag !== String(toggle.path.at(-1)).startsWith("disable");
}

/** `controlPlane` is that pool's OpenStackMachineTemplate, whose image and flavor are the bastion's defaults. */
export function readBastion(bastion: Field, controlPlane: Field, images: readonly Field[]): unknown {
  if (!bastion.isSet) return undefined;
  if (bastion.at("enabled").flag() === false) return bastion.ignore("The bastion is not enabled.");
  const spec = bastion.at("spec");
  const unlessDefault = (read: typeof refOf): unknown =>
    isDeepStrictEqual(read(spec)?.value, read(controlPlane)?.value) ? undefined : read(spec);
  return bastion.gives({
    image: unlessDefault((machine) => imageOf(machine, images)),
    flavor: unlessDefault(flavorOf),
    keypair: spec.at("sshKeyName"),
  });
}
