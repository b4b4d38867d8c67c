// What the plan of an adoption says besides its rows. Pure.

import { listed } from "../base/listed.ts";
import { error, note, type Problem, warning } from "../base/problems.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Change, FieldChange } from "../cluster/results.ts";
import { healthOf } from "../rollout/fleet.ts";
import { unhealthy } from "../rollout/next.ts";
import { hasAutoscaling, poolsOf } from "../spec/pools.ts";
import { borrowsPort } from "./holdings.ts";
import type { AdoptionInventory } from "./inventory.ts";

const EDIT = { hint: "The adoption itself does not make this change. To avoid it, edit the cluster file." };

/** `changes` are those of the first apply. */
export function describeFirstApply(changes: readonly Change[]): Problem[] {
  const isLabelling = ({ kind, action }: Change): boolean => kind === "machine" && action === "update";
  const labelled = changes.filter(isLabelling);
  const fields = [...new Set(labelled.flatMap(({ fields = [] }) => fields.map(({ field }) => field)))];
  return [
    ...changes.filter((each) => !isLabelling(each)).map(describe),
    ...(fields.length > 0
      ? [note("adoption-differs", `The first apply will set on the Nodes: ${listed(fields)}.`, EDIT)]
      : []),
  ];
}

function describe({ action, kind, name, purpose, reason, fields = [] }: Change): Problem {
  const noun = kind.replace(/[A-Z](?=[a-z])/g, (first) => ` ${first.toLowerCase()}`).replace("IP", " IP");
  const details = reason ?? fields.map(describeField).join("; ");
  const deed = `${action} the ${noun} ${name}${details && `: ${details.replace(/\.$/, "")}`}.`;
  const ends = action === "delete" || action === "replace";
  if (!ends || kind === "joinToken") return note("adoption-differs", `The first apply will ${deed}`, EDIT);
  if (purpose === "machines") return warning("adoption-differs", `The first apply will ${deed}`, EDIT);
  return error("adoption-unsupported", `With this cluster file, the first apply would ${deed}`, {
    hint: "Edit the file to describe the cluster as it is, or delete the file to have it regenerated.",
  });
}

function describeField({ field, from, to }: FieldChange): string {
  if (from === undefined) return `add ${field} ${to ?? ""}`.trim();
  return to === undefined ? `remove ${field} ${from}` : `${field} from ${from} to ${to}`;
}

export function checkFleetHealth({ fleet }: Observed): Problem[] {
  const ailing = fleet.machines.filter((each) => healthOf(each, fleet) !== "healthy");
  const hint = "Fix that under Cluster API first.";
  return [
    ...(ailing.length > 0 ? [error("adoption-unsettled", unhealthy(ailing).message, { hint })] : []),
    ...(fleet.foreignMembers.length > 0
      ? [error("adoption-unsettled", "etcd has a member that belongs to no Machine.", { hint })]
      : []),
  ];
}

export function describeLeft(found: AdoptionInventory, { source }: Observed): Problem[] {
  const { spec } = source.cluster;
  const { port, floatingIP, ownsFloatingIP, type, host } = found.endpoint;
  const pools = poolsOf(spec);
  const nameOf = (ref: unknown): string => (typeof ref === "string" ? ref : JSON.stringify(ref));
  const left = [
    !found.ownsNetwork && `the network ${found.network.name} with its subnets and router`,
    borrowsPort(found) && `the port ${port?.name || port?.id}`,
    floatingIP && (!ownsFloatingIP || borrowsPort(found)) && `the floating IP ${floatingIP.name}`,
    type === "external" && `whatever serves ${host}`,
    ...pools.flatMap(({ securityGroups = [] }) => securityGroups.map((ref) => `the security group ${nameOf(ref)}`)),
    ...pools.map(
      ({ serverGroup }) => serverGroup !== false && serverGroup.name && `the server group ${serverGroup.name}`,
    ),
    ...pools.map(({ keypair }) => keypair && `the keypair ${keypair}`),
    "the images, the volumes of claims, the CNI, the cloud controller and all else that runs in the cluster",
  ].filter((each) => typeof each === "string");
  const message = `These stay yours, and Davit neither changes nor deletes them: ${[...new Set(left)].join(", ")}.`;
  return [
    note("adoption-leaves", message, { hint: "To have Davit manage an add-on, name it under spec.addons later." }),
    ...(hasAutoscaling(spec)
      ? [
          warning("adoption-differs", "The first apply will install Davit's own autoscaler.", {
            hint: "Stop the cluster-autoscaler that scales the MachineDeployments before you adopt.",
          }),
        ]
      : []),
    ...(type === "node"
      ? [
          warning(
            "adoption-differs",
            "The endpoint is the control-plane machine's own port, so no rollout replaces that machine.",
            {
              hint: "To replace it, use `davit backup` and `davit restore`, which interrupts the API.",
            },
          ),
        ]
      : []),
  ];
}
