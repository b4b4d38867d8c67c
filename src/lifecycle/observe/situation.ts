// The first half of a plan: what there is.
import { error, type Problem } from "../../base/problems.ts";
import { bastionName } from "../../blueprint/names.ts";
import type { ShapedPool } from "../../blueprint/resolved.ts";
import { type CloudResources, listResources } from "../../cluster/cloud-resources.ts";
import { type ClusterConnection, linkTo } from "../../cluster/connection.ts";
import type { Context } from "../../cluster/context.ts";
import { cacheOf, type Identity, keysMissing, newRecord } from "../../cluster/identity.ts";
import type { Lens } from "../../cluster/machines.ts";
import { survey } from "../../engine/diff.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { KubernetesError } from "../../kubernetes/errors.ts";
import type { Anchor } from "../../resources/anchor.ts";
import { KINDS } from "../../resources/kinds.ts";
import { addressesOf } from "../../resources/port.ts";
import type { Cloud } from "../../resources/scope.ts";
import { namedServerGroup } from "../../resources/server-group.ts";
import { poolsOf } from "../../spec/pools.ts";
import type { ClusterSource } from "../../spec/source.ts";
import { milliseconds } from "../../spec/units.ts";
import type { ClusterRecord } from "../../store/record.ts";
import { shapePools } from "../assess/pools.ts";
import { lensOf, type Observation, observe } from "./observe.ts";

/** Lets the connections that a plan opened serve the run too, once it holds the lease. */
export interface Gate {
  pass(): Promise<void>;
}

export interface Situation {
  source: ClusterSource;
  anchor?: Anchor;
  /** As the store holds it, or new. */
  record: ClusterRecord;
  cache: Cloud;
  pools: ShapedPool[];
  lens: Lens;
  observation: Observation;
  /** Whether any machine has been told the endpoint. */
  hasMachines: boolean;
  /** Whether kubeadm init is known to have succeeded. */
  initialised: boolean;
  /** Set if Kubernetes answered. */
  link?: ClusterConnection;
  /** Set if its API answered, even if etcd then did not. */
  api?: Kubernetes;
  /** Why it did not, if it was asked. */
  silence?: string;
  problems: Problem[];
}

interface Question {
  source: ClusterSource;
  identity: Identity;
  askKubernetes: boolean;
  gate: Gate;
}

export async function situationOf(
  context: Context,
  { source, identity, askKubernetes, gate }: Question,
): Promise<Situation> {
  const { anchor } = identity;
  const { spec } = source.cluster;
  const { record: stored, cache } = await recordAndWorld(context, source, identity, gate);
  const problems = [...source.problems];
  const [pools] = await Promise.all([
    shapePools(context, source, stored.id, problems),
    survey(cache, KINDS, { details: true }),
  ]);
  const cloud = await listResources(cache);
  const record = withAddresses(stored, cloud);
  const marked = anchor?.phase === "initialised";
  const hasMachines = marked || cloud.servers.some(({ name }) => name !== bastionName(record.name));

  const lens = lensOf(record.name, spec, pools);
  const notReadyCutoff = context.clock.now() - milliseconds(spec.health.notReadyFor);
  const link =
    askKubernetes && hasMachines ? await linkTo(context, { source, record, cloud }, () => gate.pass()) : undefined;
  const answer =
    askKubernetes && hasMachines
      ? await ask(link, marked, () => observe(cache, lens, link, notReadyCutoff))
      : undefined;
  const common = { source, anchor, record, cache, pools, lens, hasMachines, problems };
  if (typeof answer === "object")
    return { ...common, observation: answer, link, api: link?.kubernetes, initialised: true };
  const api = link && (await link.kubernetes.probe()).up ? link.kubernetes : undefined;
  return { ...common, observation: await observe(cache, lens), api, silence: answer, initialised: marked };
}

/** The observation, or why there is none. A cluster that has answered before gets a second chance. */
export async function ask(
  link: ClusterConnection | undefined,
  patient: boolean,
  look: () => Promise<Observation>,
): Promise<Observation | string> {
  if (!link) return "the way to it has no address";
  const first = await link.kubernetes.probe();
  const probe = first.up || !patient ? first : await link.kubernetes.probe();
  if (!probe.up) return probe.reason;
  return look().catch((thrown) => {
    if (thrown instanceof KubernetesError) return thrown.message;
    throw thrown;
  });
}

async function recordAndWorld(
  context: Context,
  source: ClusterSource,
  { anchor, record }: Identity,
  gate: Gate,
): Promise<{ record: ClusterRecord; cache: Cloud }> {
  if (anchor && !record) throw keysMissing(context);
  const { spec } = source.cluster;
  if (record) {
    const cache = cacheOf(context, record.id, [spec, record.cluster.spec], () => gate.pass());
    const hasAnything = async (): Promise<boolean> => (await survey(cache, KINDS)).some(({ kind }) => kind.delete);
    // The keys of a cluster that was destroyed through another store must not open the next one.
    if (anchor || (await hasAnything())) return { record, cache };
  }
  const fresh = await newRecord(context, source);
  const cache = cacheOf(context, fresh.id, [spec], () => gate.pass());
  const namesGroup = poolsOf(spec).some(({ serverGroup }) => serverGroup !== false && serverGroup.name);
  cache.assumeEmpty(KINDS.filter((kind) => !(namesGroup && kind === namedServerGroup)));
  return { record: fresh, cache };
}

/** The cloud knows the addresses even if the run that got them died before it wrote them down. */
export function withAddresses(record: ClusterRecord, { endpointPort, floatingIP }: CloudResources): ClusterRecord {
  const { pinned } = record;
  const endpointIP = endpointPort ? addressesOf(endpointPort)[0] : pinned.endpointIP;
  return { ...record, pinned: { ...pinned, endpointIP, floatingIP: floatingIP?.name ?? pinned.floatingIP } };
}

export function unreachable({ record, silence }: Pick<Situation, "record" | "silence">): Problem {
  return error(
    "kubernetes-unreachable",
    `Davit cannot reach the Kubernetes API of ${record.name}: ${silence?.replace(/\.$/, "")}.`,
    {
      hint:
        "Run Davit where the endpoint can be reached, or set HTTPS_PROXY; add this machine to spec.endpoint.allowedCIDRs; " +
        "or add spec.bastion. `davit status` shows whether the control plane is running.",
      path: ["spec", "endpoint"],
    },
  );
}
