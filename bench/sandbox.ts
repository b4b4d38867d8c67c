// Davit in the sandbox: against the cloud's own time, and over a whole life at each size.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { apply } from "../src/lifecycle/apply.ts";
import { destroy } from "../src/lifecycle/destroy.ts";
import { cloudConfigFromText } from "../src/openstack/config.ts";
import { REALISTIC_DELAYS } from "../src/sandbox/profiles.ts";
import { startSandbox } from "../src/sandbox/sandbox.ts";
import { longestChain } from "../test/support/chain.ts";
import { clusterSource } from "../test/support/cluster-file.ts";
import { eventClock } from "../test/support/event-clock.ts";
import { printTable } from "./figures.ts";
import { live, STEPS } from "./life.ts";

const MOST_MEGABYTES = 400;

const specOf = (workers) => ({
  kubernetes: { version: "v1.34.3" },
  machineDefaults: { image: "ubuntu-24.04", flavor: "m1.medium" },
  controlPlane: { replicas: 3 },
  workers: [{ name: "general", replicas: workers }],
});

async function againstTheChain(workers, folder) {
  const clock = eventClock();
  const sandbox = await startSandbox({ clock: clock.cloud, delays: REALISTIC_DELAYS });
  const cloud = await cloudConfigFromText({ cloudsYaml: sandbox.cloudsYaml, cloud: "sandbox" });
  const runs = [];
  for (const call of [apply, apply, destroy]) {
    const start = clock.cloud.now();
    await call(clusterSource("bench", specOf(workers)), { ...clock.options, cloud, state: folder, until: "servers" });
    runs.push({ time: clock.cloud.now() - start, requests: sandbox.requests.splice(0).length });
  }
  await sandbox.close();
  return {
    Machines: `3 + ${workers}`,
    "Requests: create, nothing to change, destroy": runs.map(({ requests }) => requests).join(", "),
    "Create, s": (runs[0].time / 1000).toFixed(1),
    "Over the longest chain": (runs[0].time / longestChain(REALISTIC_DELAYS)).toFixed(2),
  };
}

function rowOf({ workers, step, ofCloud, ofKubernetes, seconds, cpu, read, megabytes }) {
  return {
    Workers: workers,
    Step: step,
    "Requests to OpenStack": ofCloud,
    "To Kubernetes": ofKubernetes,
    Seconds: seconds.toFixed(0),
    "CPU, s": cpu.toFixed(1),
    "Read, MB": read.toFixed(2),
    "Peak, MB": megabytes.toFixed(0),
  };
}

/** Ten times the workers may cost twelve times as much. */
function missesOf(run, runs) {
  const { workers, step } = run;
  const smaller = runs.findLast((each) => each.step === step && each.workers < workers);
  const grown = smaller
    ? ["cpu", "read"].filter((cost) => run[cost] / workers > (1.2 * smaller[cost]) / smaller.workers)
    : [];
  return [
    ...grown.map((cost) => `${cost} is ${(run[cost] / smaller[cost]).toFixed(1)} times that of ${smaller.workers}`),
    ...(run.megabytes >= MOST_MEGABYTES ? [`it takes ${run.megabytes.toFixed(0)} MB`] : []),
  ].map((miss) => `${step} of ${workers}: ${miss}`);
}

const { values } = parseArgs({
  options: {
    workers: { type: "string", default: "50,500,5000" },
    steps: { type: "string", default: Object.keys(STEPS).join() },
    keep: { type: "string" },
    profile: { type: "string" },
  },
});
const [sizes, steps] = [values.workers.split(",").map(Number), values.steps.split(",")];
if (!steps.every((step) => step in STEPS)) throw new Error(`--steps takes some of ${Object.keys(STEPS).join()}.`);
if (!sizes.every((size) => Number.isInteger(size) && size > 0))
  throw new Error("--workers takes numbers, such as 50,500.");

const scratch = mkdtempSync(join(tmpdir(), "davit-bench-"));
const runs = [];
try {
  printTable([await againstTheChain(3, scratch), await againstTheChain(30, scratch)]);
  for (const workers of sizes) {
    const folder = resolve(values.keep ?? scratch, String(workers));
    for await (const run of live({ ...values, workers, steps, folder })) {
      process.stderr.write(`${JSON.stringify(rowOf(run))}\n`);
      runs.push(run);
    }
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
printTable(runs.map(rowOf));
const misses = runs.flatMap((run) => missesOf(run, runs));
if (misses.length > 0) throw new Error(`Over the limits:\n${misses.join("\n")}`);
