// A store's place in S3, and what its failures mean.
import type { Clock } from "../../base/clock.ts";
import { DavitError, failure } from "../../base/problems.ts";
import { reasonOf } from "../../net/faults.ts";
import { isName } from "../names.ts";
import type { S3 } from "./connect.ts";

export interface Place extends S3 {
  bucket: string;
  /** The steps of the path within the bucket. */
  prefix: string[];
  clock: Clock;
  signal?: AbortSignal;
}

const LOGIN = /^(InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|InvalidToken|CredentialsProviderError)/;
const HINTS: Record<string, string> = {
  AccessDenied: "Let these credentials list the bucket, and get, put and delete its objects.",
  AuthorizationHeaderMalformed: "Set AWS_REGION to the bucket's region.",
  PreconditionFailed: "The entry changed while it was read. Try again.",
};

export const locationOf = ({ bucket, prefix }: Place): string => `s3://${[bucket, ...prefix].join("/")}`;

export const startOf = ({ prefix }: Place): string => prefix.map((step) => `${step}/`).join("");

/** Undefined for an object that is not this store's. */
export function parseKey(place: Place, key = ""): { clusterID: string; entry: string } | undefined {
  const [clusterID = "", entry = "", more] = key.slice(startOf(place).length).split("/");
  const isOurs = key.startsWith(startOf(place)) && more === undefined && isName(clusterID) && isName(entry);
  return isOurs ? { clusterID, entry } : undefined;
}

/** A proxy's page with the status 200 reads as a reply with no fields. */
export function required<Value>(field: Value | undefined): Value {
  if (field === undefined) throw new Error("something other than S3 answers there");
  return field;
}

/** Puts the failure of requests into words. */
export async function attempt<Result>(
  place: Place,
  verb: "read" | "write",
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (thrown) {
    place.signal?.throwIfAborted();
    throw thrown instanceof DavitError ? thrown : explain(place, verb, thrown as Error);
  }
}

/** The client's error is not kept as the cause, since a refusal may repeat the request's token. */
function explain(place: Place, verb: "read" | "write", thrown: Error): DavitError {
  const reason = reasonOf(thrown).split("\n")[0]?.slice(0, 200);
  if (thrown.name === "NoSuchBucket") {
    const hint = "Check the bucket's name and AWS_ENDPOINT_URL. Davit does not create buckets; use `aws s3 mb` first.";
    return failure("store-invalid", `There is no bucket ${place.bucket} at ${place.server}.`, { hint });
  }
  // Ceph's gateway gives a code and no message.
  const why = "$fault" in thrown ? `${thrown.name}${/^Unknown/.test(reason ?? "") ? "" : ` (${reason})`}` : reason;
  const message = `Cannot ${verb} ${locationOf(place)} at ${place.server}: ${why}.`;
  if (LOGIN.test(thrown.name)) {
    const hint = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE, and AWS_ENDPOINT_URL.";
    return failure("store-unreadable", message, { hint });
  }
  const hint = /certificate/i.test(thrown.message)
    ? "For a private certificate authority, set AWS_CA_BUNDLE to its file."
    : (HINTS[thrown.name] ?? "Check AWS_ENDPOINT_URL and any proxy, and try again.");
  return failure(verb === "read" ? "store-unreadable" : "store-unwritable", message, { hint });
}
