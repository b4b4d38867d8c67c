// `davit/sandbox`: the part of the simulated cloud that users' programs may rely on. docs/reference/library.md describes it.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Clock, systemClock } from "../base/clock.ts";
import { writeStandInArtifacts } from "./artifacts.ts";
import { virtualClock } from "./clock.ts";
import type { Faults } from "./faults.ts";
import type { Controls } from "./kubernetes/controls.ts";
import { PROFILES, type ProfileName } from "./profiles.ts";
import { type Sandbox as Simulation, startSandbox as simulate } from "./sandbox.ts";
import type { Quotas } from "./state.ts";

export interface SandboxOptions {
  /** What kind of cloud it is. */
  profile?: ProfileName;
  quotas?: Partial<Quotas>;
  /** Waits take real time, which another process needs in order to use the sandbox. Default: they take none. */
  realTime?: boolean;
}

export type SandboxFaults = Pick<Faults, "fail" | "loseRequest" | "loseReply" | "failServer" | "failBalancer"> &
  Pick<Controls, "neverJoin" | "failBootstrap" | "setNotReady">;

export interface Sandbox extends AsyncDisposable {
  /** For any call of the library. They keep it to this cloud and its store, whatever the cluster's file names. */
  readonly options: {
    cloud: string;
    state: string;
    artifacts: string;
    env: Record<string, string | undefined>;
    /** `sleep` lets the cloud's time pass. */
    clock: Clock;
    http: { allowHost(host: string): boolean };
  };
  /** Each gives a handle whose `remove()` ends the fault. */
  readonly faults: SandboxFaults;
  /** The names of all that the project holds, by kind, such as `servers`. An id stands for what has no name. */
  resources(): Record<string, string[]>;
  /** Stops the cloud, and deletes its store. */
  close(): Promise<void>;
}

/** Starts an empty simulated cloud on a loopback port, with a store of its own. */
export async function startSandbox({ profile, quotas, realTime }: SandboxOptions = {}): Promise<Sandbox> {
  if (profile !== undefined && !Object.hasOwn(PROFILES, profile)) {
    throw new TypeError(`The sandbox has no profile "${profile}", only ${Object.keys(PROFILES).join(", ")}.`);
  }
  const clock = realTime ? systemClock : virtualClock();
  const folder = await mkdtemp(join(tmpdir(), "davit-sandbox-"));
  const [cloudsFile, state, artifacts] = [
    join(folder, "clouds.yaml"),
    join(folder, "store"),
    join(folder, "artifacts"),
  ];
  await writeStandInArtifacts(artifacts);
  const simulation = await simulate({ profile, quotas, clock });
  await writeFile(cloudsFile, simulation.cloudsYaml);

  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(OS_|DAVIT_(?!SECRET_))/.test(name))),
    OS_CLIENT_CONFIG_FILE: cloudsFile,
    OS_CLOUD: "sandbox",
    DAVIT_STATE: state,
    DAVIT_ARTIFACTS: artifacts,
  };
  const http = { allowHost: (host: string): boolean => isInside(simulation, host) };
  async function close(): Promise<void> {
    await simulation.close();
    await rm(folder, { recursive: true, force: true });
  }
  return {
    options: { cloud: "sandbox", state, artifacts, env, clock, http },
    faults: faultsOf(simulation),
    resources: () => namesIn(simulation),
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** The cloud's own addresses are reached through its port, as a proxy. */
function isInside({ state }: Simulation, host: string): boolean {
  return (
    host === "127.0.0.1" ||
    state.floatingIPs.some(({ floating_ip_address }) => floating_ip_address === host) ||
    state.ports.some(({ fixed_ips }) => fixed_ips.some(({ ip_address }) => ip_address === host))
  );
}

function faultsOf({ faults, kubernetes }: Simulation): SandboxFaults {
  return {
    fail: faults.fail.bind(faults),
    loseRequest: faults.loseRequest.bind(faults),
    loseReply: faults.loseReply.bind(faults),
    failServer: faults.failServer.bind(faults),
    failBalancer: faults.failBalancer.bind(faults),
    neverJoin: kubernetes.neverJoin,
    failBootstrap: kubernetes.failBootstrap,
    setNotReady: kubernetes.setNotReady,
  };
}

function namesIn(simulation: Simulation): Record<string, string[]> {
  const kinds = Object.entries(simulation.inventory());
  return Object.fromEntries(kinds.map(([kind, items]) => [kind, items.map(({ name, id }) => String(name || id))]));
}
