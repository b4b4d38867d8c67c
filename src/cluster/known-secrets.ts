import { unescape as percentDecode } from "node:querystring";
import { valueAt } from "../base/data.ts";
import { Secret } from "../base/secret.ts";
import { withoutSecrets } from "../blueprint/shape.ts";
import type { CloudConfig } from "../openstack/config.ts";
import { pathsOf } from "../spec/marks.ts";
import { withholdSecrets } from "../spec/secrets.ts";
import type { ClusterRecord, HashedValue } from "../store/record.ts";

/** A shorter part of a secret file is more likely a word of its syntax. */
const SHORTEST_PART = 8;

/** Every secret that Davit holds for a cluster, and the parts of each that a log might show alone. */
export function knownSecrets(cloud: CloudConfig, record: ClusterRecord | undefined): string[] {
  const inFile = record ? withholdSecrets(record.cluster).secrets : [];
  return [
    ...secretsIn([cloud, { ...record, hashed: undefined }, inFile]),
    ...(record?.hashed ?? []).flatMap(formerSecrets),
  ].flatMap((secret) => [secret, ...partsOf(secret)]);
}

/** A machine that has yet to take an edit still has its old secrets. The rest of an old value is none. */
function formerSecrets({ field, value }: HashedValue): string[] {
  const whole: unknown = value && JSON.parse(value.reveal());
  const open = withoutSecrets(field, whole);
  return pathsOf(whole, (scalar, path) => scalar !== valueAt(open, ...path)).map((path) =>
    String(valueAt(whole, ...path)),
  );
}

function secretsIn(value: unknown): string[] {
  if (value instanceof Secret) return [value.reveal()];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(secretsIn) : [];
}

/** A URL's password, each line, and the value of each line that is a setting. */
function partsOf(secret: string): string[] {
  const passwords = [...secret.matchAll(/:\/\/(?:[^\s/:]*:)?([^\s/]+)@/g)].flatMap(([, password = ""]) => [
    password,
    percentDecode(password),
  ]);
  const lines = secret.split("\n").map((line) => line.trim());
  const values = lines.map((line) => /^[^=:]+(?:=|: )\s*["']?(.*?)["']?,?$/.exec(line)?.[1] ?? "");
  const isTelling = (part: string): boolean => part.length >= SHORTEST_PART && !part.startsWith("-----");
  return [...passwords, ...[...lines, ...values].filter(isTelling)];
}
