// The clusters inside the sandbox. Nothing here runs by itself: whoever looks first has the past happen.
import type { Duplex } from "node:stream";
import type { GuestHost, Guests } from "../guests.ts";
import { Connections, refuse } from "./connections.ts";
import { type Controls, createControls } from "./controls.ts";
import { runMachines } from "./machines/bootstrap.ts";
import { runChanges } from "./machines/change.ts";
import { observe } from "./machines/power.ts";
import { regainQuorum } from "./machines/regain-quorum.ts";
import { serviceAt } from "./network/balancers.ts";
import { fromCaller, memberIsUp, type Wiring } from "./network/route.ts";
import { Topology } from "./network/topology.ts";
import { runRound } from "./round.ts";
import { type Machine, worldOf } from "./world.ts";

/** A look goes over every machine. With this many, the requests of a moment share one, for a time that grows with them. */
const MANY = 200;
const MILLISECONDS_EACH = 0.6;

export function simulateKubernetes(host: GuestHost): Guests & Controls & { wiring(): Wiring } {
  const { state, clock } = host;
  const connections = new Connections(host, glance);
  let latest: { wiring: Wiring; until: number } | undefined;
  let shared: Wiring | undefined;

  function catchUp(): Wiring {
    host.settle();
    const world = worldOf(state, clock.now());
    const wiring = { world, topology: new Topology(state) };
    observe({ state, world });
    world.at = Math.max(world.at, clock.now());
    for (const cluster of Object.values(world.clusters)) regainQuorum({ state, world }, cluster);
    runMachines(wiring);
    runChanges(world);
    for (const cluster of Object.values(world.clusters)) {
      while (cluster.wake !== null && cluster.wake <= world.at) runRound({ state, world }, cluster);
    }
    connections.prune();
    const { length } = state.servers;
    latest = length < MANY ? undefined : { wiring, until: clock.now() + length * MILLISECONDS_EACH };
    return wiring;
  }

  function glance(): Wiring {
    if (!latest || clock.now() >= latest.until) return catchUp();
    latest.wiring.world.at = Math.max(latest.wiring.world.at, clock.now());
    return latest.wiring;
  }

  /** One look for a whole reply, which may list hundreds of members. */
  function sharedLook(): Wiring {
    if (!shared)
      queueMicrotask(() => {
        shared = undefined;
      });
    shared ??= catchUp();
    return shared;
  }

  function tunnel(authority: string, socket: Duplex, head: Buffer): void {
    const [, name, port] = /^\[?(.+?)\]?:(\d+)$/.exec(authority) ?? [];
    const wiring = glance();
    const outcome = name ? fromCaller(wiring, name, Number(port)) : "CONNECT takes a host and a port";
    const accept =
      typeof outcome === "string"
        ? serviceAt(wiring.world, name ?? "", Number(port))
        : (stream: Duplex) => connections.accept(stream, outcome);
    if (!accept) {
      refuse(socket, 502, "text/plain", `${outcome}\n`);
      return;
    }
    socket.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    if (head.length > 0) socket.unshift(head);
    accept(socket);
  }

  const guests: Guests = {
    connect: (request, socket, head) => tunnel(request.url ?? "", socket, head),
    consoleLog: (server) => consoleOf(glance().world.machines[server.id]),
    memberIsUp: (member) => memberIsUp(sharedLook(), member),
    settle: () => void glance(),
  };
  return Object.assign(
    createControls(() => catchUp().world),
    guests,
    { wiring: catchUp },
  );
}

function consoleOf(machine: Machine | undefined): string {
  const error = machine?.userData.error;
  const lines = error ? [`cloud-init: Failed loading yaml blob: ${error}`] : (machine?.console ?? []);
  return lines.map((line) => `${line}\n`).join("");
}
