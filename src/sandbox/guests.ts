import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { Clock } from "../base/clock.ts";
import type { Server } from "./nova/records.ts";
import type { Member } from "./octavia/records.ts";
import type { State } from "./state.ts";

/** What the simulated cloud lends to whatever runs inside its servers. */
export interface GuestHost {
  readonly state: State;
  readonly clock: Clock;
  /** Finishes the cloud's work that is due by now, such as a boot. Call it before reading the state. */
  settle(): void;
  /** Logs a request as service "kubernetes", and runs `answer` unless a fault gets in the way. No reply cuts the connection. */
  serve(request: GuestRequest, answer: () => GuestReply | undefined): Promise<GuestReply | undefined>;
}

export interface GuestRequest {
  method: string;
  /** Without the query. */
  path: string;
  query: URLSearchParams;
  headers: IncomingMessage["headers"];
  /** The body as it came; empty if there was none. */
  text: string;
  bytes: Buffer;
}

export interface GuestReply {
  status: number;
  /** A string or bytes go out as they are, anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
}

/** What runs inside the servers. */
export interface Guests {
  /** Takes over a CONNECT request to the sandbox's port. The sandbox destroys the socket when it closes. */
  connect(request: IncomingMessage, socket: Duplex, head: Buffer): void;
  /** What a server that has booted has printed so far. */
  consoleLog(server: Server): string;
  /** Whether a balancer's health check of this member passes. */
  memberIsUp(member: Member): boolean;
  /** Called before a server is stopped, started or deleted, to catch up with the clock. */
  settle?(): void;
  close?(): void | Promise<void>;
}
