// The WebSocket by which the API server leads to a kubelet. Each message starts with the number of its channel.
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import type { WebSocket } from "ws";
import { DavitError } from "../base/problems.ts";
import type { Kubernetes } from "./connect.ts";
import { refusal, unreachable } from "./errors.ts";

/** A socket that has yet to open. If the API server refuses it, that is its first `error`. */
export async function dialChannels(
  k: Kubernetes,
  path: string,
  query: string,
  signal: AbortSignal,
): Promise<WebSocket> {
  const { WebSocket } = await import("ws");
  const headers = await k.transport.headers();
  const connection = await k.transport.connect(signal).catch((cause: unknown) => {
    throw cause instanceof DavitError ? cause : unreachable(k.server, cause);
  });
  const socket = new WebSocket(k.transport.urlOf(`${path}?${query}`), "v4.channel.k8s.io", {
    headers,
    perMessageDeflate: false,
    createConnection: () => connection as Socket,
  });
  socket.once("unexpected-response", async (_, reply) => {
    const body = await text(reply).catch(() => "");
    socket.emit("error", refusal("GET", path, reply.statusCode ?? 0, body));
  });
  return socket.once("close", () => connection.destroy());
}
