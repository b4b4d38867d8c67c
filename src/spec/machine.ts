import { z } from "zod";
import {
  absolutePath,
  addressOrRange,
  amount,
  contentFrom,
  duration,
  list,
  name,
  permissions,
  ref,
  text,
  url,
  version,
} from "./fields.ts";
import { guard } from "./marks.ts";

const volume = {
  size: guard(z.int().min(1)).describe("In GiB."),
  type: text.optional().describe("A Cinder volume type."),
  zone: text.optional().describe("A Cinder zone. Default: the machine's, if Cinder has one of that name."),
};

const file = z.strictObject({
  path: absolutePath.describe("The path on the machine."),
  content: z.string().optional().describe("The file's text."),
  contentFrom: contentFrom.optional().describe("Read the content from here instead, and treat it as secret."),
  encoding: z.enum(["base64", "gzip+base64"]).optional().describe("How the content is encoded, if it is not text."),
  permissions: guard(permissions.optional()).describe('In octal, such as "0644".'),
  owner: guard(text.optional()).describe("As user:group."),
  append: z.boolean().optional().describe("Append to an existing file."),
  template: z.boolean().optional().describe("Fill in {{ instance_id }} and {{ local_hostname }} on the machine."),
});

const extraNetwork = z.strictObject({
  network: ref.describe("An existing network."),
  subnet: ref.optional().describe("The subnet to take an address from."),
  vnicType: text.optional().describe("For example direct, for SR-IOV."),
  portSecurity: guard(z.boolean().optional()).describe("Default: the network's setting."),
  allowedAddressPairs: list(addressOrRange).describe("Extra addresses that the port may use."),
  trunk: z.boolean().optional().describe("Make the port the parent of a trunk."),
});

const taint = z.strictObject({
  key: text.describe("Such as example.com/gpu."),
  value: z.string().optional().describe("The taint's value."),
  effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]).describe("The taint's effect."),
});

const patch = z.strictObject({
  target: z
    .enum(["kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd", "kubeletconfiguration"])
    .describe("What to patch."),
  type: z.enum(["strategic", "merge", "json"]).default("strategic").describe("The kind of patch."),
  patch: text.describe("YAML or JSON."),
});

const serverGroup = z.strictObject({
  name: text
    .optional()
    .describe("A shared group: reused or created, and never deleted. Default: one group for each pool."),
  policy: z
    .enum(["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"])
    .optional()
    .describe("Default: the policy in machineDefaults, else soft-anti-affinity."),
});

/** Nothing here has a default, so that a pool can tell what it overrides. `poolsOf` fills in the rest. */
export const machine = z
  .strictObject({
    image: ref.describe("A Glance image with cloud-init."),
    flavor: ref.describe("A Nova flavor."),
    keypair: text.describe("A Nova keypair."),
    sshAuthorizedKeys: z.array(text).describe("Public keys for the image's default user."),
    zones: z.array(text).describe("Availability zones to spread machines over."),
    rootVolume: z.strictObject(volume).describe("Boot from a volume. Default: only if the flavor has no disk."),
    volumes: z
      .array(
        z.strictObject({
          name: name.describe("Unique among the machine's volumes."),
          ...volume,
          mountPath: guard(absolutePath.optional()).describe(
            "Format the volume and mount it here, such as /var/lib/etcd.",
          ),
        }),
      )
      .describe("Extra volumes."),
    serverGroup: guard(
      z.union([z.literal(false), serverGroup], "must be false, or a mapping such as { name: a, policy: affinity }"),
    ).describe("The Nova server group; false for none."),
    configDrive: z.boolean().describe("Give the server a config drive."),
    metadata: z
      .record(
        z.string().regex(/^[\w\-:. ]{1,255}$/, "must be up to 255 letters, digits, spaces and - _ : ."),
        z.string().max(255),
      )
      .describe("Server metadata."),
    securityGroups: guard(z.array(ref)).describe("Extra security groups."),
    allowedAddressPairs: z.array(addressOrRange).describe("Extra addresses that the first port may use."),
    networks: z.array(extraNetwork).describe("Extra networks, one port each."),
    labels: z.record(text, z.string()).describe("Node labels."),
    taints: guard(z.array(taint)).describe("Node taints. [] lets pods run on the control plane."),
    files: z.array(file).describe("Files to write before kubeadm runs."),
    preKubeadmCommands: z.array(text).describe("Shell commands to run before kubeadm."),
    postKubeadmCommands: z.array(text).describe("Shell commands to run after kubeadm."),
    templateCommands: z.boolean().describe("Fill in {{ instance_id }} and {{ local_hostname }} in the commands."),
    kubelet: z
      .strictObject({
        extraArgs: z.record(text, z.string()).optional().describe("Flags, without their dashes."),
        config: z.record(text, z.unknown()).optional().describe("Fields of KubeletConfiguration."),
      })
      .describe("Settings for the kubelet."),
    patches: z.array(patch).describe("kubeadm patches."),
    proxy: z
      .strictObject({
        http: url.optional().describe("The proxy for HTTP."),
        https: url.optional().describe("The proxy for HTTPS."),
        noProxy: list(text).describe("Extra hosts, domains and ranges that bypass the proxy."),
      })
      .describe("A proxy for packages, images and your commands. The cluster's own ranges bypass it."),
    trustedCAs: z.array(text).describe("Extra CAs to trust, as PEM."),
    registryMirrors: z
      .record(text, z.array(url))
      .describe("Mirrors to try first for each registry host, or * for all."),
    packages: z
      .strictObject({
        repository: url.describe("Its URL."),
        key: guard(text.optional()).describe("The repository's armoured signing key. Default: its Release.key."),
      })
      .describe("An apt repository to use instead of pkgs.k8s.io."),
    update: z
      .enum(["inPlace", "replace"])
      .describe("Whether changes are made on running machines where possible. Default: inPlace."),
  })
  .partial();

