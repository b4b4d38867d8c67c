// What is wrong with each machine, why, and what to do about it.
import { serverFault } from "../resources/server.ts";
import { faultOf, healthOf } from "../rollout/fleet.ts";
import { type BootConsole, causeOn, fetchConsole } from "./console.ts";
import type { Context } from "./context.ts";
import type { Existing } from "./existing.ts";
import type { ObservedMachine } from "./machines.ts";

export interface Diagnosis {
  fault: string;
  remedy: string;
}

const CONSOLES_AT_MOST = 10;

/** By name, for those that have a fault. */
export async function diagnoseMachines(context: Context, observed: Existing): Promise<Map<string, Diagnosis>> {
  const { machines, fleet, api } = observed;
  const isSick = ({ machine }: ObservedMachine): boolean => healthOf(machine, fleet) !== "healthy";
  // While the API is down, only the consoles can tell why.
  const isSuspect = ({ machine }: ObservedMachine): boolean => machine.role === "controlPlane" && "reason" in api;
  const examined = machines.filter((each) => isSick(each) || isSuspect(each));
  const toRead = examined.filter(({ machine }) => machine.server === "running").slice(0, CONSOLES_AT_MOST);
  const found = examined.map(async (seen): Promise<[string, Diagnosis][]> => {
    const console = toRead.includes(seen) ? await fetchConsole(context.os, seen) : undefined;
    const telling = console && (console.failed || console.complaints.length > 0);
    if (!isSick(seen) && !telling) return [];
    const what = isSick(seen) ? faultOf(seen.machine) : "does not work";
    const cause = console && (telling || !seen.node) ? causeOn(console) : likelyCause(seen);
    const fault = [what, cause].filter(Boolean).join(": ");
    return [[seen.machine.name, { fault, remedy: remedyFor(context.name, seen, console, fleet.online) }]];
  });
  return new Map((await Promise.all(found)).flat());
}

function likelyCause({ machine, standing, node }: ObservedMachine): string | undefined {
  if (!standing) return "it was deleted outside Davit";
  if (machine.server === "error") return standing.server.fault ?? serverFault(standing.server).message;
  if (machine.server === "stopped") return undefined;
  if (machine.server === "busy") return `its server is ${standing.server.status}`;
  return node?.ready ? "a pod of the control plane is not Ready" : node?.reason;
}

function remedyFor(
  cluster: string,
  { machine }: ObservedMachine,
  console: BootConsole | undefined,
  online: boolean,
): string {
  const repair = `\`davit repair ${cluster}\``;
  const logs = `\`davit logs ${cluster} ${machine.name}\` shows its console`;
  if (machine.server === "stopped") return `${repair} starts it.`;
  if (machine.server === "gone" || machine.server === "error") return `${repair} replaces it.`;
  if (machine.server !== "running") return "Wait for the cloud's operation on the server to finish.";
  if (console?.failed) return `Correct the file or the image, and apply. ${logs}.`;
  if (!online) return `${logs}, and \`davit bundle ${cluster}\` gathers more.`;
  return `${logs}. If it does not recover, ${repair} replaces it.`;
}
