// Serves the connections that have found their way to a machine.
import { createServer, type IncomingMessage, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import type { SecureContext } from "node:tls";
import { byId } from "../cloud.ts";
import type { GuestHost } from "../guests.ts";
import { respond } from "../http/respond.ts";
import { isFor, sendOutput } from "./api/exec.ts";
import { acceptForward } from "./api/port-forward.ts";
import { Rejection } from "./api/status.ts";
import { certificatesExpired } from "./certificates.ts";
import { Line } from "./line.ts";
import { changeProgram } from "./machines/change.ts";
import { addressOf } from "./machines/control-plane.ts";
import { readUserData } from "./machines/user-data.ts";
import { serviceAt } from "./network/balancers.ts";
import type { Service } from "./network/listeners.ts";
import { fromMachine, type Landing, type Wiring } from "./network/route.ts";
import { type Forward, serveSSH } from "./sshd.ts";
import { callerOf, type Identity, identityOf, issue, secure } from "./tls.ts";
import { isUp, type Machine } from "./world.ts";

export class Connections {
  readonly #host: GuestHost;
  readonly #catchUp: () => Wiring;
  readonly #open = new Map<Duplex, { machine: Machine; started: number }>();
  readonly #lines = new WeakMap<object, Line>();
  readonly #contexts = new WeakMap<object, Partial<Record<Service, Promise<SecureContext>>>>();
  /** It never listens: connections are handed to it. */
  readonly #http = createServer({ keepAliveTimeout: 0 });

  constructor(host: GuestHost, catchUp: () => Wiring) {
    this.#host = host;
    this.#catchUp = catchUp;
    this.#http.on("request", (incoming, outgoing) =>
      respond(incoming, outgoing, (request) =>
        host.serve(request, () => this.#lines.get(incoming.socket)?.answer(request)),
      ),
    );
    this.#http.on("upgrade", (request, _, head) => this.#upgrade(request, head).catch(() => request.socket.destroy()));
  }

  accept(stream: Duplex, landing: Landing): void {
    this.#open.set(stream, { machine: landing.machine, started: landing.machine.started });
    stream.on("error", () => stream.destroy()).on("close", () => this.#open.delete(stream));
    this.#serve(stream, landing).catch(() => stream.destroy());
  }

  /** Cuts the connections of machines that have stopped or rebooted since. */
  prune(): void {
    for (const [stream, { machine, started }] of this.#open)
      if (!isUp(machine) || machine.started !== started) stream.destroy();
  }

  async #serve(stream: Duplex, landing: Landing): Promise<void> {
    const { machine, service } = landing;
    if (service === "ssh") return this.#serveSSH(stream, machine);
    const identity = await this.#identity(landing);
    if (stream.destroyed) return;
    const socket = secure(stream, identity);
    const isAPIServer = service === "api" && !machine.userData.node?.awaitsParcel;
    // Read at the first request, when the handshake is over, and again once a rotation has changed what is trusted.
    let known: { clients: string; callerAt: ReturnType<typeof callerOf> } | undefined;
    const line = new Line(this.#catchUp, landing, (now) => {
      const clients = (isAPIServer && machine.userData.node?.controlPlane?.ca?.certificate) || identity.clients;
      if (known?.clients !== clients) known = { clients, callerAt: callerOf(socket.getPeerX509Certificate(), clients) };
      return known.callerAt(now);
    });
    this.#lines.set(socket, line);
    this.#http.emit("connection", socket);
  }

  async #serveSSH(stream: Duplex, machine: Machine): Promise<void> {
    // A sandbox that an earlier release saved did not read this of its nodes.
    machine.userData.ssh ??= readUserData(byId(this.#host.state.servers, machine.id)?.hidden.user_data ?? "").ssh;
    if (!machine.userData.ssh) throw new Error(`${machine.name} has no sshd.`);
    const forward: Forward = (host, port) => {
      const wiring = this.#catchUp();
      const outcome = fromMachine(wiring, machine, host, port);
      return typeof outcome === "string" ? serviceAt(wiring.world, host, port) : (inner) => this.accept(inner, outcome);
    };
    return serveSSH(stream, machine.userData.ssh, forward, changeProgram(this.#host, this.#catchUp, machine));
  }

  async #identity({ machine, service }: Landing): Promise<Identity> {
    const { name = "", controlPlane, awaitsParcel, receiver, keyring } = machine.userData.node ?? {};
    if (awaitsParcel && receiver) return identityOf(receiver);
    const { ca, etcdCA } = controlPlane ?? {};
    if (!ca || !etcdCA) throw new Error(`${machine.name} has no keys.`);
    const clients = (service === "api" ? ca : etcdCA).certificate;
    const signer = service === "api" ? (keyring?.serving ?? ca) : (keyring?.etcd ?? etcdCA);
    const others = service === "etcd" ? [name, "localhost", addressOf(machine), "127.0.0.1", "::1"] : ["davit-restore"];
    const names = service === "api" ? (machine.apiServer?.names ?? []) : others;
    if (service === "api" && certificatesExpired(this.#host, machine))
      return { context: await issue(signer, names, true), clients };
    // A change in place gives the machine another `apiServer`.
    const holder = machine.apiServer ?? machine;
    const known = this.#contexts.get(holder) ?? {};
    this.#contexts.set(holder, known);
    known[service] ??= issue(signer, names);
    return { context: await known[service], clients };
  }

  async #upgrade(request: IncomingMessage, head: Buffer): Promise<void> {
    const [line, url = "/"] = [this.#lines.get(request.socket), request.url];
    try {
      if (isFor("exec", url)) {
        const output = line?.exec(url);
        return output ? await sendOutput(request, head, output) : void request.socket.destroy();
      }
      const target = line?.forward(url, request.headers["sec-websocket-protocol"]);
      if (!target) return void request.socket.destroy();
      const { port, landing } = target;
      await acceptForward(request, head, port, landing && ((stream) => this.accept(stream, landing)));
    } catch (error) {
      if (!(error instanceof Rejection)) throw error;
      refuse(request.socket, error.reply.status, "application/json", JSON.stringify(error.reply.body));
    }
  }
}

/** Answers a request that wanted the connection for itself. */
export function refuse(socket: Duplex, status: number, type: string, body: string): void {
  const headers = [`content-type: ${type}`, `content-length: ${Buffer.byteLength(body)}`, "connection: close"];
  socket.end([`HTTP/1.1 ${status} ${STATUS_CODES[status]}`, ...headers, "", body].join("\r\n"));
  socket.resume();
}
