// Each entry has one Secret, its head. A large entry's data goes into further Secrets, its parts, which are written
// first and under new names. Writing the head then switches from the old data to the new in one step.

import { createHash, randomBytes } from "node:crypto";
import { HOUR } from "../base/clock.ts";
import { failure, tolerating } from "../base/problems.ts";
import { sha256 } from "../base/sha256.ts";
import { type Chunks, chunksOf, piecesOf, readAll } from "../base/stream.ts";
import type { Metadata } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { hasStatus, ignoring } from "../kubernetes/errors.ts";
import { checkName } from "./names.ts";
import { damaged, tooNew } from "./record-format.ts";
import type { Store } from "./store.ts";
import { withStreams } from "./streams.ts";

const VERSION = "1";
/** Listing heads fetches their data, so they stay small. */
const HEAD_BYTES = 128 * 1024;
/** A Secret holds 1 MiB. */
const PART_BYTES = 960 * 1024;
const MOST_TRIES = 10;

const ROLE = "store.davit.dev/role";
const CLUSTER = "store.davit.dev/cluster";
const ENTRY = "store.davit.dev/entry";
/** Tells one write's Secrets from another's. */
const WRITE = "store.davit.dev/write";
const FORMAT = "store.davit.dev/format";
const PARTS = "store.davit.dev/parts";
const SHA256 = "store.davit.dev/sha256";

interface Stored {
  metadata: Metadata;
  data?: { data?: string };
}

interface Head {
  inline: Uint8Array;
  annotations: Record<string, string>;
}

