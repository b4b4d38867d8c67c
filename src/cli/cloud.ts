// Turns the common flags into the options of a lifecycle call.
import { DavitError } from "../base/problems.ts";
import type { Options } from "../cluster/options.ts";
import type { CloudConfig } from "../openstack/config.ts";
import type { Trace } from "../openstack/http/client.ts";
import { askPassword } from "./ask.ts";
import type { Run } from "./run.ts";
import type { CommandTarget } from "./target.ts";

/** Runs `work` against the cloud that the flags choose: a real one or the sandbox. */
export async function withCloud<Result>(
  run: Run,
  target: CommandTarget | undefined,
  work: (options: Options) => Promise<Result>,
): Promise<Result> {
  const { readText } = await import("../base/text.ts");
  const { env, clock, signal } = run.host;
  const { state, artifacts, managementKubeconfig, debug, sandbox } = run.flags;
  const source = typeof target === "object" ? target : undefined;
  const options: Options = {
    env,
    clock,
    signal,
    state,
    artifacts,
    readSecret: source?.readSecret,
    managementKubeconfig: managementKubeconfig && (await readText(managementKubeconfig)),
    http: debug ? { onRequest: (trace) => run.say(traceText(trace)) } : undefined,
  };
  if (sandbox) {
    const { withSandbox } = await import("./sandbox/use.ts");
    return withSandbox(run, source, options, work);
  }

  const attempt = async (env: Run["host"]["env"]): Promise<Result> =>
    work({ ...options, env, cloud: await chooseCloud(run, source, env) });
  try {
    return await attempt(env);
  } catch (thrown) {
    // The files that the dashboard hands out hold no password.
    if (!(thrown instanceof DavitError && thrown.code === "password-missing" && run.interactive)) throw thrown;
    return attempt({ ...env, OS_PASSWORD: await askPassword(run, "OpenStack password") });
  }
}

/** A flag wins over credentials among the manifests. What is left open, the lifecycle settles. */
async function chooseCloud(
  { flags: { cloud, openrc } }: Run,
  source: Exclude<CommandTarget, string> | undefined,
  env: Run["host"]["env"],
): Promise<Options["cloud"]> {
  const { cloudConfigFromText, loadCloudConfig } = await import("../openstack/config.ts");
  const region = source?.cluster.spec.region;
  if (openrc) return loadCloudConfig({ openrc, region, env });
  if (cloud || !source?.credentials) return cloud;
  return cloudConfigFromText({ ...source.credentials, cloudsYaml: source.credentials.cloudsYaml.reveal(), region });
}

/** No header and no body, so no secret. */
function traceText({ method, url, status, milliseconds, requestId = "" }: Trace): string {
  return `debug: ${method} ${url} ${status ?? "no reply"} ${Math.round(milliseconds)}ms ${requestId}`.trimEnd();
}

/** The credentials themselves, for a command that does not leave the login to the lifecycle. */
export async function loadCredentials(
  { cloud, env = {} }: Options,
  wanted: { cloud?: string; region?: string },
): Promise<CloudConfig> {
  if (typeof cloud === "object") return { ...cloud, region: wanted.region ?? cloud.region };
  const { loadCloudConfig } = await import("../openstack/config.ts");
  return loadCloudConfig({ cloud: cloud ?? wanted.cloud, region: wanted.region, env });
}
