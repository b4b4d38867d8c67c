import type { KubeObject } from "../../kubernetes/api.ts";
import type { Spec } from "../../spec/cluster.ts";
import { minorOf } from "../../spec/units.ts";
import { CLOUD_CONFIG, type CloudAbilities, CONFIG_FOLDER, nodeCloudConf } from "./cloud-conf.ts";
import { CLOUD_CONFIG_MOUNT, CLOUD_CONFIG_VOLUME, type ControllerInput, providerImage } from "./cloud-controller.ts";
import { digest } from "./digest.ts";
import { withMirror } from "./images.ts";
import { allow, CONTROL_PLANE_ROLE, grant, SYSTEM, serviceAccount, workload } from "./objects.ts";
import { sidecarImage } from "./releases.ts";

const DRIVER = "cinder.csi.openstack.org";
const CONTROLLER_PLUGIN = "csi-cinder-controllerplugin";
const NODE_PLUGIN = "csi-cinder-nodeplugin";
const KUBELET = "/var/lib/kubelet";
const SOCKET_MOUNT = { name: "socket", mountPath: "/csi" };

type Input = ControllerInput & { abilities: CloudAbilities };

/** The driver and its StorageClass. It reads the Secret `cloud-config`. */
export function cinderCSIObjects(input: Input): KubeObject[] {
  const driver = {
    apiVersion: "storage.k8s.io/v1",
    kind: "CSIDriver",
    metadata: { name: DRIVER },
    spec: { attachRequired: true, podInfoOnMount: true, volumeLifecycleModes: ["Persistent"] },
  };
  const objects = [driver, ...controllerPlugin(input), ...nodePlugin(input), storageClass(input)];
  return withMirror(objects, input.spec.kubernetes.registry);
}

/**
 * With topology, a volume is asked for in its node's zone, whatever `ignore-volume-az` says, and Cinder refuses a zone
 * that it lacks. Without, Cinder chooses. The provisioner has a switch for it until 1.31, and the plugin from then on.
 */
function topologyFlags({ spec, abilities: { sharedZones } }: Input): { driver: string[]; provisioner: string[] } {
  return minorOf(spec.kubernetes.version) < 32
    ? { driver: [], provisioner: [`--feature-gates=Topology=${sharedZones}`] }
    : { driver: [`--with-topology=${sharedZones}`], provisioner: [] };
}

function controllerPlugin(input: Input): KubeObject[] {
  const { spec, clusterName, checksum } = input;
  const topology = topologyFlags(input);
  const account = serviceAccount(CONTROLLER_PLUGIN);
  const common = ["--timeout=3m", "--leader-election"];
  const deployment = workload("Deployment", {
    name: CONTROLLER_PLUGIN,
    checksum,
    spec: { replicas: 1 },
    pod: {
      serviceAccountName: CONTROLLER_PLUGIN,
      priorityClassName: "system-cluster-critical",
      // On the control plane, so that the credential reaches no worker.
      nodeSelector: { [CONTROL_PLANE_ROLE]: "" },
      tolerations: [{ effect: "NoSchedule", operator: "Exists" }],
      containers: [
        plugin(spec, [`--cluster=${clusterName}`, ...topology.driver], {}),
        sidecar(spec, "csi-attacher", [...common, "--default-fstype=ext4"]),
        sidecar(spec, "csi-provisioner", [
          ...common,
          "--default-fstype=ext4",
          ...topology.provisioner,
          "--extra-create-metadata",
        ]),
        sidecar(spec, "csi-resizer", [...common, "--handle-volume-inuse-error=false"]),
        sidecar(spec, "livenessprobe", []),
      ],
      volumes: [{ name: "socket", emptyDir: {} }, CLOUD_CONFIG_VOLUME],
    },
  });
  const name = `davit:${CONTROLLER_PLUGIN}`;
  const read = "get list watch";
  const leases = allow("coordination.k8s.io", "leases", `${read} create update delete`);
  return [
    account.object,
    ...grant(name, account.subject, [
      allow("", "persistentvolumes", `${read} create patch delete`),
      allow("", "persistentvolumeclaims", `${read} update`),
      allow("", "persistentvolumeclaims/status", "patch"),
      allow("", "nodes pods", read),
      allow("", "events", "list watch create update patch"),
      allow("storage.k8s.io", "storageclasses csinodes volumeattributesclasses", read),
      allow("storage.k8s.io", "volumeattachments", `${read} patch`),
      allow("storage.k8s.io", "volumeattachments/status", "patch"),
      allow("snapshot.storage.k8s.io", "volumesnapshots volumesnapshotcontents", "get list"),
    ]),
    ...grant(name, account.subject, [leases], SYSTEM),
    deployment,
  ];
}

