import { failure } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { bastionName } from "../blueprint/names.ts";
import { findRoute } from "../cluster/connection.ts";
import { type Context, type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys, observeApplied } from "../cluster/existing.ts";
import { learnHostKey, type ToMachine } from "../cluster/host-keys.ts";
import { MachineShell } from "../cluster/machine-shell.ts";
import { firstAddresses } from "../cluster/machines.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Options } from "../cluster/options.ts";
import { reasonOf } from "../net/faults.ts";
import { Dialer } from "../net/route.ts";
import { openTunnel, type Tunnel, tunnelTo } from "../net/tunnel.ts";
import { isAdopted } from "../resources/marker.ts";
import type { Instance } from "../resources/server.ts";
import { serverNamed } from "./logs.ts";

export interface SSHAccess {
  user: string;
  privateKey: Secret;
  hostKey: string;
  /** To the machine's sshd. */
  openTunnel(): Promise<Tunnel>;
}

type Way = Pick<SSHAccess, "hostKey" | "openTunnel">;

/** Gives `work` what it takes to open a shell on a machine. */
export function withSSHAccess<Result>(
  target: Target,
  machine: string,
  options: Options & { acceptHostKey?: boolean },
  work: (access: SSHAccess) => Result | Promise<Result>,
): Promise<Result> {
  return withContext(target, options, async (context) => {
    const identity = await identifyWithKeys(context);
    const { bastion, network } = identity.record.cluster.spec;
    const isOpen = bastion !== undefined || network.sshAllowedCIDRs.length > 0;
    const observed = await observeApplied(context, identity, isOpen ? "no" : "once");
    const server = serverNamed(observed.cloud, context.name, machine);
    if (isAdopted(server)) {
      throw failure("ssh-closed", `Cluster API created ${server.name}, so it does not accept Davit's SSH key.`, {
        hint: "Log in with your own key, or replace the machine.",
      });
    }
    const way = await (isOpen ? overNetwork : throughKubelet)(context, observed, server, options.acceptHostKey);
    return work({ ...way, user: "davit", privateKey: observed.record.keys.ssh.private });
  });
}

async function overNetwork(context: Context, observed: Observed, server: Instance, accept = false): Promise<Way> {
  const { cloud, record } = observed;
  const [address] = firstAddresses(
    { server, ports: cloud.ports.filter((each) => each.device_id === server.id) },
    cloud,
  );
  const route = address && (await findRoute(context, observed, `https://${address}`));
  if (!address || !route) throw closed(server, "it or the bastion has no address");
  const bastion = server.name === bastionName(record.name) ? route.bastion : undefined;
  // The way to a bastion that has a new key cannot lead through it.
  const dialer = new Dialer(bastion ? { proxy: route.proxy } : route, context.options.http?.allowHost);
  context.defer(() => dialer.close());
  const dial: ToMachine = (signal) => dialer.dial(bastion?.host ?? address, 22, signal);
  const hostKey = accept
    ? await learnHostKey(context, observed, server, dial)
    : (bastion?.hostKey ?? (await learnHostKey(context, observed, server)));
  if (bastion) bastion.hostKey = hostKey;
  return { hostKey, openTunnel: () => openTunnel(route, address, 22) };
}

async function throughKubelet(context: Context, observed: Observed, server: Instance, accept = false): Promise<Way> {
  const shell = new MachineShell(context, () => observed, server);
  const dial: ToMachine = (signal) => shell.throughKubelet(signal);
  const first = await dial(context.signal ?? new AbortController().signal).catch((cause) => {
    context.signal?.throwIfAborted();
    throw closed(server, reasonOf(cause));
  });
  first.destroy();
  const hostKey = await learnHostKey(context, observed, server, accept ? dial : undefined);
  return { hostKey, openTunnel: () => tunnelTo(server.name, dial) };
}

function closed({ name }: Instance, reason: string): Error {
  return failure("ssh-closed", `Davit cannot reach SSH on ${name}: ${reason.replace(/\.$/, "")}.`, {
    hint: "For SSH without Kubernetes, add spec.bastion, or spec.network.sshAllowedCIDRs if you can reach the nodes' network, and apply.",
  });
}
