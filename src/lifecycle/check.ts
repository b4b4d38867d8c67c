import PQueue from "p-queue";
import { MINUTE } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { DavitError, failure, type Problem, warning } from "../base/problems.ts";
import { CheckNamespace, removeAbandoned } from "../check/namespace.ts";
import { trialImage } from "../check/objects.ts";
import type { CheckReport, CheckRow } from "../check/rows.ts";
import { type Extras, runChecks } from "../check/run.ts";
import { sampleNodes } from "../check/sample.ts";
import type { Trial } from "../check/trial.ts";
import { askAPI, unreachable } from "../cluster/api-state.ts";
import { connectCluster, findRoute } from "../cluster/connection.ts";
import { type Context, type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys, observeApplied, readNetwork } from "../cluster/existing.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Options } from "../cluster/options.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { listNodes, type Node } from "../kubernetes/nodes.ts";
import { fetchPage } from "../net/page.ts";
import { Dialer } from "../net/route.ts";
import { roleOf } from "../resources/marker.ts";
import { securityGroup } from "../resources/security-group.ts";

export interface CheckOptions extends Options, Extras {
  /** On how many nodes to run at most, from 2 to 100. Default: 10. */
  nodes?: number;
  /** An image with busybox, taken as it is. Default: Kubernetes' own, from `kubernetes.registry` if that is set. */
  image?: string;
  /** In milliseconds: how long pods, a balancer or a volume may take to come. Default: five minutes. */
  timeout?: number;
}

/** Tries what workloads need of a cluster, in a namespace that it then removes. A failed check is a row, not an error. */
export async function check(target: Target, options: CheckOptions = {}): Promise<CheckReport> {
  const { nodes: most = 10, timeout = 5 * MINUTE } = options;
  if (!Number.isInteger(most) || most < 2 || most > 100) throw invalid("`nodes` must be a whole number from 2 to 100.");
  if (!Number.isFinite(timeout) || timeout <= 0) throw invalid("`timeout` must be a positive number of milliseconds.");

  return withContext(target, options, async (context) => {
    const observed = await observeApplied(context, await identifyWithKeys(context));
    const { k, steadfast, nodes } = await reach(context, observed);
    await removeAbandoned(k);
    const sample = chooseNodes(observed, nodes, most);
    const site = await describeSite(context, observed);

    const namespace = new CheckNamespace(k, steadfast);
    const { clock, signal, timeline } = context;
    const image = options.image ?? trialImage(site.spec);
    const queue = new PQueue({ concurrency: 8 });
    const trial = { ...site, k, namespace, image, timeout, queue, clock, signal, heartbeat: namespace.keep };
    const problems = leftOut(nodes, sample);
    let checks: CheckRow[];
    try {
      await namespace.create();
      checks = await runChecks(trial, timeline, sample, options);
    } finally {
      const patience = options.loadBalancer || options.volume ? Math.max(timeout, MINUTE) : MINUTE;
      problems.push(...(await timeline.span({ title: `remove ${namespace.name}` }, () => namespace.remove(patience))));
    }
    return {
      name: context.name,
      passed: checks.every(({ result }) => result !== "failed"),
      nodes: sample,
      checks,
      problems,
    };
  });
}

const invalid = (message: string): DavitError =>
  failure("usage-invalid", message, { hint: "Correct it, or leave it out." });

async function reach(
  context: Context,
  observed: Observed,
): Promise<{ k: Kubernetes; steadfast: Kubernetes; nodes: Node[] }> {
  const [connection, second] = await Promise.all([
    connectCluster(context, observed),
    connectCluster({ ...context, signal: undefined }, observed),
  ]);
  const { api, value: nodes } = await askAPI(
    connection,
    true,
    async () => connection && listNodes(connection.kubernetes),
  );
  if (connection && second && nodes) return { k: connection.kubernetes, steadfast: second.kubernetes, nodes };
  throw new DavitError([unreachable(context.name, "reason" in api ? api.reason : "it has no machine")]);
}

function chooseNodes({ machines }: Observed, nodes: readonly Node[], most: number): string[] {
  const kinds = new Map(machines.map(({ machine: { name, pool, zone } }) => [name, `${pool} ${zone}`]));
  const sample = sampleNodes(
    nodes.map((node) => ({ ...node, kind: kinds.get(node.name) ?? "" })),
    most,
  );
  if (sample.length > 0) return sample;
  const [first] = nodes;
  throw failure("check-nodes-not-ready", `No node is Ready${first ? `: ${first.name} says "${first.reason}"` : ""}.`, {
    hint: "`davit status` shows why. With `addons.cni: none`, install a CNI first.",
  });
}

function leftOut(nodes: readonly Node[], sample: readonly string[]): Problem[] {
  const names = nodes.flatMap(({ name, ready, unschedulable }) =>
    (!ready || unschedulable) && !sample.includes(name) ? [name] : [],
  );
  const message = `Nodes that are not Ready, or are cordoned, were not tried: ${listed(names, 5)}.`;
  return names.length > 0 ? [warning("check-nodes-not-ready", message, { hint: "`davit status` shows why." })] : [];
}

async function describeSite(
  context: Context,
  observed: Observed,
): Promise<Pick<Trial, "spec" | "networkMTU" | "securityGroups" | "fetchFromOutside">> {
  const { cloud, cache, record } = observed;
  const network = cloud.network ?? (await readNetwork(context, cloud, record)).existing?.network;
  return {
    spec: record.cluster.spec,
    networkMTU: network?.mtu,
    securityGroups: (await cache.current(securityGroup)).filter((group) => roleOf(group) !== "bastion"),
    async fetchFromOutside(url) {
      const dialer = new Dialer(await findRoute(context, observed, url), context.options.http?.allowHost);
      return fetchPage(dialer, url, context.signal).finally(() => dialer.close());
    },
  };
}
