import { error, type Problem } from "../base/problems.ts";
import { KubernetesError } from "../kubernetes/errors.ts";
import type { ClusterConnection } from "./connection.ts";

/** How a cluster's Kubernetes API stands. `absent` means that no machine has been told the endpoint yet. */
export type APIState =
  | { state: "absent" }
  | { state: "notAsked" }
  | { state: "silent"; reason: string }
  | { state: "withoutEtcd"; reason: string; connection: ClusterConnection }
  | { state: "up"; connection: ClusterConnection };

/** Asks the API, and reads it with `read` if it answers. `patient` gives it a second chance. */
export async function askAPI<Value>(
  connection: ClusterConnection | undefined,
  patient: boolean,
  read: () => Promise<Value>,
): Promise<{ api: APIState; value?: Value }> {
  if (!connection) return { api: { state: "silent", reason: "the endpoint or its bastion has no address" } };
  const first = await connection.kubernetes.probe();
  const probe = first.up || !patient ? first : await connection.kubernetes.probe();
  if (!probe.up) return { api: { state: "silent", reason: probe.reason } };
  try {
    return { api: { state: "up", connection }, value: await read() };
  } catch (thrown) {
    if (!(thrown instanceof KubernetesError)) throw thrown;
    const reason = thrown.message;
    const { up } = await connection.kubernetes.probe();
    return { api: up ? { state: "withoutEtcd", reason, connection } : { state: "silent", reason } };
  }
}

export function unreachable(name: string, reason: string): Problem {
  return error(
    "kubernetes-unreachable",
    `Davit cannot reach the Kubernetes API of ${name}: ${reason.replace(/\.$/, "")}.`,
    {
      hint:
        "Run Davit where the endpoint can be reached, or set HTTPS_PROXY; add this machine to spec.endpoint.allowedCIDRs; " +
        "or add spec.bastion. `davit status` shows whether the control plane is running.",
      path: ["spec", "endpoint"],
    },
  );
}
