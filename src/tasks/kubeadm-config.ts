// A control-plane machine takes its version and flags from the ConfigMap kubeadm-config when it joins.

import { isDeepStrictEqual } from "node:util";
import { clusterFacts } from "../blueprint/machines.ts";
import { clusterConfiguration } from "../bootstrap/kubeadm.ts";
import { usesKubeadm } from "../bootstrap/update.ts";
import { plainChange } from "../cluster/changes.ts";
import type { Desired } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Planner } from "../cluster/task.ts";
import { type MachineUpdate, plannedUpdates } from "../cluster/updates.ts";
import { checkKubeadmConfig, syncKubeadmConfig } from "../kubernetes/control-plane.ts";

/** The rollout writes it before it adds a machine. When a file is put back none is added, and the mistake would stay. */
export const revertKubeadmConfig: Planner = async (desired, observed) => {
  const { api, fleet, record } = observed;
  const { adding, leaving } = desired.intents;
  if (api.state !== "up" || adding.some(({ role }) => role === "controlPlane")) return [];
  // A change in place writes it once a machine has taken the change.
  if (plannedUpdates(desired, observed).some(rewritesControlPlane)) return [];
  const wanted = configurationOf(desired);
  const edited = !isDeepStrictEqual(wanted, configurationOf(desired, record.cluster.spec));
  const undone = fleet.machines.some(
    ({ name, role, outdated }) =>
      role === "controlPlane" && outdated.length > 0 && leaving.some((each) => each.name === name),
  );
  if (!(edited || undone) || (await checkKubeadmConfig(api.connection.kubernetes, wanted))) return [];
  const summary = "gets the file's version and flags";
  const changes = [plainChange("update", "configMap", "kubeadm-config", "machines", { summary })];
  return [{ changes, run: writeKubeadmConfig }];
};

export function rewritesControlPlane({ seen, fields }: MachineUpdate): boolean {
  return seen.machine.role === "controlPlane" && usesKubeadm(fields);
}

export function writeKubeadmConfig({ kubernetes, desired }: LockedCluster): Promise<void> {
  return syncKubeadmConfig(kubernetes, configurationOf(desired));
}

function configurationOf({ resolved, record }: Desired, spec = resolved.spec): object {
  const { endpointIP = spec.endpoint.host ?? "", floatingIP } = record.pinned;
  return clusterConfiguration(clusterFacts({ ...resolved, spec }, endpointIP, floatingIP), spec.kubernetes.version);
}
