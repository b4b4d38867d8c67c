import { withContext } from "../cluster/context.ts";
import { identify } from "../cluster/identity.ts";
import { Lease } from "../cluster/lease.ts";
import type { Options } from "../cluster/options.ts";

/**
 * Tells the cloud that the spec has lifted the protection, ahead of a destroy. An apply would need the whole spec to
 * be valid, and the Secrets that it names, which are the first to go when a namespace is deleted.
 */
export function liftProtection(name: string, options: Options): Promise<void> {
  return withContext(name, options, async (context) => {
    const { anchor } = await identify(context, { forgiving: true });
    if (anchor) await (await Lease.take(context, anchor)).mark({ protect: false });
  });
}
