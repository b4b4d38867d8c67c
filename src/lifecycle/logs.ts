import { failure } from "../base/problems.ts";
import { redact } from "../base/redact.ts";
import { didYouMean } from "../base/suggest.ts";
import { fullName } from "../blueprint/names.ts";
import type { CloudResources } from "../cluster/cloud-resources.ts";
import { type Target, withContext } from "../cluster/context.ts";
import { identifyExisting, observeExisting } from "../cluster/existing.ts";
import type { Options } from "../cluster/options.ts";
import type { Instance } from "../resources/server.ts";

/** A machine's console log. */
export function logs(
  target: Target,
  machine: string,
  options: Options & { lines?: number } = {},
): Promise<{ log: string }> {
  return withContext(target, options, async (context) => {
    const { cloud } = await observeExisting(context, await identifyExisting(context));
    const log = await context.os.nova.servers.consoleLog(serverNamed(cloud, context.name, machine).id, options.lines);
    return { log: redact(log) };
  });
}

/** By its name, with or without the cluster's in front, or by its id. */
export function serverNamed({ servers }: CloudResources, clusterName: string, wanted: string): Instance {
  const names = servers.map(({ name }) => name).sort();
  const found = servers.find(({ id, name }) => id === wanted || name === fullName(clusterName, wanted, names));
  if (found) return found;
  throw failure("machine-not-found", `The cluster ${clusterName} has no machine "${wanted}".`, {
    hint: didYouMean(wanted, names),
  });
}