/** Needs get, list, create, update and delete on Secrets in the namespace. */
export function secretsStore(api: Kubernetes, namespace: string): Store {
  const location = `kubernetes://${namespace}`;
  const secrets = `/api/v1/namespaces/${encodeURIComponent(namespace)}/secrets`;
  const get = (name: string): Promise<Stored | undefined> => api.get(`${secrets}/${name}`);
  const list = (...terms: string[]): Promise<Stored[]> => api.list(secrets, { labelSelector: terms.join(",") });
  const heads = (clusterID: string): Promise<Stored[]> => list(`${ROLE}=head`, `${CLUSTER}=${checkName(clusterID)}`);

  async function create(secret: object): Promise<unknown> {
    return api.create(secrets, secret).catch((cause) => {
      if (!hasStatus(cause, 404)) throw cause;
      const hint = `Check the name, or create it with \`kubectl create namespace ${namespace}\`.`;
      throw failure("store-unwritable", `There is no namespace ${namespace} for the store.`, { hint, cause });
    });
  }

  async function* streamParts(head: Stored, what: string): Chunks {
    const { annotations } = head.metadata;
    if (Number(annotations?.[FORMAT]) > Number(VERSION)) throw tooNew(what);
    const hash = createHash("sha256");
    for (const name of [undefined, ...partNames(head)]) {
      const secret = name ? await get(name) : head;
      if (!secret) throw damaged(what);
      const piece = dataOf(secret);
      hash.update(piece);
      yield piece;
    }
    if (hash.digest("hex") !== annotations?.[SHA256]) throw damaged(what);
  }

  async function read(clusterID: string, entry: string): Promise<Uint8Array | undefined> {
    const what = `${clusterID}/${entry} in ${location}`;
    for (let tried: string | undefined; ; ) {
      const head = await get(headName(clusterID, entry));
      if (!head) return undefined;
      // Parts vanish when another write replaces the head. Under the same head, they are lost.
      if (head.metadata.resourceVersion === tried) throw damaged(what);
      tried = head.metadata.resourceVersion;
      const data = await readAll(streamParts(head, what)).catch(tolerating("store-damaged"));
      if (data) return data;
    }
  }

  /** Returns what the head must hold. If it fails, the parts that it made go at once, since they may be many. */
  async function writeParts(name: string, labels: Record<string, string>, chunks: Chunks): Promise<Head> {
    const hash = createHash("sha256");
    const parts: string[] = [];
    let inline: Uint8Array = new Uint8Array();
    try {
      for await (const piece of piecesOf(chunks, PART_BYTES)) {
        hash.update(piece);
        if (parts.length === 0 && piece.length <= HEAD_BYTES) {
          inline = piece;
          continue;
        }
        const part = { name: `${name}-${labels[WRITE]}-${parts.length}`, labels: { ...labels, [ROLE]: "part" } };
        // The name is this write's own, so a conflict is with a try whose reply was lost.
        await create(secretOf(part, piece)).catch(ignoring(409));
        parts.push(part.name);
      }
    } catch (thrown) {
      await removeAll(parts).catch(() => {});
      throw thrown;
    }
    return { inline, annotations: { [FORMAT]: VERSION, [PARTS]: String(parts.length), [SHA256]: hash.digest("hex") } };
  }

  async function removeAll(names: string[]): Promise<void> {
    for (const name of names) await api.remove(`${secrets}/${name}`);
  }

  async function write(clusterID: string, entry: string, chunks: Chunks): Promise<void> {
    const name = headName(clusterID, entry);
    const labels = { [CLUSTER]: clusterID, [ENTRY]: entry, [WRITE]: randomBytes(6).toString("hex") };
    const { inline, annotations } = await writeParts(name, labels, chunks);
    const metadata = { name, labels: { ...labels, [ROLE]: "head" }, annotations };
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const old = await get(name);
      if (old?.metadata.labels?.[WRITE] === labels[WRITE]) return tidy(clusterID);
      const body = secretOf({ ...metadata, resourceVersion: old?.metadata.resourceVersion }, inline);
      const sent = old ? api.request({ method: "PUT", path: `${secrets}/${name}`, body }) : create(body);
      if (await sent.catch(ignoring(404, 409))) return tidy(clusterID, old);
    }
    const hint = "Find out what else writes to it, and try again.";
    throw failure("store-unwritable", `${clusterID}/${entry} in ${location} keeps changing.`, { hint });
  }

  async function remove(clusterID: string, entry: string): Promise<void> {
    const name = headName(clusterID, entry);
    const old = await get(name);
    await api.remove(`${secrets}/${name}`);
    await tidy(clusterID, old);
  }

  /** A listing comes with the data, and a killed backup may have left hundreds of parts. */
  async function* fewAtATime(terms: string[]): AsyncGenerator<Stored> {
    let next = "";
    do {
      const query = { labelSelector: terms.join(","), limit: "8", continue: next };
      const page = await api.request<{ items: Stored[]; metadata: { continue?: string } }>({
        method: "GET",
        path: secrets,
        query,
      });
      yield* page.items;
      next = page.metadata.continue ?? "";
    } while (next);
  }

  /** Removes the parts of a head that has gone, and those that a killed run left without one. */
  async function tidy(clusterID: string, gone?: Stored): Promise<void> {
    await removeAll(gone ? partNames(gone) : []);
    const live = values(await heads(clusterID), WRITE);
    const unused = live.length > 0 ? [`${WRITE} notin (${live.join(",")})`] : [];
    for await (const { metadata } of fewAtATime([`${ROLE}=part`, `${CLUSTER}=${clusterID}`, ...unused])) {
      // A young one may belong to a write that is under way.
      if (api.clock.now() - Date.parse(metadata.creationTimestamp) > HOUR)
        await api.remove(`${secrets}/${metadata.name}`);
    }
  }

  const store: Store = {
    location,
    read,
    write: (clusterID, entry, data) => write(clusterID, entry, chunksOf(data)),
    remove,
    entries: async (clusterID) => values(await heads(clusterID), ENTRY),
    clusterIDs: async () => values(await list(`${ROLE}=head`), CLUSTER),
  };
  return withStreams(store, {
    async read(clusterID, entry) {
      const head = await get(headName(clusterID, entry));
      return head && streamParts(head, `${clusterID}/${entry} in ${location}`);
    },
    write: (clusterID, entry, source) => write(clusterID, entry, source()),
  });
}

/** A hash, since a Secret's name has no capitals and nothing to part the two names with. */
function headName(clusterID: string, entry: string): string {
  return `davit-store-${sha256(`${checkName(clusterID)}/${checkName(entry)}`).slice(0, 32)}`;
}

function partNames({ metadata }: { metadata: Pick<Metadata, "name" | "labels" | "annotations"> }): string[] {
  const length = Number(metadata.annotations?.[PARTS]);
  return Array.from({ length }, (_, index) => `${metadata.name}-${metadata.labels?.[WRITE]}-${index}`);
}

function secretOf(metadata: object, data: Uint8Array): object {
  const encoded = Buffer.from(data).toString("base64");
  return { apiVersion: "v1", kind: "Secret", type: "davit.dev/store", metadata, data: { data: encoded } };
}

function dataOf(secret: Stored): Buffer {
  return Buffer.from(secret.data?.data ?? "", "base64");
}

function values(secrets: Stored[], label: string): string[] {
  return [...new Set(secrets.flatMap(({ metadata }) => metadata.labels?.[label] ?? []))].sort();
}
