import { span } from "../base/addresses.ts";
import { error } from "../base/problems.ts";
import type { Resolved } from "../blueprint/resolved.ts";
import { groupUses } from "../blueprint/server-groups.ts";
import { isRefusal } from "../openstack/errors.ts";
import type { Quota } from "../openstack/fields.ts";
import type { ServerGroup } from "../openstack/nova.ts";
import { listBalancers } from "../resources/load-balancer.ts";
import { type Demand, type PoolChange, peakGrowth, type QuotaService } from "./demand.ts";
import { type Inquiry, unchecked } from "./refs.ts";

export interface QuotaUse {
  service: string;
  resource: string;
  /** Null for no limit. */
  limit: number | null;
  used: number;
  /** The most that the run takes beyond `used`, surge included. */
  need: number;
  /** In use once it has ended. */
  after: number;
}

const WAYS_OUT =
  "Free some quota, ask the cloud's operator for more, or use fewer or smaller machines, or maxSurge: 0.";

/** Asks only the services that the change takes something from. */
export async function checkQuota(inquiry: Inquiry, demand: Demand): Promise<QuotaUse[]> {
  const needs = [...demand].filter(([key, { peak }]) => peak > 0 && key !== "Subnet addresses");
  const rows = await Promise.all(
    needs.map(async ([key, { peak, net }]): Promise<QuotaUse[]> => {
      const [service, resource] = key.split(" ") as [QuotaService, string];
      const quotas = await readQuota(inquiry, service);
      const quota = quotas?.[resource];
      if (service === "Nova" && quotas?.instances && !quota) noteHidden(inquiry, `Nova quota for ${resource}`);
      if (!quota) return [];
      const { limit, used } = quota;
      return [{ service, resource, limit: Number.isFinite(limit) ? limit : null, used, need: peak, after: used + net }];
    }),
  );
  for (const { service, resource, limit, used, need } of rows.flat()) {
    if (limit === null || used + need <= limit) continue;
    const unit = resource === "ram" ? " MiB" : "";
    const message = `${service}'s quota for ${resource}: the change needs ${need}${unit}, and ${Math.max(0, limit - used)} of ${limit} are free.`;
    inquiry.problems.push(error("quota-exceeded", message, { hint: WAYS_OUT, path: ["spec"] }));
  }
  return rows.flat();
}

export function readQuota(inquiry: Inquiry, service: QuotaService): Promise<Quota | undefined> {
  const { os } = inquiry;
  const readers: Record<QuotaService, () => Promise<Quota | undefined>> = {
    Nova: () => os.nova.limits(),
    Neutron: async () => ((await os.neutron.extensions()).has("quota_details") ? os.neutron.quota() : {}),
    Cinder: async () => (os.has("block-storage") ? os.cinder.limits() : undefined),
    async Octavia() {
      if (!os.has("load-balancer")) return undefined;
      const { load_balancer: limit } = await os.octavia.quota();
      if (limit === undefined) return {};
      // Octavia tells no use, and without a limit it is not worth a listing.
      if (!Number.isFinite(limit)) return undefined;
      const used = (await listBalancers(inquiry, { project_id: os.project.id })).length;
      return { load_balancer: { limit, used } };
    },
  };
  return inquiry.once(`${service} quota`, async () => {
    const quota = await readers[service]().catch((thrown) => {
      if (!isRefusal(thrown)) throw thrown;
      return {};
    });
    if (quota && Object.keys(quota).length === 0) noteHidden(inquiry, `${service} quota`);
    return quota;
  });
}

function noteHidden(inquiry: Inquiry, subject: string): void {
  inquiry.problems.push(unchecked(subject));
  inquiry.isQuotaHidden = true;
}

/** Nova limits the members of each server group, by default to ten. */
export async function checkGroupSizes(
  inquiry: Inquiry,
  resolved: Resolved,
  changes: PoolChange[],
  groups: ServerGroup[],
): Promise<void> {
  for (const { name, pools } of groupUses(resolved, resolved.pools)) {
    const own = changes.filter((change) => pools.includes(change.pool) && change.adding > 0);
    if (own.length === 0) continue;
    const present = groups.find((group) => group.name === name || group.id === name)?.members.length ?? 0;
    // Machines that replace those of another group fill this one faster than the pool grows.
    const growth = own.reduce((sum, change) => sum + (present > 0 ? peakGrowth(change) : change.adding), 0);
    const limit = (await readQuota(inquiry, "Nova"))?.server_group_members?.limit ?? Infinity;
    if (present + growth <= limit) continue;
    const message = `Nova's quota for server_group_members: the group of the pool ${pools.map((pool) => pool.name).join(" and ")} needs ${present + growth}, surge included, and may have ${limit}.`;
    const hint = "Split the pool, set maxSurge to 0 or serverGroup to false, or ask the cloud's operator for more.";
    inquiry.problems.push(error("quota-exceeded", message, { hint, path: [...(pools[0]?.path ?? []), "replicas"] }));
  }
}

/** On another project's network only our own ports show, so this can miss a shortage but never invents one. */
export async function checkAddresses(
  { os, problems, once }: Inquiry,
  { network }: Resolved,
  need: number,
  ownPorts: number,
): Promise<void> {
  const [subnet] = network.existing?.subnets ?? [];
  const [cidr] = network.cidrs;
  if (need <= 0 || !cidr) return;
  // The network and broadcast addresses, the gateway, DHCP, and an amphora.
  let free = 2 ** (32 - Number(cidr.split("/")[1])) - 5 - ownPorts;
  if (subnet) {
    const ports = await once("ports on the subnet", () =>
      os.neutron.ports.list({ network_id: subnet.network_id, fixed_ips: `subnet_id=${subnet.id}` }),
    );
    const taken = ports.flatMap((port) => port.fixed_ips).filter((ip) => ip.subnet_id === subnet.id);
    const inPool = (address: string): boolean =>
      subnet.allocation_pools.some(({ start, end }) => span(start, address) > 0 && span(address, end) > 0);
    free =
      subnet.allocation_pools.reduce((sum, { start, end }) => sum + span(start, end), 0) -
      taken.filter((ip) => inPool(ip.ip_address)).length;
  }
  if (need <= free) return;
  const message = `The change needs ${need} addresses in ${cidr}, and ${Math.max(0, free)} are free.`;
  problems.push(
    error("addresses-exhausted", message, {
      hint: "Use a larger subnet, or fewer machines.",
      path: ["spec", "network"],
    }),
  );
}
