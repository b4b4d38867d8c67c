// Puts Davit's marks on resources that exist, and puts the resources back as they were. Both may be done twice.

import { isDeepStrictEqual } from "node:util";
import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { failure } from "../base/problems.ts";
import type { Context } from "../cluster/context.ts";
import { all } from "../engine/delete.ts";
import type { Collection } from "../openstack/collection.ts";
import type { Neutron, SecurityGroupRule } from "../openstack/neutron.ts";
import type { Member } from "../openstack/octavia.ts";
import { clusterTag } from "../resources/marker.ts";
import type { FormerResource } from "../store/record.ts";
import type { Holding, ResourceFields } from "./holdings.ts";

const IN_NEUTRON: Record<string, Parameters<Neutron["setTags"]>[0]> = {
  network: "networks",
  subnet: "subnets",
  router: "routers",
  securityGroup: "securityGroups",
  port: "ports",
  borrowedPort: "ports",
  trunk: "trunks",
  floatingIP: "floatingIPs",
  borrowedFloatingIP: "floatingIPs",
};
const OWN_KEY = /^davit\.v1\./;

export async function mark(context: Context, { kind, live: { id }, marks }: Holding): Promise<void> {
  const { nova, cinder } = context.os;
  const { metadata, tags } = marks as { metadata: Record<string, string>; tags: string[] };
  await context.heartbeat();
  if (kind.name === "server") {
    await nova.servers.setMetadata(id, metadata);
    if (await nova.supports("2.52")) await nova.servers.setTags(id, tags);
  } else if (kind.name === "volume") await cinder.volumes.setMetadata(id, metadata);
  else if (kind.name === "loadBalancer")
    await changeBalancer(context, id, () => context.os.octavia.loadBalancers.update(id, marks));
  else await changeInNeutron(context, kind.name, id, marks);
}

/**
 * Only what is still marked is touched, and the mark is the last thing to go. Cluster API may have moved on with the
 * rest. `ownGroups` are the security groups that Davit has made.
 */
export async function putBack(
  context: Context,
  clusterID: string,
  resources: readonly FormerResource[],
  ownGroups: readonly string[],
): Promise<void> {
  const named = (...kinds: string[]): FormerResource[] => resources.filter(({ kind }) => kinds.includes(kind));
  await all([
    ...named("loadBalancer").map((each) => putBackBalancer(context, clusterID, each, named("listener", "pool"))),
    ...named("server").map(({ id }) => unmarkServer(context, clusterID, id)),
    ...named("volume").map(({ id }) => unmarkVolume(context, id)),
    ...named(...Object.keys(IN_NEUTRON)).map(async ({ kind, id, fields }) => {
      const live = await collectionOf(context, kind).get(id);
      if (!live || !`${live.description} ${live.tags}`.includes(clusterID)) return;
      const { security_group_rules: rules, security_groups: _, ...plain } = fields;
      if (rules)
        await setRules(context, live.security_group_rules as SecurityGroupRule[], rules as SecurityGroupRule[]);
      // A cloud controller may have added groups of its own since.
      const groups = (live.security_groups as string[] | undefined)?.filter((each) => !ownGroups.includes(each));
      await changeInNeutron(context, kind, id, { ...plain, security_groups: groups }, live);
    }),
  ]);
}

function collectionOf({ os }: Context, kind: string): Collection<ResourceFields> {
  return os.neutron[IN_NEUTRON[kind] ?? "ports"];
}

async function changeInNeutron(
  context: Context,
  kind: string,
  id: string,
  wanted: ResourceFields,
  live: ResourceFields = {},
): Promise<void> {
  const { tags, ...fields } = differing(wanted, live);
  await context.heartbeat();
  // What is borrowed has its mark in its tags, and all else in its description.
  const setTags = async (): Promise<void> => {
    if (tags) await context.os.neutron.setTags(IN_NEUTRON[kind] ?? "ports", id, tags as string[]);
  };
  if ("description" in wanted) await setTags();
  if (Object.keys(fields).length > 0) await collectionOf(context, kind).update(id, fields);
  if (!("description" in wanted)) await setTags();
}

function differing(wanted: ResourceFields, live: ResourceFields): ResourceFields {
  const differs = ([key, value]: [string, unknown]): boolean =>
    value !== undefined && !isDeepStrictEqual(value, live[key]);
  return Object.fromEntries(Object.entries(wanted).filter(differs));
}

