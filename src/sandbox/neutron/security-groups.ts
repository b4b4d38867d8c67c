import { z } from "zod";
import { canonicalCIDR } from "../addresses.ts";
import { discard } from "../cloud.ts";
import { refuse } from "../http/api.ts";
import { type Actor, add, checkQuota, type Kind, named, newRecord, parse, renamed, revise } from "./kind.ts";
import type { SecurityGroup, SecurityGroupRule } from "./records.ts";

const createSchema = z.strictObject({ ...named, stateful: z.boolean().default(true) });
const updateSchema = z.strictObject({ ...renamed, stateful: z.boolean() }).partial();

export const securityGroups: Kind<SecurityGroup> = {
  key: "security_group",
  extension: "security-group",
  filters: ["name", "shared"],
  records: (state) => state.securityGroups,
  notFound: (id) => refuse(404, `Security group ${id} does not exist`, "SecurityGroupNotFound"),
  shared: (_, group) => group.shared,
  derived: (state, { id }) => ({
    security_group_rules: state.securityGroupRules
      .filter((rule) => rule.security_group_id === id)
      .map((rule) => ({ ...rule, tenant_id: rule.project_id, ...derivedOfRule(rule) })),
  }),

  create(actor, body) {
    const fields = parse(createSchema, body);
    checkName(fields.name);
    checkQuota(actor, "security_group_rule", actor.state.securityGroupRules, 2);
    return addGroup(actor, fields, ["egress"]);
  },

  update({ cloud }, group, body) {
    const changes = parse(updateSchema, body);
    if (group.name === "default" && changes.name !== undefined) {
      refuse(409, "Updating default security group not allowed.", "SecurityGroupCannotUpdateDefault");
    }
    checkName(changes.name);
    revise(cloud, group, changes);
  },

  remove({ state, admin }, { id, name }) {
    if (state.ports.some((port) => port.security_groups.includes(id))) {
      refuse(409, `Security Group ${id} in use.`, "SecurityGroupInUse");
    }
    if (name === "default" && !admin) {
      refuse(409, "Insufficient rights for removing default security group.", "SecurityGroupCannotRemoveDefault");
    }
    discard(state.securityGroupRules, (rule) => rule.security_group_id === id || rule.remote_group_id === id);
    discard(state.securityGroups, (group) => group.id === id);
  },
};

export function derivedOfRule({ remote_ip_prefix }: SecurityGroupRule): Record<string, unknown> {
  return { normalized_cidr: remote_ip_prefix && canonicalCIDR(remote_ip_prefix), remote_address_group_id: null };
}

function checkName(name: string | undefined): void {
  if (name?.toLowerCase() === "default")
    refuse(409, "Default security group already exists.", "SecurityGroupDefaultAlreadyExists");
}

/** A project gets its default group the first time that it needs one. */
export function defaultGroup(actor: Actor): SecurityGroup {
  return (
    actor.state.securityGroups.find(({ name, project_id }) => name === "default" && project_id === actor.project) ??
    addGroup(actor, { name: "default", description: "Default security group", stateful: true }, ["egress", "ingress"])
  );
}

function addGroup(
  actor: Actor,
  fields: z.infer<typeof createSchema>,
  directions: SecurityGroupRule["direction"][],
): SecurityGroup {
  const group = add(actor.state.securityGroups, { ...newRecord(actor), ...fields, shared: false });
  for (const direction of directions) {
    for (const ethertype of ["IPv4", "IPv6"] as const) {
      actor.state.securityGroupRules.push({
        ...newRecord(actor),
        description: null,
        revision_number: 0,
        security_group_id: group.id,
        direction,
        ethertype,
        protocol: null,
        port_range_min: null,
        port_range_max: null,
        remote_ip_prefix: null,
        remote_group_id: direction === "ingress" ? group.id : null,
      });
    }
  }
  return group;
}
