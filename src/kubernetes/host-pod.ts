// A port-forward to a pod on a node's own network reaches that machine's sshd.
import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import type { CallOptions } from "./client.ts";
import type { Kubernetes } from "./connect.ts";
import { ignoring } from "./errors.ts";
import { type NodeObject, nodePath } from "./nodes.ts";
import { isMirror, type Pod, podPath, SYSTEM_PODS } from "./pods.ts";

type HostPod = Pod & { spec: { hostNetwork?: boolean } };
type NodeWithImages = NodeObject & { status?: { images?: { names?: string[] }[] } };

const pauseName = (node: string): string => `davit-shell-${node}`;
export const pausePath = (node: string): string => `${SYSTEM_PODS}/${pauseName(node)}`;

/** Its path. A static pod is the last choice, since a change of its machine may restart it. */
export async function findHostPod(k: Kubernetes, node: string, options?: CallOptions): Promise<string | undefined> {
  const pods = await k.list<HostPod>(SYSTEM_PODS, { ...options, fieldSelector: `spec.nodeName=${node}` });
  const running = pods.filter(
    ({ metadata, spec, status }) => spec.hostNetwork && status?.phase === "Running" && !metadata.deletionTimestamp,
  );
  const pod = running.find((each) => !isMirror(each)) ?? running[0];
  return pod && podPath(pod);
}

/** Starts one that does nothing, from the image that every node has for its pods' sandboxes. It ends with its Node. */
export async function startPausePod(k: Kubernetes, node: string, fallback: string): Promise<string> {
  const object = await k.get<NodeWithImages>(nodePath(node));
  if (!object) throw new Error("it has no Node");
  const images = object.status?.images?.flatMap(({ names = [] }) => names) ?? [];
  const image = images.includes(fallback) ? fallback : (images.find((each) => /\/pause:/.test(each)) ?? fallback);
  const owner = { apiVersion: "v1", kind: "Node", name: node, uid: object.metadata.uid, controller: true };
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: pauseName(node), ownerReferences: [owner] },
    spec: {
      nodeName: node,
      hostNetwork: true,
      automountServiceAccountToken: false,
      priorityClassName: "system-node-critical",
      terminationGracePeriodSeconds: 0,
      tolerations: [{ operator: "Exists" }],
      containers: [{ name: "pause", image, imagePullPolicy: "IfNotPresent" }],
    },
  };
  let made = false;
  const started = await poll(k, { every: SECOND / 2, timeout: MINUTE / 2 }, async () => {
    // The one of an earlier call may still be ending.
    if (!made) made = Boolean(await k.create(SYSTEM_PODS, pod).catch(ignoring(409)));
    return findHostPod(k, node);
  });
  if (!started) throw new Error("no pod runs on its host network, and none starts there");
  return started;
}
