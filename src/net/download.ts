import { errors, interceptors, request } from "undici";
import { SECOND } from "../base/clock.ts";
import { DavitError, failure, messageOf } from "../base/problems.ts";
import { HostNotAllowed } from "./allowed-hosts.ts";
import { within } from "./deadline.ts";
import { type AgentOptions, createAgent, LONGEST_REPLY, readBody } from "./http.ts";

export const MAX_BYTES = 64 * 1024 * 1024;

const statusCodes = [429, ...Array.from({ length: 100 }, (_, index) => 500 + index)];
const RETRY = { maxRetries: 2, minTimeout: SECOND, maxTimeout: 2 * SECOND, statusCodes, errorCodes: [] };
const GET = { headers: { "user-agent": "davit" }, headersTimeout: 30 * SECOND, bodyTimeout: 30 * SECOND };

export async function download(address: string, options: AgentOptions & { signal?: AbortSignal }): Promise<Buffer> {
  const agent = createAgent(options);
  const dispatcher = agent.compose(interceptors.retry(RETRY), interceptors.redirect({ maxRedirections: 5 }));
  try {
    return await within(LONGEST_REPLY, [options.signal], async (signal) => {
      // A copy of the headers, since undici adds the host to them.
      const { statusCode, body } = await request(address, { ...structuredClone(GET), dispatcher, signal });
      const bytes = await readBody(body, MAX_BYTES);
      if (statusCode === 200) return bytes;
      throw new Error(`the answer was ${statusCode}`);
    });
  } catch (cause) {
    options.signal?.throwIfAborted();
    if (cause instanceof DavitError && !(cause instanceof HostNotAllowed)) throw cause;
    throw failure("download-failed", `Cannot download ${shown(address)}: ${explain(cause)}.`, {
      hint: "Check the address and HTTPS_PROXY, or put what `davit export artifacts` lists in a folder and set DAVIT_ARTIFACTS.",
      cause,
    });
  } finally {
    await agent.destroy();
  }
}

function explain(thrown: unknown): string {
  if (thrown instanceof HostNotAllowed) return `${thrown.host} is not an allowed host`;
  if (thrown instanceof errors.RequestRetryError) return `the answer was ${thrown.statusCode}`;
  return messageOf(thrown).replace(/^Redirect loop.*/, "it redirects too many times");
}

/** A URL without the parts that may hold a token. */
export function shown(address: string): string {
  const { origin, pathname } = new URL(address);
  return origin + pathname;
}
