import { withContext } from "../cluster/context.ts";
import { identify } from "../cluster/identity.ts";
import type { PlanOptions } from "../cluster/options.ts";
import type { Plan } from "../cluster/results.ts";
import type { ClusterSource } from "../spec/source.ts";
import { Execution } from "./execute/execute.ts";

/** What `apply` would change, and whether the cloud can take it. It writes nothing; preflight's errors are in `problems`. */
export function plan(source: ClusterSource, options: PlanOptions = {}): Promise<Plan> {
  return withContext(source, options, async (context) => {
    const execution = new Execution(context, source, await identify(context));
    return (await execution.assess({ until: options.until ?? "ready", followFile: true, thorough: true })).plan;
  });
}
