// A pool that sets no maxSurge rolls a tenth of its machines at a time, or as many of those as the cloud has room for.

import { hasErrors } from "../base/problems.ts";
import type { Resolved, ResolvedPool } from "../blueprint/resolved.ts";
import type { QuotaUse } from "../preflight/quota.ts";
import type { Inquiry } from "../preflight/refs.ts";
import type { Intents } from "../rollout/intents.ts";

interface Fit {
  resolved: Resolved;
  quota: QuotaUse[];
}

/** `check` reports whatever the cloud lacks for the change. With a surge of one, that is the plan's problem. */
export async function fitSurge(
  inquiry: Inquiry,
  resolved: Resolved,
  { leaving, adding }: Intents,
  check: (inquiry: Inquiry, resolved: Resolved) => Promise<QuotaUse[]>,
): Promise<Fit> {
  const narrow = { resolved, quota: await check(inquiry, resolved) };
  const successors = new Set(leaving.map(({ successor }) => successor));
  const rolling = new Set(adding.filter(({ name }) => successors.has(name)).map(({ pool }) => pool));
  const open = resolved.pools.filter((pool) => rolling.has(pool.name) && mayWiden(pool));
  if (open.length === 0 || inquiry.isQuotaHidden || hasErrors(inquiry.problems)) return narrow;

  for (let percent = 10; percent > 0; percent--) {
    const widened = (pool: ResolvedPool): ResolvedPool => ({
      ...pool,
      maxSurge: Math.max(1, Math.floor((pool.replicas * percent) / 100)),
    });
    const wide = { ...resolved, pools: resolved.pools.map((pool) => (open.includes(pool) ? widened(pool) : pool)) };
    const aside: Inquiry = { ...inquiry, problems: [] };
    const quota = await check(aside, wide);
    if (!hasErrors(aside.problems)) return { resolved: wide, quota };
  }
  return narrow;
}

/** Under a strict policy it is the hosts that run out, and no quota tells of those. */
function mayWiden({ role, replicas, overrides, serverGroup }: ResolvedPool): boolean {
  const isStrict = serverGroup !== false && !serverGroup.policy.startsWith("soft-");
  return role === "workers" && replicas >= 20 && !overrides.includes("maxSurge") && !isStrict;
}
