import { withContext } from "../cluster/context.ts";
import { identify } from "../cluster/identity.ts";
import type { ApplyOptions } from "../cluster/options.ts";
import type { Outcome } from "../cluster/results.ts";
import { proposer } from "../runner/propose.ts";
import { Runner } from "../runner/run.ts";
import type { ClusterSource } from "../spec/source.ts";
import { applying } from "./commands.ts";

/** Creates, scales, upgrades and mends a cluster until it is what the file says. Safe to run again at any time. */
export function apply(source: ClusterSource, options: ApplyOptions = {}): Promise<Outcome> {
  return withContext(source, options, async (context) =>
    new Runner(context, await identify(context)).run(proposer(context, source, applying(options.until))),
  );
}
