// What the autoscaler's provider must be told of a pool, and whether the cloud could hold that pool at its largest.

import { listed } from "../base/listed.ts";
import { note, warning } from "../base/problems.ts";
import { variantsOf } from "../blueprint/flavors.ts";
import type { Resolved, ResolvedPool } from "../blueprint/resolved.ts";
import { groupUses } from "../blueprint/server-groups.ts";
import { pathOf } from "../spec/pools.ts";
import { machineAmounts, type QuotaService } from "./demand.ts";
import { resolveLaunch } from "./launch.ts";
import { type QuotaUse, readQuota } from "./quota.ts";
import type { Inquiry } from "./refs.ts";
import { listZones } from "./zones.ts";

/** For a pool that has its own launch. */
export async function resolveAutoscaling(inquiry: Inquiry, pool: ResolvedPool): Promise<ResolvedPool> {
  const { autoscaling, launch, path } = pool;
  if (!autoscaling) return pool;
  const others = (pool.otherFlavors ?? []).map(async (other) => {
    const at = [...path, "autoscaling", "flavors", autoscaling.flavors?.indexOf(other.flavor) ?? 0];
    const settings = { ...pool, flavor: other.flavor, image: undefined };
    const question = { settings, controlPlane: false, pinnedImageID: launch?.image?.id };
    return {
      ...other,
      launch: await resolveLaunch(inquiry, {
        ...question,
        pathOf: (key) => (key === "flavor" ? at : pathOf(pool, key)),
      }),
    };
  });
  const zones = pool.zones?.length ? [] : await listZones(inquiry);
  const onlyZone = zones?.length === 1 ? zones[0]?.name : undefined;
  return { ...pool, otherFlavors: await Promise.all(others), onlyZone };
}

/** From where the run leaves each pool, in the largest of its flavors. `planned` is what the run itself takes. */
export async function checkRoomForMax(inquiry: Inquiry, resolved: Resolved, planned: QuotaUse[]): Promise<void> {
  const together = new Map<string, number>();
  const free = new Map<string, number>();
  const fitting: string[] = [];
  for (const pool of resolved.pools.filter(({ autoscaling, launch }) => autoscaling && launch?.flavor)) {
    const max = pool.autoscaling?.max ?? 0;
    const size = pool.replicas;
    const bounds = [await groupBound(inquiry, resolved, pool)];
    for (const [key, amount] of largestAmounts(pool)) {
      const [service, resource = ""] = key.split(" ") as [QuotaService, string];
      const quota = (await readQuota(inquiry, service))?.[resource];
      if (!quota) continue;
      const used = planned.find((each) => `${each.service} ${each.resource}` === key)?.after ?? quota.used;
      const left = Math.max(0, quota.limit - used);
      free.set(key, left);
      together.set(key, (together.get(key) ?? 0) + amount * (max - size));
      bounds.push({ most: size + Math.floor(left / amount), what: `${service}'s quota for ${resource}` });
    }
    const short = bounds.filter(({ most }) => most < max).sort((a, b) => a.most - b.most);
    if (short.length === 0) fitting.push(`${pool.name} (${max})`);
    else {
      const message = `The pool ${pool.name} may grow to ${max}, but ${listed(short.map(({ what, most }) => `${what} allows ${most}`))}.`;
      inquiry.problems.push(
        warning("max-out-of-reach", message, { hint: WAYS_OUT, path: [...pool.path, "autoscaling", "max"] }),
      );
    }
  }
  if (fitting.length === 0) return;
  const shared = [...together]
    .filter(([key, need]) => need > (free.get(key) ?? 0))
    .map(([key]) => key.replace(" ", "'s quota for "));
  const path = ["spec", "workers"];
  inquiry.problems.push(
    shared.length > 0
      ? warning("max-out-of-reach", `The pools cannot all reach their max at once, because of ${listed(shared)}.`, {
          hint: WAYS_OUT,
          path,
        })
      : note("max-within-reach", `The quota and the server groups allow the max of ${listed(fitting)}.`, {
          hint: "No action is needed. Davit checks quotas, not the cloud's free hosts.",
          path,
        }),
  );
}

const WAYS_OUT = "Ask the cloud's operator for more, or lower max. For the group's quota, set serverGroup to false.";

function largestAmounts(pool: ResolvedPool): Map<string, number> {
  const all = variantsOf(pool).flatMap((each) => Object.entries(machineAmounts(each)));
  const quotas = all.flatMap(([key, amount]) => (amount && key !== "Subnet addresses" ? [[key, amount] as const] : []));
  return new Map(quotas.sort(([, a], [, b]) => a - b));
}

async function groupBound(
  inquiry: Inquiry,
  resolved: Resolved,
  pool: ResolvedPool,
): Promise<{ most: number; what: string }> {
  const use = groupUses(resolved, resolved.pools).find(({ pools }) => pools.includes(pool));
  const limit = (use && (await readQuota(inquiry, "Nova"))?.server_group_members?.limit) ?? Infinity;
  const others = use?.pools.reduce((sum, each) => sum + (each === pool ? 0 : each.replicas), 0) ?? 0;
  return { most: limit - others, what: "its server group" };
}
