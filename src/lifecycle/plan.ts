import { withContext } from "../cluster/context.ts";
import { identify } from "../cluster/identity.ts";
import type { PlanOptions } from "../cluster/options.ts";
import type { Plan } from "../cluster/results.ts";
import { proposer } from "../runner/propose.ts";
import type { ClusterSource } from "../spec/source.ts";
import { applying } from "./commands.ts";

/** What `apply` would change, and whether the cloud can take it. It writes nothing; preflight's errors are in `problems`. */
export function plan(source: ClusterSource, options: PlanOptions = {}): Promise<Plan> {
  return withContext(source, options, async (context) => {
    const propose = proposer(context, source, { ...applying(options.until), thorough: true });
    return (await propose(await identify(context))).plan;
  });
}
