import { error, failure } from "../base/problems.ts";
import { compare, type State } from "../engine/kind.ts";
import { OpenStackError } from "../openstack/errors.ts";
import type { LoadBalancer } from "../openstack/octavia.ts";
import type { Query } from "../openstack/service.ts";
import {
  isOVN,
  type ListenerSpec,
  listenerRepairs,
  type Parts,
  readParts,
  type Write,
  wholeListener,
} from "./listener.ts";
import { marker, roleOf } from "./marker.ts";
import { collectionOf } from "./project.ts";
import type { Cloud, CloudKind, Scope } from "./scope.ts";

interface Spec extends ListenerSpec {
  vipPortID: string;
  flavorID?: string;
  zone?: string;
  tags: readonly string[];
}

export type Balancer = LoadBalancer & { parts?: Parts };

export const balancers = collectionOf("loadBalancers", listBalancers);

/** The balancer with its listener, pool, monitor and members: they are made in one call and change one at a time. */
export const loadBalancer: CloudKind<Spec, Balancer> = {
  name: "loadBalancer",
  holdsData: true,
  deletesAsync: true,
  list: (cache, read) => balancers.listOwned(cache, read, ["endpoint"]),
  key: roleOf,
  inspect: async ({ context: { os, apiPorts } }, live) => ({
    ...live,
    parts: await readParts(os.octavia, live, apiPorts),
  }),
  state: balancerState,
  diff: (spec, live) => [
    // OVN's balancer is where its port comes from.
    ...(isOVN(spec.provider) ? [] : compare("port", live.vip_port_id, spec.vipPortID, true)),
    ...listenerRepairs(spec, live).flatMap((repair) => repair.differences),
  ],
  async create(cache, spec) {
    const { os, id } = cache.context;
    // Under OVN it came with its port, and the rest follows as an update.
    const empty = (await cache.current(loadBalancer)).find((each) => each.vip_port_id === spec.vipPortID);
    if (empty) return empty;
    return os.octavia.loadBalancers.create({
      name: spec.name,
      description: marker(id, "endpoint"),
      // On a port of our own the address outlives the balancer, and machines need not wait for it.
      vip_port_id: spec.vipPortID,
      vip_subnet_id: spec.subnetID,
      provider: spec.provider || undefined,
      flavor_id: spec.flavorID,
      availability_zone: spec.zone,
      tags: spec.tags.length > 0 ? spec.tags : undefined,
      listeners: [wholeListener(spec)],
    });
  },
  async update(cache, spec, old) {
    let live: Balancer = { ...old, parts: undefined };
    const write: Write = async (send) => {
      live = await cache.ready(loadBalancer, live);
      const made = await send(cache.context.os.octavia);
      live = { ...live, provisioning_status: "PENDING_UPDATE" };
      cache.wrote(loadBalancer, live);
      return made;
    };
    for (const repair of listenerRepairs(spec, old)) await repair.run(write);
    return live;
  },
  delete: (cache, live) => deleteBalancer(cache, loadBalancer, live),
};

/** A project without Octavia, or without the role for it, has no balancers. */
export async function listBalancers(
  { os, hasBalancer }: Pick<Scope, "os" | "hasBalancer">,
  query: Query,
): Promise<LoadBalancer[]> {
  if (!os.has("load-balancer")) return [];
  const found = await os.octavia.loadBalancers.list(query).catch((cause) => {
    if (!(cause instanceof OpenStackError) || cause.status !== 403) throw cause;
    if (!hasBalancer) return [];
    throw failure("role-missing", `Octavia does not let ${os.user.name} see the cluster's load balancer.`, {
      hint: "Ask for the role load-balancer_member.",
      cause,
    });
  });
  return found.filter((each) => each.provisioning_status !== "DELETED");
}

export function balancerState({ name, provisioning_status: status }: LoadBalancer): State {
  if (status !== "ERROR") return status === "ACTIVE" ? "ready" : { waiting: status };
  return {
    failed: error("load-balancer-failed", `The load balancer ${name} is in ERROR.`, {
      hint: "The next apply creates a new one at the same address. If that fails too, ask the cloud's operator.",
    }),
  };
}

/** Octavia takes a delete only while nothing else is pending. */
export async function deleteBalancer(
  cache: Cloud,
  kind: CloudKind<unknown, LoadBalancer>,
  live: LoadBalancer,
): Promise<void> {
  const known = (await cache.current(kind)).find((each) => each.id === live.id);
  if (!known || !(await cache.rested(kind, known))) return;
  await cache.context.os.octavia.loadBalancers.delete(live.id, { cascade: true }).catch(async (thrown) => {
    await cache.poll(kind);
    throw thrown;
  });
}
