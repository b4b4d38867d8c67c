import type { AddonContext } from "../addons/context.ts";
import { addonContext } from "../addons/view.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { TaskResult } from "../cluster/task.ts";

/** One titled step of work on the add-ons, which see the cluster as it is by now. */
export function runAddonStep(
  cluster: LockedCluster,
  title: string,
  work: (addons: AddonContext) => Promise<TaskResult>,
): Promise<TaskResult> {
  const { context, desired, state, kubernetes } = cluster;
  const saveRecord = (): Promise<void> => cluster.saveRecord();
  return context.timeline.span({ title }, (onWait) =>
    work(addonContext(context, desired, state.cloud, kubernetes, { saveRecord, onWait })),
  );
}
