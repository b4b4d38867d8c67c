// A controller manager or scheduler that is stopped with its API server keeps its lease, and none works for 15 s.
import type { Kubernetes } from "./connect.ts";
import { ignoring } from "./errors.ts";
import { type JoinLease, LEASES } from "./join-turn.ts";

/**
 * For before these components restart on a node. Once they have, the result frees the leases that the old processes
 * still hold. A holder's name is its host's and a random id, so no living process has it.
 */
export async function noteLeaders(k: Kubernetes, node: string, components: string[]): Promise<() => Promise<void>> {
  const paths = components.map((name) => `${LEASES}/${name}`);
  const before = await Promise.all(paths.map(async (at) => (await k.get<JoinLease>(at))?.spec?.holderIdentity));
  return async () => {
    for (const [index, at] of paths.entries()) {
      const lease = before[index]?.startsWith(`${node}_`) ? await k.get<JoinLease>(at) : undefined;
      if (!lease || lease.spec?.holderIdentity !== before[index]) continue;
      const { resourceVersion } = lease.metadata;
      await k.patch(at, { metadata: { resourceVersion }, spec: { holderIdentity: "" } }).catch(ignoring(404, 409));
    }
  };
}
