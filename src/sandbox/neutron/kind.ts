import { randomUUID } from "node:crypto";
import { z } from "zod";
import { isAddress, isCIDR } from "../addresses.ts";
import { byId, type Cloud, count, exceeds, quotasOf, zuluTime } from "../cloud.ts";
import { parser, refuse } from "../http/api.ts";
import type { Quotas, State } from "../state.ts";
import type { NeutronRecord } from "./records.ts";

/** On whose behalf Neutron works: a user's call, or another service. */
export interface Actor {
  cloud: Cloud;
  state: State;
  project: string;
  /** Sees everything, and is bound by no policy. */
  admin?: boolean;
}

export const asAdmin = (cloud: Cloud, project: string): Actor => ({ cloud, state: cloud.state, project, admin: true });

/** One of Neutron's collections. */
export interface Kind<T extends NeutronRecord> {
  /** Its key in a body, which also names its quota. */
  key: "network" | "subnet" | "router" | "port" | "floatingip" | "security_group" | "security_group_rule" | "trunk";
  extension?: string;
  /** Beyond the fields that every kind has. */
  filters: string[];
  records(state: State): T[];
  notFound(id: string): never;
  /** Whether a project sees it without owning it. */
  shared?(actor: Actor, record: T): boolean;
  /** Fields that are worked out when it is read. */
  derived?(state: State, record: T): object;
  /** Filters that are not a plain match on a field, each given the values asked for. */
  specialFilters?: Record<string, (values: string[], state: State) => (record: T) => boolean>;
  /** Checks what only the bodies of one request together can get wrong. */
  checkBulk?(bodies: unknown[]): void;
  /** Checks everything before it changes anything, as does `update`. */
  create(actor: Actor, body: unknown): T;
  update?(actor: Actor, record: T, body: unknown): void;
  remove(actor: Actor, record: T): void;
}

export const parse = parser(({ kind, field, value, reason }) => {
  if (kind === "unknown")
    return field === "tags" ? "Attribute 'tags' not allowed in POST" : `Unrecognized attribute(s) '${field}'`;
  if (kind === "missing") return `Failed to parse request. Required attribute '${field}' not specified`;
  return `Invalid input for ${field.split("/")[0]}. Reason: '${typeof value === "string" ? value : JSON.stringify(value)}' ${reason}.`;
});

export const text = z.string("is not a valid string").max(255, "exceeds maximum length of 255");
export const uuid = z.guid("is not a valid UUID");
export const address = z.string().refine(isAddress, "is not a valid IP address");
export const cidr = z.string().refine(isCIDR, "is not a valid IP subnet");
export const addressOrCIDR = z
  .string()
  .refine((value) => isAddress(value) || isCIDR(value), "is not a valid IP address");
export const routesSchema = z.array(z.strictObject({ destination: cidr, nexthop: address }));
export const named = { name: text.default(""), description: text.default("") };
export const renamed = { name: text, description: text };

export const has = (actor: Actor, extension: string): boolean => actor.cloud.profile.extensions.includes(extension);

export const owns = (actor: Actor, record: NeutronRecord): boolean =>
  actor.admin === true || record.project_id === actor.project;

export const sees = <T extends NeutronRecord>(actor: Actor, kind: Kind<T>, record: T): boolean =>
  owns(actor, record) || actor.cloud.profile.roles.includes("admin") || (kind.shared?.(actor, record) ?? false);

export function find<T extends NeutronRecord>(actor: Actor, kind: Kind<T>, id: string): T {
  const record = byId(kind.records(actor.state), id);
  return record && sees(actor, kind, record) ? record : kind.notFound(id);
}

export const forbid = (rule: string): never => refuse(403, `${rule} is disallowed by policy`, "PolicyNotAuthorized");
export const invalid = (reason: string): never =>
  refuse(400, `Invalid input for operation: ${reason}.`, "InvalidInput");

export function checkQuota(actor: Actor, key: keyof Quotas, records: NeutronRecord[], more = 1): void {
  if (actor.admin) return;
  const used = count(records, (record) => record.project_id === actor.project);
  if (exceeds(quotasOf(actor.cloud, actor.project)[key], used + more)) {
    refuse(409, `Quota exceeded for resources: ['${key}'].`, "OverQuota");
  }
}

export function newRecord({ cloud, project }: Actor): NeutronRecord {
  const now = zuluTime(cloud.now());
  return {
    id: randomUUID(),
    project_id: project,
    description: "",
    tags: [],
    revision_number: 1,
    created_at: now,
    updated_at: now,
  };
}

export function revise<T extends NeutronRecord>(cloud: Cloud, record: T, changes: Partial<T> = {}): void {
  Object.assign(record, changes, { revision_number: record.revision_number + 1, updated_at: zuluTime(cloud.now()) });
}

export function add<T>(records: T[], record: T): T {
  records.push(record);
  return record;
}
