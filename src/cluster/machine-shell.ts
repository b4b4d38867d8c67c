// Runs commands on a machine, by whichever way leads to its sshd.
import { addAbortSignal } from "node:stream";
import { MINUTE, SECOND } from "../base/clock.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { portForward } from "../kubernetes/port-forward.ts";
import { within } from "../net/deadline.ts";
import { reasonOf } from "../net/faults.ts";
import { Dialer } from "../net/route.ts";
import { runCommands } from "../net/ssh-command.ts";
import type { Instance } from "../resources/server.ts";
import { findRoute } from "./connection.ts";
import type { Context } from "./context.ts";
import { findHostPod, learnHostKey } from "./host-keys.ts";
import { firstAddresses } from "./machines.ts";
import type { Observed } from "./observe.ts";

const TIMEOUT = MINUTE;
const DIAL_TIMEOUT = 15 * SECOND;

/** Tries the machine's kubelet, which needs no open port, and then the network, which needs no kubelet. */
export async function runOnMachine(
  context: Context,
  observed: Observed,
  server: Instance,
  commands: readonly string[],
): Promise<string[]> {
  const { api, record, cloud } = observed;
  const login = { user: "davit", privateKey: record.keys.ssh.private };

  async function throughKubelet(kubernetes: Kubernetes, signal: AbortSignal): Promise<string[]> {
    const pod = await findHostPod(kubernetes, server.name);
    if (!pod) throw new Error("no pod runs on its host network");
    return runCommands(await portForward(kubernetes, pod, 22, signal), login, commands);
  }

  async function overNetwork(signal: AbortSignal): Promise<string[]> {
    const { bastion, network } = record.cluster.spec;
    if (!bastion && network.sshAllowedCIDRs.length === 0)
      throw new Error("there is no bastion, and no network.sshAllowedCIDRs");
    const [address] = firstAddresses(
      { server, ports: cloud.ports.filter((port) => port.device_id === server.id) },
      cloud,
    );
    const route = address && (await findRoute(context, observed, `https://${address}`));
    if (!address || !route) throw new Error("it or the bastion has no address");
    const hostKey = await learnHostKey(context, observed, server);
    const dialer = new Dialer(route, context.options.http?.allowHost);
    const close = (): void => dialer.close();
    signal.addEventListener("abort", close);
    try {
      const stream = await within(DIAL_TIMEOUT, [signal], (stop) => dialer.dial(address, 22, stop));
      return await runCommands(addAbortSignal(signal, stream), { ...login, hostKey }, commands);
    } finally {
      close();
    }
  }

  const ways = {
    "Through Kubernetes": (signal: AbortSignal) =>
      api.state === "up"
        ? throughKubelet(api.connection.kubernetes, signal)
        : Promise.reject(new Error("its API does not answer")),
    "By SSH": overNetwork,
  };
  const reasons: string[] = [];
  for (const [name, way] of Object.entries(ways)) {
    try {
      return await within(TIMEOUT, [context.signal], way);
    } catch (thrown) {
      context.signal?.throwIfAborted();
      reasons.push(`${name}: ${reasonOf(thrown)}.`);
    }
  }
  throw new Error(reasons.join(" "));
}
