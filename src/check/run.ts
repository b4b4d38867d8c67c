// The order of the checks. One that builds on another is skipped when that fails, so that each failure has its own cause.
import { DavitError } from "../base/problems.ts";
import type { Timeline } from "../engine/timeline.ts";
import { checkBalancer } from "./balancer.ts";
import { checkExec, checkLogs } from "./kubelet.ts";
import { checkMTU, checkPodNetwork } from "./pod-network.ts";
import { startServers } from "./pods.ts";
import { checkPolicy } from "./policy.ts";
import { type CheckName, type CheckRow, failed, skipped, type Verdict } from "./rows.ts";
import { checkDNS, checkService } from "./services.ts";
import type { ServerPod, Trial } from "./trial.ts";
import { checkVolume } from "./volume.ts";

export interface Extras {
  /** Also make a Service of the type LoadBalancer, and call it from here. */
  loadBalancer?: boolean;
  /** Also make a volume of 1 GiB, and write to it. */
  volume?: boolean;
}

export async function runChecks(
  trial: Trial,
  timeline: Timeline,
  nodes: readonly string[],
  extras: Extras,
): Promise<CheckRow[]> {
  /** `obstacle` is why it cannot be tried, if so. */
  async function row(name: CheckName, obstacle: string | false, work: () => Promise<Verdict>): Promise<CheckRow> {
    if (obstacle) return { name, ...skipped(obstacle) };
    return { name, ...(await timeline.span({ title: `try ${name}` }, () => work().catch(asVerdict))) };
  }
  const needs = ({ name, result }: CheckRow): string | false => result !== "passed" && `needs ${name}`;

  let started: ServerPod[] = [];
  const pods = await row("pods", false, async () => {
    const [verdict, servers] = await startServers(trial, nodes);
    started = servers;
    return verdict;
  });
  let mtus = new Map<ServerPod, number>();
  const [logs, exec] = await Promise.all([
    row("logs", started.length === 0 && needs(pods), () => checkLogs(trial, started)),
    row("exec", started.length === 0 && needs(pods), async () => {
      const [verdict, answers] = await checkExec(trial, started);
      mtus = answers;
      return verdict;
    }),
  ]);

  const servers = [...mtus.keys()];
  const tooFew = needs(pods) || needs(exec);
  const network = await row("podNetwork", servers.length < 2 && tooFew, () => checkPodNetwork(trial, servers));
  const [mtu, service] = await Promise.all([
    row("mtu", needs(network), () => checkMTU(trial, mtus)),
    row("service", needs(network), () => checkService(trial, servers)),
  ]);
  const unasked = (wanted: boolean | undefined): string | false => !wanted && "not asked for";
  const [dns, balancer, volume] = await Promise.all([
    row("dns", needs(service), () => checkDNS(trial, servers)),
    row("loadBalancer", unasked(extras.loadBalancer) || needs(service), () =>
      checkBalancer(trial, servers[0] as ServerPod),
    ),
    row("volume", unasked(extras.volume) || (servers.length === 0 && tooFew), () => checkVolume(trial, servers)),
  ]);
  // Last, since it shuts a pod off.
  const policy = await row("networkPolicy", needs(network), () => checkPolicy(trial, servers));
  return [pods, logs, exec, network, mtu, service, dns, policy, balancer, volume];
}

/** A request that fails, such as one that an admission policy refuses, fails its row alone. */
function asVerdict(thrown: unknown): Verdict {
  if (!(thrown instanceof DavitError)) throw thrown;
  return failed(thrown.code, thrown.message, thrown.problems[0]?.hint ?? "");
}
