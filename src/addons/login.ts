// Preflight's choice of the credential that the cluster gets for the cloud.
import type { Code } from "../base/codes/table.ts";
import { failure, note, type Problem, warning } from "../base/problems.ts";
import { readSecret, requireDirectory, type Surroundings } from "../cluster/local-files.ts";
import { type CloudConfig, cloudConfigFromText, type Environment, loadCloudConfig } from "../openstack/config.ts";
import { connect, type OpenStack } from "../openstack/connect.ts";
import { OpenStackError } from "../openstack/errors.ts";
import type { Spec } from "../spec/cluster.ts";
import type { ClusterRecord } from "../store/record.ts";
import { ADDONS, type Findings } from "./findings.ts";

export const CREDENTIAL = [...ADDONS, "cloudConfig", "credential"] as const;
/** The services that the cloud controller and Cinder CSI call, under any of their types. */
const CLUSTERS_SERVICES = /^(compute|network|load-balancer|block-stor|volume)/;
const hint = "For a credential that outlives people, name a service's in `addons.cloudConfig.credential.cloud`.";

export interface ClusterLogin {
  /** Where the cluster logs in. */
  cloud: CloudConfig;
  /** Whether an application credential of the cluster's own takes the place of `cloud.auth`. */
  minted: boolean;
}

interface Inputs {
  spec: Spec;
  os: OpenStack;
  record: ClusterRecord | undefined;
  around: Surroundings;
  rotate: boolean;
}

export async function chooseLogin(inputs: Inputs, findings: Findings): Promise<ClusterLogin> {
  const { spec, os, record, around, rotate } = inputs;
  const { cloud: entry, secret, useLogin, roles } = spec.addons.cloudConfig.credential;
  const cloud = { ...os.config, region: os.region };
  const tell = (kind: typeof note, code: Code, message: string): void =>
    findings.add(kind(code, message, { hint, path: CREDENTIAL }));
  const given = (config: CloudConfig): ClusterLogin => {
    if (rotate) {
      throw failure("cluster-credential-not-rotatable", "Davit cannot rotate a credential that it does not make.", {
        hint: "Change the credential where it comes from; apply then gives it to the cluster.",
      });
    }
    if (config.auth.type !== "token") return { cloud: config, minted: false };
    throw failure("cluster-credential-expiring", "The cluster would get a token, which expires, as its credential.", {
      hint,
    });
  };

  if (entry || secret) {
    const { config, owner } = await serviceLogin(spec, os, around);
    tell(note, "cluster-credential-chosen", `The cluster uses the service credential of ${owner}.`);
    return given(config);
  }
  const current = record?.credentials.at(-1);
  const obstacle = useLogin ? "the file says so" : current && !rotate ? undefined : await obstacleToMinting(os);
  if (obstacle && !useLogin && current) {
    throw failure("cluster-credential-not-rotatable", `Davit cannot make a new credential: ${obstacle}.`, {
      hint: "Log in with a password or an unrestricted application credential.",
    });
  }
  if (obstacle) {
    const isPassword = cloud.auth.type === "password";
    const what = `${os.user.name}'s own ${isPassword ? "password" : "application credential"}`;
    const login = given(cloud);
    tell(
      isPassword && !useLogin ? warning : note,
      "cluster-credential-chosen",
      `The cluster gets ${what}, since ${obstacle}.`,
    );
    return login;
  }

  const owner = current && !rotate ? current.userName : os.user.name;
  tell(
    note,
    "cluster-credential-chosen",
    `The cluster's application credential is ${owner}'s, and ends with that user.`,
  );
  if (!current || rotate) findings.add(...checkRoles(os, roles));
  return { cloud, minted: true };
}

/** Settings that help Davit reach the cloud, and that cloud.conf has no place for. */
export function checkReach({ authURL, tls, endpointOverrides, services }: CloudConfig, env: Environment): Problem[] {
  const lacking = (what: string, hint: string): Problem =>
    warning("cloud-conf-incomplete", `The cluster does not get ${what}.`, { hint, path: [...ADDONS, "cloudConfig"] });
  const overridden = Object.keys({ ...endpointOverrides, ...services }).filter((type) => CLUSTERS_SERVICES.test(type));
  const ownCA = env.NODE_EXTRA_CA_CERTS && authURL.startsWith("https:") && tls.verify && !tls.cacert;
  return [
    ownCA &&
      lacking("the CAs in NODE_EXTRA_CA_CERTS", "If the cloud has a private CA, name it in `cacert` or OS_CACERT."),
    overridden.length > 0 &&
      lacking(
        `your own address, region or interface for ${overridden.join(", ")}`,
        "Its pods use the catalog's addresses for the common region and interface. Check that those serve.",
      ),
  ].flatMap((each) => each || []);
}

async function obstacleToMinting(os: OpenStack): Promise<string | undefined> {
  const { auth } = os.config;
  try {
    const own = await os.keystone.applicationCredentials(os.user.id).list();
    if (auth.type !== "applicationCredential") return undefined;
    const used = own.find(({ id, name }) => (auth.id ? id === auth.id : name === auth.name));
    return used?.unrestricted ? undefined : "a restricted application credential may not make another";
  } catch (thrown) {
    if (isRefusal(thrown)) return "the cloud allows no application credentials";
    throw thrown;
  }
}

export function isRefusal(thrown: unknown): boolean {
  return thrown instanceof OpenStackError && [403, 404, 405, 501].includes(thrown.status ?? 0);
}

function checkRoles(os: OpenStack, roles: readonly string[]): Problem[] {
  const lacking = roles.filter((role) => !os.roles.includes(role));
  if (lacking.length > 0) {
    throw failure("role-not-held", `${os.user.name} cannot pass on the role ${lacking.join(", ")} without having it.`, {
      hint: `Choose among ${os.roles.join(", ")}.`,
      path: [...CREDENTIAL, "roles"],
    });
  }
  if (roles.length > 0 || !os.roles.includes("admin")) return [];
  const details = { hint: "List fewer in `addons.cloudConfig.credential.roles`.", path: CREDENTIAL };
  return [
    warning("cluster-credential-admin", "The cluster's credential will have the role admin, as you do.", details),
  ];
}

/** Logs in with it once, since a wrong one would show only as nodes that never become usable. */
async function serviceLogin(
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
    hint: "Give it the cluster's project.",
  });
}
