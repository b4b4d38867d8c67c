import { resolve } from "node:path";
import { failure } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { decodeText, readText } from "../base/text.ts";
import type { Environment } from "../net/proxy.ts";
import { parseClouds, selectCloud } from "./config/clouds-yaml.ts";
import { expandHome, findCloudFiles } from "./config/files.ts";
import { readOpenrc } from "./config/openrc.ts";
import { type CloudSettings, fromVariables, type SelectedCloud } from "./config/settings.ts";
import { type PEMSetting, toCloudConfig } from "./config/validate.ts";

export type { Environment };

/** A user or a project: by id, or else by its name within a domain. */
export interface KeystoneRef {
  id?: string;
  name?: string;
  domain?: { id?: string; name?: string };
}

export type Auth =
  | { type: "password"; user: KeystoneRef; password: Secret; project?: KeystoneRef }
  | { type: "applicationCredential"; id?: string; name?: string; user?: KeystoneRef; secret: Secret }
  | { type: "token"; token: Secret; project?: KeystoneRef };

/** All that it takes to log in to one cloud. It refers to no file. */
export interface CloudConfig {
  /** The entry of clouds.yaml; `envvars` for OS_* variables and `openrc` for such a file. */
  name: string;
  /** Where it came from, for messages. */
  source: string;
  /** Ends in `/v3`. */
  authURL: string;
  auth: Auth;
  region?: string;
  interface: "public" | "internal" | "admin";
  /** By service type. */
  endpointOverrides: Readonly<Record<string, string>>;
  /** By service type, for those that are in another region or at another interface than the rest. */
  services?: Readonly<Record<string, { region?: string; interface?: CloudConfig["interface"] }>>;
  /** PEM contents. */
  tls: { verify: boolean; cacert?: string; cert?: string; key?: Secret };
  /** An HTTP proxy through which the clusters on this cloud are reached. The client itself does not use it. */
  clusterProxy?: string;
}

interface LoadOptions {
  cloud?: string;
  region?: string;
  /** The path of an openrc file, which then is the only source. */
  openrc?: string;
  /** Default: the process's. */
  env?: Environment;
  cwd?: string;
}

/** Finds credentials where the `openstack` command does: clouds.yaml and its companions, or OS_* variables. */
export async function loadCloudConfig(options: LoadOptions = {}): Promise<CloudConfig> {
  const { env = process.env, cwd = process.cwd() } = options;
  const selection = await select({ ...options, env, cwd });
  const readPEM = (path: string): Promise<string> => readText(resolve(cwd, expandHome(path, env)));
  const { settings } = selection;
  for (const key of ["cacert", "cert", "key"] satisfies PEMSetting[]) {
    const value = settings[key];
    if (value && !isPEM(value)) settings[key] = await readPEM(value);
  }
  return toCloudConfig(selection);
}

async function select({
  cloud,
  region,
  openrc,
  env,
  cwd,
}: LoadOptions & { env: Environment; cwd: string }): Promise<SelectedCloud> {
  if (openrc) {
    const source = resolve(cwd, expandHome(openrc, env));
    const text = await readText(source, { maxBytes: 2 ** 18 });
    const read = (known: Environment): CloudSettings => fromVariables(readOpenrc(text, source, known));
    const own = read(env);
    const settings = isForAnother(env, own) ? read(withoutLogin(env)) : { ...loose(env), ...own };
    return { name: "openrc", source, settings: { ...settings, ...(region && { region_name: region }) } };
  }

  const name = cloud || env.OS_CLOUD;
  const ownName = env.OS_CLOUD_NAME || "envvars";
  if (env.OS_AUTH_URL && (!name || name === ownName)) {
    const settings = { ...fromVariables(env), ...(region && { region_name: region }) };
    return { name: ownName, source: "the OS_* variables", settings };
  }

  const files = await findCloudFiles(env, cwd);
  const entry = selectCloud(files, name, region || (env.OS_AUTH_URL ? undefined : env.OS_REGION_NAME));
  if (isForAnother(env, entry.settings)) return entry;
  return { ...entry, settings: { ...loose(env), ...projectFrom(env, entry), ...entry.settings } };
}

/** The `openstack` command lets these variables overrule an entry, so ignoring them would build in the wrong project. */
function projectFrom(env: Environment, { name, source, settings }: SelectedCloud): CloudSettings {
  const { project_id, project_name, project_domain_id, project_domain_name } = fromVariables(env);
  if (env.OS_AUTH_URL || !(project_id || project_name)) return {};
  if (!(settings.project_id || settings.project_name)) {
    const hasDomain = settings.project_domain_id || settings.project_domain_name;
    return { project_id, project_name, ...(!hasDomain && { project_domain_id, project_domain_name }) };
  }
  // An entry's id wins over a name, there as here.
  const agree = settings.project_id
    ? !project_id || project_id === settings.project_id
    : project_name === settings.project_name;
  if (agree) return {};
  throw failure(
    "credentials-invalid",
    `Cloud "${name}" in ${source} and the environment name the project differently.`,
    {
      hint: "Unset OS_PROJECT_NAME and OS_PROJECT_ID, or remove the project from the entry.",
    },
  );
}

/** Variables left over from another cloud's openrc must not leak into this one, least of all its password. */
function isForAnother(env: Environment, settings: CloudSettings): boolean {
  return Boolean(env.OS_AUTH_URL) && originOf(env.OS_AUTH_URL) !== originOf(settings.auth_url);
}

function withoutLogin(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith("OS_")));
}

/** What a file commonly leaves to the environment. The dashboard's downloads hold no password. */
function loose(env: Environment): CloudSettings {
  const { password, cacert, cluster_proxy } = fromVariables(env);
  return { password, cacert, cluster_proxy };
}

function originOf(url = ""): string {
  return URL.canParse(url) ? new URL(url).origin : url;
}

interface TextOptions {
  cloudsYaml: string;
  cloud?: string;
  region?: string;
  /** PEM, which stands in for whatever path the entry gives as `cacert`. */
  cacert?: string;
}

/** Reads a tenant's clouds.yaml. Nothing in it can make this process read its own files or environment. */
export function cloudConfigFromText({ cloudsYaml, cloud, region, cacert }: TextOptions): CloudConfig {
  const file = "clouds.yaml";
  const clouds = parseClouds(decodeText(Buffer.from(cloudsYaml), file), file);
  const selection = selectCloud({ clouds }, cloud, region);
  const settings: CloudSettings = { ...selection.settings, ...(cacert?.trim() && { cacert }) };
  for (const key of ["cacert", "cert", "key"] satisfies PEMSetting[]) {
    const value = settings[key];
    if (value && !isPEM(value) && !(key === "cacert" && value === cacert)) {
      throw failure(
        "local-not-allowed",
        `Cloud "${selection.name}" names a file as \`${key}\`, but files cannot be read here.`,
        {
          hint: `Put the PEM text itself in its place${key === "cacert" ? ", or in the Secret's key cacert" : ""}.`,
          file,
        },
      );
    }
  }
  return toCloudConfig({ ...selection, settings });
}

function isPEM(value: string): boolean {
  return value.includes("-----BEGIN ");
}
