// Makes the cluster's application credential.
import { failure, messageOf, type Problem, warning } from "../../base/problems.ts";
import { Secret } from "../../base/secret.ts";
import { isRefusal, OpenStackError, titleOf } from "../../openstack/errors.ts";
import type { ClusterRecord, Credential } from "../../store/record.ts";
import { cloudClusterName } from "../catalog/names.ts";
import type { AddonContext } from "../context.ts";
import { CREDENTIAL } from "../findings.ts";
import { ACCESS_RULES, type AccessRule } from "./access-rules.ts";
import type { ClusterLogin } from "./login.ts";
import { authOf, lookUp, probeServices, tryLogin } from "./probe.ts";
import { rolesToGive } from "./roles.ts";

/** Marks a credential as one cluster's, from its create call. */
export function descriptionOf({ name, id }: Pick<ClusterRecord, "name" | "id">): string {
  return `Made by Davit for cluster ${name} (${id})`;
}

/** Names end in the file's generation and a serial number. */
function numbersOf(credential: Credential | undefined): { generation: number; serial: number } {
  const [, generation = 0, serial = 0] = /-(\d+)\.(\d+)$/.exec(credential?.name ?? "") ?? [];
  return { generation: Number(generation), serial: Number(serial) };
}

/** The credential to make, if the cluster is due one. Its id and secret are blank so far. */
export async function findDueCredential(
  login: ClusterLogin | undefined,
  context: AddonContext,
): Promise<(Credential & { reason?: string }) | undefined> {
  if (!login?.minted) return undefined;
  const { os, record, spec, options } = context;
  const { generation } = spec.addons.cloudConfig.credential;
  const current = record.credentials.at(-1);
  const name = `davit-${cloudClusterName(record.name, record.id)}-${generation}.${numbersOf(current).serial + 1}`;
  const next = { id: "", name, secret: new Secret(""), userID: os.user.id, userName: os.user.name };
  if (!current) return next;
  if (options.rotateCredential || generation > numbersOf(current).generation) return { ...next, reason: "rotation" };
  if (login.tooPrivileged === current.id) return { ...next, reason: `${current.name} has an administrator's role` };
  const found = await lookUp(os, current);
  if (found === "hidden") {
    return (await tryLogin(authOf(current), context))
      ? undefined
      : { ...next, reason: `${current.name} no longer logs in` };
  }
  return found ? undefined : { ...next, reason: `${current.name} has been deleted` };
}

interface Limits {
  roles: string[];
  accessRules: boolean;
}

/** Makes the narrowest credential that the cloud's services accept, which only trying it can tell. */
export async function mintCredential(
  name: string,
  context: AddonContext,
  rules: readonly AccessRule[] = ACCESS_RULES,
): Promise<Problem[]> {
  const { os, record, spec, saveRecord } = context;
  const { least, most } = rolesToGive(spec, os);
  const limits = { roles: least, accessRules: spec.addons.cloudConfig.credential.accessRules ?? true };
  const problems: Problem[] = [];
  for (;;) {
    const { id, secret, access_rules } = await createCredential(name, { ...limits, rules }, context);
    const { unauthorized, forbidden } = await probeServices(authOf({ id, secret }), spec, context, rules);
    if (limits.accessRules && unauthorized.length > 0) {
      limits.accessRules = false;
      problems.push(unrestricted(`tokens with them are refused by ${titlesOf(unauthorized)}`));
    } else if (forbidden.length > 0 && limits.roles.length < most.length) {
      limits.roles = most;
    } else {
      if (limits.accessRules && access_rules.length === 0)
        problems.push(unrestricted("this Keystone does not support them"));
      if (unauthorized.length + forbidden.length > 0) problems.push(refused([...unauthorized, ...forbidden], limits));
      record.credentials.push({ id, name, secret, userID: os.user.id, userName: os.user.name });
      await saveRecord();
      return problems;
    }
  }
}

async function createCredential(
  name: string,
  { roles, accessRules, rules }: Limits & { rules: readonly AccessRule[] },
  { os, record }: AddonContext,
): Promise<{ id: string; secret: Secret; access_rules: unknown[] }> {
  const credentials = os.keystone.applicationCredentials(os.user.id);
  const description = descriptionOf(record);
  const body = { name, description, ...(roles.length > 0 && { roles: roles.map((name) => ({ name })) }) };

  for (let tried = 1, withRules = accessRules; ; tried++) {
    // An earlier try is of no use: it was refused, or its reply was lost, and Keystone tells the secret only once.
    for (const earlier of await credentials.list({ name })) {
      if (earlier.description === description) await credentials.delete(earlier.id);
    }
    try {
      return await credentials.create({ ...body, ...(withRules && { access_rules: [...rules] }) });
    } catch (cause) {
      if (!(cause instanceof OpenStackError)) throw cause;
      if (withRules && cause.status === 400 && /access.rule/i.test(cause.message)) withRules = false;
      else if (isRefusal(cause)) throw notMade(cause);
      else if (!cause.uncertain || tried >= 3) throw cause;
    }
  }
}

const titlesOf = (types: readonly string[]): string => types.map(titleOf).sort().join(", ");

function unrestricted(why: string): Problem {
  return warning("cluster-credential-unrestricted", `The cluster's credential has no access rules, since ${why}.`, {
    hint: "Ask the cloud's operator to set `service_type` under `[keystone_authtoken]`, then apply with --rotate-credential.",
    path: CREDENTIAL,
  });
}

function refused(services: readonly string[], { roles }: Limits): Problem {
  const message = `The cluster's credential, with the roles ${roles.join(", ")}, is refused by ${titlesOf(services)}.`;
  const hint = "Get the role that the cloud asks for, then apply with --rotate-credential.";
  return warning("cluster-credential-insufficient", message, { hint, path: [...CREDENTIAL, "roles"] });
}

function notMade(cause: unknown): Error {
  const message = `The cloud refused to create an application credential for the cluster. ${messageOf(cause)}`;
  const hint =
    "In `addons.cloudConfig.credential`, name a service credential as `cloud` or set `useLogin`, and apply again.";
  return failure("cluster-credential-refused", message, { hint, path: CREDENTIAL, cause });
}
