// What the schema cannot say: how fields bear on each other.

import type { Problem } from "../base/problems.ts";
import { autoscalingChecks } from "./checks/autoscaling.ts";
import { bastionChecks } from "./checks/bastion.ts";
import { endpointChecks } from "./checks/endpoint.ts";
import { kubernetesChecks } from "./checks/kubernetes.ts";
import { machineChecks } from "./checks/machines.ts";
import { networkChecks } from "./checks/network.ts";
import { poolChecks } from "./checks/pools.ts";
import type { Cluster } from "./cluster.ts";
import { asFarAsPossible } from "./salvage.ts";

// A check ends at the first invalid field that it reads, so each is small and reads only what it needs.
const CHECKS = [
  kubernetesChecks,
  networkChecks,
  endpointChecks,
  bastionChecks,
  poolChecks,
  autoscalingChecks,
  machineChecks,
].flat();

export function checkCluster(cluster: Cluster, now?: number): Problem[] {
  return CHECKS.flatMap((check) => asFarAsPossible(() => check(cluster.spec, now)));
}
