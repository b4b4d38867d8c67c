import { error } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import type { ResolvedEndpoint } from "../blueprint/resolved.ts";
import type { Port } from "../openstack/neutron.ts";
import { borrowerOf } from "../resources/borrowed.ts";
import { type Address, listFloatingIPs } from "../resources/floating-ip.ts";
import { marker } from "../resources/marker.ts";
import { isHeldAddress } from "../spec/network.ts";
import type { EndpointQuestion } from "./endpoint.ts";
import type { Inquiry } from "./refs.ts";

const path = ["spec", "endpoint", "floatingIP"];

export async function chooseFloating(
  inquiry: Inquiry,
  question: EndpointQuestion,
  port?: Port,
): Promise<ResolvedEndpoint["floating"]> {
  const { id, spec, network, pinned, held } = question;
  const wish = spec.endpoint.floatingIP;
  // With a bastion, a private endpoint is the point.
  const automatic = pinned ? pinned.hasFloatingIP : network.external !== undefined && !spec.bastion;
  if (wish === false || (wish === "auto" && !automatic)) return { type: "none" };

  const [onPort] = port ? await listFloatingIPs(inquiry, { port_id: port.id }) : [];
  const theirs =
    onPort && onPort.description !== marker(id, "endpoint") && borrowerOf(onPort) !== id && !held?.includes(onPort.id);
  if (theirs && (!isHeldAddress(wish) || wish === onPort.name)) return { type: "attached", address: onPort };
  if (theirs) {
    inquiry.problems.push(
      error("floating-ip-in-use", `The reserved port already has the floating IP ${onPort.name}.`, {
        hint: "Name that one, or detach it.",
        path,
      }),
    );
  }
  if (isHeldAddress(wish)) {
    const address = await findHeldAddress(inquiry, question, wish);
    return address ? { type: "borrowed", address } : { type: "none" };
  }
  if (!network.external && network.cidrs.length > 0) {
    const hint = "Set it to false, or use a network that a router joins to an external network.";
    inquiry.problems.push(
      error(
        "external-network-not-routed",
        "A floating IP is wanted, but no external network is routed to the cluster's.",
        {
          hint,
          path,
        },
      ),
    );
  }
  return { type: "own", former: pinned?.floatingIP };
}

async function findHeldAddress(
  inquiry: Inquiry,
  { id, network, held: own }: EndpointQuestion,
  wanted: string,
): Promise<Address | undefined> {
  const { os, problems } = inquiry;
  const held = await listFloatingIPs(inquiry, { project_id: os.project.id });
  const address = held.find(({ name }) => name === wanted);
  if (!address) {
    const hint = didYouMean(
      wanted,
      held.filter((each) => !each.port_id).map(({ name }) => name),
    );
    problems.push(error("floating-ip-not-found", `The project holds no floating IP ${wanted}.`, { hint, path }));
  } else if (borrowerOf(address) !== id && !own?.includes(address.id) && (address.port_id || borrowerOf(address))) {
    const user = address.port_id ? `the port ${address.port_id}` : "another cluster";
    problems.push(
      error("floating-ip-in-use", `The floating IP ${wanted} is in use by ${user}.`, {
        hint: "Free it, or name another.",
        path,
      }),
    );
  } else if (address.floating_network_id !== network.external?.id) {
    const hint = `Set spec.network.externalNetwork to ${address.floating_network_id}, which a router must join to the cluster's network.`;
    problems.push(
      error(
        "external-network-not-routed",
        `The floating IP ${wanted} is on a network that is not routed to the cluster's.`,
        {
          hint,
          path,
        },
      ),
    );
  }
  return address;
}
