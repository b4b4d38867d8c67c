// Kubernetes' cluster-autoscaler and Davit's provider for it. They share a pod, and each has a Secret and a user of its own.

import type { KubeObject } from "../../kubernetes/api.ts";
import type { Spec } from "../../spec/cluster.ts";
import { POOL_LABEL } from "../../spec/pools.ts";
import { milliseconds } from "../../spec/units.ts";
import { mirrored } from "./images.ts";
import { CONTROL_PLANE_ROLE, workload } from "./objects.ts";
import { autoscalerRelease, NODE_IMAGE } from "./releases.ts";

const AUTOSCALER = "davit-autoscaler";
export const AUTOSCALER_SECRETS = {
  autoscaler: `${AUTOSCALER}-config`,
  provider: `${AUTOSCALER}-provider`,
  program: `${AUTOSCALER}-program`,
};
export const PROVIDER_HOST = "localhost";
const PROVIDER_PORT = 8086;
const HEALTH_PORT = 8085;

const folderOf = (secret: string): string => `/etc/${secret}`;
const mountOf = (name: string): object => ({ name, mountPath: folderOf(name), readOnly: true });

/** The autoscaler's own file for `externalgrpc`. */
export const CLIENT_CONFIG = `address: ${PROVIDER_HOST}:${PROVIDER_PORT}
cacert: ${folderOf(AUTOSCALER_SECRETS.autoscaler)}/ca.crt
cert: ${folderOf(AUTOSCALER_SECRETS.autoscaler)}/tls.crt
key: ${folderOf(AUTOSCALER_SECRETS.autoscaler)}/tls.key
grpc_timeout: 20s
`;

/** Unpacks the provider, which lies beside it, and runs it. */
export const STARTER = `const { mkdirSync, readFileSync, writeFileSync } = require("node:fs");
const { dirname, join } = require("node:path");
const folder = join(require("node:os").tmpdir(), "davit-provider");
const packed = readFileSync(join(dirname(process.argv[1]), "provider.br"));
for (const [name, text] of Object.entries(JSON.parse(require("node:zlib").brotliDecompressSync(packed)))) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), text);
}
import(join(folder, "provider.mjs"));
`;

const SECURITY = {
  runAsNonRoot: true,
  runAsUser: 65532,
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

/** On the control plane, since a cluster may have no worker, and no worker's pod should come near these Secrets. */
export function autoscalerDeployment(spec: Spec, checksum?: string): KubeObject {
  const taints = [{ key: CONTROL_PLANE_ROLE }, ...(spec.controlPlane.taints ?? spec.machineDefaults.taints ?? [])];
  return workload("Deployment", {
    name: AUTOSCALER,
    checksum,
    spec: { replicas: 1, strategy: { type: "Recreate" } },
    pod: {
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      priorityClassName: "system-cluster-critical",
      nodeSelector: { [CONTROL_PLANE_ROLE]: "" },
      tolerations: [...new Set(taints.map(({ key }) => key))].map((key) => ({ key, operator: "Exists" })),
      // It must find the cloud while the cluster's DNS waits for a node.
      dnsPolicy: "Default",
      ...autoscalerPod(spec),
    },
  });
}

/** Its part of a pod. A hosted one shares the cloud controller's, and with it the way to the cluster. */
export function autoscalerPod(spec: Spec): { containers: object[]; volumes: object[] } {
  const scratch = `${AUTOSCALER}-scratch`;
  return {
    containers: [providerContainer(spec, scratch), autoscalerContainer(spec)],
    volumes: [
      ...Object.values(AUTOSCALER_SECRETS).map((name) => ({ name, secret: { secretName: name } })),
      { name: scratch, emptyDir: { sizeLimit: "32Mi" } },
    ],
  };
}

function providerContainer({ addons, kubernetes }: Spec, scratch: string): object {
  const { provider, program } = AUTOSCALER_SECRETS;
  return {
    name: "provider",
    image: addons.autoscaler?.nodeImage ?? mirrored(NODE_IMAGE, kubernetes.registry),
    // Left to itself, V8 takes far more memory than it needs.
    command: ["node", "--optimize-for-size", `${folderOf(program)}/start.cjs`],
    args: [folderOf(provider), `0.0.0.0:${PROVIDER_PORT}`],
    resources: { requests: { cpu: "20m", memory: "128Mi" } },
    securityContext: SECURITY,
    readinessProbe: { tcpSocket: { port: PROVIDER_PORT }, periodSeconds: 3 },
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: [mountOf(provider), mountOf(program), { name: scratch, mountPath: "/tmp" }],
  };
}

function autoscalerContainer({ addons, kubernetes, health }: Spec): object {
  const { image, extraArgs } = addons.autoscaler ?? {};
  const folder = folderOf(AUTOSCALER_SECRETS.autoscaler);
  const flags = {
    "cloud-provider": "externalgrpc",
    "cloud-config": `${folder}/provider.yaml`,
    kubeconfig: `${folder}/kubeconfig`,
    "balance-similar-node-groups": "true",
    // Its own comparison never finds an empty group like one with a node, nor two that Cinder CSI labels by zone.
    "balancing-label": [POOL_LABEL, "node.kubernetes.io/instance-type"],
    // Or a pod of CoreDNS or of a CNI's controller would keep an idle node for good.
    "skip-nodes-with-system-pods": "false",
    expander: "least-waste",
    "max-node-provision-time": `${milliseconds(health.joinTimeout) / 1000}s`,
    v: "1",
    ...extraArgs,
  };
  const published = `registry.k8s.io/autoscaling/cluster-autoscaler:${autoscalerRelease(kubernetes.version)}`;
  return {
    name: "autoscaler",
    image: image ?? mirrored(published, kubernetes.registry),
    command: ["/cluster-autoscaler"],
    args: Object.entries(flags).flatMap(([name, value]) => [value].flat().map((each) => `--${name}=${each}`)),
    resources: { requests: { cpu: "50m", memory: "200Mi" } },
    securityContext: SECURITY,
    ...(!extraArgs?.address && {
      readinessProbe: { httpGet: { port: HEALTH_PORT, path: "/health-check" }, periodSeconds: 3, timeoutSeconds: 5 },
    }),
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: [mountOf(AUTOSCALER_SECRETS.autoscaler)],
  };
}
