// Preflight's choice of the credential that the cluster gets for the cloud.

import { DavitError, failure, note, type Problem, warning } from "../../base/problems.ts";
import { readSecret, requireDirectory, type Surroundings } from "../../cluster/local-files.ts";
import { type CloudConfig, cloudConfigFromText, type Environment, loadCloudConfig } from "../../openstack/config.ts";
import { connect, type OpenStack } from "../../openstack/connect.ts";
import { isRefusal } from "../../openstack/errors.ts";
import type { Spec } from "../../spec/cluster.ts";
import type { ClusterRecord, Credential } from "../../store/record.ts";
import { needsCloudConf } from "../catalog/cloud-conf.ts";
import { ADDONS_FIELD, CREDENTIAL, Findings } from "../findings.ts";
import { lookUp } from "./probe.ts";
import { checkRoles, isPrivileged } from "./roles.ts";

/** The services that the cloud controller and Cinder CSI call, under any of their types. */
const CLUSTERS_SERVICES = /^(compute|network|load-balancer|block-stor|volume)/;
const hint =
  "For a long-lived cluster, name a service account's clouds.yaml entry in `addons.cloudConfig.credential.cloud`.";
/** How loading an entry of clouds.yaml fails for someone who does not hold its secret. */
const NOT_HELD = ["cloud-not-found", "credentials-missing", "credentials-invalid", "password-missing", "login-refused"];

export interface ClusterLogin {
  /** Where the cluster logs in. */
  cloud: CloudConfig;
  /** Whether an application credential of the cluster's own takes the place of `cloud.auth`. */
  minted: boolean;
  /** The id of the cluster's credential, if it is to be replaced for its roles. */
  tooPrivileged?: string;
  /** Whether the login that the cluster has came from the same setting, and so may stay. See `settleLogin`. */
  mayKeep?: boolean;
  /** Why `cloud.auth` must not go into the cluster. Only the login that it has will do then. */
  unusable?: DavitError;
}

interface Inputs {
  spec: Spec;
  os: OpenStack;
  record: ClusterRecord | undefined;
  around: Surroundings;
  rotate: boolean;
}

export async function chooseLogin(inputs: Inputs, findings: Findings): Promise<ClusterLogin> {
  const { spec, os, record, rotate } = inputs;
  const { cloud, secret, useLogin } = spec.addons.cloudConfig.credential;
  if (cloud || secret) return chooseServiceLogin(inputs, findings);
  if (useLogin) return chooseOwnLogin(inputs, findings);

  const current = record?.credentials.at(-1);
  const login = { cloud: { ...os.config, region: os.region }, minted: true };
  if (current && !rotate) {
    findings.add(
      chosen(
        `The cluster's application credential belongs to ${current.userName}, and stops working if that user is deleted.`,
      ),
    );
    return { ...login, tooPrivileged: await checkPrivilege(current, inputs, findings) };
  }
  const obstacle = await findObstacleToMinting(os);
  if (obstacle && current) {
    throw failure("cluster-credential-not-rotatable", `Davit cannot create a new credential: ${obstacle}.`, {
      hint: "Log in with a password or an unrestricted application credential.",
    });
  }
  if (obstacle) return chooseOwnLogin(inputs, findings, obstacle);
  await checkRoles(spec, os);
  findings.add(
    chosen(
      `The cluster's application credential belongs to ${os.user.name}, and stops working if that user is deleted.`,
    ),
  );
  return login;
}

function chosen(message: string, kind = note): Problem {
  return kind("cluster-credential-chosen", message, { hint, path: CREDENTIAL });
}

/** Whether the file, as last applied, gave the cluster a login from the same place. */
function hasSameSource({ spec, record }: Inputs): boolean {
  const before = record?.cluster.spec;
  const sourceOf = ({ addons }: Spec): string =>
    JSON.stringify([addons.cloudConfig.credential.cloud, addons.cloudConfig.credential.secret]);
  return before !== undefined && needsCloudConf(before) && sourceOf(before) === sourceOf(spec);
}

async function chooseServiceLogin(inputs: Inputs, findings: Findings): Promise<ClusterLogin> {
  const { spec, os, around, rotate } = inputs;
  if (rotate) {
    throw failure("cluster-credential-not-rotatable", "Davit cannot rotate a credential that it did not create.", {
      hint: "Change the credential at its source, and run `davit apply`.",
    });
  }
  try {
    const { config, owner } = await loadServiceLogin(spec, os, around);
    findings.add(chosen(`The cluster uses the service credential of ${owner}.`));
    return { cloud: lasting(config), minted: false };
  } catch (thrown) {
    if (!(thrown instanceof DavitError) || !NOT_HELD.includes(thrown.code) || !hasSameSource(inputs)) throw thrown;
    const kind = thrown.code === "login-refused" ? warning : note;
    findings.add(chosen(`The cluster keeps its current service credential. ${thrown.message}`, kind));
    const message = `Davit cannot read the service credential back from cloud-config, which was edited or is not reachable. ${thrown.message}`;
    const details = { hint: "Run this where clouds.yaml has that entry.", path: CREDENTIAL, cause: thrown };
    const unusable = failure("cluster-credential-missing", message, details);
    return { cloud: { ...os.config, region: os.region }, minted: false, mayKeep: true, unusable };
  }
}

