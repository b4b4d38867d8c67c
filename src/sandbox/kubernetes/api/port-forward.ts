// Port forwarding over WebSocket. Each message starts with its channel: 0 for data, 1 for errors.
import type { IncomingMessage } from "node:http";
import { Duplex } from "node:stream";
import { hostPort } from "../../../base/addresses.ts";
import { machineOf } from "../controllers/nodes.ts";
import { canReach, type Wiring } from "../network/route.ts";
import { all, find } from "../objects.ts";
import type { Node, Pod } from "../shapes.ts";
import { type Cluster, kubeletReports, type Machine } from "../world.ts";
import { badRequest, noSuchPath, notFound, Rejection } from "./status.ts";

export const PROTOCOL = "v4.channel.k8s.io";
const KUBELET = 10250;

interface ForwardedPort {
  machine: Machine;
  port: number;
  onHostNetwork: boolean;
}

/** The machine whose kubelet takes the request from this API server. */
export function forwardTarget(
  wiring: Wiring,
  cluster: Cluster,
  server: Machine,
  { url, protocols }: { url: string; protocols?: string },
): ForwardedPort {
  const { pathname, searchParams } = new URL(url, "https://kubernetes");
  const [, namespace, name] = /^\/api\/v1\/namespaces\/([^/]+)\/pods\/([^/]+)\/portforward$/.exec(pathname) ?? [];
  if (!name) throw noSuchPath();
  const port = Number(searchParams.get("ports"));
  const offered = protocols?.includes(PROTOCOL);
  if (!offered || !(port > 0 && port < 65536))
    throw badRequest(`the sandbox forwards one port at a time, by ${PROTOCOL}`);
  const pod = find<Pod>(cluster, "pods", { namespace, name });
  if (!pod) throw notFound("pods", name);
  return { machine: reachKubelet(wiring, cluster, server, pod), port, onHostNetwork: pod.spec.hostNetwork ?? false };
}

/** The pod's machine. It throws what the API server says when it cannot reach the kubelet there. */
export function reachKubelet(wiring: Wiring, cluster: Cluster, server: Machine, pod: Pod): Machine {
  const node = find<Node>(cluster, "nodes", { name: pod.spec.nodeName ?? "" });
  const machine = node && machineOf(wiring.world, cluster, node);
  const address = node?.status?.addresses?.[0]?.address ?? "";
  if (!kubeletReports(machine) || (machine !== server && !canReach(wiring, server, machine, address, KUBELET))) {
    throw new Rejection(
      500,
      "InternalError",
      `error dialing backend: dial tcp ${hostPort(address, KUBELET)}: i/o timeout`,
    );
  }
  if (awaitsCertificate(cluster, pod.spec.nodeName)) {
    throw new Rejection(500, "InternalError", "error dialing backend: remote error: tls: internal error");
  }
  return machine;
}

type SigningRequest = Pod & { spec: { username: string }; status: { conditions?: unknown[] } };

/** A kubelet that has asked for a serving certificate serves nothing until it has one. */
function awaitsCertificate(cluster: Cluster, nodeName?: string): boolean {
  const requests = all<SigningRequest>(cluster, "certificatesigningrequests.certificates.k8s.io");
  const own = requests.filter(({ spec }) => spec.username === `system:node:${nodeName}`);
  return own.length > 0 && own.every(({ status }) => !status.conditions?.length);
}

/** Accepts the upgrade, and gives the data channel to `handOver`. Without one, nothing listens on the port. */
export async function acceptForward(
  request: IncomingMessage,
  head: Buffer,
  port: number,
  handOver?: (stream: Duplex) => void,
): Promise<void> {
  const { WebSocketServer } = await import("ws");
  new WebSocketServer({ noServer: true, handleProtocols: () => PROTOCOL }).handleUpgrade(
    request,
    request.socket,
    head,
    (socket) => {
      socket.on("error", () => socket.terminate());
      for (const channel of [0, 1]) socket.send(Buffer.of(channel, port & 0xff, port >> 8));
      if (!handOver) {
        socket.send(Buffer.from(`\x01error forwarding port ${port}: connection refused`));
        socket.close();
        return;
      }
      const stream = new Duplex({
        read() {},
        write: (chunk: Buffer, _, done) => socket.send(Buffer.concat([Buffer.of(0), chunk]), done),
        destroy(_, done) {
          socket.close();
          done(null);
        },
      });
      socket.on("message", (message: Buffer) => message[0] === 0 && stream.push(message.subarray(1)));
      socket.on("close", () => stream.destroy());
      handOver(stream);
    },
  );
}
