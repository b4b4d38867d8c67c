// What the add-ons take from outside the cluster file, for a plan's hash.

import { tolerating } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import type { Inputs } from "../cluster/input-digest.ts";
import { readContent, type Surroundings } from "../cluster/local-files.ts";
import { parseKubeconfig } from "../kubernetes/kubeconfig-text.ts";
import type { ContentSource } from "../spec/addons.ts";
import type { Spec } from "../spec/cluster.ts";
import type { ClusterLogin } from "./credentials/login.ts";
import type { Sources } from "./sources/load.ts";
import { builtIns } from "./wanted.ts";

const secretly = (data: unknown): Inputs["file"] => ({ data, mayBeSecret: true });

export function sourceInputs(spec: Spec, { manifests, artifacts }: Sources): Inputs {
  const releases = [builtIns(spec), artifacts.map(({ sha256 }) => sha256)];
  const data = [releases, manifests.map(({ inputs, objects }) => inputs ?? objects)];
  return { addons: { data, mayBeSecret: manifests.length > 0 } };
}

/** What cannot be read is left out: a plan with the store reports that, and a read-only one needs none of it. */
export async function readHostedInputs({ addons }: Spec, around: Surroundings): Promise<Inputs> {
  if (addons.cloudController !== "hosted") return {};
  const { kubeconfig, openVPN } = addons.controller.hosted;
  const read = (source: ContentSource): Promise<string> => readContent(around, source);
  const [management, files] = await Promise.all([
    readManagement(kubeconfig, around).catch(tolerating()),
    openVPN && Promise.all([openVPN.ca, openVPN.cert, openVPN.key].map(read)).catch(tolerating()),
  ]);
  return { ...(management && { management: secretly(management) }), ...(files && { openVPN: secretly(files) }) };
}

/** Without its users: a job that is handed a new token changes the same cluster in the same way. */
async function readManagement(source: ContentSource | undefined, around: Surroundings): Promise<string | undefined> {
  const { management, managementKubeconfig } = around.options;
  if (management) return management.server;
  const text = managementKubeconfig || (source && (await readContent(around, source)));
  if (!text) return undefined;
  const document = parseKubeconfig(text, "the kubeconfig");
  return JSON.stringify(["current-context", "contexts", "clusters"].map((key) => document.get(key)));
}

/** A login of the user's own is no input: whoever applies the plan brings theirs. */
export function credentialInputs({ addons }: Spec, login: ClusterLogin | undefined): Inputs {
  const { cloud, secret } = addons.cloudConfig.credential;
  if (!(cloud || secret) || !login || login.unusable) return {};
  const { authURL, auth } = login.cloud;
  const fields = Object.entries(auth).map(([key, value]) => [key, value instanceof Secret ? value.reveal() : value]);
  return { credential: secretly([authURL, Object.fromEntries(fields)]) };
}
