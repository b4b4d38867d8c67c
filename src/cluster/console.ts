import { readConsole } from "../bootstrap/console.ts";
import type { OpenStack } from "../openstack/connect.ts";
import { OpenStackError } from "../openstack/errors.ts";
import type { ObservedMachine } from "./machines.ts";

export type BootConsole = ReturnType<typeof readConsole>;

/** Not every cloud shows consoles, and none shows that of a server that is building. */
export async function fetchConsole(os: OpenStack, { standing }: ObservedMachine): Promise<BootConsole> {
  const log = await (standing ? os.nova.servers.consoleLog(standing.server.id, 400) : Promise.resolve("")).catch(
    (thrown) => {
      if (thrown instanceof OpenStackError) return "";
      throw thrown;
    },
  );
  return readConsole(log);
}
