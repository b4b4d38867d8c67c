// Cluster API's Machines, as far as the management cluster tells. Pure.

import { listed } from "../base/listed.ts";
import { error, type Problem } from "../base/problems.ts";
import { listAt, textAt, valueAt } from "../interop/data.ts";
import type { Spec } from "../spec/cluster.ts";
import { CONTROL_PLANE } from "../spec/pools.ts";
import { poolNamesOf } from "./convert.ts";
import { type ClusterObjects, describe, type LiveObject, ofKind } from "./management.ts";

export interface DeclaredMachine {
  /** Its Node's. */
  name: string;
  pool: string;
  version: string;
  zone?: string;
  serverID: string;
  /** Those that the provider made for it, in the order of its spec. */
  portIDs: string[];
  /** It was made from the templates as they are now. */
  current: boolean;
}

const CONTROL_PLANE_LABEL = "cluster.x-k8s.io/control-plane";
const DEPLOYMENT_LABEL = "cluster.x-k8s.io/deployment-name";
const WAIT = { hint: "Let Cluster API finish, and run the command again. If Davit has paused it, run --undo first." };

export function machinesIn(objects: ClusterObjects, spec: Spec): DeclaredMachine[] {
  return ofKind(objects, "Machine").map((machine) => {
    const conditions = [
      ...listAt(machine, "status", "conditions"),
      ...listAt(machine, "status", "v1beta2", "conditions"),
    ];
    return {
      name: textAt(machine, "status", "nodeRef", "name"),
      pool: poolOf(objects, machine, spec) ?? "",
      version: textAt(machine, "spec", "version"),
      zone: textAt(machine, "spec", "failureDomain") || undefined,
      // A region may stand before it.
      serverID: textAt(machine, "spec", "providerID").split("/").at(-1) ?? "",
      portIDs: portsOf(objects, machine),
      current: !conditions.some((each) => textAt(each, "type") === "UpToDate" && textAt(each, "status") === "False"),
    };
  });
}

/** The provider lists them on the OpenStackServer, and before 0.11 on the OpenStackMachine. */
function portsOf(objects: ClusterObjects, machine: LiveObject): string[] {
  const name = textAt(machine, "spec", "infrastructureRef", "name");
  const holder = [...ofKind(objects, "OpenStackServer"), ...ofKind(objects, "OpenStackMachine")].find(
    ({ metadata }) => metadata.name === name,
  );
  return listAt(holder, "status", "resources", "ports").map((each) => textAt(each, "id"));
}

function poolOf(objects: ClusterObjects, machine: LiveObject, { workers }: Spec): string | undefined {
  const owner = ownerOf(objects, machine);
  if (owner?.kind !== "MachineDeployment") return owner && CONTROL_PLANE;
  return poolNamesOf(owner).find((name) => workers.some((pool) => pool.name === name));
}

function ownerOf(objects: ClusterObjects, { metadata: { labels = {} } }: LiveObject): LiveObject | undefined {
  if (CONTROL_PLANE_LABEL in labels) return ofKind(objects, "KubeadmControlPlane")[0];
  return ofKind(objects, "MachineDeployment").find(({ metadata }) => metadata.name === labels[DEPLOYMENT_LABEL]);
}

export function checkMachineObjects(objects: ClusterObjects): Problem[] {
  const machines = ofKind(objects, "Machine");
  const nodeOf = (machine: LiveObject): string => textAt(machine, "status", "nodeRef", "name");
  const isShort = (owner: LiveObject): boolean =>
    machines.filter((each) => ownerOf(objects, each) === owner).length !== (valueAt(owner, "spec", "replicas") ?? 1);
  const report = (some: LiveObject[], make: (names: string) => Problem): Problem[] =>
    some.length > 0 ? [make(listed(some.map(describe)))] : [];
  return [
    ...report(
      objects.members.filter(({ metadata }) => metadata.deletionTimestamp),
      (names) => error("adoption-unsettled", `These Machines are being deleted: ${names}.`, WAIT),
    ),
    ...report(
      machines.filter((each) => !nodeOf(each) || !textAt(each, "spec", "providerID")),
      (names) => error("adoption-unsettled", `These Machines have not joined: ${names}.`, WAIT),
    ),
    ...report(
      [...ofKind(objects, "KubeadmControlPlane"), ...ofKind(objects, "MachineDeployment")].filter(isShort),
      (names) => error("adoption-unsettled", `These are scaling or rolling: ${names}.`, WAIT),
    ),
    ...report(
      machines.filter((each) => !ownerOf(objects, each)),
      (names) =>
        error("adoption-unsupported", `These Machines are in no pool: ${names}.`, {
          hint: "Replace them with the machines of a MachineDeployment.",
        }),
    ),
    ...report(
      machines.filter((each) => nodeOf(each).includes(".")),
      (names) =>
        error("adoption-unsupported", `The Nodes of these Machines have a dot in their names: ${names}.`, {
          hint: "Set nodeRegistration.name to '{{ local_hostname }}', and let Cluster API roll them.",
        }),
    ),
  ];
}
