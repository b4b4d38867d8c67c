import type { Status } from "../cluster/results.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { checkHealth } from "./install/health.ts";
import { readInventory } from "./install/inventory.ts";

/** How each installed add-on is doing now. */
export async function checkAddonHealth(kubernetes: Kubernetes): Promise<Status["addons"]> {
  const { addons } = await readInventory(kubernetes);
  return (await checkHealth(kubernetes, addons)).map(({ name, faults }, index) => {
    const texts = [
      ...(addons[index]?.hash ? [] : ["its last apply did not finish"]),
      ...faults.map(({ text }) => text),
    ];
    return { name, healthy: texts.length === 0, detail: texts.join("; ") || "healthy" };
  });
}
