import { z } from "zod";
import { address, contentFrom, duration, list, port, strings, text, url } from "./fields.ts";
import { guard, secret } from "./marks.ts";

const label = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, "may hold up to 63 lower-case letters, digits and inner dashes");

const values = secret(z.record(text, z.unknown())).default({}).describe("The chart's values.");

const quantity = z.string().regex(/^\d+(\.\d+)?(m|k|[MGT]|[KMGT]i)?$/, "must be a quantity such as 100m or 512Mi");
const amounts = (cpu: string, memory: string) =>
  z
    .strictObject({
      cpu: quantity.default(cpu).describe("Such as 100m."),
      memory: quantity.default(memory).describe("Such as 512Mi."),
    })
    .prefault({});

const contentSource = contentFrom.refine(
  (source) => Object.keys(source).length === 1,
  "needs one of file, env and secret",
);

const manifest = z.strictObject({
  path: guard(text.optional()).describe("A local file or folder of manifests."),
  url: url.optional().describe("A manifest to download."),
  chart: secret(text.optional()).describe(
    "A Helm chart: a local folder or archive, an archive's URL, or a name in `repo`.",
  ),
  repo: url.optional().describe("The Helm repository that has the chart."),
  version: guard(text.optional()).describe("The chart's version in `repo`."),
  sha256: guard(
    z
      .string()
      .regex(/^[0-9a-f]{64}$/, "must be 64 hexadecimal digits, as sha256sum prints them")
      .optional(),
  ).describe("The checksum of the download."),
  name: text.optional().describe("The name in plans, and a chart's release name. Default: from the source."),
  namespace: label.optional().describe("For objects without one; created if missing. Default: default."),
  values: values.unwrap().optional().describe("The chart's values."),
});

const credential = z.strictObject({
  cloud: text.optional().describe("Use the service credential in this clouds.yaml entry."),
  secret: text.optional().describe("Under the operator: use the service credential in this Secret's clouds.yaml."),
  useLogin: z.boolean().default(false).describe("Use Davit's own login, even a password."),
  roles: list(text).describe("The new credential's roles. Default: the fewest needed, never admin."),
  accessRules: z
    .boolean()
    .optional()
    .describe("Limit the credential to the calls of the controller and CSI. Default: true."),
  generation: z.int().min(1).default(1).describe("Raise it to rotate the credential."),
});

const settingName = z.string().regex(/^[a-z][a-z0-9-]*$/, "must be a key of cloud.conf, such as lb-method");
const section = secret(z.record(settingName, z.string())).default({});

const cloudConfig = z.strictObject({
  credential: guard(credential.prefault({})).describe(
    "The cluster's cloud credential. Default: a new application credential.",
  ),
  global: section.describe("Keys for [Global], which override Davit's."),
  loadBalancer: section.describe("Keys for [LoadBalancer]."),
  networking: section.describe("Keys for [Networking]."),
  blockStorage: section.describe("Keys for [BlockStorage]."),
  metadata: section.describe("Keys for [Metadata]."),
});

const openVPN = z.strictObject({
  image: text.describe("An image with `openvpn` on its path."),
  host: z.union([z.hostname(), address], "must be a host name or an IP address").describe("The OpenVPN server."),
  port: port.default(1194).describe("The server's port."),
  protocol: z.enum(["udp", "tcp"]).default("udp").describe("The server's protocol."),
  ca: contentSource.describe("The VPN's CA, as PEM."),
  cert: contentSource.describe("The client's certificate, as PEM."),
  key: contentSource.describe("The client's key, as PEM."),
  extraArgs: list(text).describe("Extra arguments for openvpn, one word each."),
});

const hosted = z.strictObject({
  kubeconfig: contentSource
    .optional()
    .describe("The management cluster's kubeconfig. Without it, Davit installs nothing there."),
  namespace: label
    .optional()
    .describe("The namespace in the management cluster. Default: a new one, which destroy deletes."),
  server: secret(z.url({ protocol: /^https$/ }))
    .optional()
    .describe(
      "This cluster's API URL, as the controller reaches it. Default: the endpoint, or its private address with openVPN.",
    ),
  clusterDNS: z.boolean().default(false).describe("Resolve names through this cluster's DNS Service."),
  openVPN: openVPN.optional().describe("A sidecar, for an API that the management cluster cannot reach."),
});

const controller = z.strictObject({
  versions: z
    .record(z.string().regex(/^1\.\d+$/, "must be a Kubernetes minor such as 1.37"), text)
    .default({})
    .describe("Overrides the cloud controller and Cinder CSI release for each Kubernetes minor version."),
  image: text.optional().describe("Overrides the cloud controller's image."),
  extraArgs: strings.describe("Flags, without their dashes."),
  resources: guard(
    z
      .strictObject({
        requests: amounts("100m", "100Mi").describe("Resource requests."),
        limits: amounts("500m", "512Mi").describe("Resource limits."),
      })
      .prefault({}),
  ).describe("The controller's CPU and memory."),
  hosted: hosted.prefault({}).describe("For `cloudController: hosted`."),
});

const storageClass = z.strictObject({
  name: label.default("cinder").describe("The StorageClass's name."),
  default: z.boolean().default(true).describe("Make it the default StorageClass."),
  type: text.optional().describe("A Cinder volume type. Default: the cloud's."),
  zone: text.optional().describe("A Cinder availability zone."),
  reclaimPolicy: guard(z.enum(["Delete", "Retain"]).default("Delete")).describe(
    "What happens to a volume when its claim is deleted.",
  ),
});

const autoscaler = z.strictObject({
  image: text.optional().describe("Overrides the cluster-autoscaler image."),
  nodeImage: text.optional().describe("Overrides the provider's image, which needs Node.js 20 or later."),
  extraArgs: strings.describe("The autoscaler's flags, without their dashes."),
});

export const addons = z.strictObject({
  cni: guard(z.enum(["calico", "cilium", "flannel", "none"]).default("calico")).describe(
    "The pod network. With none, you install one.",
  ),
  calico: z
    .strictObject({ encapsulation: z.enum(["vxlan", "ipip"]).default("vxlan").describe("ipip also runs BGP.") })
    .prefault({})
    .describe("For `cni: calico`."),
  cilium: z.strictObject({ values }).prefault({}).describe("For `cni: cilium`."),
  cloudController: guard(z.enum(["inCluster", "hosted", "external", "none"]).default("inCluster")).describe(
    "Where the OpenStack cloud controller runs. With external, you install it.",
  ),
  controller: controller.prefault({}).describe("Settings of the cloud controller."),
  cloudConfig: cloudConfig.prefault({}).describe("Settings for cloud.conf."),
  cinderCSI: guard(z.boolean().default(false)).describe("Install Cinder's CSI driver and a StorageClass."),
  storageClass: storageClass.prefault({}).describe("The StorageClass for Cinder CSI."),
  autoscaler: autoscaler.optional().describe("Settings for pools with `autoscaling`."),
  manifests: list(z.union([secret(text), manifest], "must be a path, or a mapping with path, url or chart")).describe(
    "Files, folders, pinned URLs or charts, applied in order after the CNI.",
  ),
  timeout: guard(duration.default("10m")).describe("How long add-ons may take to become healthy."),
});

export type ManifestEntry = z.output<typeof manifest>;
export type ContentSource = z.output<typeof contentSource>;
