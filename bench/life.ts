// A cluster's whole life at one size. The sandbox runs in this process and Davit in another, so the figures are Davit's own.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeStandInArtifacts } from "../src/sandbox/artifacts.ts";
import { startSandbox } from "../src/sandbox/sandbox.ts";
import { clusterText } from "../test/support/cluster-file.ts";
import { davit } from "./command.ts";

const APPLY = ["apply", "--yes"];
const QUOTAS = { instances: 6000, cores: 24_000, ram: 50_000_000, server_group_members: 6000 };

/** `edit` stays in the pool for the later steps, and `once` does not. */
export const STEPS = {
  create: { command: APPLY },
  plan: { command: ["plan", "--check"] },
  label: { command: APPLY, edit: { labels: { team: "shop" } } },
  "in-place": { command: APPLY, edit: { kubelet: { extraArgs: { v: "2" } } }, once: { maxUnavailable: 20 } },
  roll: { command: APPLY, edit: { flavor: "m1.small" } },
  destroy: { command: ["destroy", "--yes"] },
};

const specOf = (pool) => ({
  kubernetes: { version: "v1.34.3", podCIDRs: ["10.128.0.0/11"] },
  network: { cidrs: ["10.6.0.0/19"] },
  machineDefaults: { image: "ubuntu-24.04", flavor: "m1.medium" },
  controlPlane: { replicas: 3 },
  workers: [{ name: "general", ...pool }],
});

/** It goes on from the cluster that `folder` holds, or else creates one first. With `keep`, it leaves its own there. */
export async function* live({ workers, steps, folder, keep, profile }) {
  const [file, clouds, artifacts, saved] = ["cluster.yaml", "clouds.yaml", "artifacts", "saved.json"].map((name) =>
    join(folder, name),
  );
  const {
    state,
    port,
    pool = { replicas: workers },
  } = existsSync(saved) ? JSON.parse(readFileSync(saved, "utf8")) : {};
  const sandbox = await startSandbox({ state, port, quotas: QUOTAS });
  try {
    mkdirSync(folder, { recursive: true });
    writeFileSync(clouds, sandbox.cloudsYaml);
    await writeStandInArtifacts(artifacts);
    const env = { HOME: folder, OS_CLIENT_CONFIG_FILE: clouds, OS_CLOUD: "sandbox", DAVIT_ARTIFACTS: artifacts };
    for (const step of new Set([...(state?.servers.length ? [] : ["create"]), ...steps])) {
      const { command, edit, once } = STEPS[step];
      writeFileSync(file, clusterText("bench", specOf({ ...Object.assign(pool, edit), ...once })));
      const flags = profile
        ? ["--cpu-prof", "--cpu-prof-dir", profile, "--cpu-prof-name", `${workers}-${step}.cpuprofile`]
        : [];
      const { result, ...costs } = await davit([...command, file], env, undefined, flags);
      const requests = sandbox.requests.splice(0);
      if (step !== "plan" && result.changes.length < workers) throw new Error(`The step ${step} left workers out.`);
      const ofCloud = requests.filter(({ service }) => service !== "kubernetes").length;
      const read = requests.reduce((sum, { bytes }) => sum + bytes, 0) / 1e6;
      if (keep)
        writeFileSync(saved, JSON.stringify({ state: sandbox.state, port: Number(new URL(sandbox.url).port), pool }));
      yield { workers, step, ...costs, read, ofCloud, ofKubernetes: requests.length - ofCloud };
    }
  } finally {
    await sandbox.close();
  }
}