function nodePlugin(input: Input): KubeObject[] {
  const { spec } = input;
  const conf = nodeCloudConf(input);
  // Before 1.32 the node plugin logs in to the cloud too.
  const logsIn = minorOf(spec.kubernetes.version) < 32;
  const host = (name: string, path: string, type = "Directory"): object => ({ name, hostPath: { path, type } });
  const registrar = [`--kubelet-registration-path=${KUBELET}/plugins/${DRIVER}/csi.sock`];
  const daemonSet = workload("DaemonSet", {
    name: NODE_PLUGIN,
    checksum: logsIn ? input.checksum : digest(conf),
    spec: { updateStrategy: { rollingUpdate: { maxUnavailable: "25%" } } },
    pod: {
      automountServiceAccountToken: false,
      priorityClassName: "system-node-critical",
      tolerations: [{ operator: "Exists" }],
      hostNetwork: true,
      containers: [
        plugin(spec, logsIn ? [] : ["--provide-controller-service=false"], {
          securityContext: { privileged: true },
          mounts: [
            { name: "kubelet", mountPath: KUBELET, mountPropagation: "Bidirectional" },
            { name: "devices", mountPath: "/dev", mountPropagation: "HostToContainer" },
          ],
        }),
        sidecar(spec, "csi-node-driver-registrar", registrar, [{ name: "registration", mountPath: "/registration" }]),
        sidecar(spec, "livenessprobe", []),
      ],
      volumes: [
        host("socket", `${KUBELET}/plugins/${DRIVER}`, "DirectoryOrCreate"),
        host("registration", `${KUBELET}/plugins_registry`),
        host("kubelet", KUBELET),
        host("devices", "/dev"),
        logsIn ? CLOUD_CONFIG_VOLUME : { name: CLOUD_CONFIG, configMap: { name: NODE_PLUGIN } },
      ],
    },
  });
  const metadata = { name: NODE_PLUGIN, namespace: SYSTEM };
  return logsIn
    ? [daemonSet]
    : [{ apiVersion: "v1", kind: "ConfigMap", metadata, data: { "cloud.conf": conf } }, daemonSet];
}

function plugin(spec: Spec, args: string[], extra: { securityContext?: object; mounts?: object[] }): object {
  const { mounts = [], ...rest } = extra;
  // The livenessprobe sidecar answers here for the plugin, which opens its socket only once it has logged in.
  const httpGet = { path: "/healthz", port: 9808 };
  return {
    name: "cinder-csi-plugin",
    image: providerImage(spec, "cinder-csi-plugin"),
    command: ["/bin/cinder-csi-plugin"],
    args: ["--endpoint=unix://csi/csi.sock", `--cloud-config=${CONFIG_FOLDER}/cloud.conf`, ...args, "--v=1"],
    resources: { requests: { cpu: "20m", memory: "40Mi" } },
    readinessProbe: { httpGet, timeoutSeconds: 10 },
    livenessProbe: { httpGet, initialDelaySeconds: 30, timeoutSeconds: 10, periodSeconds: 60, failureThreshold: 5 },
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: [SOCKET_MOUNT, CLOUD_CONFIG_MOUNT, ...mounts],
    ...rest,
  };
}

function sidecar(spec: Spec, name: Parameters<typeof sidecarImage>[0], args: string[], mounts: object[] = []): object {
  return {
    name,
    image: sidecarImage(name, spec.kubernetes.version),
    args: ["--csi-address=/csi/csi.sock", ...args],
    resources: { requests: { cpu: "10m", memory: "20Mi" } },
    volumeMounts: [SOCKET_MOUNT, ...mounts],
  };
}

function storageClass({ spec }: Input): KubeObject {
  const { name, type, zone, reclaimPolicy, default: isDefault } = spec.addons.storageClass;
  return {
    apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass",
    metadata: { name, annotations: { "storageclass.kubernetes.io/is-default-class": String(isDefault) } },
    provisioner: DRIVER,
    ...((type || zone) && { parameters: { ...(type && { type }), ...(zone && { availability: zone }) } }),
    reclaimPolicy,
    allowVolumeExpansion: true,
    volumeBindingMode: "WaitForFirstConsumer",
  };
}
