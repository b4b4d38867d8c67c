// Talks to the program that stands in for the API server on a machine that is yet to start it.
import { SECOND } from "../base/clock.ts";
import { DavitError } from "../base/problems.ts";
import { sha256 } from "../base/sha256.ts";
import { readAtMost } from "../base/stream.ts";
import { within } from "../net/deadline.ts";
import type { Transport } from "./transport.ts";

const TIMEOUT = 30 * SECOND;

/** Nothing is sent to a server that the transport does not trust. False means that none took it: try again later. */
export async function sendFile(
  transport: Transport,
  name: string,
  data: Buffer,
  signal?: AbortSignal,
): Promise<boolean> {
  const headers = { "x-sha256": sha256(data) };
  const taken = await within(TIMEOUT, [signal], async (limit) => {
    const reply = await transport.send({ method: "PUT", path: `/${name}`, headers, body: data, signal: limit });
    await readAtMost(reply.body, 2 ** 16, () => new Error("the reply is too long"));
    return reply.statusCode === 200;
  }).catch((thrown) => {
    signal?.throwIfAborted();
    if (thrown instanceof DavitError && thrown.code !== "kubernetes-certificate-untrusted") throw thrown;
    return false;
  });
  if (!taken) transport.refresh();
  return taken;
}
