import { failure } from "../../../base/problems.ts";
import { balancerFlavorOf } from "../../../spec/network.ts";
import type { Pool } from "../../../spec/pools.ts";
import { type Mapping, textAt } from "../../data.ts";
import { identityName } from "../names.ts";
import { clusterName, type ExportContext, inVersion, numbered, ofPool, parameter } from "./context.ts";
import { poolsAround } from "./endpoint.ts";
import { securityGroups } from "./rules.ts";
import { exportFlavor } from "./server.ts";

/** The OpenStackCluster's spec. */
export function infrastructureSpec(context: ExportContext, controlPlane: Pool): Mapping {
  const { spec, variable, endpoint } = context;
  const { externalNetwork } = spec.network;
  const zones = controlPlane.zones ?? [];
  const offline = externalNetwork === false;
  return {
    identityRef: { name: identityOf(context), cloudName: variable("cloud", context.cloud), region: spec.region },
    ...networkOf(context),
    externalNetwork: externalNetwork ? parameter(context, externalNetwork, "external_network") : undefined,
    ...(offline &&
      inVersion<Mapping>(context, {
        v1beta1: { disableExternalNetwork: true },
        v1beta2: { enableExternalNetwork: false },
      })),
    ...apiServerOf(context),
    controlPlaneEndpoint: endpoint.host && { host: endpoint.host, port: spec.endpoint.port },
    controlPlaneAvailabilityZones: zones.map((zone, index) =>
      variable(numbered(ofPool(controlPlane, "zone"), index), zone),
    ),
    controlPlaneOmitAvailabilityZone: zones.length === 0 || undefined,
    managedSecurityGroups: securityGroups(context),
    bastion: bastionOf(context, controlPlane),
    tags: spec.tags,
  };
}

export function identityOf(context: ExportContext): string {
  return context.spec.credentialsRef?.name ?? identityName(clusterName(context));
}

function networkOf(context: ExportContext): Mapping {
  const { existing, subnets, cidrs = [], dns, mtu } = context.spec.network;
  const { prepared, address, needsAddress } = context.endpoint;
  const made = prepared ? context.prerequisites?.network : undefined;
  if (made)
    return {
      network: { id: made.id },
      subnets: made.subnets.map(({ id }) => ({ id: id ?? undefined })).filter(({ id }) => id),
    };
  if (existing)
    return { network: parameter(context, existing), subnets: subnets.map((each) => parameter(context, each)) };

  const [cidr = ""] = cidrs;
  const subnet = {
    cidr,
    dnsNameservers: dns.map((server, index) => context.variable(numbered("dns", index), server)),
    allocationPools:
      address && (needsAddress || context.spec.endpoint.type === "node") ? poolsAround(cidr, address) : undefined,
  };
  return {
    managedSubnets: [subnet],
    ...inVersion<Mapping>(context, { v1beta1: { networkMTU: mtu }, v1beta2: { managedNetwork: { mtu } } }),
  };
}

function apiServerOf(context: ExportContext): Mapping {
  const { type, port, allowedCIDRs, loadBalancer } = context.spec.endpoint;
  const { address: fixedIP, floatingIP: wanted } = context.endpoint;
  const { provider, zone: availabilityZone } = loadBalancer;
  const balancer =
    type === "loadBalancer"
      ? { enabled: true, provider, flavor: flavorName(context), availabilityZone, allowedCIDRs }
      : { enabled: false };
  const floatingIP = typeof wanted === "string" ? wanted : undefined;
  const enabled = typeof wanted === "boolean" ? wanted : undefined;
  const ownPort = port === 6443 ? undefined : port;
  return inVersion<Mapping>(context, {
    v1beta1: {
      apiServerLoadBalancer: balancer,
      apiServerPort: ownPort,
      apiServerFixedIP: fixedIP,
      apiServerFloatingIP: floatingIP,
      disableAPIServerFloatingIP: enabled === undefined ? undefined : !enabled,
    },
    v1beta2: {
      apiServer: { managedLoadBalancer: balancer, port: ownPort, fixedIP, floatingIP, enableFloatingIP: enabled },
    },
  });
}

/** The provider knows Octavia's flavors only by name, and would take the default for anything else. */
function flavorName(context: ExportContext): string | undefined {
  const ref = balancerFlavorOf(context.spec.endpoint);
  const name = ref && textAt(parameter(context, ref), "filter", "name");
  if (name !== "") return name;
  throw failure("field-not-exportable", "Cluster API needs the name of the load balancer's flavor.", {
    hint: "Write the name in spec.endpoint.loadBalancer.flavor, or let the export ask the cloud.",
    path: ["spec", "endpoint", "loadBalancer"],
  });
}

function bastionOf(context: ExportContext, controlPlane: Pool): Mapping | undefined {
  const { bastion } = context.spec;
  if (!bastion || bastion.host) return undefined;
  const image = parameter(context, bastion.image ?? controlPlane.image ?? "");
  return {
    enabled: true,
    spec: { ...exportFlavor(context, bastion.flavor ?? controlPlane.flavor ?? ""), image, sshKeyName: bastion.keypair },
  };
}
