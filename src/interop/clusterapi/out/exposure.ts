// The provider's own security group rules cannot be narrowed: the API's port and a bastion's are open to everyone, and
// NodePorts to the subnets. An export fails where the file allows less.

import { contains, familyOf } from "../../../base/addresses.ts";
import { error, type FieldPath, fieldName, type Problem, warning } from "../../../base/problems.ts";
import { bastionCallers } from "../../../blueprint/firewall.ts";
import type { Topology } from "../../../cluster/results.ts";
import { isOVN } from "../../../resources/listener.ts";
import type { Spec } from "../../../spec/cluster.ts";
import { hasWorkers } from "../../../spec/pools.ts";
import { isPrivate } from "./endpoint.ts";

const ANYWHERE = "0.0.0.0/0";
const OPERATOR = "or keep the cluster with Davit, as `export flux --target operator` does";

const restricts = (ranges: string[] | undefined): boolean => ranges !== undefined && !ranges.includes(ANYWHERE);

/** Whether it hangs on the cloud's providers if the API stays closed. */
export function needsProvider({ endpoint }: Spec): boolean {
  return endpoint.type === "loadBalancer" && restricts(endpoint.allowedCIDRs) && !endpoint.loadBalancer.provider;
}

export function checkExportExposure(spec: Spec, prerequisites?: Topology): Problem[] {
  return [api(spec), bastion(spec), nodePorts(spec, prerequisites)].filter((each) => each !== undefined);
}

/** Controllers must reach the new cluster's API. Davit cannot tell where they run. */
export function checkManagementReach(spec: Spec, { throughBastion = false } = {}): Problem[] {
  const { allowedCIDRs, type } = spec.endpoint;
  const caution = (field: string, message: string, hint: string): Problem[] => [
    warning("management-may-not-reach", message, { hint, path: ["spec", "endpoint", field] }),
  ];
  if (throughBastion && spec.bastion) return [];
  if (type !== "external" && isPrivate(spec)) {
    const hint =
      "Run the management cluster on a network that is routed to this cluster's, and list that network in any allowedCIDRs.";
    return caution("floatingIP", "The endpoint has no floating IP, and the management cluster must reach it.", hint);
  }
  const message = "The cluster comes up only if spec.endpoint.allowedCIDRs admits the management cluster.";
  return restricts(allowedCIDRs)
    ? caution("allowedCIDRs", message, "List the address that its pods' traffic comes from, such as its router's.")
    : [];
}

function opens(path: FieldPath, why: string, hint: string): Problem {
  const field = ["spec", ...path];
  return error("export-opens-more", `Cluster API would not enforce ${fieldName(field)}: ${why}.`, {
    hint,
    path: field,
  });
}

function api({ endpoint, network }: Spec): Problem | undefined {
  const { type, allowedCIDRs, loadBalancer } = endpoint;
  if (!restricts(allowedCIDRs)) return undefined;
  const refuse = (why: string, advice: string): Problem =>
    opens(
      ["endpoint", "allowedCIDRs"],
      why,
      `${advice}, remove the list and protect the API by other means, ${OPERATOR}.`,
    );
  if (type !== "loadBalancer" || isOVN(loadBalancer.provider))
    return refuse("only an amphora load balancer enforces it, so the API would be open to everyone", "Use an amphora");
  if (allowedCIDRs?.length === 0) return refuse("Cluster API treats an empty list as open to everyone", "Name a range");
  if (network.existing)
    return refuse(
      "anyone who can reach the existing network can bypass the load balancer",
      "Let the cluster have its own network",
    );
  if (loadBalancer.provider) return undefined;
  return refuse(
    "the load balancer's provider is not known, and under OVN the API is open to everyone",
    "Set endpoint.loadBalancer.provider to amphora if the cloud has it",
  );
}

function bastion(spec: Spec): Problem | undefined {
  if (!spec.bastion || spec.bastion.host || !restricts(bastionCallers(spec))) return undefined;
  const hint = `Use a bastion of your own, with bastion.host, set its list to ${ANYWHERE} to accept that, ${OPERATOR}.`;
  return opens(["bastion", "allowedCIDRs"], "its bastion's SSH port is open to everyone", hint);
}

/** With a cloud controller Davit admits the subnets too, unless other projects share them. The cluster's own hold no one else. */
function nodePorts(spec: Spec, prerequisites?: Topology): Problem | undefined {
  const { existing, nodePortAllowedCIDRs } = spec.network;
  const admitsSubnets = spec.addons.cloudController !== "none" && !prerequisites?.network?.shared;
  if (!existing || admitsSubnets || !hasWorkers(spec)) return undefined;
  const subnets = prerequisites?.network?.subnets.map(({ cidr }) => cidr).filter((cidr) => familyOf(cidr) === 4);
  const isAllowed = (subnet: string): boolean => nodePortAllowedCIDRs.some((range) => includes(range, subnet));
  if ((subnets ?? [ANYWHERE]).every(isAllowed)) return undefined;
  const hint = `Use a cloud controller on a network that is not shared, or list the subnets there and run \`davit apply --until prerequisites\`, ${OPERATOR}.`;
  return opens(["network", "nodePortAllowedCIDRs"], "NodePorts are open to all of the existing network", hint);
}

function includes(range: string, other: string): boolean {
  const [start = "", prefix] = other.split("/");
  return contains(range, start) && Number(range.split("/")[1]) <= Number(prefix);
}
