import { failure } from "../../base/problems.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import type { Spec } from "../../spec/cluster.ts";
import { minorOf } from "../../spec/units.ts";
import { CLOUD_CONFIG, CONFIG_FOLDER } from "./cloud-conf.ts";
import { mirrored } from "./images.ts";
import { allow, CONTROL_PLANE_ROLE, grant, SYSTEM, serviceAccount, workload } from "./objects.ts";
import { providerRelease } from "./releases.ts";

export const CONTROLLER = "openstack-cloud-controller-manager";
const HEALTH_PORT = 10258;

export interface ControllerInput {
  spec: Spec;
  /** From `cloudClusterName`. */
  clusterName: string;
  /** Of the Secrets that it mounts. */
  checksum?: string;
}

/** The controller on the control plane's nodes. It reads the Secret `cloud-config`. */
export function cloudControllerObjects(input: ControllerInput): KubeObject[] {
  const account = serviceAccount("cloud-controller-manager");
  const daemonSet = workload("DaemonSet", {
    name: CONTROLLER,
    checksum: input.checksum,
    pod: {
      serviceAccountName: account.object.metadata.name,
      priorityClassName: "system-cluster-critical",
      nodeSelector: { [CONTROL_PLANE_ROLE]: "" },
      // The CNI and CoreDNS wait for this pod, so it can need neither.
      tolerations: [{ operator: "Exists" }],
      hostNetwork: true,
      dnsPolicy: "Default",
      containers: [controllerContainer(input, { loopback: true })],
      volumes: [CLOUD_CONFIG_VOLUME],
    },
  });
  return [account.object, ...controllerRights(account.subject), daemonSet];
}

/** All that the node and Service controllers ask of the API. Unlike upstream's role, it opens no Secret. */
export function controllerRights(subject: object): KubeObject[] {
  const name = `davit:${CONTROLLER}`;
  return [
    ...grant(name, subject, [
      allow("", "nodes", "get list watch update patch delete"),
      allow("", "services", "get list watch update patch"),
      allow("", "nodes/status services/status", "update patch"),
      allow("", "events", "create update patch"),
    ]),
    ...grant(
      name,
      subject,
      [
        allow("coordination.k8s.io", "leases", "create"),
        { ...allow("coordination.k8s.io", "leases", "get update"), resourceNames: ["cloud-controller-manager"] },
      ],
      SYSTEM,
    ),
  ];
}

export const CLOUD_CONFIG_VOLUME = { name: CLOUD_CONFIG, secret: { secretName: CLOUD_CONFIG } };
export const CLOUD_CONFIG_MOUNT = { name: CLOUD_CONFIG, mountPath: CONFIG_FOLDER, readOnly: true };

interface Placement {
  /** Whether it shares the node's addresses, and so should listen on none of them. */
  loopback?: boolean;
  flags?: Record<string, string>;
  mounts?: object[];
}

export function controllerContainer({ spec, clusterName }: ControllerInput, placement: Placement): object {
  const { image, extraArgs, resources } = spec.addons.controller;
  const host = placement.loopback ? "127.0.0.1" : undefined;
  const flags = {
    "cloud-provider": "openstack",
    "cloud-config": `${CONFIG_FOLDER}/cloud.conf`,
    "cluster-name": clusterName,
    controllers: "cloud-node,cloud-node-lifecycle,service",
    "use-service-account-credentials": "false",
    "authentication-skip-lookup": "true",
    ...(host && { "bind-address": host }),
    ...placement.flags,
    v: "1",
    ...extraArgs,
  };
  const port = Number(extraArgs["secure-port"] ?? HEALTH_PORT);
  return {
    name: CONTROLLER,
    image: image ?? providerImage(spec, CONTROLLER),
    command: [`/bin/${CONTROLLER}`],
    args: Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    resources,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 1001,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" },
    },
    // It listens only once it has logged in to the cloud, so being ready proves its credential.
    ...(port > 0 && {
      readinessProbe: {
        httpGet: { scheme: "HTTPS", ...(host && { host }), port, path: "/healthz" },
        periodSeconds: 3,
        timeoutSeconds: 5,
      },
    }),
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: [CLOUD_CONFIG_MOUNT, ...(placement.mounts ?? [])],
  };
}

/** An image of cloud-provider-openstack that suits the cluster's Kubernetes. */
export function providerImage({ kubernetes, addons }: Spec, name: string): string {
  const release = providerRelease(kubernetes.version, addons.controller.versions);
  if (release) return mirrored(`registry.k8s.io/provider-os/${name}:${release}`, kubernetes.registry);
  const minor = `1.${minorOf(kubernetes.version)}`;
  throw failure("controller-release-unknown", `Davit knows no release of ${name} for Kubernetes ${minor}.`, {
    hint: `Name one in \`addons.controller.versions\`, such as { "${minor}": v${minor}.0 }.`,
    path: ["spec", "kubernetes", "version"],
  });
}
