import { existsSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { z } from "zod";
import { hostPort } from "../base/addresses.ts";
import { type Clock, systemClock } from "../base/clock.ts";
import { failure, fieldName } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import { readText } from "../base/text.ts";
import { proxyFor } from "../net/proxy.ts";
import { fromBase64 } from "./api.ts";
import { execPlugin, runCredentialPlugin } from "./exec-plugin.ts";
import { invalidKubeconfig, parseKubeconfig } from "./kubeconfig-text.ts";
import type { Access } from "./transport.ts";

/** Spread it into the options of `connectKubernetes`. */
export interface Kubeconfig extends Access {
  namespace: string;
}

interface Options {
  env?: Readonly<Record<string, string | undefined>>;
  /** Default: the current one. */
  context?: string;
  clock?: Clock;
}

const text = z.string().nullish();
const cluster = z.object({
  server: z.string(),
  "certificate-authority": text,
  "certificate-authority-data": text,
  "tls-server-name": text,
  "insecure-skip-tls-verify": z.boolean().nullish(),
  "proxy-url": text,
});
const user = z.looseObject({
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  token: text,
  tokenFile: text,
  exec: execPlugin.nullish(),
});
const context = z.object({ cluster: z.string(), user: text, namespace: text });

/** Ignoring one of these would make Davit act as someone else than kubectl does. */
const UNSUPPORTED = ["auth-provider", "username", "as", "as-groups"];
const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

interface Source {
  file: string;
  /** Where relative paths start. Without it, the kubeconfig may name no file and no program. */
  folder: string | undefined;
  content: Record<string, unknown>;
}

/** Looks where kubectl does: in `file`, in the files of KUBECONFIG, in ~/.kube/config, and in the pod. */
export async function loadKubeconfig(options: Options & { file?: string }): Promise<Kubeconfig> {
  const { file, env = {} } = options;
  const home = env.HOME ?? env.USERPROFILE;
  const candidates = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : home ? [join(home, ".kube", "config")] : [];
  const files = file ? [file] : candidates.filter((each) => existsSync(each));
  if (files.length > 0) {
    const sources = files.map(async (each) => sourceOf(await readText(each), each, dirname(each)));
    return select(await Promise.all(sources), options);
  }
  if (!env.KUBECONFIG && env.KUBERNETES_SERVICE_HOST) return kubeconfigInPod(env);
  throw failure(
    "kubeconfig-missing",
    `There is no kubeconfig${candidates[0] ? ` at ${candidates.join(" or ")}` : ""}.`,
    {
      hint: "Set KUBECONFIG to its path.",
    },
  );
}

/** For text that is not this machine's own file: it may not read files or run programs. */
export async function kubeconfigFromText(content: string, options: Options = {}): Promise<Kubeconfig> {
  return select([sourceOf(content, "the kubeconfig", undefined)], options);
}

export async function kubeconfigInPod(env: NonNullable<Options["env"]>, folder = SERVICE_ACCOUNT): Promise<Kubeconfig> {
  return {
    server: `https://${hostPort(env.KUBERNETES_SERVICE_HOST ?? "", Number(env.KUBERNETES_SERVICE_PORT ?? 443))}`,
    ca: await readText(join(folder, "ca.crt")),
    token: tokenIn(join(folder, "token")),
    namespace: (await readText(join(folder, "namespace"))).trim(),
  };
}

async function select(sources: readonly Source[], options: Options): Promise<Kubeconfig> {
  const current = sources.map(({ content }) => content["current-context"]).find(Boolean);
  const chosen = find(sources, "context", context, options.context ?? current).entry;
  const { entry: place, source } = find(sources, "cluster", cluster, chosen.cluster);
  if (!URL.canParse(place.server)) throw invalidKubeconfig(source.file, "the server is not a URL");
  return {
    server: place.server,
    ca: await readPEM(source, place["certificate-authority-data"], place["certificate-authority"]),
    serverName: place["tls-server-name"] || undefined,
    insecure: place["insecure-skip-tls-verify"] ?? false,
    route: { proxy: place["proxy-url"] || proxyFor(place.server, options.env ?? {}) },
    namespace: chosen.namespace || "default",
    ...(chosen.user && (await loadUser(find(sources, "user", user, chosen.user), place, options))),
  };
}

async function loadUser(
  { entry, source }: { entry: z.output<typeof user>; source: Source },
  place: object,
  { env = {}, clock = systemClock }: Options,
): Promise<Partial<Access>> {
  const unsupported = UNSUPPORTED.find((field) => entry[field]);
  if (unsupported) throw invalidKubeconfig(source.file, `Davit does not support a user with ${unsupported}`);
  const { exec, token, tokenFile } = entry;
  const key = await readPEM(source, entry["client-key-data"], entry["client-key"]);
  return {
    certificate: await readPEM(source, entry["client-certificate-data"], entry["client-certificate"]),
    ...(key && { key: new Secret(key) }),
    ...(exec &&
      !token &&
      (await runCredentialPlugin(exec, { folder: locate(source, "."), env, clock, cluster: place }))),
    ...(token && { token: async () => token }),
    ...(tokenFile && { token: tokenIn(locate(source, tokenFile)) }),
  };
}

/** The first file that has an entry of the name wins. Only that entry is judged. */
function find<T>(
  sources: readonly Source[],
  kind: string,
  schema: z.ZodType<T>,
  name: unknown,
): { entry: T; source: Source } {
  for (const source of sources) {
    const entries = (source.content[`${kind}s`] || []) as (Record<string, unknown> | null)[];
    const named = entries.find((each) => each && each.name === name);
    if (!named) continue;
    const { data, error } = schema.safeParse(named[kind] ?? {});
    if (!error) return { entry: data, source };
    const field = fieldName(error.issues[0]?.path.map(String) ?? []);
    throw invalidKubeconfig(source.file, `the ${kind} "${name}" lacks a valid ${field || kind}`);
  }
  const files = sources.map(({ file }) => file).join(delimiter);
  throw invalidKubeconfig(files, name ? `there is no ${kind} "${name}"` : "there is no current-context");
}

function sourceOf(content: string, file: string, folder: string | undefined): Source {
  const document = parseKubeconfig(content, file);
  try {
    return { file, folder, content: document.toJS() ?? {} };
  } catch {
    throw invalidKubeconfig(file, "its YAML aliases cannot be resolved");
  }
}

async function readPEM(source: Source, data?: string | null, path?: string | null): Promise<string | undefined> {
  if (data) return fromBase64(data);
  return path ? readText(locate(source, path)) : undefined;
}

function locate({ file, folder }: Source, path: string): string {
  if (folder === undefined) throw invalidKubeconfig(file, "it must hold its credentials, not name a file or program");
  return resolve(folder, path);
}

/** Read for each request, since the kubelet replaces a pod's token as it ages. */
function tokenIn(file: string): () => Promise<string> {
  return async () => (await readText(file)).trim();
}
