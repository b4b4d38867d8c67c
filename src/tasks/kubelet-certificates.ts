// Davit reaches etcd through the kubelets. One that waits for its serving certificate refuses that, so these
// requests are judged by what the cloud says of a machine, and before etcd is asked anything.

import { listed } from "../base/listed.ts";
import { warning } from "../base/problems.ts";
import type { Resolved } from "../blueprint/resolved.ts";
import { plainChange } from "../cluster/changes.ts";
import type { LockedCluster, Refresh } from "../cluster/locked.ts";
import type { MachineState } from "../cluster/machine-state.ts";
import { canVerifyKubelets } from "../cluster/resolve.ts";
import type { Check, Planner } from "../cluster/task.ts";
import { approveKubeletCertificates, listKubeletRequests } from "../kubernetes/csr.ts";
import { META } from "../resources/marker.ts";
import { addressesOf } from "../resources/port.ts";

export const checkKubeletsVerified: Check = (observed) => {
  const { machines, record } = observed;
  const lax = machines.filter(({ machine, standing }) => {
    const metadata = standing?.server.metadata ?? {};
    return machine.role === "controlPlane" && metadata[META.pool] && !metadata[META.kubelets];
  });
  if (lax.length === 0 || !observed.source.cluster.spec.kubernetes.signedKubeletCertificates) return [];
  const message = `The API server on ${listed(lax.map(({ machine }) => machine.name))} does not check the kubelets' certificates.`;
  const when = canVerifyKubelets(observed) ? "Run" : "Once this apply has given every machine a signed one, run";
  return [warning("kubelets-unverified", message, { hint: `${when} \`davit replace ${record.name} control-plane\`.` })];
};

export const approveCertificates: Planner = async ({ resolved }, observed) => {
  const { api } = observed;
  if (!resolved.spec.kubernetes.signedKubeletCertificates || !("connection" in api)) return [];
  const { kubernetes } = api.connection;
  const named = namesIn(resolved, observed);
  const requests = await listKubeletRequests(kubernetes, named);
  const changes = requests.map(({ machine }) => plainChange("create", "kubeletCertificate", machine, "machines"));
  return changes.length > 0
    ? [{ changes, run: async () => void (await approveKubeletCertificates(kubernetes, named)) }]
    : [];
};

/** Observes the machines again, having first approved what machines that came meanwhile have asked for. */
export function approveAndRefresh(cluster: LockedCluster, how: Refresh = {}): Promise<MachineState> {
  async function before(): Promise<void> {
    if (cluster.connection && cluster.desired.resolved.spec.kubernetes.signedKubeletCertificates)
      await approveKubeletCertificates(cluster.kubernetes, namesIn(cluster.desired.resolved, cluster.state));
  }
  return cluster.refreshPatiently({ ...how, before });
}

/** What each machine's serving certificate may be for. */
function namesIn({ spec }: Resolved, { machines, cloud }: MachineState): { name: string; addresses: string[] }[] {
  // The listing of that port may be older than the server that has it.
  const endpoint = spec.endpoint.type === "node" && cloud.endpointPort ? [cloud.endpointPort] : [];
  return machines.flatMap(({ machine, standing, addresses }) => {
    if (!standing) return [];
    const ports = [...standing.ports, ...(machine.role === "controlPlane" ? endpoint : [])];
    return [{ name: machine.name, addresses: [...addresses, ...ports.flatMap(addressesOf)] }];
  });
}