export const controlPlane = machine.extend({
  replicas: guard(z.literal([1, 3, 5, 7]).default(1)).describe("How many machines. etcd needs an odd number."),
  maxSurge: guard(z.literal([0, 1]).default(1)).describe(
    "0 deletes a machine before creating its replacement, if quorum allows.",
  ),
});

const count = z.int().min(0).max(5000);

const autoscaling = z.strictObject({
  min: count.describe("The minimum and initial size."),
  max: count.describe("The maximum size, over all zones and flavors."),
  flavors: z.array(text).optional().describe("Flavors to choose from, in addition to the pool's own `flavor`."),
  capacity: z
    .record(text, z.string().regex(/^\d+(\.\d+)?(m|k|[MG]|[KMG]i)?$/, "must be a quantity such as 1 or 512Mi"))
    .optional()
    .describe("Overrides a new node's predicted resources, such as amd.com/gpu."),
});

const pool = z.strictObject({
  name: guard(name).describe("Unique in the cluster, and part of its machines' names."),
  replicas: guard(count.optional()).describe("How many machines. Default: 1, unless it is autoscaled."),
  autoscaling: guard(autoscaling.optional()).describe("Autoscale within these bounds, instead of replicas."),
  version: guard(version.optional()).describe("Keeps the pool on an older Kubernetes than the control plane."),
  maxSurge: guard(amount.optional()).describe(
    "Extra machines during a rollout. Default: a tenth of the pool, within quota, and at least 1.",
  ),
  maxUnavailable: guard(amount.optional()).describe(
    "Unavailable machines during a rollout. Default: 0, or 1 with no surge.",
  ),
  ...machine.shape,
});

export const workerPool = pool.overwrite(({ name, replicas, ...rest }) =>
  rest.autoscaling && replicas === undefined ? { name, ...rest } : { name, replicas: replicas ?? 1, ...rest },
);

export const health = z.strictObject({
  joinTimeout: duration.default("20m").describe("How long a new machine may take to become Ready."),
  drainTimeout: duration.default("10m").describe("How long a drain may take."),
  notReadyFor: duration.default("5m").describe("How long a node may be NotReady before repair replaces it."),
  maxUnhealthy: amount
    .default("40%")
    .describe("Repair refuses if more of a pool is unhealthy. One machine is always allowed."),
});

export type MachineSettings = z.output<typeof machine>;
export type WorkerPool = z.output<typeof workerPool>;
export type MachineFile = z.output<typeof file>;
export type Taint = z.output<typeof taint>;
export type GroupPolicy = NonNullable<z.output<typeof serverGroup>["policy"]>;
