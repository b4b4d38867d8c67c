import { createServer, type IncomingMessage } from "node:http";
import { type Duplex, pipeline } from "node:stream";
import { listenOnLoopback, type Tunnel } from "./tunnel.ts";

/** An HTTP proxy on 127.0.0.1 that leads to one place. It takes CONNECT for `authority`, and refuses all else. */
export function openProxy(authority: string, dial: () => Promise<Duplex>, port?: number): Promise<Tunnel> {
  const server = createServer((_, reply) => reply.writeHead(405, { allow: "CONNECT", connection: "close" }).end());
  server.on("connect", async ({ url = "" }: IncomingMessage, near: Duplex, head: Buffer) => {
    if (url.toLowerCase() !== authority.toLowerCase()) return refuse(near, "403 Forbidden");
    const far = await dial().catch(() => undefined);
    if (!far) return refuse(near, "502 Bad Gateway");
    if (near.destroyed) return void far.destroy();
    near.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    if (head.length > 0) near.unshift(head);
    pipeline(near, far, near, () => far.destroy());
  });
  return listenOnLoopback(server, port);
}

function refuse(socket: Duplex, status: string): void {
  socket.end(`HTTP/1.1 ${status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n`).resume();
}
