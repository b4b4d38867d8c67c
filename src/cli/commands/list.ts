import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { clustersText } from "../../report/status.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import type { Run } from "../run.ts";

export function listCommand(run: Run): CommandUnknownOpts {
  return define("list", {
    summary: "list the project's clusters",
    details: "The list comes from the cloud, so it includes clusters whose keys are in other stores.",
    examples: ["davit list", "davit list --cloud production --json"],
  }).action(async () => {
    const { list } = await import("../../lifecycle/list.ts");
    const result = await withCloud(run, undefined, list);
    if (result.clusters.length === 0) return run.answer(result, { next: "This project has no clusters." });
    run.answer(result, { report: (paint) => clustersText(result.clusters, paint) });
  });
}
