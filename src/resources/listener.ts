// The inside of the API's load balancer.
import { HOUR } from "../base/clock.ts";
import { compare, type Difference } from "../engine/kind.ts";
import type { Listener, LoadBalancer, Octavia } from "../openstack/octavia.ts";

export interface ListenerSpec {
  name: string;
  provider: string;
  port: number;
  subnetID: string;
  /** None: anyone. */
  allowedCIDRs: string[];
  members: { name: string; address: string }[];
}

export interface Parts {
  listener?: Listener;
  pool?: { id: string; hasMonitor: boolean; members: { address: string; port: number; status: string }[] };
}

/** Makes one write, once the balancer has ended the one before. */
export type Write = <Made>(send: (octavia: Octavia) => Promise<Made>) => Promise<Made>;

interface Repair {
  differences: Difference[];
  run(write: Write): Promise<unknown>;
}

/** Octavia's default of 50 seconds would cut quiet watches and `kubectl exec`. */
const IDLE_TIMEOUT = 4 * HOUR;

/** OVN balances in the network itself: it knows no timeouts, no source ranges and no HTTP. */
export function isOVN(provider: string | undefined): boolean {
  return provider === "ovn";
}

function settings({ provider, allowedCIDRs }: ListenerSpec): object {
  if (isOVN(provider)) return {};
  return {
    timeout_client_data: IDLE_TIMEOUT,
    timeout_member_data: IDLE_TIMEOUT,
    timeout_member_connect: 2000,
    ...(allowedCIDRs.length > 0 && { allowed_cidrs: allowedCIDRs }),
  };
}

/** An API server accepts connections long before it is ready, and after it has lost its etcd. */
function monitorBody({ name, provider }: ListenerSpec): object {
  const check = isOVN(provider)
    ? { type: "TCP" }
    : { type: "HTTPS", http_method: "GET", url_path: "/readyz", expected_codes: "200" };
  return { name, ...check, delay: 3, timeout: 3, max_retries: 1, max_retries_down: 2 };
}

function memberBodies({ members, port, subnetID }: ListenerSpec): object[] {
  return members.map((member) => ({ ...member, protocol_port: port, subnet_id: subnetID }));
}

function poolBody({ name, provider }: ListenerSpec): object {
  return { name, protocol: "TCP", lb_algorithm: isOVN(provider) ? "SOURCE_IP_PORT" : "ROUND_ROBIN" };
}

function listenerBody(spec: ListenerSpec): object {
  return { name: spec.name, protocol: "TCP", protocol_port: spec.port, ...settings(spec) };
}

/** Only a new balancer takes its parts nested like this. On one that exists, each is a call of its own. */
export function wholeListener(spec: ListenerSpec): object {
  const default_pool = { ...poolBody(spec), healthmonitor: monitorBody(spec), members: memberBodies(spec) };
  return { ...listenerBody(spec), default_pool };
}

async function addListener(write: Write, spec: ListenerSpec, loadbalancer_id: string): Promise<void> {
  const listener = await write((octavia) => octavia.listeners.create({ ...listenerBody(spec), loadbalancer_id }));
  await addPool(write, spec, listener.id);
}

async function addPool(write: Write, spec: ListenerSpec, listener_id: string): Promise<void> {
  const { id } = await write((octavia) => octavia.pools.create({ ...poolBody(spec), listener_id }));
  for (const repair of poolRepairs(spec, { id, hasMonitor: false, members: [] })) await repair.run(write);
}

/** People add listeners of their own. Without a file to give the API's port, ours is told by its name, or else came first. */
function findOwn(listeners: Listener[], balancer: LoadBalancer, ports: number[]): Listener | undefined {
  if (ports.length > 0) return ports.flatMap((port) => listeners.filter((each) => each.protocol_port === port))[0];
  const [oldest] = listeners.toSorted((a, b) => Date.parse(a.created_at ?? "") - Date.parse(b.created_at ?? ""));
  return listeners.find(({ name }) => name === balancer.name) ?? oldest;
}

export async function readParts(octavia: Octavia, balancer: LoadBalancer, ports: number[] = []): Promise<Parts> {
  const [listeners, tree] = await Promise.all([
    octavia.listeners.list({ loadbalancer_id: balancer.id }),
    octavia.loadBalancers.statuses(balancer.id),
  ]);
  const own = listeners.filter((each) => each.loadbalancers.some(({ id }) => id === balancer.id));
  const listener = findOwn(own, balancer, ports);
  const pool = tree?.listeners.flatMap((each) => each.pools).find((each) => each.id === listener?.default_pool_id);
  const members = (pool?.members ?? [])
    .filter((member) => !["PENDING_DELETE", "DELETED"].includes(member.provisioning_status))
    .map((member) => ({ address: member.address, port: member.protocol_port, status: member.operating_status }));
  return { listener, pool: pool && { id: pool.id, hasMonitor: Boolean(pool.health_monitor?.id), members } };
}

/** The writes that bring the parts in line, in order. */
export function listenerRepairs(spec: ListenerSpec, live: LoadBalancer & { parts?: Parts }): Repair[] {
  const { listener, pool } = live.parts ?? {};
  const missing = (field: string): Difference[] => [{ field, to: spec.name }];
  if (listener?.protocol_port !== spec.port) {
    const differences = [
      ...missing("listener"),
      ...compare("allowedCIDRs", [], isOVN(spec.provider) ? [] : spec.allowedCIDRs),
    ];
    return [{ differences, run: (write) => addListener(write, spec, live.id) }];
  }
  const changes = { allowed_cidrs: null, ...settings(spec) };
  return needed([
    {
      differences: listenerDrift(spec, listener),
      run: (write) => write((octavia) => octavia.listeners.update(listener.id, changes)),
    },
    { differences: pool ? [] : missing("pool"), run: (write) => addPool(write, spec, listener.id) },
    ...(pool ? poolRepairs(spec, pool) : []),
  ]);
}

function needed(repairs: Repair[]): Repair[] {
  return repairs.filter((repair) => repair.differences.length > 0);
}

function listenerDrift(spec: ListenerSpec, listener: Listener): Difference[] {
  if (isOVN(spec.provider)) return [];
  return [
    ...compare("allowedCIDRs", listener.allowed_cidrs.toSorted(), spec.allowedCIDRs.toSorted()),
    ...compare(
      "idleTimeout",
      Math.min(listener.timeout_client_data ?? 0, listener.timeout_member_data ?? 0),
      IDLE_TIMEOUT,
    ),
  ];
}

function poolRepairs(spec: ListenerSpec, pool: NonNullable<Parts["pool"]>): Repair[] {
  const present = pool.members.map(({ address, port }) => `${address}:${port}`).sort();
  const wanted = spec.members.map(({ address }) => `${address}:${spec.port}`).sort();
  return needed([
    {
      differences: pool.hasMonitor ? [] : [{ field: "healthMonitor", to: spec.name }],
      run: (write) => write((octavia) => octavia.healthMonitors.create({ ...monitorBody(spec), pool_id: pool.id })),
    },
    // The whole list at once, so a member that has vanished in the meantime is no error.
    {
      differences: compare("members", present, wanted),
      run: (write) => write((octavia) => octavia.setMembers(pool.id, memberBodies(spec))),
    },
  ]);
}
