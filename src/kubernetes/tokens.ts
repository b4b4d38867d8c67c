import type { Secret } from "../base/secret.ts";
import { path } from "../openstack/service.ts";
import { fromBase64, type KubeObject, type Metadata, toBase64 } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import type { Owner } from "./tickets.ts";

const SECRETS = "/api/v1/namespaces/kube-system/secrets";
const TYPE = "bootstrap.kubernetes.io/token";
/** The tokens that the autoscaler's provider can know are in it, and an admission policy limits their nodes' names. */
export const DELEGATED_GROUP = "system:bootstrappers:davit:autoscaler";

interface TokenOptions {
  owner?: Owner;
  works?: boolean;
  delegated?: boolean;
}

export function groupsOfToken({ delegated }: TokenOptions): string {
  return ["system:bootstrappers:kubeadm:default-node-token", ...(delegated ? [DELEGATED_GROUP] : [])].join(",");
}

/** Davit's join tokens that have not expired, by id, each with the time until which it works: 0 if it does not yet. */
export async function listJoinTokens(k: Kubernetes): Promise<Map<string, number>> {
  const secrets = await k.list<{ data?: Record<string, string> }>(SECRETS, { fieldSelector: `type=${TYPE}` });
  return new Map(
    secrets.flatMap(({ data = {} }) => {
      const expires = data.expiration ? Date.parse(fromBase64(data.expiration)) : Infinity;
      if (!fromBase64(data.description).startsWith("davit") || !(expires > k.clock.now())) return [];
      return [
        [fromBase64(data["token-id"]), fromBase64(data["usage-bootstrap-authentication"]) === "true" ? expires : 0],
      ];
    }),
  );
}

/** Creates the token, or moves its end to `expires`, in milliseconds since the epoch. */
export async function putJoinToken(
  k: Kubernetes,
  token: Secret,
  expires: number,
  options: TokenOptions = {},
): Promise<Owner> {
  const { metadata } = await k.apply<{ metadata: Metadata }>(tokenObject(token, expires, options));
  return { apiVersion: "v1", kind: "Secret", name: metadata.name, uid: metadata.uid };
}

export function tokenObject(
  token: Secret,
  expires: number,
  { owner, works = true, delegated }: TokenOptions,
): KubeObject {
  const [, id, secret] = /^([a-z0-9]{6})\.([a-z0-9]{16})$/.exec(token.reveal()) ?? [];
  if (!id || !secret) throw new RangeError("A join token is six and sixteen letters or digits, joined by a dot.");
  const fields = {
    description: "davit: lets a machine join",
    "token-id": id,
    "token-secret": secret,
    expiration: new Date(expires).toISOString().replace(/\.\d+Z$/, "Z"),
    "usage-bootstrap-authentication": String(works),
    "usage-bootstrap-signing": String(works),
    "auth-extra-groups": groupsOfToken({ delegated }),
  };
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: `bootstrap-token-${id}`, namespace: "kube-system", ownerReferences: owner && [owner] },
    type: TYPE,
    data: Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, toBase64(value)])),
  };
}

export async function removeJoinToken(k: Kubernetes, id: string): Promise<void> {
  await k.remove(SECRETS + path`/bootstrap-token-${id}`);
}
