// Lives that the simulation has found, kept as they are since a seed's lives change with lives.ts.
export const calm = { faults: [], kill: null, rival: null, unfinished: false, daysAfter: 0 };
export const plain = {
  cloud: "default",
  endpoint: "loadBalancer",
  controlPlane: 3,
  volumes: false,
  softDelete: false,
  chance: 1,
  create: calm,
  later: [],
};

/** So that each of them is lived in every run, whatever the seed draws. */
export const EVERY_SLIP = [
  { kind: "twoEdits", beside: "scaleControlPlane", replicas: 3 },
  { kind: "twoEdits", beside: "upgrade" },
  { kind: "mistype", component: "apiServer" },
  { kind: "reconfigure" },
  { kind: "readdress" },
  { kind: "staleStore" },
  { kind: "emptyInput" },
  { kind: "yearPasses" },
  { kind: "rotate", later: 0 },
  { kind: "autoscale", acts: ["grow", "lose", "shrink"], thenApply: true },
];

export const FINDINGS = [
  {
    what: "a create is killed before its first write, and destroy makes an anchor only to hold the lease",
    life: {
      ...plain,
      controlPlane: 1,
      chance: 2147483632,
      create: { ...calm, kill: { nth: 1, phase: "before" }, unfinished: true },
    },
  },
  ...["delete", "stop"].map((harm) => ({
    what: `the only worker comes back after a ${harm}, and takes over a pod of CoreDNS`,
    life: { ...plain, controlPlane: 1, chance: 25, later: [{ ...calm, deed: { kind: "repair", harm } }] },
  })),
  {
    what: "a worker joins a rotation that was killed while three machines took the new keys",
    life: { ...plain, later: [{ ...calm, deed: { kind: "rotate", later: 0 }, kill: { nth: 30, phase: "after" } }] },
  },
  {
    what: "a soft-deleted server leaves the listing before one in ERROR",
    life: {
      ...plain,
      controlPlane: 1,
      softDelete: true,
      chance: 25,
      create: { ...calm, faults: [{ kind: "failServer", name: "general", detachPorts: false }], unfinished: true },
    },
  },
  {
    what: "a machine stays stopped for days",
    life: {
      ...plain,
      later: [{ ...calm, deed: { kind: "repair", harm: "stop" }, kill: { nth: 1, phase: "before" }, daysAfter: 3 }],
    },
  },
  {
    what: "a second writer comes after a kill between the claim and the lease",
    life: {
      ...plain,
      controlPlane: 1,
      create: { ...calm, kill: { nth: 3, phase: "before" }, unfinished: true },
      later: [{ ...calm, deed: { kind: "apply" }, rival: { nth: 1, ownStore: false } }],
    },
  },
  {
    what: "the control plane shrinks after its balancer failed in the first boot",
    life: {
      ...plain,
      chance: 23,
      create: { ...calm, faults: [{ kind: "failBalancer" }], unfinished: true },
      later: [{ ...calm, deed: { kind: "scaleControlPlane", replicas: 1 } }],
    },
  },
  {
    what: "the control plane shrinks while its first servers are being built",
    life: {
      ...plain,
      chance: 1591239519,
      create: { ...calm, faults: [{ kind: "quotaTaken", quota: "instances", late: false }], unfinished: true },
      later: [
        { ...calm, deed: { kind: "retag" }, kill: { nth: 28, phase: "before" }, unfinished: true },
        { ...calm, deed: { kind: "scaleControlPlane", replicas: 1 } },
      ],
    },
  },
];
