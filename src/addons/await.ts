import { SECOND } from "../base/clock.ts";
import { DavitError, type Problem } from "../base/problems.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { milliseconds } from "../spec/units.ts";
import { hasFailed } from "./catalog/health.ts";
import type { AddonContext } from "./context.ts";
import { retireCredentials } from "./credentials.ts";
import { diagnose } from "./diagnosis.ts";
import { checkUp, type Report } from "./health.ts";
import { checkHosted } from "./hosted.ts";
import { readInventory, writeInventory } from "./inventory.ts";
import { withManagement } from "./management.ts";
import type { PreparedAddons } from "./prepare.ts";

/** Waits for the add-ons that have not been seen healthy yet. Only then does an old credential go. */
export async function awaitAddons(prepared: PreparedAddons, context: AddonContext): Promise<Problem[]> {
  const { kubernetes, spec } = context;
  const deadline = context.clock.now() + milliseconds(spec.addons.timeout);
  const inventory = await readInventory(kubernetes);
  const before = JSON.stringify(inventory);
  const failures: Problem[] = [];

  const { hosted } = inventory;
  if (hosted?.hash && !hosted.healthy && prepared.management) {
    await withManagement(prepared.management, context, async (management) => {
      const ailing = await untilHealthy(
        async () => [await checkHosted(management, hosted.namespace)],
        deadline,
        context,
      );
      hosted.healthy = ailing.length === 0;
      failures.push(...(await diagnoseAll(management, ailing)));
    });
  }

  const pending = inventory.addons.filter(({ hash, healthy }) => hash && !healthy);
  // With no pod network to come, Cinder CSI cannot start until the user has brought one.
  const noNetwork =
    spec.addons.cni === "none" && prepared.manifests.length === 0 && context.record.credentials.length < 2;
  const awaited = pending.filter(({ name }) => !(noNetwork && name === "cinder-csi"));
  const ailing = await untilHealthy(() => checkUp(kubernetes, awaited), deadline, context);
  for (const entry of pending) entry.healthy = !ailing.some(({ name }) => name === entry.name);
  if (JSON.stringify(inventory) !== before) await writeInventory(kubernetes, inventory);

  failures.push(...(await diagnoseAll(kubernetes, ailing)));
  if (failures.length > 0) throw new DavitError(failures);
  return retireCredentials(prepared, context, "after");
}

/** Gives those that still ail when the time is up, or as soon as a Job has failed for good. */
async function untilHealthy(
  check: () => Promise<Report[]>,
  deadline: number,
  context: AddonContext,
): Promise<Report[]> {
  const { clock, signal } = context;
  for (let round = 0; ; round++) {
    const ailing = (await check()).filter(({ ailments }) => ailments.length > 0);
    const hopeless = ailing.some(({ ailments }) => ailments.some(({ object }) => object && hasFailed(object)));
    if (ailing.length === 0 || hopeless || clock.now() >= deadline) return ailing;
    context.onWait(ailing.map(({ name, ailments }) => `${name}: ${ailments[0]?.text}`).join("; "));
    await clock.sleep(Math.min(1 + round / 5, 5) * SECOND, signal);
  }
}

function diagnoseAll(kubernetes: Kubernetes, reports: readonly Report[]): Promise<Problem[]> {
  return Promise.all(reports.map((report) => diagnose(kubernetes, report)));
}
