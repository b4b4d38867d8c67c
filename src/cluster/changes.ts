// Turns the engine's steps and the rollout's intents into the changes that people read. Pure.

import { sha256 } from "../base/sha256.ts";
import { withFlavor } from "../blueprint/flavors.ts";
import { bastionName } from "../blueprint/names.ts";
import type { Resolved } from "../blueprint/resolved.ts";
import type { ResourceStep } from "../engine/diff.ts";
import { machineOf } from "../resources/marker.ts";
import type { Scope } from "../resources/scope.ts";
import type { Intents } from "../rollout/intents.ts";
import type { Change, Purpose } from "./results.ts";

const PURPOSES: Record<string, Purpose> = {
  network: "network",
  subnet: "network",
  router: "network",
  routerInterface: "network",
  securityGroup: "security",
  securityRules: "security",
  borrowedPort: "endpoint",
  borrowedFloatingIP: "endpoint",
  serviceLoadBalancer: "addons",
  serviceFloatingIP: "addons",
  serviceSecurityGroup: "addons",
  persistentVolume: "addons",
};

export function changeOf(
  { action, kind, key, name, summary, reason, differences }: ResourceStep<Scope>,
  clusterName: string,
): Change {
  const ofBastion = key === "bastion" || machineOf(key) === bastionName(clusterName);
  const purpose = ofBastion ? "bastion" : key === "endpoint" ? "endpoint" : (PURPOSES[kind.name] ?? "machines");
  const fields = differences.map(({ field, from, to }) => ({ field, from, to }));
  // What the user brought is only marked, and later put back.
  if (kind.name.startsWith("borrowed")) {
    const what = action === "delete" ? "is returned to its original state" : (summary ?? "is used for the endpoint");
    return {
      action: "update",
      kind: kind.name === "borrowedPort" ? "port" : "floatingIP",
      name,
      purpose,
      destructive: false,
      summary: what,
      fields,
    };
  }
  const destructive = Boolean(kind.holdsData) && (action === "delete" || action === "replace");
  const shown = kind.name === "namedServerGroup" ? "serverGroup" : kind.name;
  return { action, kind: shown, name, purpose, destructive, summary, reason, ...(fields.length > 0 && { fields }) };
}

/** One change for each machine, which stands for its server, ports and volumes. */
export function machineChanges(
  { leaving, adding }: Intents,
  { pools }: Pick<Resolved, "pools">,
  fieldsOf: (machine: string) => Change["fields"],
): Change[] {
  const common = { kind: "machine", purpose: "machines" as const };
  const summaries = new Map(
    adding.map(({ name, pool: poolName, zone, flavor, task }) => {
      const pool = pools.find((each) => each.name === poolName);
      const { launch, version } = (pool && withFlavor(pool, flavor)) ?? {};
      const made = [launch?.flavor?.name, launch?.image?.name, version, zone].filter(Boolean).join(", ");
      return [name, task === "restore" ? `${made}; it restores the snapshot` : made];
    }),
  );
  const successors = new Set(leaving.map(({ successor }) => successor));
  return [
    ...leaving.map(({ name, reason, successor }): Change => {
      const summary = successor && `by ${successor} (${summaries.get(successor)})`;
      const change: Change = { ...common, action: "delete", name, destructive: true, reason, summary };
      const fields = fieldsOf(name) ?? [];
      return successor ? { ...change, action: "replace", ...(fields.length > 0 && { fields }) } : change;
    }),
    ...adding
      .filter(({ name }) => !successors.has(name))
      .map(
        ({ name }): Change => ({ ...common, action: "create", name, destructive: false, summary: summaries.get(name) }),
      ),
  ];
}

/** A change that is not destructive and needs no more words. */
export function plainChange(
  action: Change["action"],
  kind: string,
  name: string,
  purpose: Purpose,
  details: Partial<Change> = {},
): Change {
  return { action, kind, name, purpose, destructive: false, ...details };
}

/** Whether something is replaced or deleted, it ends; and in a rollout that goes on, the one turns into the other. */
export function losses(changes: readonly Change[]): string[] {
  return changes
    .filter(({ destructive }) => destructive)
    .map(({ kind, name }) => `${kind} ${name}`)
    .sort();
}

export function shortHash(...parts: string[]): string {
  return sha256(parts.join("\n")).slice(0, 12);
}

/** `inputs` stands for what the rows do not spell out. */
export function planHash(clusterID: string, changes: readonly Change[], inputs = ""): string {
  return shortHash(clusterID, inputs, withoutIDs(JSON.stringify(changes)));
}

/** Some names end in the cluster's id, which is drawn anew for each plan of a cluster that does not exist yet. */
export function withoutIDs(text: string): string {
  return text.replace(/-davit-[0-9a-f]{12}\b/g, "");
}
