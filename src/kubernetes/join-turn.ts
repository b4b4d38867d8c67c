import { SECOND } from "../base/clock.ts";
import type { Metadata } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import { ignoring } from "./errors.ts";

export interface JoinLease {
  metadata: Metadata;
  spec?: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

const NAME = "davit-join";
export const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const PATH = `${LEASES}/${NAME}`;

/** Takes or renews the turn to change etcd's members, which joining machines take too. False if another has it. */
export async function takeJoinTurn(k: Kubernetes, holder: string, seconds: number): Promise<boolean> {
  const lease = await k.get<JoinLease>(PATH);
  if (lease && lease.spec?.holderIdentity !== holder && isHeld(lease, k.clock.now())) return false;

  // The API takes exactly six decimals.
  const renewTime = new Date(k.clock.now()).toISOString().replace("Z", "000Z");
  const spec = { holderIdentity: holder, leaseDurationSeconds: Math.ceil(seconds), renewTime };
  const body = {
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    metadata: lease?.metadata ?? { name: NAME },
    spec,
  };
  const write = lease ? k.request({ method: "PUT", path: PATH, body }) : k.create(LEASES, body);
  if (await write.catch(ignoring(404, 409))) return true;
  // The conflict may be with this very write, repeated after its reply was lost.
  return (await k.get<JoinLease>(PATH))?.spec?.holderIdentity === holder;
}

export async function releaseJoinTurn(k: Kubernetes, holder: string): Promise<void> {
  const lease = await k.get<JoinLease>(PATH);
  if (lease?.spec?.holderIdentity !== holder) return;
  await k.request({ method: "PUT", path: PATH, body: { ...lease, spec: {} } }).catch(ignoring(404, 409));
}

function isHeld({ spec = {} }: JoinLease, now: number): boolean {
  const end = Date.parse(spec.renewTime ?? "") + (spec.leaseDurationSeconds ?? 0) * SECOND;
  return Boolean(spec.holderIdentity) && end > now;
}
