// Digests of all that a plan reads beside the cluster, so that its hash tells apart what its rows do not spell out.

import { scryptSync } from "node:crypto";
import { digest } from "../addons/catalog/digest.ts";
import { Secret } from "../base/secret.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { Cluster } from "../spec/cluster.ts";
import { isFreeText, withholdSecrets } from "../spec/secrets.ts";
import type { Desired } from "./desired.ts";

/** With what a message calls each. */
export const INPUTS = {
  file: "the file or a secret in it",
  contents: "a `contentFrom` file or variable",
  addons: "a manifest, a chart or the release of an add-on",
  management: "the management cluster's kubeconfig",
  openVPN: "an OpenVPN file",
  credential: "the cluster's service credential",
  launches: "the image or flavor that a name resolves to",
} as const;

export type InputName = keyof typeof INPUTS;
export type Inputs = Partial<Record<InputName, { data: unknown; mayBeSecret: boolean }>>;
export type InputDigests = Partial<Record<InputName, string>>;

export function fileInputs(cluster: Cluster, contents: Record<string, Secret>, { resolved, intents }: Desired): Inputs {
  const texts = Object.values(contents).map((content) => content.reveal());
  const growing = resolved.pools.filter(({ name }) => intents.adding.some(({ pool }) => pool === name));
  const launches = [...growing.map(({ launch }) => launch), resolved.bastion];
  return {
    file: {
      data: [cluster.metadata.name, cluster.spec],
      mayBeSecret: withholdSecrets(cluster, isFreeText).secrets.length > 0,
    },
    contents: { data: texts, mayBeSecret: texts.length > 0 },
    launches: { data: launches.map((each) => [each?.image?.id, each?.flavor?.id]), mayBeSecret: false },
  };
}

/**
 * Plans are shown to many, and a plain digest would confirm a guess at a password. So what may be secret is digested
 * under a key that no plan holds: the cluster's own, or without one the project's.
 */
export async function digestInputs(inputs: Inputs, os: OpenStack, clusterKey?: Secret): Promise<InputDigests> {
  const parts = Object.entries(inputs);
  const needsProject = !clusterKey && parts.some(([, { mayBeSecret }]) => mayBeSecret);
  const salt = needsProject ? (await readProjectKey(os)).reveal() : "";
  // Every member of the project can read its key, so a guess is made slow too.
  const keyed = (data: unknown): string =>
    clusterKey ? digest(["plan", data], clusterKey) : scryptSync(digest(data), salt, 16).toString("hex");
  return Object.fromEntries(parts.map(([name, { data, mayBeSecret }]) => [name, (mayBeSecret ? keyed : digest)(data)]));
}

/** Neutron gives each project a default group, which is random, lasts, and needs no more than a login that reads. */
async function readProjectKey(os: OpenStack): Promise<Secret> {
  const [group] = await os.neutron.securityGroups.list({ name: "default", project_id: os.project.id });
  return new Secret(`davit plan ${group?.id} ${group?.created_at}`);
}
