import { readConsole } from "../bootstrap/console.ts";
import { reasonOf } from "../net/faults.ts";
import type { OpenStack } from "../openstack/connect.ts";
import { OpenStackError } from "../openstack/errors.ts";
import type { ObservedMachine } from "./machines.ts";

export type BootConsole = ReturnType<typeof readConsole> & {
  /** Why the cloud does not show it. */
  unreadable?: string;
};

/** Not every cloud shows consoles, and none shows that of a server that is building. */
export async function fetchConsole(os: OpenStack, { standing }: ObservedMachine): Promise<BootConsole> {
  if (!standing) return { ...readConsole(""), unreadable: "its server is gone" };
  try {
    return readConsole(await os.nova.servers.consoleLog(standing.server.id, 400));
  } catch (thrown) {
    if (!(thrown instanceof OpenStackError)) throw thrown;
    return { ...readConsole(""), unreadable: reasonOf(thrown) };
  }
}

/** The one line that best says why the machine is stuck. */
export function causeOn({ complaints: [complaint], lines, unreadable }: BootConsole): string {
  if (unreadable) return `its console cannot be read (${unreadable})`;
  return complaint ? `${complaint.program} says: ${complaint.text}` : (lines.at(-1) ?? "its console is empty");
}

/** All that is worth quoting, with a heading. */
export function quoteConsole({ lines, unreadable }: BootConsole): string[] {
  if (unreadable) return [`Its console cannot be read: ${unreadable}.`];
  return lines.length > 0 ? ["Its console says:", ...lines.map((line) => `  ${line}`)] : ["Its console is empty."];
}
