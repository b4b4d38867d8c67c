import { error, type FieldPath, warning } from "../base/problems.ts";
import type { Launch, ResolvedPool, ShapedPool } from "../blueprint/resolved.ts";
import type { GroupUse } from "../blueprint/server-groups.ts";
import type { ServerGroup } from "../openstack/nova.ts";
import type { Spec } from "../spec/cluster.ts";
import { type Pool, pathOf } from "../spec/pools.ts";
import { resolveLaunch } from "./launch.ts";
import { networks } from "./network.ts";
import { checkExtension, type Inquiry, pickOne, resolveRef, UUID } from "./refs.ts";

export interface PoolQuestion {
  /** Whether to look up what only new machines need. */
  launching: boolean;
  pinnedImageID?: string;
}

export async function resolvePool(
  inquiry: Inquiry,
  pool: ShapedPool,
  { launching, pinnedImageID }: PoolQuestion,
): Promise<ResolvedPool> {
  const question = {
    settings: pool,
    pathOf: pathOf.bind(null, pool),
    controlPlane: pool.role === "controlPlane",
    pinnedImageID,
  };
  const [launch, groups, extraNetworks] = await Promise.all([
    launching ? resolveLaunch(inquiry, question) : undefined,
    resolveSecurityGroups(inquiry, pool),
    launching ? resolveExtraNetworks(inquiry, pool) : [],
  ]);
  return { ...pool, launch, groups, extraNetworks };
}

/** A bastion takes the control plane's image and flavor unless it names its own. */
export function resolveBastion(
  inquiry: Inquiry,
  bastion: NonNullable<Spec["bastion"]>,
  controlPlane: Pool,
): Promise<Launch> {
  const { image = controlPlane.image, flavor = controlPlane.flavor, keypair } = bastion;
  return resolveLaunch(inquiry, {
    settings: { image, flavor, keypair },
    pathOf: (key) => (key in bastion ? ["spec", "bastion", key] : pathOf(controlPlane, key)),
    controlPlane: false,
  });
}

/** Their names, by id. */
export async function resolveSecurityGroups(inquiry: Inquiry, pool: Pool): Promise<Record<string, string>> {
  const catalogue = { subject: "security-group" as const, list: inquiry.os.neutron.securityGroups.list };
  const groups = await Promise.all(
    (pool.securityGroups ?? []).map((ref, index) =>
      resolveRef(inquiry, catalogue, ref, [...pathOf(pool, "securityGroups"), index]),
    ),
  );
  return Object.fromEntries(groups.flatMap((group) => (group ? [[group.id, group.name]] : [])));
}

async function resolveExtraNetworks(inquiry: Inquiry, pool: Pool): Promise<ResolvedPool["extraNetworks"]> {
  const resolved = (pool.networks ?? []).map(async (each, index) => {
    const at = (field: string): FieldPath => [...pathOf(pool, "networks"), index, field];
    if (each.trunk) await checkExtension(inquiry, "trunk", at("trunk"), "Remove it.");
    if (each.portSecurity !== undefined)
      await checkExtension(inquiry, "port-security", at("portSecurity"), "Remove it.");
    if (each.allowedAddressPairs.length > 0)
      await checkExtension(inquiry, "allowed-address-pairs", at("allowedAddressPairs"), "Remove it.");
    const network = await resolveRef(inquiry, networks(inquiry), each.network, at("network"));
    const subnets =
      network && each.subnet ? await inquiry.os.neutron.subnets.list({ network_id: network.id }) : undefined;
    const subnet = subnets && each.subnet ? pickOne(inquiry, "subnet", each.subnet, subnets, at("subnet")) : undefined;
    const portSecurity = each.portSecurity ?? network?.port_security_enabled;
    return { ...each, portSecurity, networkID: network?.id ?? "", subnetIDs: subnet ? [subnet.id] : [] };
  });
  return Promise.all(resolved);
}

/** `all` is every group of the project. */
export async function checkServerGroups(
  { os, problems }: Inquiry,
  uses: GroupUse[],
  all: ServerGroup[],
): Promise<void> {
  for (const { name, policy, named, pools } of uses) {
    const path = pools[0] && pathOf(pools[0], "serverGroup");
    const found = all.filter((group) => group.name === name || group.id === name);
    if (UUID.test(name) && found.length === 0) {
      pickOne({ problems }, "server-group", name, all, path ?? []);
    } else if (named && found.length > 1) {
      const hint = `Delete all but one of ${found.map(({ id }) => id).join(", ")}, or use another name.`;
      problems.push(
        error("server-group-ambiguous", `${found.length} server groups are named "${name}".`, { hint, path }),
      );
    } else if (found[0] && found[0].policy !== policy) {
      const message = `The server group "${name}" has the policy ${found[0].policy}, not ${policy}, and is used as it is.`;
      problems.push(
        warning("server-group-policy-mismatch", message, {
          hint: "A server group's policy cannot change. For another policy, name a new group.",
          path,
        }),
      );
    } else if (!found[0] && policy.startsWith("soft-") && !(await os.nova.supports("2.15"))) {
      const hint = "Use affinity or anti-affinity, or set serverGroup to false.";
      problems.push(
        error("policy-unsupported", `This cloud's Nova is too old for the policy ${policy}.`, { hint, path }),
      );
    }
  }
}
