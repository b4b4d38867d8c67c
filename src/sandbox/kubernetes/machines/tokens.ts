import { randomBytes } from "node:crypto";
import { HOUR, MINUTE, SECOND } from "../../../base/clock.ts";
import { find, inSystem, save } from "../objects.ts";
import type { User } from "../rbac.ts";
import { type Data, timestamp } from "../shapes.ts";
import type { Cluster, Seed } from "../world.ts";

const TYPE = "bootstrap.kubernetes.io/token";
const UNITS: Record<string, number> = { h: HOUR, m: MINUTE, s: SECOND };

/** What kubeadm's own tokens have, without which a join does not get through. */
const POWERS = {
  "usage-bootstrap-authentication": "true",
  "usage-bootstrap-signing": "true",
  "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
};

const read = (secret: Data, key: string): string => Buffer.from(secret.data?.[key] ?? "", "base64").toString();

function fieldsOf(token: string): { "token-id": string } & Record<string, string> {
  const [id = "", secret = ""] = token.split(".");
  return { "token-id": id, "token-secret": secret, ...POWERS };
}

/** Infinity for a Secret that is not a token, or never expires. */
export function expiryOf(secret: Data): number {
  const expiration = secret.type === TYPE && read(secret, "expiration");
  return expiration ? Date.parse(expiration) || 0 : Number.POSITIVE_INFINITY;
}

export function isLive(cluster: Cluster, token: string, time: number): boolean {
  const fields = fieldsOf(token);
  const secret = find<Data>(cluster, "secrets", inSystem(`bootstrap-token-${fields["token-id"]}`));
  if (secret?.type !== TYPE || expiryOf(secret) <= time) return false;
  return Object.entries(fields).every(([key, value]) => read(secret, key).split(",").includes(value));
}

/** Who a token is to the API server, if it works. */
export function userOf(cluster: Cluster, token: string, time: number): User | undefined {
  if (!isLive(cluster, token, time)) return undefined;
  return {
    user: `system:bootstrap:${token.slice(0, 6)}`,
    groups: ["system:bootstrappers", POWERS["auth-extra-groups"]],
  };
}

const drawToken = (): string => randomBytes(11).toString("hex").replace(/^.{6}/, "$&.");

export function seedToken(cluster: Cluster, { token = drawToken(), description, ttl = "24h" }: Seed): void {
  const parts = [...ttl.matchAll(/(\d+)([hms])/g)];
  const lifetime = parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNITS[unit] ?? 0), 0);
  const fields = {
    ...fieldsOf(token),
    ...(description && { description }),
    ...(lifetime > 0 && { expiration: timestamp(cluster.time + lifetime) }),
  };
  const data = Object.fromEntries(
    Object.entries(fields).map(([key, value]) => [key, Buffer.from(value).toString("base64")]),
  );
  save(cluster, "secrets", {
    apiVersion: "v1",
    kind: "Secret",
    metadata: inSystem(`bootstrap-token-${fields["token-id"]}`),
    type: TYPE,
    data,
  });
}
