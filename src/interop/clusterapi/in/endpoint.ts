import { isIP } from "node:net";
import { warning } from "../../../base/problems.ts";
import type { Spec } from "../../../spec/cluster.ts";
import { type Mapping, textAt } from "../../data.ts";
import { countOf } from "./draft.ts";
import type { Carried, Field } from "./field.ts";
import { dropKubeVIP, findKubeVIP } from "./kube-vip.ts";
import { isEnabled } from "./network.ts";
import type { Objects } from "./objects.ts";

export type Holder = Spec["endpoint"]["vip"]["holder"];

interface Endpoint {
  draft: Mapping;
  /** The private address, if the manifests fix it. Davit itself gives it to the control plane's ports. */
  address?: string;
}

export function readEndpoint({ cluster, infrastructure, controlPlane }: Objects, holder?: Holder): Endpoint {
  const spec = infrastructure.at("spec");
  const balancer = spec.at("apiServerLoadBalancer", "apiServer.managedLoadBalancer");
  // The CRD enables a balancer that is mentioned at all.
  const mentioned = [balancer, spec.at("apiServer.managedLoadBalancer")].some(({ value }) => value);
  const published = [cluster, infrastructure].map((object) => object.at("spec.controlPlaneEndpoint"));
  const host = agreed(published.map((each) => each.at("host")));
  const port = agreed([
    spec.at("apiServerPort", "apiServer.port"),
    ...published.map((each) => each.at("port")),
    cluster.at("spec.clusterNetwork.apiServerPort"),
  ]);
  const common = { port: port && countOf(port) };
  const config = controlPlane.object.at("spec.kubeadmConfigSpec");
  const bound = ["initConfiguration", "joinConfiguration.controlPlane"].map((key) =>
    config.at(`${key}.localAPIEndpoint.bindPort`),
  );
  const number = port?.text() ?? "6443";
  for (const field of bound)
    if (field.text() !== number) field.ignore(`The API servers listen on the endpoint's port, ${number}.`, warning);
  const fixed = spec.at("apiServerFixedIP", "apiServer.fixedIP");
  const floatingIP = readFloatingIP(spec);

  if (balancer.at("enabled").flag() ?? mentioned) {
    const named =
      host && (isIP(host.text() ?? "") ? host.ignore("The load balancer's address is the endpoint.") : host);
    const loadBalancer = {
      provider: balancer.at("provider"),
      flavor: balancer.at("flavor"),
      zone: balancer.at("availabilityZone"),
    };
    const allowedCIDRs = balancer.at("allowedCIDRs").isSet ? balancer.at("allowedCIDRs").scalars() : undefined;
    const type = balancer.gives("loadBalancer");
    return { draft: { type, ...common, fixedIP: fixed, floatingIP, host: named, allowedCIDRs, loadBalancer } };
  }

  for (const [key, field] of balancer.entries()) if (key !== "enabled") field.ignore("The load balancer is disabled.");
  const pod = findKubeVIP(config);
  const paired = (each: string): boolean => JSON.stringify(controlPlane.machine.value).includes(`"${each}"`);
  const hostName = host?.text() ?? "";
  const address =
    fixed.gives(fixed.text()) ??
    pod?.file.gives(pod.address) ??
    (isIP(hostName) && paired(hostName) ? host?.gives(hostName) : undefined);
  const otherHost = [address?.value, floatingIP?.value].includes(hostName) ? undefined : host;
  if (otherHost && !address && !pod) {
    floatingIP?.origin.ignore("controlPlaneEndpoint names an endpoint that is not Davit's.");
    if (number !== "6443" && !bound.some(({ isSet }) => isSet)) {
      const message = `Davit's API servers listen on the endpoint's port, ${number}, and not on 6443.`;
      port?.warn("field-ignored", message, "Have your load balancer forward to that port.");
    }
    return { draft: { type: otherHost.gives("external"), ...common, host: otherHost } };
  }

  const replicas = controlPlane.object.at("spec.replicas");
  const isVIP = pod !== undefined || (replicas.count() ?? 1) > 1;
  if (pod) dropKubeVIP(pod, config);
  else if (isVIP) {
    const message = `With no load balancer, ${holder ?? "kube-vip"} moves the API's address between the ${textAt(replicas.value)} control-plane machines.`;
    replicas.warn("vip-assumed", message, "Choose the holder with --vip-holder, or enable the load balancer.");
  }
  const type = (pod?.file ?? balancer).gives(isVIP ? "vip" : "node");
  const vip = isVIP ? { holder } : undefined;
  return { draft: { type, ...common, fixedIP: address, floatingIP, host: otherHost, vip }, address: address?.value };
}

function readFloatingIP(spec: Field): Carried<string | boolean> | undefined {
  const toggle = spec.at("disableAPIServerFloatingIP", "apiServer.enableFloatingIP");
  const address = spec.at("apiServerFloatingIP", "apiServer.floatingIP");
  const enabled = isEnabled(toggle);
  if (enabled === false) address.ignore("The floating IP is turned off.");
  return (enabled !== false && address.gives(address.text())) || toggle.gives(enabled);
}

/** The first of several fields that say the same thing. Controllers write an unset port as 0. */
function agreed(fields: Field[]): Field | undefined {
  const [first, ...others] = fields.filter((field) => (field.text() ?? "0") !== "0");
  for (const other of others) {
    if (other.text() !== first?.text()) other.ignore(`Davit uses ${first?.text()}, from ${first?.path.join(".")}.`);
  }
  return first;
}
