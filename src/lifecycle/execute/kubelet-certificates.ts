// Davit reaches etcd through the kubelets. One that waits for its serving certificate refuses that, so these
// requests are judged by what the cloud says of a machine, and before etcd is asked anything.

import { plainChange } from "../../cluster/changes.ts";
import type { ObservedMachine } from "../../cluster/machines.ts";
import type { Change } from "../../cluster/results.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { approveKubeletCertificates, kubeletRequests } from "../../kubernetes/csr.ts";
import { addressesOf } from "../../resources/port.ts";
import type { Spec } from "../../spec/cluster.ts";

export async function planCertificates(
  kubernetes: Kubernetes,
  spec: Spec,
  sightings: ObservedMachine[],
): Promise<Change[]> {
  if (!spec.kubernetes.signedKubeletCertificates) return [];
  const requests = await kubeletRequests(kubernetes, sightings.flatMap(namesOf));
  return requests.map(({ machine }) => plainChange("create", "kubeletCertificate", machine, "machines"));
}

export async function approveCertificates(
  kubernetes: Kubernetes,
  spec: Spec,
  sightings: ObservedMachine[],
): Promise<void> {
  if (spec.kubernetes.signedKubeletCertificates)
    await approveKubeletCertificates(kubernetes, sightings.flatMap(namesOf));
}

/** What a machine's serving certificate may be for. */
function namesOf({ machine, standing, addresses }: ObservedMachine): { name: string; addresses: string[] }[] {
  return standing ? [{ name: machine.name, addresses: [...addresses, ...standing.ports.flatMap(addressesOf)] }] : [];
}
