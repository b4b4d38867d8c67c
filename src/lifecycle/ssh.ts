import { failure } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { bastionName } from "../blueprint/names.ts";
import { findRoute } from "../cluster/connection.ts";
import { type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys, observeApplied } from "../cluster/existing.ts";
import { learnHostKey } from "../cluster/host-keys.ts";
import { firstAddresses } from "../cluster/machines.ts";
import type { Options } from "../cluster/options.ts";
import type { Route } from "../net/route.ts";
import { serverNamed } from "./logs.ts";

export interface SSHAccess {
  address: string;
  user: string;
  privateKey: Secret;
  route: Route;
  hostKey: string;
}

/** What it takes to open a shell on a machine. */
export function findSSHAccess(
  target: Target,
  machine: string,
  options: Options & { acceptHostKey?: boolean } = {},
): Promise<SSHAccess> {
  return withContext(target, options, async (context) => {
    const observed = await observeApplied(context, await identifyWithKeys(context));
    const { cloud, record } = observed;
    const { spec } = record.cluster;
    const server = serverNamed(cloud, context.name, machine);
    const [address] = firstAddresses(
      { server, ports: cloud.ports.filter((each) => each.device_id === server.id) },
      cloud,
    );
    const route = address && (await findRoute(context, observed, `https://${address}`));
    if (!address || !route || (!spec.bastion && spec.network.sshAllowedCIDRs.length === 0)) {
      throw failure("ssh-closed", `There is no way to SSH on ${server.name}.`, {
        hint: "Add spec.bastion, or spec.network.sshAllowedCIDRs if this machine can reach the nodes' network, and apply.",
      });
    }
    const bastion = server.name === bastionName(record.name) ? route.bastion : undefined;
    // The way to a bastion that has a new key cannot lead through it.
    const way = bastion ? { route: { proxy: route.proxy }, address: bastion.host } : { route, address };
    const hostKey = options.acceptHostKey
      ? await learnHostKey(context, observed, server, way)
      : (bastion?.hostKey ?? (await learnHostKey(context, observed, server)));
    if (bastion) bastion.hostKey = hostKey;
    return { address, hostKey, user: "davit", privateKey: record.keys.ssh.private, route };
  });
}
