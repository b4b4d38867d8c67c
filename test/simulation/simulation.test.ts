import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { MINUTE } from "../../src/base/clock.ts";
import { calm, EVERY_SLIP, FINDINGS, plain } from "./findings.ts";
import { live } from "./live.ts";
import { life } from "./lives.ts";

vi.mock("../../src/openstack/http/transport.ts", async () => (await import("./wire.ts")).cloudTransport);
vi.mock("../../src/kubernetes/transport.ts", async () => (await import("./wire.ts")).kubernetesTransport);
vi.mock("../../src/kubernetes/etcd-gateway.ts", async () => (await import("./wire.ts")).etcdGateway);
vi.mock("../../src/cluster/machine-shell.ts", async () => (await import("./wire.ts")).machineShell);
vi.mock("../../src/bootstrap/keys.ts", async (real) => (await import("./keys.ts")).sharedKeys(await real()));
vi.mock("../../src/bootstrap/certificates.ts", async (real) =>
  (await import("./keys.ts")).sharedCertificates(await real()),
);
// It renders user data only to weigh it, and no life has much.
vi.mock("../../src/preflight/user-data.ts", () => ({ checkUserData: () => [] }));

// `npm run simulate` lives more of them, from a new seed.
const { DAVIT_TEST_LIVES: lives, DAVIT_TEST_SEED: given } = process.env;
const first = Number(given ?? (lives ? Date.now() % 2 ** 30 : 1));
// A failure ends only its own batch, which its seed repeats.
const numRuns = 20;
const seeds = Array.from({ length: Math.ceil(Number(lives ?? numRuns) / numRuns) }, (_, index) => first + index);

test.for(seeds)(
  `${numRuns} random lives under random faults keep every promise (seed %i)`,
  { timeout: 30 * MINUTE },
  (seed) =>
    fc.assert(
      fc.asyncProperty(life, async (each) => void (await live(each))),
      {
        numRuns,
        seed,
        includeErrorInReport: true,
      },
    ),
);

test.for(FINDINGS)("a life that once failed: $what", ({ life }) => live(life));

test.for(EVERY_SLIP)("a slip costs no data and no cluster: %j", (deed) =>
  live({ ...plain, controlPlane: 1, later: [{ ...calm, deed }] }),
);

test.for([false, true])(
  "a second writer does come, and is turned away (with a store of its own: %s)",
  async (ownStore) => {
    const create = { ...calm, rival: { nth: 3, ownStore } };
    expect(await live({ ...plain, controlPlane: 1, brought: true, create })).toEqual(["refused"]);
  },
);
