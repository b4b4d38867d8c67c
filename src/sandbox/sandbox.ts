import { once, setMaxListeners } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { type Clock, systemClock } from "../base/clock.ts";
import { type Cloud, quotasOf } from "./cloud.ts";
import { addCrowd, type Crowd } from "./crowd.ts";
import { Faults, type SandboxRequest } from "./faults.ts";
import { createFront, type Front } from "./front.ts";
import { respond } from "./http/respond.ts";
import { type Inventory, inventoryOf } from "./inventory.ts";
import { settle } from "./jobs.ts";
import { simulateKubernetes } from "./kubernetes/simulate.ts";
import { chooseProfile, type Delays, type Profile, type ProfileChoice, SHORT_DELAYS } from "./profiles.ts";
import { addNetwork, cloudsYaml, newState, projectId } from "./seed.ts";
import type { Quotas, State } from "./state.ts";

export interface SandboxOptions {
  clock?: Clock;
  /** On 127.0.0.1. Not set: any free one. */
  port?: number;
  profile?: ProfileChoice;
  /** The most items that any list gives at a time. */
  pageSize?: number;
  delays?: Partial<Delays>;
  /** For every project of a new cloud. */
  quotas?: Partial<Quotas>;
  /** An earlier `snapshot()`, to go on from. Give the same profile with it. */
  state?: State;
}

export interface Sandbox extends AsyncDisposable {
  url: string;
  /** With the entries sandbox, sandbox-appcred, sandbox-colleague (same project) and sandbox-other. */
  cloudsYaml: string;
  /** The cloud as of now, to read or to tamper with. */
  readonly state: State;
  /** The id of the project `demo`, and its limits. The limits, profile and delays may be changed at any time. */
  projectId: string;
  readonly quotas: Quotas;
  profile: Profile;
  delays: Delays;
  /** In order of arrival. Empty it to count afresh. */
  requests: SandboxRequest[];
  faults: Faults;
  /** For callers in this process that do without sockets. */
  front: Front;
  kubernetes: ReturnType<typeof simulateKubernetes>;
  /** What a project, named `demo` or `other`, holds. */
  inventory(project?: string): Inventory;
  addCrowd(crowd: Crowd): void;
  snapshot(): State;
  close(): Promise<void>;
}

/** Starts a simulated OpenStack cloud behind real HTTP. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const { clock = systemClock, pageSize } = options;
  const profile = chooseProfile(options.profile);
  const delays = { ...SHORT_DELAYS, ...options.delays };
  const state = structuredClone(options.state) ?? newState(profile, options.quotas ?? {}, clock.now());
  const faults: Faults = new Faults(() => cloud);
  const kubernetes: Sandbox["kubernetes"] = simulateKubernetes({
    state,
    clock,
    settle: () => settle(cloud),
    serve: (...args) => front.serveGuest(...args),
  });
  const cloud: Cloud = {
    state,
    profile,
    delays,
    pageSize,
    guests: kubernetes,
    mishaps: faults,
    now: () => clock.now(),
  };
  if (!options.state) for (const network of profile.networks) addNetwork(cloud, network);

  const requests: SandboxRequest[] = [];
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const front = createFront({ cloud, clock, faults, requests, closing: closing.signal });
  const sockets = new Set<Socket>();
  // Idle connections stay open, so that no request meets a closing one unless a fault says so.
  const server = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) =>
    respond(incoming, outgoing, (request) => front.serveCloud(request, url)),
  )
    .on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))))
    .on("connect", (request, socket, head) => {
      socket.on("error", () => socket.destroy());
      settle(cloud);
      cloud.guests.connect(request, socket, head);
    });
  await once(server.listen(options.port ?? 0, "127.0.0.1"), "listening");
  const url: string = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  function settled(): State {
    kubernetes.wiring();
    return state;
  }

  async function close(): Promise<void> {
    closing.abort();
    for (const socket of sockets) socket.destroy();
    await Promise.all([new Promise((resolve) => server.close(resolve)), cloud.guests.close?.()]);
  }

  return {
    url,
    cloudsYaml: cloudsYaml(url, profile),
    get state() {
      return settled();
    },
    projectId: projectId("demo"),
    get quotas() {
      return quotasOf(cloud, projectId("demo"));
    },
    profile,
    delays,
    requests,
    faults,
    front,
    kubernetes,
    inventory(project = "demo") {
      const found = state.projects.find(({ id, name }) => id === project || name === project);
      if (!found) throw new Error(`The sandbox has no project "${project}".`);
      return inventoryOf(settled(), found.id);
    },
    addCrowd: (crowd) => addCrowd(cloud, crowd),
    snapshot: () => JSON.parse(JSON.stringify(settled())),
    close,
    [Symbol.asyncDispose]: close,
  };
}
