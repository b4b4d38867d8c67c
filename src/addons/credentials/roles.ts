// The roles of the credential that Davit makes. Keystone passes on only those that its maker has.
import { failure } from "../../base/problems.ts";
import type { OpenStack } from "../../openstack/connect.ts";
import type { Spec } from "../../spec/cluster.ts";
import { CREDENTIAL } from "../findings.ts";

const BALANCER_ROLE = "load-balancer_member";
const MEMBER = /^(member|_member_)$/i;
/** `creator` is Barbican's, for listeners' certificates and encrypted volumes. */
const BESIDE_MEMBER = ["reader", BALANCER_ROLE, "creator"];
const PRIVILEGED = /^(admin|manager|service|ResellerAdmin|load-balancer_(admin|global_observer|quota_admin))$/i;
const path = [...CREDENTIAL, "roles"];

export const isPrivileged = (role: string): boolean => PRIVILEGED.test(role);

export function wantsBalancers({ addons }: Spec, os: OpenStack): boolean {
  const isOff = addons.cloudController === "none" || addons.cloudConfig.loadBalancer.enabled === "false";
  return !isOff && os.has("load-balancer");
}

/** The fewest that OpenStack's own policies ask for, and the most that a cloud with other policies may get. */
export function rolesToGive({ addons }: Spec, { roles: held, user }: OpenStack): { least: string[]; most: string[] } {
  const { roles } = addons.cloudConfig.credential;
  const lacking = roles.filter((role) => !held.includes(role));
  if (lacking.length > 0) {
    throw failure(
      "role-not-held",
      `${user.name} does not have the role ${lacking.join(", ")}, so the cluster's credential cannot get it.`,
      {
        hint: `Choose among ${held.join(", ")}.`,
        path,
      },
    );
  }
  if (roles.length > 0) return { least: roles, most: roles };

  const most = held.filter((role) => !isPrivileged(role));
  if (most.length < held.length && most.every((role) => BESIDE_MEMBER.includes(role))) {
    throw missingRole("member", user.name);
  }
  const usual = most.filter((role) => MEMBER.test(role) || BESIDE_MEMBER.includes(role));
  return { least: most.some((role) => MEMBER.test(role)) ? usual : most, most };
}

/** An administrator uses Octavia without its role, so nothing else would show that the cluster cannot. */
export async function checkRoles(spec: Spec, os: OpenStack): Promise<void> {
  const { most } = rolesToGive(spec, os);
  const isChosen = spec.addons.cloudConfig.credential.roles.length > 0;
  if (isChosen || most.length === os.roles.length || most.includes(BALANCER_ROLE) || !wantsBalancers(spec, os)) return;
  if (await os.keystone.findRole(BALANCER_ROLE)) throw missingRole(BALANCER_ROLE, os.user.name);
}

function missingRole(role: string, user: string): Error {
  const message = `The cluster's credential needs the role ${role} instead of an administrator's role, but ${user} does not have it.`;
  const hint = `Run: openstack role add --user ${user} --project PROJECT ${role}. Or list the roles in \`addons.cloudConfig.credential.roles\`.`;
  return failure("role-not-held", message, { hint, path });
}
