// A machine's ticket is a Role that lets its join token read its parcel. It owns the token, which owns the parcel.
// The machine deletes it once it has joined, so for as long as it exists, the token is not spent.
import { path } from "../openstack/service.ts";
import type { KubeObject, Metadata } from "./api.ts";
import type { Kubernetes } from "./connect.ts";

const RBAC = "rbac.authorization.k8s.io";
const ROLES = `/apis/${RBAC}/v1/namespaces/kube-system/roles`;
const LABEL = "davit.dev/join-token";

/** As an owner reference. */
export interface Owner {
  apiVersion: string;
  kind: string;
  name: string;
  uid?: string;
}

const ticketName = (tokenID: string): string => `davit-join-${tokenID}`;
const parcelName = (tokenID: string): string => `davit-parcel-${tokenID}`;
const asOwner = ({ name, uid }: Metadata): Owner => ({ apiVersion: `${RBAC}/v1`, kind: "Role", name, uid });

/** By their tokens' ids. */
export async function listTickets(k: Kubernetes): Promise<Map<string, Owner>> {
  const roles = await k.list<{ metadata: Metadata }>(ROLES, { labelSelector: LABEL });
  return new Map(roles.map(({ metadata }) => [metadata.labels?.[LABEL] ?? "", asOwner(metadata)]));
}

/** `founder` stands for the machine that last started the cluster. One that restores it deletes the tickets of any other. */
export function ticketObject(tokenID: string, founder: string, { parcel = true } = {}): KubeObject {
  const name = ticketName(tokenID);
  return {
    apiVersion: `${RBAC}/v1`,
    kind: "Role",
    metadata: { name, namespace: "kube-system", labels: { [LABEL]: tokenID, "davit.dev/founder": founder } },
    rules: [
      ...(parcel
        ? [{ apiGroups: [""], resources: ["secrets"], resourceNames: [parcelName(tokenID)], verbs: ["get", "delete"] }]
        : []),
      { apiGroups: [RBAC], resources: ["roles"], resourceNames: [name], verbs: ["delete"] },
    ],
  };
}

export function bindingObject(tokenID: string, ticket: Owner): KubeObject {
  return {
    apiVersion: `${RBAC}/v1`,
    kind: "RoleBinding",
    metadata: { name: ticket.name, namespace: "kube-system", ownerReferences: [ticket] },
    roleRef: { apiGroup: RBAC, kind: "Role", name: ticket.name },
    subjects: [{ apiGroup: RBAC, kind: "User", name: `system:bootstrap:${tokenID}` }],
  };
}

export function parcelObject(tokenID: string, parcel: Buffer, owner: Owner): KubeObject {
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: parcelName(tokenID), namespace: "kube-system", ownerReferences: [owner] },
    type: "davit.dev/parcel",
    data: { parcel: parcel.toString("base64") },
  };
}

export async function openTicket(k: Kubernetes, tokenID: string, founder: string): Promise<Owner> {
  return asOwner((await k.apply<{ metadata: Metadata }>(ticketObject(tokenID, founder))).metadata);
}

export async function bindTicket(k: Kubernetes, tokenID: string, ticket: Owner): Promise<void> {
  await k.apply(bindingObject(tokenID, ticket));
}

export async function putParcel(k: Kubernetes, tokenID: string, parcel: Buffer, token: Owner): Promise<void> {
  await k.apply(parcelObject(tokenID, parcel, token));
}

export async function closeTicket(k: Kubernetes, tokenID: string): Promise<void> {
  await k.remove(ROLES + path`/${ticketName(tokenID)}`);
}
