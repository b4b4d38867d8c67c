// A connection to a service on a machine, whatever carries it.
import type { GuestReply, GuestRequest } from "../guests.ts";
import { isFor, readLog, runCommand } from "./api/exec.ts";
import { forwardTarget } from "./api/port-forward.ts";
import { answerAPI, enter } from "./api/server.ts";
import { Rejection } from "./api/status.ts";
import type { Output } from "./containers.ts";
import { answerEtcd } from "./etcd/gateway.ts";
import { memberOn } from "./etcd/members.ts";
import { noteEncryption } from "./machines/keyring.ts";
import { answerReceiver } from "./machines/receiver.ts";
import { serviceOn } from "./network/listeners.ts";
import type { Landing, Wiring } from "./network/route.ts";
import type { Caller } from "./tls.ts";
import { clusterOf, isUp } from "./world.ts";

type Peer = Wiring & Landing & { caller: Caller };

export class Line {
  readonly #catchUp: () => Wiring;
  readonly #landing: Landing;
  readonly #started: number;
  readonly #callerAt: (now: number) => Caller;

  constructor(catchUp: () => Wiring, landing: Landing, callerAt: (now: number) => Caller) {
    this.#catchUp = catchUp;
    this.#landing = landing;
    this.#started = landing.machine.started;
    this.#callerAt = callerAt;
  }

  /** Undefined if the connection is cut. */
  answer(request: GuestRequest): GuestReply | undefined {
    const peer = this.#peer();
    if (!peer) return undefined;
    const { world, machine, service, caller } = peer;
    const setup = machine.userData.node;
    if (!setup) return { status: 503 };
    const cluster = clusterOf(world, machine);
    if (service === "api" && isFor("log", request.path)) return answerLog(peer, request);
    if (service === "api") {
      const reply = answerAPI(world, machine, caller, request);
      const stores = ["POST", "PUT", "PATCH"].includes(request.method) && !request.query.has("dryRun");
      if (cluster && stores) noteEncryption(cluster, machine, reply.body);
      return reply;
    }
    if (service === "restore") return answerReceiver({ ...peer, setup, at: world.at }, caller, request);
    const member = cluster && memberOn(cluster, machine);
    return member ? answerEtcd(world, cluster, member, request) : { status: 503 };
  }

  /** Where a port-forward ends, with no landing if nothing listens there. Undefined if the connection is cut. */
  forward(url: string, protocols: string | undefined): { port: number; landing?: Landing } | undefined {
    const peer = this.#peer();
    if (peer?.service !== "api") return undefined;
    const cluster = enter(peer.world, peer.machine, peer.caller);
    const { machine, port, onHostNetwork } = forwardTarget(peer, cluster, peer.machine, { url, protocols });
    const service = onHostNetwork && serviceOn(peer.world, machine, port);
    return { port, landing: service === "etcd" || service === "ssh" ? { machine, port, service } : undefined };
  }

  /** What a command in a pod gives. Undefined if the connection is cut. */
  exec(url: string): Output | undefined {
    const peer = this.#peer();
    if (peer?.service !== "api") return undefined;
    return runCommand(peer, enter(peer.world, peer.machine, peer.caller), peer.machine, url);
  }

  /** Who asks which machine. Undefined if the service that took the connection has ended. */
  #peer(): Peer | undefined {
    const wiring = this.#catchUp();
    const { machine, port, service } = this.#landing;
    if (!isUp(machine) || machine.started !== this.#started) return undefined;
    if (serviceOn(wiring.world, machine, port) !== service) return undefined;
    const caller = this.#callerAt(wiring.world.at);
    // etcd ends the handshake with anyone whom it does not know.
    return service === "etcd" && typeof caller !== "object" ? undefined : { ...wiring, ...this.#landing, caller };
  }
}

function answerLog(peer: Peer, request: GuestRequest): GuestReply {
  try {
    return readLog(peer, enter(peer.world, peer.machine, peer.caller, request), peer.machine, request.path);
  } catch (error) {
    if (error instanceof Rejection) return error.reply;
    throw error;
  }
}
