import { withContext } from "../cluster/context.ts";
import { identify } from "../cluster/identity.ts";
import type { ApplyOptions } from "../cluster/options.ts";
import type { Outcome } from "../cluster/results.ts";
import type { ClusterSource } from "../spec/source.ts";
import { Execution } from "./execute/execute.ts";

/** Creates, scales, upgrades and mends a cluster until it is what the file says. Safe to run again at any time. */
export function apply(source: ClusterSource, options: ApplyOptions = {}): Promise<Outcome> {
  return withContext(source, options, async (context) =>
    new Execution(context, source, await identify(context)).carryOut({
      until: options.until ?? "ready",
      followFile: true,
    }),
  );
}
