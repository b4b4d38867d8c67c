// Writes down how this run found its store and cloud, so that kubectl's runs find the same from anywhere.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { SECOND } from "../base/clock.ts";
import { failure } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { readText } from "../base/text.ts";
import { withoutCredentials } from "../base/url.ts";
import type { ExecPlugin } from "../bootstrap/kubeconfig.ts";
import { parseKubeconfig } from "../kubernetes/kubeconfig-text.ts";
import { kubeconfigWithPlugin, type Origin } from "../lifecycle/credential.ts";
import type { KubeconfigOptions } from "../lifecycle/kubeconfig.ts";
import type { Environment } from "../net/proxy.ts";
import { withCloud } from "./cloud.ts";
import type { Run } from "./run.ts";
import { pinStoreVariables } from "./stores.ts";
import type { CommandTarget } from "./target.ts";

/** The variables that say where and as whom to log in. One that is not listed might be a secret, and is not written. */
const LOGIN =
  /^(XDG_CONFIG_HOME|OS_(AUTH_(URL|TYPE)|CLOUD(_NAME)?|CLIENT_(CONFIG|SECURE)_FILE|USER_?(NAME|ID)|\w*DOMAIN(_ID|_NAME)?|(PROJECT|TENANT|APPLICATION_CREDENTIAL)_(ID|NAME)|REGION_NAME|INTERFACE|ENDPOINT_TYPE|\w+_ENDPOINT_OVERRIDE|CA_?CERT|CERT|INSECURE|VERIFY))$/;

export function execKubeconfig(
  run: Run,
  target: CommandTarget,
  wanted: KubeconfigOptions,
): Promise<{ kubeconfig: Secret }> {
  const { cloud, openrc, sandbox } = run.flags;
  if (typeof target === "object" && target.credentials && !(cloud || openrc || sandbox)) {
    throw failure("usage-invalid", "kubectl cannot use the credentials in these manifests.", {
      hint: "Name an entry of clouds.yaml with --cloud, or give --openrc.",
    });
  }
  return withCloud(run, target, (options) =>
    kubeconfigWithPlugin(target, { ...options, ...wanted }, (origin) => describePlugin(run, origin, wanted)),
  );
}

async function describePlugin(run: Run, origin: Origin, wanted: KubeconfigOptions): Promise<ExecPlugin> {
  const { user, groups = [], ttl, irrevocable } = wanted;
  const [command, script] = run.host.program;
  const { flags, variables } = run.flags.sandbox ? sandboxSettings(origin) : await readCloudSettings(run, origin);
  const args = [
    ...[script, "credential", origin.name, `--id=${origin.id}`, `--authority=${origin.authority}`],
    ...[`--folder=${process.cwd()}`, ...flags],
    ...Object.entries(variables).flatMap(([name, value]) => (value === undefined ? [] : `--env=${name}=${value}`)),
    ...(user ? [`--user=${user}`] : []),
    ...groups.map((group) => `--group=${group}`),
    ...(ttl ? [`--ttl=${ttl / SECOND}s`] : []),
    ...(irrevocable ? ["--irrevocable"] : []),
  ];
  const installHint = `Node has moved. Run \`davit kubeconfig ${origin.name} --exec\` again.`;
  return { command, args, interactiveMode: "IfAvailable", installHint };
}

interface Settings {
  flags: string[];
  variables: Environment;
}

/** The sandbox's store lies two folders below the one that --state names. */
function sandboxSettings({ store }: Origin): Settings {
  return { flags: ["--sandbox", `--state=${resolve(store, "../..")}`], variables: {} };
}

async function readCloudSettings(
  { flags: { openrc }, host: { env } }: Run,
  { store, cloud }: Origin,
): Promise<Settings> {
  const isKept = ([, value = ""]: [string, string | undefined]): boolean => withoutCredentials(value) === value;
  const login = Object.entries(env).filter(([name]) => LOGIN.test(name));
  const isFile = !openrc && existsSync(cloud.source);
  const variables = {
    ...Object.fromEntries([...login, ...Object.entries(pinStoreVariables(store, env))].filter(isKept)),
    ...(isFile && { OS_CLIENT_CONFIG_FILE: cloud.source }),
    ...(cloud.region && { OS_REGION_NAME: cloud.region }),
    ...(/^kubernetes:/.test(store) && (await readStoreContext(env))),
  };
  return { flags: [`--state=${store}`, openrc ? `--openrc=${cloud.source}` : `--cloud=${cloud.name}`], variables };
}

/** By the time that kubectl asks, the current context is the new cluster's, which does not hold the store. */
async function readStoreContext({ KUBECONFIG, DAVIT_STATE_CONTEXT, HOME }: Environment): Promise<Environment> {
  const files = (KUBECONFIG || join(HOME || homedir(), ".kube", "config")).split(delimiter).filter(Boolean);
  const contexts = await Promise.all(
    files.map(async (file) => existsSync(file) && parseKubeconfig(await readText(file), file).get("current-context")),
  );
  const context = DAVIT_STATE_CONTEXT || contexts.find(Boolean);
  return { KUBECONFIG: KUBECONFIG ?? "", DAVIT_STATE_CONTEXT: context ? String(context) : undefined };
}
