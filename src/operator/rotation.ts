// Rotates a cluster's keys when its spec asks for a generation that the record has not seen.
import type { Problem } from "../base/problems.ts";
import type { WriteOptions } from "../cluster/options.ts";
import { rotate } from "../lifecycle/rotate.ts";
import { readRecord } from "../store/records.ts";
import { renewKubeconfig } from "./maintenance.ts";
import type { Connected } from "./reconciliation.ts";

/** The kubeconfig is issued again after the first stage, so that whatever reads its Secret never loses the API. */
export async function rotateIfDue(reconciliation: Connected, options: WriteOptions): Promise<Problem[]> {
  const { object, essentials } = reconciliation;
  const wish = essentials.operator.rotation;
  const record = wish && (await readRecord(reconciliation.options.state, object.status.id ?? ""));
  if (!wish || !record) return [];
  const { generation, only, until, restartPods } = wish;
  const { rotation } = record.keys;
  // One that a person has stopped waits for their clients, and is theirs to finish.
  if (rotation?.generation === undefined && generation <= (record.rotationGeneration ?? 0)) return [];

  const isFirstStage = !rotation || rotation.stage === "trust";
  // One that is under way ends as it began, and a generation that was raised meanwhile starts another.
  if (isFirstStage && !rotation?.trustedAt) {
    const first = { only: rotation ? undefined : only, generation, until: "trust" as const };
    await rotate(object.name, { ...options, ...first, restartPods });
  }
  await renewKubeconfig(reconciliation);
  if (isFirstStage && until) return [];
  const { problems } = await rotate(object.name, { ...options, restartPods });
  object.recordEvent(
    "KeysRotated",
    ["The old keys no longer work.", ...problems.map(({ message }) => message)].join(" "),
  );
  return problems;
}
