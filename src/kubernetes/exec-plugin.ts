import { execFile } from "node:child_process";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { z } from "zod";
import { type Clock, MINUTE } from "../base/clock.ts";
import { parseJSON } from "../base/data.ts";
import { failure } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import type { Access } from "./transport.ts";

export const execPlugin = z.object({
  apiVersion: z.string(),
  command: z.string().min(1),
  args: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
  installHint: z.string().nullish(),
  provideClusterInfo: z.boolean().nullish(),
});

interface Credential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

interface Setting {
  folder: string;
  env: Readonly<Record<string, string | undefined>>;
  clock: Clock;
  cluster: object;
}

/** Runs a kubeconfig's credential program now, and again whenever its token is about to expire. */
export async function runCredentialPlugin(
  plugin: z.output<typeof execPlugin>,
  setting: Setting,
): Promise<Pick<Access, "token" | "certificate" | "key">> {
  const { clock } = setting;
  let renewAt = 0;
  let renewal: Promise<Credential> | undefined;

  async function renew(): Promise<Credential> {
    const fresh = await run(plugin, setting);
    const end = Date.parse(fresh.expirationTimestamp ?? "") || clock.now() + 10 * MINUTE;
    renewAt = end - Math.min(MINUTE, (end - clock.now()) / 2);
    return fresh;
  }

  let credential = await renew();
  async function token(): Promise<string> {
    if (clock.now() >= renewAt) {
      renewal ??= renew().finally(() => {
        renewal = undefined;
      });
      credential = await renewal;
    }
    return credential.token ?? "";
  }

  const { clientCertificateData: certificate, clientKeyData: key } = credential;
  return { ...(credential.token && { token }), ...(key && { certificate, key: new Secret(key) }) };
}

async function run(plugin: z.output<typeof execPlugin>, { folder, env, cluster }: Setting): Promise<Credential> {
  const { apiVersion, command } = plugin;
  const spec = { interactive: false, ...(plugin.provideClusterInfo && { cluster }) };
  const environment = {
    ...env,
    ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: "ExecCredential", spec }),
  };
  const failed = (problem: string): Error =>
    failure("kubeconfig-plugin-failed", `The kubeconfig's credential program ${command} ${problem}.`, {
      hint: plugin.installHint || "Run any kubectl command with this kubeconfig to see why, or to log in.",
    });

  const file = /[\\/]/.test(command) ? resolve(folder, command) : command;
  const running = promisify(execFile)(file, plugin.args ?? [], { env: environment, timeout: 2 * MINUTE });
  running.child.stdin?.end();
  // Its arguments and its output may hold secrets, so the error that quotes them is dropped.
  const { stdout } = await running.catch(({ code, signal }: { code?: string | number; signal?: string }) => {
    throw failed(code === "ENOENT" ? "is not installed" : `failed (${code ?? signal})`);
  });
  const status = parseJSON<{ status?: Credential }>(stdout)?.status;
  if (!status?.token && !status?.clientKeyData) throw failed("printed no credential");
  return status;
}
