// Whoever can log in to a machine or open a backup gets the new keys. So those who are to be shut out go first.

import { listed } from "../base/listed.ts";
import { error, type Problem } from "../base/problems.ts";
import { parseSSHKey } from "../blueprint/meaning.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Check } from "../cluster/task.ts";
import type { Spec } from "../spec/cluster.ts";
import { poolsOf } from "../spec/pools.ts";

const LOGINS = ["sshAuthorizedKeys", "keypair"];

export const checkReaders: Check = (observed, { context: { source } }) => [
  ...(source ? unapplied(observed, source.cluster.spec) : []),
  ...unfinished(observed),
];

/** A rotation works from the file as it was last applied. */
function unapplied({ record }: Observed, wanted: Spec): Problem[] {
  const [had, kept] = [readersOf(record.cluster.spec), readersOf(wanted)];
  const fields = Object.keys(had).filter((field) => had[field]?.some((each) => !kept[field]?.includes(each)));
  if (fields.length === 0) return [];
  const message = `The file removes a key from ${listed(fields)} but has not been applied, so that key's holder could read the new keys.`;
  const hint = `Apply the file first. If the file is out of date, run \`davit rotate ${record.name}\`.`;
  return [error("rotation-blocked", message, { hint })];
}

function readersOf(spec: Spec): Record<string, readonly string[]> {
  const pools = poolsOf(spec);
  return {
    sshAuthorizedKeys: pools.flatMap(({ sshAuthorizedKeys = [] }) =>
      sshAuthorizedKeys.map((line) => parseSSHKey(line)?.body ?? line),
    ),
    keypair: pools.flatMap(({ keypair }) => keypair || []),
    "backup.recipients": spec.backup.recipients,
  };
}

function unfinished({ fleet }: Observed): Problem[] {
  const behind = fleet.machines.filter(({ outdated }) => outdated.some((field) => LOGINS.includes(field)));
  if (behind.length === 0) return [];
  const message = `The last change of SSH keys has not reached ${listed(behind.map(({ name }) => name))}, so a removed key may still give access to the new keys.`;
  return [error("rotation-blocked", message, { hint: "Finish that change with `davit apply` first." })];
}
