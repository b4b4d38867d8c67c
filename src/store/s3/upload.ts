// Writes to S3. An object appears only once all of it is there, and the parts of one that never did are cleared away.
import { createHash } from "node:crypto";
import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  ListMultipartUploadsCommand,
  type MultipartUpload,
  PutObjectCommand,
  paginateListParts,
  UploadPartCommand,
} from "@aws-sdk/client-s3";
import { HOUR, SECOND } from "../../base/clock.ts";
import type { Chunks } from "../../base/stream.ts";
import { attempt, type Place, parseKey, required, startOf } from "./bucket.ts";

/** S3 takes 10,000 parts, which makes 78 GiB. */
const PART_BYTES = 8 * 2 ** 20;
/** No request lasts this long, so an upload that has been idle for it has no writer. */
const ABANDONED_AFTER = HOUR;

/** With the sum, the server refuses a body that did not arrive whole. */
function checked(Body: Uint8Array): { Body: Uint8Array; ContentMD5: string } {
  return { Body, ContentMD5: createHash("md5").update(Body).digest("base64") };
}

export function putObject(place: Place, Key: string, data: Uint8Array): Promise<void> {
  const { client, bucket: Bucket, signal: abortSignal } = place;
  return attempt(place, "write", async () => {
    required((await client.send(new PutObjectCommand({ Bucket, Key, ...checked(data) }), { abortSignal })).ETag);
  });
}

/** What reading `chunks` throws is passed on. */
export async function putChunks(place: Place, Key: string, chunks: Chunks): Promise<void> {
  const { client, bucket: Bucket, signal: abortSignal } = place;
  const write = <Result>(work: () => Promise<Result | undefined>): Promise<Result> =>
    attempt(place, "write", async () => required(await work()));
  const Parts: CompletedPart[] = [];
  let UploadId: string | undefined;
  try {
    for await (const part of partsOf(chunks)) {
      if (!UploadId && part.length < PART_BYTES) return await putObject(place, Key, part);
      const create = new CreateMultipartUploadCommand({ Bucket, Key });
      UploadId ??= await write(async () => (await client.send(create, { abortSignal })).UploadId);
      const PartNumber = Parts.length + 1;
      const upload = new UploadPartCommand({ Bucket, Key, UploadId, PartNumber, ...checked(part) });
      Parts.push({ PartNumber, ETag: await write(async () => (await client.send(upload, { abortSignal })).ETag) });
    }
    const complete = new CompleteMultipartUploadCommand({ Bucket, Key, UploadId, MultipartUpload: { Parts } });
    await write(async () => (await client.send(complete, { abortSignal })).ETag);
  } catch (thrown) {
    // If this fails too, a later write clears it away.
    if (UploadId) await abort(place, { Key, UploadId }).catch(() => {});
    throw thrown;
  }
}

/** At least one. They share a buffer, so that memory does not wait for the collector: each lasts until the next. */
async function* partsOf(chunks: Chunks): AsyncGenerator<Buffer> {
  const part = Buffer.alloc(PART_BYTES);
  let length = 0;
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; ) {
      if (length === PART_BYTES) {
        yield part;
        length = 0;
      }
      const piece = chunk.subarray(at, at + PART_BYTES - length);
      part.set(piece, length);
      length += piece.length;
      at += piece.length;
    }
  }
  yield part.subarray(0, length);
}

/** It has a time limit of its own, since it also follows an interrupt. */
async function abort({ client, bucket: Bucket }: Place, { Key, UploadId }: MultipartUpload): Promise<void> {
  const abortSignal = AbortSignal.timeout(10 * SECOND);
  await client.send(new AbortMultipartUploadCommand({ Bucket, Key, UploadId }), { abortSignal });
}

/**
 * Removes the parts that killed runs left, of any cluster in the store, and those of `leaving` whatever their age. What
 * one page of the listing leaves out, the next call finds.
 */
export async function clearUploads(place: Place, leaving?: string): Promise<void> {
  const { client, bucket: Bucket, clock, signal: abortSignal } = place;
  const list = new ListMultipartUploadsCommand({ Bucket, Prefix: startOf(place) });
  for (const upload of (await client.send(list, { abortSignal })).Uploads ?? []) {
    const owner = parseKey(place, upload.Key)?.clusterID;
    if (!owner) continue;
    if (owner === leaving || clock.now() - (await readLastWrite(place, upload)) > ABANDONED_AFTER) {
      await abort(place, upload);
    }
  }
}

/** Some servers do not say when an upload began. One with no parts either holds nothing, and counts as new. */
async function readLastWrite(place: Place, { Key, UploadId, Initiated }: MultipartUpload): Promise<number> {
  const { client, bucket: Bucket, clock, signal: abortSignal } = place;
  const dates = [Initiated];
  for await (const { Parts = [] } of paginateListParts({ client }, { Bucket, Key, UploadId }, { abortSignal })) {
    dates.push(...Parts.map(({ LastModified }) => LastModified));
  }
  const times = dates.flatMap((date) => date?.getTime() ?? []);
  return times.length > 0 ? Math.max(...times) : clock.now();
}
