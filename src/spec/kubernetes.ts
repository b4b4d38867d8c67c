import { z } from "zod";
import { absolutePath, cidr, list, name, strings, text, version } from "./fields.ts";
import { guard } from "./marks.ts";

const extraArgs = strings.describe("Flags, without their dashes.");

const component = z.strictObject({
  extraArgs,
  extraVolumes: list(
    z.strictObject({
      name: name.describe("Unique in the pod."),
      hostPath: absolutePath.describe("On the machine."),
      mountPath: absolutePath.describe("In the pod."),
      readOnly: guard(z.boolean().optional()).describe("Mount it read-only."),
      pathType: text.optional().describe("A hostPath type, such as DirectoryOrCreate."),
    }),
  ).describe("Host paths to mount in the pod."),
});

const audit = z.strictObject({
  policy: text.optional().describe("An audit Policy, as YAML. Default: the metadata of every write."),
  maxAge: z.int().min(0).default(30).describe("Days to keep old logs."),
  maxBackups: z.int().min(0).default(10).describe("How many old logs to keep."),
  maxSize: z.int().min(1).default(100).describe("In MB."),
});

const oidc = z.strictObject({
  issuerURL: z
    .url({ protocol: /^https$/, error: "must be a URL that starts with https://" })
    .describe("The provider's URL."),
  clientID: text.describe("The audience that tokens must have."),
  usernameClaim: text.optional().describe("The claim with the user's name. Default: sub."),
  usernamePrefix: text.optional().describe("A prefix for user names."),
  groupsClaim: text.optional().describe("The claim with the user's groups."),
  groupsPrefix: text.optional().describe("A prefix for group names."),
  ca: text.optional().describe("The issuer's CA, as PEM."),
});

export const kubernetes = z.strictObject({
  version: guard(version).describe("The full version, such as v1.34.3. 1.29 or later."),
  podCIDRs: z
    .array(cidr)
    .min(1)
    .max(2)
    .default(["10.244.0.0/16"])
    .describe("Pod address ranges. A second, IPv6 range enables dual-stack."),
  serviceCIDRs: z.array(cidr).min(1).max(2).default(["10.96.0.0/16"]).describe("Service address ranges."),
  dnsDomain: name.default("cluster.local").describe("The cluster's DNS domain."),
  registry: text.optional().describe("A mirror for every image."),
  apiServer: component
    .extend({ certSANs: list(text).describe("Extra names in the API server's certificate.") })
    .prefault({})
    .describe("Settings for kube-apiserver."),
  controllerManager: component.prefault({}).describe("Settings for kube-controller-manager."),
  scheduler: component.prefault({}).describe("Settings for kube-scheduler."),
  etcd: z.strictObject({ extraArgs }).prefault({}).describe("Settings for etcd."),
  kubeProxy: z.enum(["iptables", "nftables", "ipvs", "none"]).default("iptables").describe("The mode of kube-proxy."),
  featureGates: z.record(text, z.boolean()).default({}).describe("kubeadm's own feature gates."),
  audit: guard(audit.optional()).describe("Turns on the API server's audit log."),
  oidc: guard(oidc.optional()).describe("Enables OpenID Connect login."),
  signedKubeletCertificates: guard(z.boolean().default(false)).describe(
    "Have the cluster's CA sign kubelets' certificates.",
  ),
});
