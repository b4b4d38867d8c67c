import { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { dialChannels } from "./channels.ts";
import type { Kubernetes } from "./connect.ts";

const DATA = 0;
/** Each channel opens with the port's number. */
const PREAMBLE_BYTES = 2;

/** A stream to a port of a pod, through the API server and the kubelet. It is destroyed when the signal aborts. */
export async function portForward(k: Kubernetes, pod: string, port: number, signal: AbortSignal): Promise<Duplex> {
  const socket = await dialChannels(k, `${pod}/portforward`, `ports=${port}`, signal);
  const stream = streamOf(socket);
  signal.addEventListener("abort", () => stream.destroy(signal.reason));

  return new Promise((resolve, reject) => {
    stream.on("error", reject);
    socket.once("open", () => resolve(stream));
  });
}

function streamOf(socket: WebSocket): Duplex {
  const stream = new Duplex({
    allowHalfOpen: false,
    read: () => socket.resume(),
    write: (chunk: Buffer, _, done) => socket.send(Buffer.concat([Buffer.of(DATA), chunk]), done),
    destroy(problem, done) {
      socket.terminate();
      done(problem);
    },
  });
  const begun = new Set<number | undefined>();
  socket.on("message", (frame: Buffer) => {
    const [channel] = frame;
    const payload = frame.subarray(begun.has(channel) ? 1 : 1 + PREAMBLE_BYTES);
    begun.add(channel);
    if (payload.length === 0) return;
    if (channel !== DATA) stream.destroy(new Error(payload.toString()));
    else if (!stream.push(payload)) socket.pause();
  });
  socket.on("error", (problem) => stream.destroy(problem)).on("close", () => stream.push(null));
  return stream;
}
