import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { apply } from "../../src/lifecycle/apply.ts";
import { destroy } from "../../src/lifecycle/destroy.ts";
import { plan } from "../../src/lifecycle/plan.ts";
import { status } from "../../src/lifecycle/status.ts";
import { cloudConfigFromText } from "../../src/openstack/config.ts";
import { connect } from "../../src/openstack/connect.ts";
import { writeStandInArtifacts } from "../../src/sandbox/artifacts.ts";
import { startSandbox } from "../../src/sandbox/sandbox.ts";
import "./cheap-keys.ts";
import { virtualClock } from "./clock.ts";
import { clusterSource, merge, summary } from "./cluster-file.ts";
import { signIn } from "./sandbox-http.ts";

const SMALL = {
  kubernetes: { version: "v1.34.3" },
  machineDefaults: { image: "ubuntu-24.04", flavor: "m1.medium" },
  workers: [{ name: "general", replicas: 2 }],
};

export const HA = { controlPlane: { replicas: 3 } };

/** A sandbox, a store and a virtual clock. The caller closes it. */
export async function openHarness({ spec: usual = {}, clock = virtualClock(), ...settings } = {}) {
  const sandbox = await startSandbox({ ...settings, clock });
  const folder = mkdtempSync(join(tmpdir(), "davit-harness-"));
  const artifacts = join(folder, "artifacts");
  await writeStandInArtifacts(artifacts);
  const cloud = (entry) => cloudConfigFromText({ cloudsYaml: sandbox.cloudsYaml, cloud: entry });
  const env = { XDG_CACHE_HOME: join(folder, "cache") };
  const options = { cloud: await cloud("sandbox"), state: join(folder, "state"), env, clock, artifacts };

  // Where the cloud has no application credentials, the file has to ask for the user's login.
  const login = { addons: { cloudConfig: { credential: { useLogin: true } } } };
  const small = sandbox.profile.applicationCredentials ? SMALL : merge(SMALL, login);
  /** `changes` go over a small cluster named dev. */
  const file = ({ name = "dev", ...changes } = {}) => clusterSource(name, merge(merge(small, usual), changes), folder);
  const call = (work) => (changes, more) => work(file(changes), { ...options, ...more });
  const writes = () => sandbox.requests.filter(({ write }) => write);

  return {
    sandbox,
    clock,
    folder,
    options,
    cloud,
    file,
    writes,
    plan: call(plan),
    apply: call(apply),
    status: call(status),
    destroy: call(destroy),
    before: sandbox.inventory(),
    /** Bare HTTP, to do what people do by hand. */
    byHand: (entry) => signIn(sandbox, entry),
    /** The same through a client. */
    async client() {
      const os = await connect(options.cloud, { clock });
      onTestFinished(() => os.close());
      return os;
    },
    server: (name) => sandbox.state.servers.find((each) => each.name === name),
    serverNames: () => sandbox.state.servers.map(({ name }) => name).sort(),

    /** The cluster is as the file says: another apply has nothing to do, and writes nothing. */
    async expectSettled(changes, more) {
      sandbox.requests.length = 0;
      expect(summary(await call(apply)(changes, more))).toEqual([]);
      expect(writes()).toEqual([]);
    },

    /** Runs a call, and cuts it off for good at its nth write, or the first that fits, as SIGKILL would. False if it ended before. */
    async kill(nth, phase, start) {
      const interrupt = new AbortController();
      let count = 0;
      const isNth = typeof nth === "function" ? nth : () => ++count === nth;
      let victim: unknown;
      const fault = sandbox.faults.intercept((request, now) => {
        if (now === "before" && request.write && !victim && isNth(request)) victim = request;
        if (request === victim && now === phase) interrupt.abort(new Error("killed"));
        return interrupt.signal.aborted ? "drop" : undefined;
      });
      // A dead process retries nothing, so its clock stops.
      const stopping = { now: clock.now, sleep: (time) => clock.sleep(time, interrupt.signal) };
      await start({ signal: interrupt.signal, clock: stopping }).catch((thrown) => {
        if (!interrupt.signal.aborted) throw thrown;
      });
      fault.remove();
      return interrupt.signal.aborted;
    },

    async close() {
      await sandbox.close();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** A harness for one test. */
export async function harness(settings) {
  const opened = await openHarness(settings);
  onTestFinished(() => opened.close());
  return opened;
}
