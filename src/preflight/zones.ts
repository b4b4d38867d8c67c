// A zone that is down stops only the machines that can go nowhere else.

import { listed } from "../base/listed.ts";
import { error, fieldName, warning } from "../base/problems.ts";
import type { Zone } from "../openstack/fields.ts";
import type { NewMachine, PoolTarget } from "../rollout/fleet.ts";
import { type Pool, pathOf } from "../spec/pools.ts";
import { type Inquiry, ifPermitted } from "./refs.ts";

export function listZones(inquiry: Inquiry): Promise<Zone[] | undefined> {
  return ifPermitted(inquiry, "availability zones", () => inquiry.os.nova.zones());
}

/** The targets without the zones that Nova calls unavailable. Not set if no pool that gets machines has such a zone. */
export async function avoidUnavailableZones(
  inquiry: Inquiry,
  { pools, targets, adding }: { pools: readonly Pool[]; targets: PoolTarget[]; adding: readonly NewMachine[] },
): Promise<PoolTarget[] | undefined> {
  const growing = pools.filter(({ name, zones }) => zones?.length && adding.some(({ pool }) => pool === name));
  const known = growing.length > 0 ? await listZones(inquiry) : undefined;
  const isDown = (zone: string): boolean => known?.some(({ name, available }) => name === zone && !available) ?? false;
  const usable = new Map<string, string[]>();
  for (const pool of growing.filter(({ zones }) => zones?.some(isDown))) {
    const { name, zones = [] } = pool;
    const [down, up, path] = [zones.filter(isDown), zones.filter((zone) => !isDown(zone)), pathOf(pool, "zones")];
    const fact = `${fieldName(path)}: Nova lists ${listed(down)} as unavailable`;
    if (up.length > 0) usable.set(name, up);
    inquiry.problems.push(
      up.length > 0
        ? warning("zone-unavailable", `${fact}, so the new machines of ${name} go to ${listed(up)}.`, {
            hint: "Once the zone is back, `davit replace` moves a machine to the emptiest zone.",
            path,
          })
        : error("zone-unavailable", `${fact}, and the pool ${name} has no other zone for its new machines.`, {
            hint: "Wait for the zone, or add another.",
            path,
          }),
    );
  }
  return usable.size > 0 ? targets.map((each) => ({ ...each, zones: usable.get(each.name) ?? each.zones })) : undefined;
}
