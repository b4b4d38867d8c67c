import { error, type Problem, tolerating } from "../../base/problems.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { ignoring } from "../../kubernetes/errors.ts";
import { listPodWarnings } from "../../kubernetes/events.ts";
import { isReady, type Pod } from "../../kubernetes/pods.ts";
import { path } from "../../openstack/service.ts";
import { checkHealth, type HealthReport } from "./health.ts";
import { readInventory } from "./inventory.ts";

const MAX_PODS = 3;

interface ContainerStatus {
  name: string;
  state?: { waiting?: { reason?: string }; terminated?: Ending };
  lastState?: { terminated?: Ending };
}
type Ending = { exitCode: number; message?: string };
type PodInDetail = Pod & { status?: Partial<Record<"containerStatuses" | "initContainerStatuses", ContainerStatus[]>> };

/** The add-ons that are unhealthy now, to go with another failure that they may have caused. None if the API does not say. */
export async function findUnhealthyAddons(kubernetes: Kubernetes): Promise<Problem[]> {
  const find = async (): Promise<Problem[]> =>
    Promise.all((await checkInstalled(kubernetes)).map((each) => diagnose(kubernetes, each)));
  return (await find().catch(tolerating())) ?? [];
}

/** Those that have been applied in full, and are not healthy. */
export async function checkInstalled(kubernetes: Kubernetes): Promise<HealthReport[]> {
  const applied = (await readInventory(kubernetes)).addons.filter(({ hash }) => hash);
  return (await checkHealth(kubernetes, applied)).filter(({ faults }) => faults.length > 0);
}

/** Names an add-on that is not healthy, with what Kubernetes has to say about its pods. */
export async function diagnose(kubernetes: Kubernetes, { name, faults }: HealthReport): Promise<Problem> {
  const details = await Promise.all(
    faults.map(async ({ text, object }) => {
      const lines = object ? await explainPods(kubernetes, object).catch(ignoring(403, 404)) : undefined;
      return [`  ${text}`, ...(lines ?? []).map((line) => `    ${line}`)];
    }),
  );
  return error("addon-unhealthy", [`The add-on ${name} is not healthy:`, ...details.flat()].join("\n"), {
    hint: "Fix the cause and apply again. If the add-on only needs more time, raise `addons.timeout`.",
  });
}

async function explainPods(kubernetes: Kubernetes, object: KubeObject): Promise<string[]> {
  const unready = (await listPods(kubernetes, object)).filter((pod) => !isReady(pod));
  if (unready.length === 0) return [];
  const warnings = await listPodWarnings(kubernetes, { namespace: object.metadata.namespace, since: 0 });
  const lines = unready.slice(0, MAX_PODS).flatMap((pod) => {
    const { name } = pod.metadata;
    const events = warnings.filter((each) => each.pod === name).map(({ reason, message }) => `${reason}: ${message}`);
    const facts = [...events, ...containerFaults(pod)];
    return (facts.length > 0 ? facts : [pod.status?.phase ?? "Pending"]).map((fact) => `pod ${name}: ${oneLine(fact)}`);
  });
  return unready.length > MAX_PODS ? [...lines, `and ${unready.length - MAX_PODS} more pods`] : lines;
}

async function listPods(kubernetes: Kubernetes, object: KubeObject): Promise<PodInDetail[]> {
  if (object.kind === "Pod") return [object as unknown as PodInDetail];
  const { namespace } = object.metadata;
  const { template } = (object.spec ?? {}) as { template?: { metadata?: { labels?: Record<string, string> } } };
  const labels = Object.entries(template?.metadata?.labels ?? {});
  if (!namespace || labels.length === 0) return [];
  const labelSelector = labels.map((pair) => pair.join("=")).join(",");
  return kubernetes.list<PodInDetail>(path`/api/v1/namespaces/${namespace}/pods`, { labelSelector });
}

function containerFaults({ metadata, status }: PodInDetail): string[] {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return containers.flatMap(({ name, state, lastState }) => {
    const { exitCode, message = "" } = state?.terminated ?? lastState?.terminated ?? {};
    if (exitCode) return [`${name} exited with ${exitCode}. ${message.trim().split("\n").at(-1)}`];
    const reason = state?.waiting?.reason;
    // Cinder CSI exits with 0 when the cloud refuses it, and Kubernetes then keeps no message.
    if (reason === "CrashLoopBackOff") {
      return [`${name} keeps crashing: see kubectl logs -p -n ${metadata.namespace} ${metadata.name} -c ${name}`];
    }
    return reason && reason !== "PodInitializing" ? [`${name} waits: ${reason}`] : [];
  });
}

/** Pods write part of this, so it is kept from steering the terminal. */
function oneLine(text: string): string {
  return text
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .slice(0, 400);
}
