// Random lives of a cluster, as plain data. In each choice the plainest value comes first, so a failure shrinks to it.
import fc from "fast-check";

const service = fc.constantFrom("network", "compute", "load-balancer", "kubernetes", "identity", "volume", "image");
const kindOf = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), ...fields }, { noNullPrototype: true });
const where = { nth: fc.integer({ min: 1, max: 30 }), write: fc.boolean(), times: fc.integer({ min: 1, max: 3 }) };

const fault = fc.oneof(
  kindOf("loseRequest", where),
  kindOf("loseReply", where),
  kindOf("conflict", { nth: where.nth }),
  kindOf("error", { ...where, status: fc.constantFrom(429, 500, 503, 504), html: fc.boolean(), after: fc.boolean() }),
  kindOf("outage", { service, nth: where.nth, minutes: fc.constantFrom(1, 5) }),
  kindOf("staleList", { nth: where.nth, times: where.times }),
  kindOf("expireTokens", { nth: where.nth }),
  kindOf("failServer", { name: fc.constantFrom("general", "control-plane"), detachPorts: fc.boolean() }),
  kindOf("failBalancer"),
  kindOf("quotaTaken", { quota: fc.constantFrom("instances", "port", "floatingip"), late: fc.boolean() }),
);

const deed = fc.oneof(
  kindOf("apply"),
  kindOf("scale", { workers: fc.integer({ min: 0, max: 2 }) }),
  kindOf("scaleControlPlane", { replicas: fc.constantFrom(1, 3) }),
  kindOf("resize"),
  kindOf("upgrade"),
  kindOf("retag"),
  kindOf("reconfigure"),
  kindOf("readdress"),
  kindOf("repair", { harm: fc.constantFrom("delete", "stop") }),
  kindOf("destroy"),
  kindOf("twoEdits", { beside: fc.constantFrom("scaleControlPlane", "upgrade", "resize"), replicas: fc.constant(3) }),
  kindOf("mistype", { component: fc.constantFrom("apiServer", "etcd", "scheduler") }),
  kindOf("staleStore"),
  kindOf("emptyInput"),
  kindOf("yearPasses"),
  kindOf("rotate", { later: fc.integer({ min: 0, max: 40 }) }),
  kindOf("autoscale", {
    acts: fc.array(fc.constantFrom("grow", "shrink", "lose"), { minLength: 1, maxLength: 3 }),
    thenApply: fc.boolean(),
  }),
);

const trouble = {
  faults: fc.array(fault, { maxLength: 3 }),
  kill: fc.option(kindOf("kill", { nth: where.nth, phase: fc.constantFrom("before", "after") }), { freq: 2 }),
  /** A second writer starts at this write of the first, with the same store or another. It takes the place of both. */
  rival: fc.oneof(
    { arbitrary: fc.constant(null), weight: 5 },
    kindOf("rival", { nth: fc.integer({ min: 1, max: 6 }), ownStore: fc.boolean() }),
  ),
  /** Whether the next deed follows at once, on whatever this one has left. */
  unfinished: fc.boolean(),
  daysAfter: fc.constantFrom(0, 0, 3),
};

export const life = fc.record(
  {
    cloud: fc.constantFrom("default", "ovn", "old"),
    endpoint: fc.constantFrom("loadBalancer", "vip"),
    controlPlane: fc.constantFrom(1, 3),
    /** A network, a reserved port and a floating IP that the user brings. */
    brought: fc.constantFrom(false, false, true),
    volumes: fc.boolean(),
    softDelete: fc.boolean(),
    chance: fc.noShrink(fc.nat()),
    create: fc.record(trouble, { noNullPrototype: true }),
    later: fc.array(fc.record({ deed, ...trouble }, { noNullPrototype: true }), { maxLength: 3 }),
  },
  { noNullPrototype: true },
);
