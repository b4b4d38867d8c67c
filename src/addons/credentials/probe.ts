// Tries a credential before a cluster depends on it, and tells whether an old one still works.
import { tolerating } from "../../base/problems.ts";
import type { Options } from "../../cluster/options.ts";
import type { Auth, Environment } from "../../openstack/config.ts";
import { connect, type OpenStack } from "../../openstack/connect.ts";
import { isRefusal, OpenStackError } from "../../openstack/errors.ts";
import type { ApplicationCredential } from "../../openstack/keystone.ts";
import type { Spec } from "../../spec/cluster.ts";
import type { Credential } from "../../store/record.ts";
import type { AccessRule } from "./access-rules.ts";
import { wantsBalancers } from "./roles.ts";

export interface Caller {
  os: OpenStack;
  options: Options;
  env: Environment;
}

export function authOf({ id, secret }: Pick<Credential, "id" | "secret">): Auth {
  return { type: "applicationCredential", id, secret };
}

function logIn(auth: Auth, { os, options: { http, clock, signal }, env }: Caller): Promise<OpenStack> {
  return connect({ ...os.config, region: os.region || undefined, auth }, { ...http, env, clock, signal });
}

/** The id of the user that it logs in as. Undefined if Keystone refuses it. */
export async function tryLogin(auth: Auth, caller: Caller): Promise<string | undefined> {
  const other = await logIn(auth, caller).catch(tolerating("login-refused"));
  await other?.close();
  return other?.user.id;
}

/** Undefined if it has been deleted. It is hidden from all but its owner, and from a login that may not ask Keystone. */
export async function lookUp(
  os: OpenStack,
  { id, userID }: Credential,
): Promise<ApplicationCredential | "hidden" | undefined> {
  if (userID !== os.user.id) return "hidden";
  return os.keystone
    .applicationCredentials(userID)
    .get(id)
    .catch((thrown) => (isRefusal(thrown) ? "hidden" : Promise.reject(thrown)));
}

export async function findValid(credentials: readonly Credential[], caller: Caller): Promise<Credential[]> {
  const users = await Promise.all(credentials.map((each) => tryLogin(authOf(each), caller)));
  return credentials.filter((_, index) => users[index]);
}

/** By service type. */
interface Refusals {
  /** A service whose `service_type` is not set, or not in the catalog, refuses every token that has access rules. */
  unauthorized: string[];
  /** Its policy asks for another role. */
  forbidden: string[];
}

/** Reads one item from each service that the rules are to open. */
export async function probeServices(
  auth: Auth,
  spec: Spec,
  caller: Caller,
  rules: readonly AccessRule[],
): Promise<Refusals> {
  const cluster = await logIn(auth, caller);
  const probes = [
    { type: "compute", path: "/servers", needed: true },
    { type: "network", path: "/ports", needed: true },
    { type: "image", path: "/images", needed: true },
    { type: "load-balancer", path: "/loadbalancers", needed: wantsBalancers(spec, caller.os) },
    { type: "block-storage", path: "/volumes", needed: spec.addons.cinderCSI },
    { type: "key-manager", path: "/v1/secrets", needed: false },
  ] as const;
  const refusals: Refusals = { unauthorized: [], forbidden: [] };
  async function probe({ type, path, needed }: (typeof probes)[number]): Promise<void> {
    try {
      await cluster.service(type).request({ path, query: { limit: 1 } });
    } catch (thrown) {
      if (!(thrown instanceof OpenStackError)) throw thrown;
      if (thrown.status === 401) refusals.unauthorized.push(type);
      else if (needed && thrown.status === 403) refusals.forbidden.push(type);
      else if (needed) throw thrown;
    }
  }
  try {
    const opened = probes.filter(({ type }) => cluster.has(type) && rules.some(({ service }) => service === type));
    await Promise.all(opened.map(probe));
    return refusals;
  } finally {
    await cluster.close();
  }
}
