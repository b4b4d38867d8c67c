// The ways in which a join of the control plane fails.
import { dig, isRecord } from "../shapes.ts";
import type { JoinFailure } from "../world.ts";
import type { Step } from "./step.ts";

/** kubeadm's error, for the failures that it notices. */
export const JOIN_ERRORS: Partial<Record<JoinFailure, string>> = {
  noMember: "control-plane-prepare/certs: error creating PKI assets",
  unstartedMember: "etcd-join: the etcd member is not started",
  learner: "etcd-join: etcdserver: can only promote a learner member which is in sync with leader",
  voterWithoutNode: "kubelet-wait-bootstrap: timed out waiting for the condition",
};

export const CRASHING: Partial<Record<JoinFailure, string>> = {
  voterWithoutNode: "kube-apiserver",
  crashingAPIServer: "kube-apiserver",
  crashingControllerManager: "kube-controller-manager",
  crashingScheduler: "kube-scheduler",
};

/** What an unknown flag leads to, by its place in the ClusterConfiguration. */
const BY_FLAG: [string[], JoinFailure][] = [
  [["etcd", "local"], "unstartedMember"],
  [["apiServer"], "voterWithoutNode"],
  [["controllerManager"], "crashingControllerManager"],
  [["scheduler"], "crashingScheduler"],
];

export function joinFailureOf({ world, machine }: Step, configuration: unknown): JoinFailure | undefined {
  const hasUnknownFlag = (path: string[]): boolean =>
    flagsIn(dig(configuration, ...path, "extraArgs")).some((flag) =>
      world.unknownFlags?.some(({ name }) => name === flag),
    );
  return machine.joinFailure ?? BY_FLAG.find(([path]) => hasUnknownFlag(path))?.[1];
}

export function flagsIn(extraArgs: unknown): unknown[] {
  if (Array.isArray(extraArgs)) return extraArgs.map((flag) => dig(flag, "name"));
  return isRecord(extraArgs) ? Object.keys(extraArgs) : [];
}
