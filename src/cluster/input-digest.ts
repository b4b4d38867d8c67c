import { scryptSync } from "node:crypto";
import { digest } from "../addons/catalog/digest.ts";
import type { Secret } from "../base/secret.ts";
import type { Cluster } from "../spec/cluster.ts";
import { isFreeText, withholdSecrets } from "../spec/secrets.ts";

/** What a plan reads beside the file: contents, manifests and charts. */
export interface Inputs {
  data: unknown;
  holdsSecrets: boolean;
}

/** Names a file and all that it reads. Plans are shown to many, so where a password goes in, guessing it is made slow. */
export function inputDigest(
  cluster: Cluster,
  contents: Record<string, Secret>,
  more: Inputs = { data: [], holdsSecrets: false },
): string {
  const texts = Object.values(contents).map((content) => content.reveal());
  const plain = digest([cluster.metadata.name, cluster.spec, texts, more.data]);
  const holdsSecrets = more.holdsSecrets || texts.length > 0 || withholdSecrets(cluster, isFreeText).secrets.length > 0;
  return holdsSecrets ? scryptSync(plain, `davit ${cluster.metadata.name}`, 16).toString("hex") : plain;
}
