import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { hostPort } from "../base/addresses.ts";
import { SECOND } from "../base/clock.ts";
import { DavitError, failure } from "../base/problems.ts";
import { within } from "./deadline.ts";
import { reasonOf } from "./faults.ts";
import { Dialer, type Route } from "./route.ts";

export interface Tunnel {
  localPort: number;
  close(): Promise<void>;
}

/** Makes a port at the end of a route answer on 127.0.0.1, for programs such as ssh. */
export async function openTunnel(route: Route, host: string, port: number): Promise<Tunnel> {
  const dialer = new Dialer(route);
  const tunnel = await tunnelTo(hostPort(host, port), (signal) => dialer.dial(host, port, signal)).catch((thrown) => {
    dialer.close();
    throw thrown;
  });
  return {
    localPort: tunnel.localPort,
    close() {
      dialer.close();
      return tunnel.close();
    },
  };
}

/** Makes whatever `connect` reaches answer on 127.0.0.1. */
export async function tunnelTo(what: string, connect: (signal: AbortSignal) => Promise<Duplex>): Promise<Tunnel> {
  const dial = (): Promise<Duplex> => within(30 * SECOND, [], connect);

  // The program at the near end could only report a closed connection, so try the way first.
  (await dial().catch(unreachableHost(what))).destroy();

  const server = createServer({ noDelay: true }, (near) => {
    dial().then(
      (far) => pipeline(near, far, near, () => far.destroy()),
      () => near.destroy(),
    );
  });
  return listenOnLoopback(server);
}

/** For `catch`, on the way to a machine's sshd. */
export function unreachableHost(what: string): (cause: unknown) => never {
  return (cause) => {
    if (cause instanceof DavitError) throw cause;
    const hint = "Check that the machine runs, and that a bastion or network.sshAllowedCIDRs lets you in.";
    throw failure("host-unreachable", `Cannot reach ${what}: ${reasonOf(cause)}.`, { hint, cause });
  };
}

/** By default on any free port. Closing it cuts the connections that are open. */
export async function listenOnLoopback(server: Server, port = 0): Promise<Tunnel> {
  const open = new Set<Socket>();
  server.on("connection", (socket: Socket) => {
    open.add(socket);
    socket.on("error", () => {}).on("close", () => open.delete(socket));
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((cause: NodeJS.ErrnoException) => {
    const hint = "Choose another with --port.";
    throw failure("listen-failed", `Cannot listen on 127.0.0.1:${port} (${cause.code}).`, { hint, cause });
  });
  return {
    localPort: (server.address() as AddressInfo).port,
    async close() {
      for (const socket of open) socket.destroy();
      await once(server.close(), "close");
    },
  };
}
