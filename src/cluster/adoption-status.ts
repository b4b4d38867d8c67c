// What is left to do for a cluster that came from Cluster API. Pure.

import { listed } from "../base/listed.ts";
import { note, type Problem, warning } from "../base/problems.ts";
import { UNENCRYPTED } from "../bootstrap/trust.ts";
import { isAdopted } from "../resources/marker.ts";
import type { ClusterRecord } from "../store/record.ts";
import type { ObservedMachine } from "./machines.ts";

export function adoptionStatus(record: ClusterRecord, machines: readonly ObservedMachine[]): Problem[] {
  if (!record.adopted) return [];
  const { name, keys, cluster } = record;
  const old = machines.filter(({ standing }) => isAdopted(standing?.server));
  const rotate = {
    hint: `${old.length > 0 ? "Once the old machines are replaced, run" : "Run"} \`davit rotate ${name}\`.`,
  };
  const encryptsItself = "encryption-provider-config" in cluster.spec.kubernetes.apiServer.extraArgs;
  return [
    record.adoption && unfinishedAdoption(name),
    old.length > 0 &&
      note(
        "machines-adopted",
        `These machines are from Cluster API, and any change to their settings replaces them: ${listed(old.map(({ machine }) => machine.name))}.`,
        { hint: `To replace them now, run ${replaceHint(name, old)}.` },
      ),
    keys.encryptionKeyName === UNENCRYPTED &&
      !encryptsItself &&
      warning("secrets-unencrypted", `The Secrets of ${name} are not encrypted in etcd.`, rotate),
    !(keys.rotatedAt?.authorities && keys.rotatedAt["service-account"]) &&
      warning("keys-exposed", `Cluster API put the keys of ${name} in its machines' user data.`, rotate),
  ].filter((problem) => typeof problem === "object");
}

export function unfinishedAdoption(name: string): Problem {
  return warning("adoption-unfinished", `Cluster API's objects for ${name} stay paused in the management cluster.`, {
    hint: `Do not unpause or delete them yourself. Remove them with \`davit adopt ${name} --finish\`.`,
  });
}

export function replaceHint(clusterName: string, machines: readonly ObservedMachine[]): string {
  return `\`davit replace ${clusterName} ${[...new Set(machines.map(({ machine }) => machine.pool))].join(" ")}\``;
}
