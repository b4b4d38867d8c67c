// From pod to pod, with small packets and with full ones.
import { encapsulationOf } from "../addons/catalog/cni.ts";
import { cniRules } from "../addons/catalog/firewall.ts";
import { familyOf } from "../base/addresses.ts";
import { SECOND } from "../base/clock.ts";
import { poolsOf } from "../spec/pools.ts";
import { blameSecurityGroup, describeTraffic } from "./firewall.ts";
import { greetingOf, PORT } from "./objects.ts";
import { describeMisses, failed, passed, skipped, type Verdict } from "./rows.ts";
import { ringBothWays } from "./sample.ts";
import { findMisses, type ServerPod, type Trial, wget } from "./trial.ts";

const PATIENCE = 10 * SECOND;

const countNodes = (servers: readonly ServerPod[]): number => new Set(servers.map(({ node }) => node)).size;

/** In each family that the pods have. */
function pathsAmong(
  servers: readonly ServerPod[],
): { from: ServerPod; to: ServerPod; address: string; where: string }[] {
  return ringBothWays(servers).flatMap(([from, to]) =>
    to.addresses.map((address) => ({ from, to, address, where: `${from.node} to ${to.node}` })),
  );
}

export async function checkPodNetwork(trial: Trial, servers: readonly ServerPod[]): Promise<Verdict> {
  const probes = pathsAmong(servers).map(({ address, to, ...path }) => ({
    ...path,
    command: wget(address, PORT, ["name"]),
    expected: greetingOf(trial, to.name),
  }));
  const misses = await findMisses(trial, probes, PATIENCE);
  const nodes = countNodes(servers);
  if (misses.length === 0) return passed(nodes > 1 ? `both ways among ${nodes} nodes` : "within the one node");

  const detail = `no answer from ${describeMisses(misses)}`;
  if (nodes === 1) return failed("check-network-failed", detail, "The CNI, or a cluster-wide network policy.");
  const overlay = cniRules(trial.spec);
  const closed = blameSecurityGroup(trial, overlay);
  if (closed) return failed("check-port-closed", detail, closed);
  const cause = `Davit's security group rules for ${describeTraffic(overlay)} are all present. The CNI may be unhealthy, need another port, or not encapsulate, which port security requires. Or a firewall on the machines or a cluster-wide policy blocks the traffic.`;
  return failed("check-network-failed", detail, cause);
}

export async function checkMTU(trial: Trial, mtus: ReadonlyMap<ServerPod, number>): Promise<Verdict> {
  const servers = [...mtus.keys()];
  if (countNodes(servers) === 1) return skipped("needs two nodes");
  const probes = pathsAmong(servers).map(({ address, from, where }) => ({
    from,
    where,
    command: wget(address, PORT, [`packet${familyOf(address)}`, "stream"], "/dev/null"),
  }));
  const misses = await findMisses(trial, probes, PATIENCE);
  const mtu = Math.max(...mtus.values());
  const { networkMTU, spec } = trial;
  // A CNI of the user's may run over another network, with larger packets.
  const isElsewhere = spec.addons.cni === "none" && poolsOf(spec).some(({ networks }) => networks?.length);
  const most = networkMTU && !isElsewhere ? networkMTU - encapsulationOf(spec) : Infinity;
  if (misses.length === 0 && mtu <= most) return passed(`full-size packets arrive, at an MTU of ${mtu}`);

  const detail =
    misses.length > 0
      ? `small packets arrive, but not those of ${mtu} bytes, from ${describeMisses(misses)}`
      : `packets of ${mtu} bytes do not fit the nodes' network, and arrive only fragmented`;
  const facts = `The MTU is too large: pods have ${mtu}${networkMTU ? `, and the nodes' network ${networkMTU}` : ""}.`;
  const remedy =
    spec.addons.cni === "none"
      ? "Lower your CNI's MTU to leave room for its headers (50 bytes for VXLAN)."
      : mtu > most
        ? `The pods' MTU may be at most ${most}, which \`davit apply\` sets.`
        : "The cloud's real MTU is lower than it reports. Lower `network.mtu`, or your own network's MTU, and apply.";
  return failed(
    "check-mtu-too-large",
    detail,
    `${facts} ${remedy} Running pods keep their MTU until they are recreated.`,
  );
}
