import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { type Clock, systemClock } from "../base/clock.ts";
import { type DavitError, failure } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import { readText } from "../base/text.ts";
import { connectKubernetes } from "../kubernetes/connect.ts";
import { loadKubeconfig } from "../kubernetes/kubeconfig.ts";
import type { Environment } from "../openstack/config.ts";
import type { OpenStack } from "../openstack/connect.ts";
import { isSegment } from "../openstack/service.ts";
import { recipientOf } from "./age.ts";
import { folderStore } from "./folder.ts";
import { secretsStore } from "./secrets.ts";
import type { Store } from "./store.ts";
import { swiftStore } from "./swift.ts";

const FORMS = "Give a folder, swift://CONTAINER/PREFIX, s3://BUCKET/PREFIX or kubernetes://NAMESPACE.";

export interface StoreOptions {
  /** A folder or a URL. Default: DAVIT_STATE, then the folder `davit` in XDG_STATE_HOME. */
  state?: string;
  env: Environment;
  /** Called only for a store in Swift. The caller closes the connection. */
  cloud?: () => Promise<OpenStack>;
  clock?: Clock;
  signal?: AbortSignal;
}

/** Opens a store, and writes nothing. */
export async function openStore(options: StoreOptions): Promise<Store> {
  const { env } = options;
  const state = options.state?.trim() || env.DAVIT_STATE?.trim() || defaultFolder(env);
  // One letter before the colon is a Windows drive.
  const [, scheme, rest = ""] = /^([a-z][a-z0-9+.-]+):(.*)$/is.exec(state) ?? [];
  if (!scheme) return folderStore(withHome(state, env));

  const steps = rest.split("/").filter(Boolean);
  if (!rest.startsWith("//") || !steps.every(isSegment)) throw badState("The store's URL is not valid.");
  switch (scheme.toLowerCase()) {
    case "swift":
      return openSwift(steps, options);
    case "s3":
      return openS3(steps, options);
    case "kubernetes":
      return openSecrets(steps, options);
    default:
      throw badState(`Davit has no store of the kind "${scheme}".`);
  }
}

async function openSwift([container, ...prefix]: string[], { env, cloud }: StoreOptions): Promise<Store> {
  if (!container) throw badState("The store's URL names no container.");
  if (!cloud) throw badState("A store in Swift needs a cloud to log in to.");
  const key = await readStateKey(env);
  return swiftStore((await cloud()).service("object-store"), { container, prefix }, key);
}

async function openS3([bucket = "", ...prefix]: string[], options: StoreOptions): Promise<Store> {
  const { env, clock = systemClock, signal } = options;
  if (!/^[a-z0-9][\w.-]{1,254}$/i.test(bucket) || prefix.some((step) => step.includes("?"))) {
    throw failure("store-invalid", "The store's URL is not of the form s3://BUCKET/PREFIX.", {
      hint: "The endpoint, the region and the credentials go in AWS_ENDPOINT_URL, AWS_REGION and AWS_PROFILE.",
    });
  }
  const key = await readStateKey(env);
  // The client takes longer to load than most commands take to run.
  const [{ connectS3 }, { s3Store }] = await Promise.all([import("./s3/connect.ts"), import("./s3/store.ts")]);
  const s3 = await connectS3(env, (path) => withHome(path, env));
  return s3Store({ ...s3, bucket, prefix, clock, signal }, key);
}

async function openSecrets(steps: string[], { env, clock = systemClock, signal }: StoreOptions): Promise<Store> {
  const [namespace = ""] = steps;
  if (steps.length !== 1 || !/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(namespace)) {
    throw badState("The store's URL does not name one namespace.");
  }
  const access = await loadKubeconfig({ env, clock, context: env.DAVIT_STATE_CONTEXT || undefined });
  return secretsStore(connectKubernetes({ ...access, clock, signal }), namespace);
}

async function readStateKey(env: Environment): Promise<Secret> {
  const file = env.DAVIT_STATE_KEY_FILE?.trim();
  if (file && /AGE-SECRET-KEY-/i.test(file)) {
    const hint = "Put the key in DAVIT_STATE_KEY instead.";
    throw failure("age-key-invalid", "DAVIT_STATE_KEY_FILE holds a key, not the path of a file.", { hint });
  }
  const text = env.DAVIT_STATE_KEY?.trim() || (file && (await readText(withHome(file, env))));
  if (!text) {
    throw failure("store-key-missing", "A store in Swift or S3 needs a key to encrypt with.", {
      hint: "Create one with `age-keygen -o key.txt`, keep a copy, and set DAVIT_STATE_KEY_FILE or DAVIT_STATE_KEY.",
    });
  }
  // Checked here, so that a wrong one costs no login.
  await recipientOf(text);
  return new Secret(text);
}

function defaultFolder(env: Environment): string {
  const { XDG_STATE_HOME: base = "" } = env;
  return join(isAbsolute(base) ? base : join(homeOf(env), ".local", "state"), "davit");
}

/** No shell expands the tilde in `--state=~/x`, or in a CI variable. */
function withHome(path: string, env: Environment): string {
  return path.replace(/^~(?=$|[/\\])/, () => homeOf(env));
}

function homeOf(env: Environment): string {
  return env.HOME || env.USERPROFILE || homedir();
}

function badState(message: string): DavitError {
  return failure("store-invalid", message, { hint: FORMS });
}
