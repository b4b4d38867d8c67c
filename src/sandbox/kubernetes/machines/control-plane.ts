import { rangeOf, toAddress } from "../../addresses.ts";
import { newID } from "../etcd/members.ts";
import { dig } from "../shapes.ts";
import type { EtcdMember, Machine } from "../world.ts";
import type { Step } from "./step.ts";
import { endpointOf } from "./user-data.ts";

export const addressOf = (machine: Machine): string =>
  machine.userData.node?.controlPlane?.address ?? machine.addresses[0] ?? "";

export function newMember({ machine, setup }: Step, learner: boolean): EtcdMember {
  return { id: newID(), name: setup.name, address: addressOf(machine), machine: machine.id, learner };
}

/** The API server that kubeadm sets up from a ClusterConfiguration, with the names in its certificate. */
export function apiServerFor(
  { machine, setup }: Pick<Step, "machine" | "setup">,
  configuration: unknown,
): Machine["apiServer"] {
  const [services = ""] = String(dig(configuration, "networking", "serviceSubnet") ?? "10.96.0.0/12").split(",");
  const { first, version } = rangeOf(services);
  const domain = dig(configuration, "networking", "dnsDomain") ?? "cluster.local";
  const names = [
    setup.name,
    ...["", ".default", ".default.svc", `.default.svc.${domain}`].map((suffix) => `kubernetes${suffix}`),
    toAddress(first + 1n, version),
    addressOf(machine),
    endpointOf(dig(configuration, "controlPlaneEndpoint")).host,
    ...[dig(configuration, "apiServer", "certSANs") ?? []].flat().map(String),
  ];
  return { version: String(dig(configuration, "kubernetesVersion")), names: [...new Set(names)] };
}
