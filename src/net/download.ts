import { SECOND, systemClock } from "../base/clock.ts";
import { DavitError, failure, messageOf } from "../base/problems.ts";
import type { Surroundings } from "../cluster/local-files.ts";
import type { CloudConfig } from "../openstack/config.ts";
import { type Reply, Transport } from "../openstack/http/transport.ts";

export const MAX_BYTES = 64 * 1024 * 1024;
const MAX_REDIRECTS = 5;
const TRIES = 3;

export interface Route extends Surroundings {
  /** Used instead of the environment's. */
  proxy?: string;
}

export async function download(address: string, { proxy, env, options }: Route): Promise<Buffer> {
  // The cloud's CA and client certificate are not for the rest of the world.
  const transport = new Transport({ tls: { verify: true } } as CloudConfig, {
    env: proxy ? { http_proxy: proxy, https_proxy: proxy } : env,
    allowHost: options.http?.allowHost,
  });
  const { signal = new AbortController().signal, clock = systemClock } = options;

  async function get(url: URL): Promise<Reply> {
    const headers = { "user-agent": "davit" };
    const request = {
      method: "GET",
      url,
      headers,
      body: undefined,
      maxBytes: MAX_BYTES,
      timeout: 30 * SECOND,
    } as const;
    for (let tried = 1; ; tried++) {
      const reply = await transport.send(request, signal);
      if (tried === TRIES || (reply.status < 500 && reply.status !== 429)) return reply;
      await clock.sleep(tried * SECOND, signal);
    }
  }

  try {
    let url = new URL(address);
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const { status, headers, body } = await get(url);
      if (status === 200) return body;
      if (status < 300 || status >= 400 || !headers.location) throw new Error(`the answer was ${status}`);
      url = new URL(headers.location, url);
    }
    throw new Error("it redirects without end");
  } catch (cause) {
    signal.throwIfAborted();
    if (cause instanceof DavitError) throw cause;
    const refused = (cause as NodeJS.ErrnoException).code === "HOST_NOT_ALLOWED";
    const why = `${messageOf(cause)}${refused ? " is not an allowed host" : ""}`;
    throw failure("download-failed", `Cannot download ${shown(address)}: ${why}.`, {
      hint: "Check the address and HTTPS_PROXY, or put what `davit export artifacts` lists in a folder and set DAVIT_ARTIFACTS.",
      cause,
    });
  } finally {
    await transport.close();
  }
}

/** A URL without the parts that may hold a token. */
export function shown(address: string): string {
  const { origin, pathname } = new URL(address);
  return origin + pathname;
}
