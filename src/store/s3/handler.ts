// Sends the S3 client's requests as Davit sends all others, with the same proxies and time limits.
import { Readable } from "node:stream";
import { buildQueryString, type HttpRequest, HttpResponse } from "@smithy/core/protocols";
import type { Dispatcher } from "undici";
import { MINUTE } from "../../base/clock.ts";
import { readBody } from "../../net/http.ts";

const MAX_BYTES = 2 ** 31 - 1;

interface Handler {
  handle(request: HttpRequest, options?: { abortSignal?: unknown }): Promise<{ response: HttpResponse }>;
}

export function requestHandler(agent: Dispatcher): Handler {
  return {
    async handle({ protocol, hostname, port, path, query, method, headers, body }, { abortSignal } = {}) {
      try {
        const reply = await agent.request({
          origin: `${protocol}//${hostname}${port ? `:${port}` : ""}`,
          path: [path, buildQueryString(query)].filter(Boolean).join("?"),
          method,
          headers,
          body,
          signal: abortSignal as AbortSignal | undefined,
          headersTimeout: 2 * MINUTE,
          bodyTimeout: 2 * MINUTE,
        });
        // Read here, so that the client also repeats a request whose reply is cut.
        const bytes = await readBody(reply.body, MAX_BYTES);
        const response = new HttpResponse({
          statusCode: reply.statusCode,
          headers: Object.fromEntries(Object.entries(reply.headers).map(([name, value]) => [name, String(value)])),
          body: Readable.from([bytes], { objectMode: false }),
        });
        return { response };
      } catch (thrown) {
        // The client knows Node's codes for a cut connection, but not undici's.
        const isCut = /^UND_ERR_(SOCKET|\w+_TIMEOUT|RES_CONTENT)/.test((thrown as NodeJS.ErrnoException).code ?? "");
        throw isCut ? Object.assign(thrown as Error, { $retryable: {} }) : thrown;
      }
    },
  };
}
