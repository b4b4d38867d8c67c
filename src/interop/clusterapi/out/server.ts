import { failure } from "../../../base/problems.ts";
import type { Ref } from "../../../spec/fields.ts";
import type { Pool } from "../../../spec/pools.ts";
import { type Mapping, valueAt } from "../../data.ts";
import { type ExportContext, inVersion, ofPool, parameter } from "./context.ts";

/** The `spec.template.spec` of a pool's OpenStackMachineTemplate. */
export function serverSpec(context: ExportContext, pool: Pool): Mapping {
  const { rootVolume, volumes = [], metadata = {}, securityGroups = [] } = pool;
  const group = exportServerGroup(context, pool);
  const placed = ({ type, zone }: { type?: string; zone?: string }): Mapping => ({
    type,
    availabilityZone: { name: zone },
  });
  return {
    ...exportFlavor(context, pool.flavor ?? "", ofPool(pool, "flavor")),
    image: parameter(context, pool.image ?? "", ofPool(pool, "image")),
    sshKeyName: context.variable("ssh_key", pool.keypair),
    rootVolume: rootVolume && { sizeGiB: rootVolume.size, ...placed(rootVolume) },
    additionalBlockDevices: volumes.map((volume) => ({
      name: volume.name,
      sizeGiB: volume.size,
      storage: { type: "Volume", volume: placed(volume) },
    })),
    serverGroup: group && parameter(context, group),
    configDrive: pool.configDrive,
    serverMetadata: Object.entries(metadata).map(([key, value]) => ({ key, value })),
    securityGroups: securityGroups.map((each) => parameter(context, each)),
    ports: portsOf(context, pool),
  };
}

/** Cluster API makes no server group, so it can only name one that exists. */
export function exportServerGroup({ prerequisites }: ExportContext, pool: Pool): Ref | undefined {
  if (!pool.serverGroup) return undefined;
  const id = prerequisites?.serverGroups.find(({ pools }) => pools.includes(pool.name))?.id;
  return id ? { id } : pool.serverGroup.name;
}

export function exportFlavor(context: ExportContext, ref: Ref, label?: string): Mapping {
  const flavor = parameter(context, ref, label);
  if (valueAt(flavor, "filter", "tags")) {
    throw failure("field-not-exportable", "Cluster API cannot choose a flavor by its tags.", {
      hint: "Give its name or id.",
    });
  }
  return inVersion<Mapping>(context, {
    v1beta1: { flavor: valueAt(flavor, "filter", "name"), flavorID: flavor.id },
    v1beta2: { flavor },
  });
}

function portsOf(context: ExportContext, pool: Pool): Mapping[] {
  const address = pool.role === "controlPlane" ? context.endpoint.address : undefined;
  const { type } = context.spec.endpoint;
  const pairs = (addresses: string[]): Mapping[] => addresses.map((ipAddress) => ({ ipAddress }));
  const first = {
    fixedIPs: address && type === "node" ? [{ ipAddress: address }] : [],
    allowedAddressPairs: pairs([...(address && type === "vip" ? [address] : []), ...(pool.allowedAddressPairs ?? [])]),
  };
  const further = (pool.networks ?? []).map(
    ({ network, subnet, vnicType, portSecurity, allowedAddressPairs, trunk }) => ({
      network: parameter(context, network),
      fixedIPs: subnet && [{ subnet: parameter(context, subnet) }],
      vnicType,
      ...(portSecurity !== undefined &&
        inVersion<Mapping>(context, {
          v1beta1: { disablePortSecurity: !portSecurity },
          v1beta2: { enablePortSecurity: portSecurity },
        })),
      allowedAddressPairs: pairs(allowedAddressPairs),
      trunk,
    }),
  );
  return further.length + first.fixedIPs.length + first.allowedAddressPairs.length > 0 ? [first, ...further] : [];
}