/** Without an obstacle to making a credential, it is the file that asks for the user's own login. */
function chooseOwnLogin(inputs: Inputs, findings: Findings, obstacle?: string): ClusterLogin {
  const { os, rotate } = inputs;
  const cloud = { ...os.config, region: os.region };
  const mayKeep = hasSameSource(inputs) && !rotate;
  const isPassword = cloud.auth.type === "password";
  const what = `${os.user.name}'s own ${isPassword ? "password" : "application credential"}`;
  const isAdmin = os.roles.some(isPrivileged);

  if (obstacle && (isPassword || isAdmin)) {
    const message = `Davit cannot create a credential for the cluster, since ${obstacle}. It needs your consent to use ${what}${isPassword ? "" : ", which has an administrator's role"}.`;
    const unusable = failure("cluster-credential-refused", message, {
      hint: "In `addons.cloudConfig.credential`, name a service credential as `cloud`, or set `useLogin: true`.",
      path: CREDENTIAL,
    });
    if (!mayKeep) throw unusable;
    findings.add(chosen(`The cluster keeps its current personal login, since ${obstacle}.`, warning));
    return { cloud, minted: false, mayKeep, unusable };
  }
  const unless = mayKeep ? " If the cluster has a colleague's login, it keeps that login while it works." : "";
  findings.add(chosen(`The cluster gets ${what}, since ${obstacle ?? "the file says so"}.${unless}`));
  return { cloud: lasting(cloud), minted: false, mayKeep };
}

function lasting(config: CloudConfig): CloudConfig {
  if (config.auth.type !== "token") return config;
  throw failure("cluster-credential-expiring", "The cluster's credential would be a token, which expires.", {
    hint,
  });
}

/** Gives the credential's id if it has an administrator's role that the file does not list, and can be replaced now. */
async function checkPrivilege(
  current: Credential,
  { spec, os }: Inputs,
  findings: Findings,
): Promise<string | undefined> {
  const { cloudConfig, cloudController } = spec.addons;
  const isUnasked = (role: string): boolean => isPrivileged(role) && !cloudConfig.credential.roles.includes(role);
  if (!os.roles.some(isUnasked)) return undefined;
  const found = await lookUp(os, current);
  if (!found || found === "hidden") return undefined;
  const roles = found.roles.map(({ name }) => name).filter(isUnasked);
  if (roles.length === 0) return undefined;

  const hindrances = new Findings();
  await hindrances.attempt(CREDENTIAL, () => checkRoles(spec, os));
  // A controller that Davit may not be able to restart would be left with a credential that is about to go.
  const canRestart = cloudController === "inCluster" || cloudController === "none";
  if (canRestart && hindrances.problems.length === 0 && !(await findObstacleToMinting(os))) return current.id;
  const hint = [...hindrances.problems.map((each) => each.hint), "Apply with --rotate-credential."].join(" ");
  const message = `The cluster's credential has the role ${roles.join(", ")}.`;
  findings.add(warning("cluster-credential-admin", message, { hint, path: CREDENTIAL }));
  return undefined;
}

/** Settings that help Davit reach the cloud, and that cloud.conf has no place for. */
export function checkLoginReach(
  { authURL, tls, endpointOverrides, services }: CloudConfig,
  env: Environment,
): Problem[] {
  const lacking = (what: string, hint: string): Problem =>
    warning("cloud-conf-incomplete", `The cluster does not get ${what}.`, {
      hint,
      path: [...ADDONS_FIELD, "cloudConfig"],
    });
  const overridden = Object.keys({ ...endpointOverrides, ...services }).filter((type) => CLUSTERS_SERVICES.test(type));
  const ownCA = env.NODE_EXTRA_CA_CERTS && authURL.startsWith("https:") && tls.verify && !tls.cacert;
  return [
    ownCA &&
      lacking("the CAs in NODE_EXTRA_CA_CERTS", "If the cloud has a private CA, name it in `cacert` or OS_CACERT."),
    overridden.length > 0 &&
      lacking(
        `your own address, region or interface for ${overridden.join(", ")}`,
        "The add-ons use the catalog's addresses for the default region and interface. Check that pods can reach them.",
      ),
  ].flatMap((each) => each || []);
}

async function findObstacleToMinting(os: OpenStack): Promise<string | undefined> {
  const { auth } = os.config;
  try {
    const own = await os.keystone.applicationCredentials(os.user.id).list();
    if (auth.type !== "applicationCredential") return undefined;
    const used = own.find(({ id, name }) => (auth.id ? id === auth.id : name === auth.name));
    return used?.unrestricted ? undefined : "a restricted application credential may not create another";
  } catch (thrown) {
    if (!isRefusal(thrown)) throw thrown;
    const isRuledOut = auth.type === "applicationCredential";
    return isRuledOut ? "the login's access rules do not allow it" : "the cloud allows no application credentials";
  }
}

/** Logs in with it once, since a wrong one would show only as nodes that never become usable. */
async function loadServiceLogin(
  spec: Spec,
  os: OpenStack,
  around: Surroundings,
): Promise<{ config: CloudConfig; owner: string }> {
  const { cloud, secret } = spec.addons.cloudConfig.credential;
  const { env, options } = around;
  const region = os.region || undefined;
  const loaded = secret
    ? cloudConfigFromText({
        cloudsYaml: await readSecret(around, secret, "clouds.yaml"),
        cloud,
        region,
        cacert: os.config.tls.cacert,
      })
    : await loadCloudConfig({ cloud, region, env, cwd: requireDirectory(around, "an entry of the local clouds.yaml") });

  const service = await connect(loaded, { ...options.http, env, clock: options.clock, signal: options.signal });
  await service.close();
  if (service.project.id === os.project.id) return { config: { ...loaded, region }, owner: service.user.name };
  const projects = `project ${service.project.name}, and the cluster is in ${os.project.name}`;
  throw failure("cluster-credential-mismatch", `The service credential is for ${projects}.`, {
    hint: "Use a service credential for the cluster's project.",
  });
}
