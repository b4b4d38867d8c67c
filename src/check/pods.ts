// Starts a check's pods, and says why one does not start.
import { SECOND } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { poll } from "../base/poll.ts";
import { findLatestWarning } from "../kubernetes/events.ts";
import { hasEnded, isReady, type Pod } from "../kubernetes/pods.ts";
import { serverPod } from "./objects.ts";
import { failed, passed, type Verdict } from "./rows.ts";
import { SETTLING, type ServerPod, type Trial } from "./trial.ts";

type Said = { reason?: string; message?: string };
type PodInDetail = Pod & {
  status?: Said & {
    podIPs?: { ip: string }[];
    containerStatuses?: { state?: { waiting?: Said; terminated?: Said } }[];
  };
};

/** One pod on each node, or two on the only one. */
export async function startServers(trial: Trial, nodes: readonly string[]): Promise<[Verdict, ServerPod[]]> {
  const places = nodes.length === 1 ? [...nodes, ...nodes] : nodes;
  const wanted = places.map((node, index) => ({ name: `check-${index + 1}`, node }));
  await Promise.all(
    wanted.map(({ name, node }) => trial.namespace.add("pods", serverPod(trial, name, { nodeName: node }))),
  );
  const pods = await awaitPods(
    trial,
    wanted.map(({ name }) => name),
  );
  const servers = wanted.flatMap(({ name }) => asServer(pods.get(name)) ?? []);
  const stuck = wanted.filter(({ name }) => !asServer(pods.get(name)));
  const [first] = stuck;
  if (!first) return [passed(`started on ${listed(nodes, 3)}`), servers];
  const said = await explainPod(trial, first.name, pods.get(first.name));
  const detail = `none started on ${listed([...new Set(stuck.map(({ node }) => node))], 3)}: ${said}`;
  return [diagnose(trial, pods.get(first.name), detail), servers];
}

/** The pods by name, once each runs or is unlikely to. */
export async function awaitPods(trial: Trial, names: readonly string[]): Promise<Map<string, PodInDetail>> {
  const found = await poll(trial, { every: SECOND, timeout: trial.timeout }, async ({ waited, isLast }) => {
    const all = await trial.k.list<PodInDetail>(`${trial.namespace.path}/pods`);
    const pods = all.filter(({ metadata }) => names.includes(metadata.name));
    const isSettled = (pod: PodInDetail): boolean =>
      asServer(pod) !== undefined || hasEnded(pod) || (lacksImage(pod) && waited >= SETTLING);
    return (isLast || pods.every(isSettled)) && pods;
  });
  return new Map(found?.map((pod) => [pod.metadata.name, pod]));
}

export function asServer(pod: PodInDetail | undefined): ServerPod | undefined {
  const addresses = pod?.status?.podIPs?.map(({ ip }) => ip) ?? [];
  if (!pod || !isReady(pod) || addresses.length === 0) return undefined;
  return { name: pod.metadata.name, node: pod.spec.nodeName ?? "", addresses };
}

export async function explainPod(trial: Trial, name: string, pod: PodInDetail | undefined): Promise<string> {
  if (!pod) return "the pod was deleted";
  const { waiting, terminated } = stateOf(pod);
  const said = terminated?.message || waiting?.message || pod.status?.message;
  return (
    said || (await findLatestWarning(trial.k, trial.namespace.name, name)) || `it is ${pod.status?.phase ?? "Pending"}`
  );
}

const stateOf = (pod?: PodInDetail): { waiting?: Said; terminated?: Said } =>
  pod?.status?.containerStatuses?.[0]?.state ?? {};

const lacksImage = (pod?: PodInDetail): boolean => /Image|Registry/.test(stateOf(pod).waiting?.reason ?? "");

function diagnose({ image }: Trial, pod: PodInDetail | undefined, detail: string): Verdict {
  if (lacksImage(pod)) {
    const cause = `The registry: nodes cannot pull ${image}. Copy it to your mirror, check the nodes' proxy and trustedCAs, or name another busybox with --image.`;
    return failed("check-image-unavailable", detail, cause);
  }
  const cause = stateOf(pod).terminated
    ? `The image: ${image} must have busybox's sh, httpd, wget and nslookup.`
    : /network|\bcni\b/i.test(detail)
      ? "The CNI gives the pod no network. `davit status` shows its health."
      : "The node is full, short of memory or disk, or slow. See `kubectl describe node`, or raise --timeout.";
  return failed("check-pod-failed", detail, cause);
}
