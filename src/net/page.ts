import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { SECOND } from "../base/clock.ts";
import { readAtMost } from "../base/stream.ts";
import { within } from "./deadline.ts";
import { type Dialer, hostAndPort } from "./route.ts";

/** One try at a small page over plain HTTP, along a route. */
export function fetchPage(dialer: Dialer, url: string, signal?: AbortSignal): Promise<string> {
  const { host, port } = hostAndPort(new URL(url));
  return within(10 * SECOND, [signal], async (limit) => {
    const stream = await dialer.dial(host, port, limit);
    try {
      const request = get(url, { createConnection: () => stream as Socket, signal: limit }).on("error", () => {});
      const [reply] = (await once(request, "response")) as [IncomingMessage];
      if (reply.statusCode !== 200) throw new Error(`the status is ${reply.statusCode}`);
      return String(await readAtMost(reply, 2 ** 16, () => new Error("the page is too long")));
    } finally {
      stream.destroy();
    }
  });
}
