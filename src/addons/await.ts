import { SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { DavitError, type Problem } from "../base/problems.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { hasAutoscaling } from "../spec/pools.ts";
import { milliseconds } from "../spec/units.ts";
import { retireProviderCredentials } from "./autoscaler/credential.ts";
import { findStarvedPods, leftToAutoscaler } from "./autoscaler/starved.ts";
import { hasFailed } from "./catalog/health.ts";
import type { AddonContext } from "./context.ts";
import { retireCredentials } from "./credentials/retire.ts";
import { checkHosted } from "./hosted/controller.ts";
import { withManagement } from "./hosted/management.ts";
import { diagnose } from "./install/diagnosis.ts";
import { checkHealth, type HealthReport } from "./install/health.ts";
import { readInventory, writeInventory } from "./install/inventory.ts";
import type { PreparedAddons } from "./prepared.ts";
import { builtIns } from "./wanted.ts";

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
      const unhealthy = await untilHealthy(
        async () => [await checkHosted(management, hosted.namespace)],
        deadline,
        context,
      );
      hosted.healthy = unhealthy.length === 0;
      failures.push(...(await diagnoseAll(management, unhealthy)));
    });
  }

  const pending = inventory.addons.filter(({ hash, healthy }) => hash && !healthy);
  // With no pod network to come, Cinder CSI and the autoscaler cannot start until the user has brought one.
  const noNetwork =
    spec.addons.cni === "none" && prepared.manifests.length === 0 && context.record.credentials.length < 2;
  const awaited = pending.filter(({ name }) => !(noNetwork && ["cinder-csi", "autoscaler"].includes(name)));
  let starved: HealthReport[] = [];
  async function check(): Promise<HealthReport[]> {
    const reports = await checkHealth(kubernetes, awaited);
    starved = await findStarved(reports, context);
    return reports.filter((each) => !starved.includes(each));
  }
  const unhealthy = await untilHealthy(check, deadline, context);
  for (const entry of pending) entry.healthy = ![...unhealthy, ...starved].some(({ name }) => name === entry.name);
  if (JSON.stringify(inventory) !== before) await writeInventory(kubernetes, inventory);

  failures.push(...(await diagnoseAll(kubernetes, unhealthy)));
  if (failures.length > 0) throw new DavitError(failures);
  return [
    ...starved.map(leftToAutoscaler),
    ...(await retireCredentials(prepared, context, "after")),
    ...(await retireProviderCredentials(prepared, context)),
  ];
}

/** If one of the file's add-ons needs a new machine, that is all of its unhealthy ones, which may depend on that one. */
async function findStarved(reports: HealthReport[], { kubernetes, spec }: AddonContext): Promise<HealthReport[]> {
  if (!hasAutoscaling(spec)) return [];
  const own: string[] = builtIns(spec).map(({ name }) => name);
  const waiting = reports.filter((each) => each.faults.length > 0 && !own.includes(each.name) && !isHopeless(each));
  return waiting.length > 0 && (await findStarvedPods(kubernetes, waiting)).length > 0 ? waiting : [];
}

function isHopeless({ faults }: HealthReport): boolean {
  return faults.some(({ object }) => object && hasFailed(object));
}

/** Gives those that are still unhealthy when the time is up, or as soon as a Job has failed for good. */
function untilHealthy(
  check: () => Promise<HealthReport[]>,
  deadline: number,
  context: AddonContext,
): Promise<HealthReport[]> {
  return poll(context, { every: ({ number }) => Math.min(1 + number / 5, 5) * SECOND }, async () => {
    const unhealthy = (await check()).filter(({ faults }) => faults.length > 0);
    if (unhealthy.length === 0 || unhealthy.some(isHopeless) || context.clock.now() >= deadline) return unhealthy;
    context.onWait(unhealthy.map(({ name, faults }) => `${name}: ${faults[0]?.text}`).join("; "));
    return undefined;
  });
}

function diagnoseAll(kubernetes: Kubernetes, reports: readonly HealthReport[]): Promise<Problem[]> {
  return Promise.all(reports.map((report) => diagnose(kubernetes, report)));
}
