// Turns orders into servers, under the lease. What the cloud refuses is noted as a failure of its group.

import { groupBy } from "../base/node20.ts";
import { DavitError } from "../base/problems.ts";
import type { PlannedMachine } from "../blueprint/machines.ts";
import { stemOf } from "../blueprint/names.ts";
import { all } from "../engine/delete.ts";
import { BATCH } from "../engine/writes.ts";
import { highest } from "../kubernetes/retired.ts";
import type { Group } from "./groups.ts";
import { isOutOfResources, type Ledger, type Order } from "./ledger.ts";
import type { ProviderOptions } from "./options.ts";
import type { Tickets } from "./tickets.ts";
import type { View } from "./view.ts";

/** As many as get their tickets at once. */
const FIRST_WAVE = 8;

interface Parts {
  options: ProviderOptions;
  ledger: Ledger;
  view: View;
  tickets: Tickets;
}

/** `retired` was read under the same lease. */
export async function fillOrders(parts: Parts, orders: Order[], retired: Record<string, number>): Promise<void> {
  const { options, ledger, view, tickets } = parts;
  const last = new Map(Object.entries(highest(retired, await view.highestNumbers())));
  // Some may have been taken back meanwhile.
  const begun = orders.filter((order) => ledger.orders.includes(order));
  for (const order of begun) {
    const { name } = order.group.pool;
    last.set(name, (last.get(name) ?? 0) + 1);
    order.name = `${stemOf(options.settings.resolved.name, name)}-${last.get(name)}`;
  }
  async function plan({ name = "", group: { pool, zone } }: Order): Promise<PlannedMachine> {
    return { name, zone, pool: pool.name, task: "join", tokenLabel: await tickets.open(name, pool) };
  }
  try {
    const waves = [...groupBy(begun, ({ group }) => group)].flatMap(([group, own]) =>
      wavesOf(own).map((wave) => ({ group, wave })),
    );
    await all(waves.map(async ({ group, wave }) => create(parts, group, await all(wave.map(plan)))));
  } finally {
    await view.update();
    for (const order of begun) order.name = undefined;
  }
}

/** A server needs its ticket first. Each wave starts once it has its own, and a small one leads. */
function wavesOf(orders: Order[]): Order[][] {
  const waves = [orders.slice(0, FIRST_WAVE)];
  for (let from = FIRST_WAVE; from < orders.length; from += BATCH) waves.push(orders.slice(from, from + BATCH));
  return waves;
}

/** Ports are asked for all at once, and refused all at once. So after a full quota, half of them may still fit. */
async function create(parts: Parts, group: Group, machines: PlannedMachine[]): Promise<void> {
  const { options, ledger, view } = parts;
  const names = machines.map(({ name }) => name);
  async function findUnmade(): Promise<Order[]> {
    await view.update();
    return ledger.orders.filter(({ name = "" }) => names.includes(name));
  }
  options.log(`creating ${names.join(", ")} in ${group.id}`);
  try {
    await view.cloud.create(group.pool, machines);
  } catch (thrown) {
    const [problem] = thrown instanceof DavitError ? thrown.problems : [];
    if (!problem || problem.code === "lease-lost" || options.signal?.aborted) throw thrown;
    options.log(`error: ${problem.message}`);
    if (isOutOfResources(problem) && names.length > 1 && (await findUnmade()).length === names.length)
      await create(parts, group, machines.slice(0, names.length / 2));
    for (const order of await findUnmade()) ledger.fail(order, problem, options.clock.now());
  }
}
