import { DeleteObjectCommand, GetObjectCommand, ListObjectsV2Command } from "@aws-sdk/client-s3";
import { type Chunks, readAll } from "../../base/stream.ts";
import type { AgeIdentity } from "../age.ts";
import { encrypted } from "../encrypted.ts";
import { checkName } from "../names.ts";
import { RECORD } from "../records.ts";
import type { Store } from "../store.ts";
import { withStreams } from "../streams.ts";
import { attempt, locationOf, type Place, parseKey, required, startOf } from "./bucket.ts";
import { clearUploads, putChunks, putObject } from "./upload.ts";

const RANGE_BYTES = 4 * 2 ** 20;
const MAX_PAGES = 1000;

interface Download {
  body: Chunks;
  etag: string;
  /** Of the whole object. 0 if `body` is not a range. */
  size: number;
}

/** Objects named `PREFIX/CLUSTER-ID/ENTRY`, each an age file, in a bucket that exists. */
export function s3Store(place: Place, identity: AgeIdentity): Promise<Store> {
  const { client, bucket: Bucket, signal: abortSignal } = place;
  const keyOf = (clusterID: string, entry: string): string =>
    `${startOf(place)}${checkName(clusterID)}/${checkName(entry)}`;
  // What is stored matters more than what is left over, and the next write tries again.
  const tidy = (leaving?: string): Promise<void> => clearUploads(place, leaving).catch(() => {});

  const store: Store = {
    location: locationOf(place),
    async read(clusterID, entry) {
      const found = await findObject(place, keyOf(clusterID, entry));
      return found && readAll(found.body);
    },
    async write(clusterID, entry, data) {
      await putObject(place, keyOf(clusterID, entry), data);
      await tidy();
    },
    async remove(clusterID, entry) {
      const command = new DeleteObjectCommand({ Bucket, Key: keyOf(clusterID, entry) });
      await attempt(place, "write", () => client.send(command, { abortSignal }).catch(ignoreAbsence));
      // With its record goes the last write that a cluster makes here.
      if (entry === RECORD) await tidy(clusterID);
    },
    entries: async (clusterID) => (await list(place, `${checkName(clusterID)}/`)).map(({ entry }) => entry),
    clusterIDs: async () => [...new Set((await list(place, "")).map(({ clusterID }) => clusterID))].sort(),
  };
  const streaming = withStreams(store, {
    read: (clusterID, entry) => readChunks(place, keyOf(clusterID, entry)),
    async write(clusterID, entry, source) {
      const key = keyOf(clusterID, entry);
      // First, since what is left over counts against the quota.
      await tidy();
      await putChunks(place, key, source());
    },
  });
  return encrypted(streaming, identity);
}

/** A missing bucket, or a proxy's 404, says nothing of the entry. */
function ignoreAbsence(thrown: Error): undefined {
  if (thrown.name !== "NoSuchKey") throw thrown;
}

async function download(place: Place, Key: string, start?: number, IfMatch?: string): Promise<Download> {
  const Range = start === undefined ? undefined : `bytes=${start}-${start + RANGE_BYTES - 1}`;
  const command = new GetObjectCommand({ Bucket: place.bucket, Key, Range, IfMatch });
  const { Body, ETag, ContentRange } = await place.client.send(command, { abortSignal: place.signal });
  return { body: Body as Chunks, etag: required(ETag), size: Number(ContentRange?.split("/")[1] ?? 0) };
}

function findObject(place: Place, key: string, start?: number): Promise<Download | undefined> {
  return attempt(place, "read", () => download(place, key, start).catch(ignoreAbsence));
}

/** A range at a time, so that a cut connection costs only that range. All are of one version. */
async function readChunks(place: Place, key: string): Promise<Chunks | undefined> {
  async function* all({ body, etag, size }: Download): Chunks {
    yield* body;
    for (let start = RANGE_BYTES; start < size; start += RANGE_BYTES) {
      yield* (await attempt(place, "read", () => download(place, key, start, etag))).body;
    }
  }
  const first = await findObject(place, key, 0);
  return first && all(first);
}

function list(place: Place, folder: string): Promise<{ clusterID: string; entry: string }[]> {
  const { client, bucket: Bucket, signal: abortSignal } = place;
  return attempt(place, "read", async () => {
    const keys: (string | undefined)[] = [];
    let ContinuationToken: string | undefined;
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      const command = new ListObjectsV2Command({ Bucket, Prefix: startOf(place) + folder, ContinuationToken });
      const page = await client.send(command, { abortSignal });
      keys.push(...(page.Contents ?? []).map(({ Key }) => Key));
      if (!required(page.IsTruncated)) return keys.flatMap((key) => parseKey(place, key) ?? []);
      ContinuationToken = required(page.NextContinuationToken);
    }
    throw new Error("its listing does not end");
  });
}
