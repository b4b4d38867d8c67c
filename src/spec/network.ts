import { z } from "zod";
import { address, cidr, ipv4, list, port, type Ref, ref, text } from "./fields.ts";
import { guard } from "./marks.ts";

const role = z.enum(["controlPlane", "workers"]);

const rule = z.strictObject({
  description: text.max(255).optional().describe("What the rule is for."),
  roles: guard(z.array(role).min(1).default(["controlPlane", "workers"])).describe("The machines that get the rule."),
  direction: guard(z.enum(["ingress", "egress"]).default("ingress")).describe("As seen from the machines."),
  protocol: guard(
    z
      .string()
      .regex(/^[A-Za-z0-9-]+$/, "must be a name such as tcp, or a number")
      .toLowerCase()
      .optional(),
  ).describe("A name such as tcp, or a number. Default: any."),
  ports: guard(
    z
      .string()
      .regex(/^\d+(-\d+)?$/, "must be a port or a range such as 8000-8080")
      .optional(),
  ).describe("A port or a range, for tcp, udp or sctp. Default: all."),
  remoteCIDRs: guard(list(cidr)).describe("Remote address ranges. Default, without remoteRoles: anywhere."),
  remoteRoles: guard(list(role)).describe("Remote machines of this cluster."),
});

export const network = z
  .strictObject({
    cidrs: z
      .array(cidr)
      .min(1)
      .max(2)
      .optional()
      .describe("Ranges of the network that Davit creates. Default: 10.6.0.0/24."),
    existing: guard(ref.optional()).describe("An existing network to use instead."),
    subnets: guard(list(ref)).describe("The subnets of the existing network to use, if it has several."),
    externalNetwork: guard(
      z.union([z.literal(false), ref], "must be false, a name, an id or a filter").optional(),
    ).describe("The network for the router and floating IPs, or false. Default: detected."),
    dns: list(address).describe("Name servers for new subnets."),
    mtu: z.int().min(1280).max(9216).optional().describe("The MTU of a new network."),
    sshAllowedCIDRs: guard(list(cidr)).describe("Who may reach SSH on the machines, besides the bastion."),
    nodePortAllowedCIDRs: guard(list(cidr)).describe("Who may reach NodePorts, besides the cluster's subnets."),
    rules: list(rule).describe("Extra security group rules."),
  })
  .overwrite((value) => (value.existing || value.cidrs ? value : { ...value, cidrs: ["10.6.0.0/24"] }));

export const endpoint = z.strictObject({
  type: z.enum(["loadBalancer", "vip", "node", "external"]).default("loadBalancer").describe("What serves the API."),
  port: port.default(6443).describe("The port of the Kubernetes API."),
  existingPort: ref.optional().describe("The address, name or id of a port that you reserved. Never deleted."),
  fixedIP: ipv4.optional().describe("The private address to reserve. Default: any free one."),
  floatingIP: guard(
    z
      .union([z.literal("auto"), z.boolean(), z.ipv4({ abort: true })], "must be auto, true, false or an IPv4 address")
      .default("auto"),
  ).describe("Whether the API gets a floating IP, or which of the project's to use."),
  host: z
    .union([z.hostname({ abort: true }), address], "must be a DNS name or an address, without a scheme or a port")
    .optional()
    .describe("A DNS name for kubeconfigs. With type external, the endpoint."),
  allowedCIDRs: guard(z.array(cidr).optional()).describe("Who may reach the API, besides the nodes. Default: anyone."),
  loadBalancer: z
    .strictObject({
      provider: text.optional().describe("Default: amphora if the cloud has it."),
      flavor: ref.optional().describe("An Octavia flavor, by name or id."),
      flavorID: text.optional().describe("Short for `flavor: { id: ... }`."),
      zone: text.optional().describe("An Octavia availability zone."),
    })
    .prefault({})
    .describe("For type loadBalancer."),
  vip: z
    .strictObject({
      holder: z
        .enum(["kube-vip", "keepalived"])
        .default("kube-vip")
        .describe("What moves the address between machines."),
      image: text.optional().describe("Overrides the kube-vip image."),
    })
    .prefault({})
    .describe("For type vip."),
});

export const bastion = z.strictObject({
  image: ref.optional().describe("The bastion's image. Default: the control plane's."),
  flavor: ref.optional().describe("Default: the control plane's."),
  keypair: text.optional().describe("A Nova keypair."),
  sshAuthorizedKeys: list(text).describe("Public keys for the image's default user."),
  allowedCIDRs: guard(z.array(cidr).optional()).describe(
    "Who may reach the bastion. Default: `endpoint.allowedCIDRs`, else anyone.",
  ),
  host: guard(text.optional()).describe("An existing SSH host to use instead of a new server."),
  port: port.default(22).describe("The SSH port."),
  user: text.optional().describe("The user on that host."),
  hostKey: guard(text.optional()).describe("That host's public key, as in known_hosts."),
  privateKeyFile: text.optional().describe("The private key for that host. Default: the SSH agent."),
});

export type Rule = z.output<typeof rule>;
export type Role = z.output<typeof role>;

export function balancerFlavorOf({ loadBalancer: { flavor, flavorID } }: z.output<typeof endpoint>): Ref | undefined {
  return flavor ?? (flavorID ? { id: flavorID } : undefined);
}

/** Whether `endpoint.floatingIP` names an address that the project holds. */
export function isHeldAddress(floatingIP: string | boolean): floatingIP is `${number}.${string}` {
  return typeof floatingIP === "string" && floatingIP !== "auto";
}
