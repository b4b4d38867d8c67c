// What a check puts in its namespace. Every pod is the same small web server.
import { mirrored } from "../addons/catalog/images.ts";
import type { Family } from "../base/addresses.ts";
import { SECOND } from "../base/clock.ts";
import type { Spec } from "../spec/cluster.ts";
import { CONTAINER, type Trial } from "./trial.ts";

/** From the registry of Kubernetes' own images, which has no pull limits and never moves a tag. */
const IMAGE = "registry.k8s.io/e2e-test-images/busybox:1.37.0-1";
const NOBODY = 65534;
const LABEL = "davit.dev/check-pod";
export const PORT = 8080;
export const MTU_FILE = "/sys/class/net/eth0/mtu";
export const FOLDER = "/www";
/** The headers of IP and of TCP with timestamps. */
const HEADERS: Record<Family, number> = { 4: 52, 6: 72 };

export function trialImage(spec: Spec): string {
  return mirrored(IMAGE, spec.kubernetes.registry);
}

/** What a pod logs, and serves as `name`. */
export function greetingOf({ namespace }: Trial, pod: string): string {
  return `${pod}.${namespace.name}`;
}

/**
 * `packet4` and `packet6` fill one packet exactly. A longer reply can cross a hypervisor as one piece, whatever the
 * MTU, and `ping` needs a capability that the restricted level forbids.
 */
function script(greeting: string): string {
  return [
    `read -r mtu <${MTU_FILE}`,
    ...Object.entries(HEADERS).map(
      ([family, bytes]) => `head -c $((mtu-${bytes})) /dev/zero >${FOLDER}/packet${family}`,
    ),
    `head -c 262144 /dev/zero >${FOLDER}/stream`,
    `echo ${greeting} >${FOLDER}/name`,
    `echo ${greeting}`,
    `exec httpd -f -p ${PORT} -h ${FOLDER}`,
  ].join("\n");
}

/** `placement` goes into the pod's spec, and `volume` is the source of the folder that it serves. */
export function serverPod(trial: Trial, name: string, placement: object, volume: object = { emptyDir: {} }): object {
  const container = {
    name: CONTAINER,
    image: trial.image,
    command: ["sh", "-ec", script(greetingOf(trial, name))],
    // With no requests it fits on a full node.
    resources: { requests: { cpu: "0", memory: "0" }, limits: { cpu: "500m", memory: "64Mi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: [{ name: "www", mountPath: FOLDER }],
  };
  const user = { runAsNonRoot: true, runAsUser: NOBODY, runAsGroup: NOBODY, fsGroup: NOBODY };
  const annotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" };
  return {
    metadata: { name, labels: { [LABEL]: name }, annotations, ownerReferences: [trial.namespace.owner] },
    spec: {
      ...placement,
      tolerations: [{ operator: "Exists" }],
      restartPolicy: "Never",
      // So that it ends by itself after a kill.
      activeDeadlineSeconds: 1800 + Math.ceil((3 * trial.timeout) / SECOND),
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      securityContext: { ...user, seccompProfile: { type: "RuntimeDefault" } },
      containers: [container],
      volumes: [{ name: "www", ...volume }],
    },
  };
}

export function serviceFor(pod: string, name: string, type: "ClusterIP" | "LoadBalancer"): object {
  return { metadata: { name }, spec: { type, selector: { [LABEL]: pod }, ports: [{ port: 80, targetPort: PORT }] } };
}

/** Admits only the callers to the pod. */
export function policyFor(pod: string, name: string, callers: readonly string[]): object {
  const selecting = (each: string): object => ({ podSelector: { matchLabels: { [LABEL]: each } } });
  const ingress = callers.map((caller) => ({ from: [selecting(caller)] }));
  return { metadata: { name }, spec: { ...selecting(pod), policyTypes: ["Ingress"], ingress } };
}
