// `logs`, and `exec` over WebSocket. Each message starts with its channel: 1 and 2 for output, 3 for the ending.
import type { IncomingMessage } from "node:http";
import type { GuestReply } from "../../guests.ts";
import { execute, type Output, outputOf } from "../containers.ts";
import type { Wiring } from "../network/route.ts";
import { find } from "../objects.ts";
import { isReady, type Pod } from "../shapes.ts";
import type { Cluster, Machine } from "../world.ts";
import { PROTOCOL, reachKubelet } from "./port-forward.ts";
import { badRequest, notFound } from "./status.ts";

const POD = /^\/api\/v1\/namespaces\/([^/]+)\/pods\/([^/]+)\/(log|exec)(?:\?|$)/;

export const isFor = (subresource: "log" | "exec", url: string): boolean => POD.exec(url)?.[3] === subresource;

function runningPod(wiring: Wiring, cluster: Cluster, server: Machine, url: string): Pod {
  const [, namespace, name = ""] = POD.exec(url) ?? [];
  const pod = find<Pod>(cluster, "pods", { namespace, name });
  if (!pod) throw notFound("pods", name);
  reachKubelet(wiring, cluster, server, pod);
  if (!isReady(pod)) throw badRequest(`the container in pod "${name}" is waiting to start`);
  return pod;
}

export function readLog(wiring: Wiring, cluster: Cluster, server: Machine, url: string): GuestReply {
  return { status: 200, body: outputOf(runningPod(wiring, cluster, server, url)) };
}

export function runCommand(wiring: Wiring, cluster: Cluster, server: Machine, url: string): Output {
  const command = new URL(url, "https://kubernetes").searchParams.getAll("command");
  return execute(wiring, cluster, runningPod(wiring, cluster, server, url), command);
}

export async function sendOutput(request: IncomingMessage, head: Buffer, output: Output): Promise<void> {
  const { WebSocketServer } = await import("ws");
  const { stdout = "", stderr = "", code } = output;
  const causes = [{ reason: "ExitCode", message: String(code) }];
  const ending = code ? { status: "Failure", reason: "NonZeroExitCode", details: { causes } } : { status: "Success" };
  const server = new WebSocketServer({ noServer: true, handleProtocols: () => PROTOCOL });
  server.handleUpgrade(request, request.socket, head, (socket) => {
    socket.on("error", () => socket.terminate());
    for (const text of [`\x01${stdout}`, `\x02${stderr}`, `\x03${JSON.stringify(ending)}`])
      socket.send(Buffer.from(text));
    socket.close();
  });
}
