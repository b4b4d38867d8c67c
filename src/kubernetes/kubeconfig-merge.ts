// The names under which a cluster's entries go into a kubeconfig that has others.

import { type Document, isMap, isSeq, type YAMLMap } from "yaml";
import { sha256 } from "../base/sha256.ts";

type Kind = "cluster" | "user" | "context";

function entriesOf(documents: readonly Document[], kind: Kind): YAMLMap[] {
  return documents.flatMap((document) => {
    const list = document.get(`${kind}s`);
    return isSeq(list) ? list.items.filter(isMap) : [];
  });
}

const FOUNDED = "davit.dev/first-authority";

const digestOf = (authority: string): string => sha256(authority.replace(/\s/g, ""));

/** For the entry of a cluster whose authority has been rotated. kubectl keeps it as it is. */
export function foundedBy(authority: string): object {
  return { name: FOUNDED, extension: { sha256: digestOf(authority) } };
}

/** A cluster is known by its first authority, since its address may change, and a private one may be another's too. */
function identityOf(cluster: YAMLMap): string {
  const extensions = cluster.getIn(["cluster", "extensions"]);
  const founded = isSeq(extensions) && extensions.items.filter(isMap).find((each) => each.get("name") === FOUNDED);
  if (founded) return String(founded.getIn(["extension", "sha256"]));
  const authority = Buffer.from(String(cluster.getIn(["cluster", "certificate-authority-data"]) ?? ""), "base64");
  return digestOf(authority.toString().trim() || String(cluster.getIn(["cluster", "server"])));
}

/** Gives the one cluster, user and context of `added` a suffix, if their names are another cluster's in `existing`. */
export function avoidOthers(added: Document, existing: readonly Document[]): void {
  const [cluster] = entriesOf([added], "cluster");
  const [user] = entriesOf([added], "user");
  const [context] = entriesOf([added], "context");
  if (!cluster || !user || !context) return;
  const identity = identityOf(cluster);
  const named = (kind: Kind, like: YAMLMap, suffix: string): YAMLMap[] =>
    entriesOf(existing, kind).filter((each) => each.get("name") === like.get("name") + suffix);

  const isFree = (suffix: string): boolean => {
    const clusters = named("cluster", cluster, suffix);
    const logins = entriesOf(existing, "context").filter(
      (each) => each.getIn(["context", "user"]) === user.get("name") + suffix,
    );
    const leadsHere = (each: YAMLMap): boolean => each.getIn(["context", "cluster"]) === cluster.get("name") + suffix;
    const isStrayUser = named("user", user, suffix).length > 0 && logins.length + clusters.length === 0;
    return (
      clusters.every((each) => identityOf(each) === identity) &&
      [...named("context", context, suffix), ...logins].every((each) => leadsHere(each) || leadsTo(each, identity)) &&
      !isStrayUser
    );
  };
  const leadsTo = (each: YAMLMap, wanted: string): boolean =>
    entriesOf(existing, "cluster").some(
      (other) => other.get("name") === each.getIn(["context", "cluster"]) && identityOf(other) === wanted,
    );

  const free = ["", `-${identity.slice(0, 6)}`].filter(isFree);
  const suffix = free.find((each) => named("cluster", cluster, each).length > 0) ?? free[0] ?? `-${identity}`;
  for (const entry of [cluster, user, context]) entry.set("name", entry.get("name") + suffix);
  context.setIn(["context", "cluster"], cluster.get("name"));
  context.setIn(["context", "user"], user.get("name"));
  added.set("current-context", context.get("name"));
}