/** Adds before it removes, so that there is no gap. */
async function setRules(context: Context, present: SecurityGroupRule[], wanted: SecurityGroupRule[]): Promise<void> {
  const { securityGroupRules } = context.os.neutron;
  const matchOf = (rule: SecurityGroupRule): ResourceFields => {
    const { id, project_id, tenant_id, revision_number, created_at, description, ...match } = rule;
    return JSON.parse(JSON.stringify(match));
  };
  const isIn = (rules: SecurityGroupRule[], rule: SecurityGroupRule): boolean =>
    rules.some((each) => isDeepStrictEqual(matchOf(each), matchOf(rule)));
  await context.heartbeat();
  const missing = wanted.filter((each) => !isIn(present, each));
  await securityGroupRules.createMany(missing.map((each) => ({ ...matchOf(each), description: each.description })));
  await all(present.filter((each) => !isIn(wanted, each)).map(({ id }) => securityGroupRules.delete(id)));
}

async function unmarkServer({ os: { nova }, heartbeat }: Context, clusterID: string, id: string): Promise<void> {
  const { tags = [], metadata = {} } = (await nova.servers.get(id)) ?? {};
  const others = tags.filter((tag) => tag !== clusterTag(clusterID));
  const kept = Object.entries(metadata).filter(([key]) => !OWN_KEY.test(key));
  await heartbeat();
  if (others.length < tags.length) await nova.servers.setTags(id, others);
  if (kept.length < Object.keys(metadata).length) await nova.servers.replaceMetadata(id, Object.fromEntries(kept));
}

async function unmarkVolume({ os: { cinder }, heartbeat }: Context, id: string): Promise<void> {
  const { metadata = {} } = (await cinder.volumes.get(id)) ?? {};
  await heartbeat();
  for (const key of Object.keys(metadata).filter((each) => OWN_KEY.test(each)))
    await cinder.volumes.deleteMetadata(id, key);
}

async function putBackBalancer(
  context: Context,
  clusterID: string,
  { id, fields }: FormerResource,
  parts: FormerResource[],
): Promise<void> {
  const { octavia } = context.os;
  if (!(await octavia.loadBalancers.get(id))?.description.includes(clusterID)) return;
  for (const part of parts) {
    const write = await (part.kind === "listener" ? planListener : planMembers)(context, part);
    if (write) await changeBalancer(context, id, write);
  }
  await changeBalancer(context, id, () => octavia.loadBalancers.update(id, fields));
}

type Write = () => Promise<unknown>;

async function planListener({ os: { octavia } }: Context, { id, fields }: FormerResource): Promise<Write | undefined> {
  const live = await octavia.listeners.get(id);
  const changes = live ? differing(fields, live) : {};
  if (isDeepStrictEqual(changes.allowed_cidrs, [])) changes.allowed_cidrs = null;
  return Object.keys(changes).length > 0 ? () => octavia.listeners.update(id, changes) : undefined;
}

/** The provider finds a member by its name. */
async function planMembers({ os: { octavia } }: Context, { id, fields }: FormerResource): Promise<Write | undefined> {
  const wanted = fields.members as Member[];
  const present = (await octavia.pools.get(id)) ? await octavia.members(id).list() : wanted;
  const outline = (members: Member[]): string =>
    String(members.map(({ name, address }) => `${name} ${address}`).sort());
  const bodies = wanted.map((each) => ({ ...each, subnet_id: each.subnet_id ?? undefined }));
  return outline(present) === outline(wanted) ? undefined : () => octavia.setMembers(id, bodies);
}

/** Octavia takes one write at a time, and whoever writes next should not have to wait. */
async function changeBalancer(context: Context, id: string, write: Write): Promise<void> {
  async function awaitRest(): Promise<void> {
    const rests = async (): Promise<boolean> =>
      !(await context.os.octavia.loadBalancers.get(id))?.provisioning_status.startsWith("PENDING");
    if (await poll(context, { every: SECOND, timeout: 30 * MINUTE }, rests)) return;
    throw failure("cloud-too-slow", `The load balancer ${id} is still pending after 30 minutes.`, {
      hint: "Ask the cloud's operator about it, then run the command again.",
    });
  }
  await awaitRest();
  await context.heartbeat();
  await write();
  await awaitRest();
}
