// The autoscaler's provider, as its pod runs it, against the sandbox in real time. grpcurl plays the autoscaler.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parse, stringify } from "yaml";
import { MINUTE, SECOND, systemClock } from "../src/base/clock.ts";
import { apply } from "../src/lifecycle/apply.ts";
import { kubeconfig } from "../src/lifecycle/kubeconfig.ts";
import { cloudConfigFromText } from "../src/openstack/config.ts";
import { writeStandInArtifacts } from "../src/sandbox/artifacts.ts";
import { REALISTIC_DELAYS } from "../src/sandbox/profiles.ts";
import { startSandbox } from "../src/sandbox/sandbox.ts";
import { filesOf } from "../test/support/autoscaler.ts";
import { clusterSource } from "../test/support/cluster-file.ts";
import { startProviderProcess } from "../test/support/provider-process.ts";
import { printTable } from "./figures.ts";

const id = "general/m1.medium";
const SPEC = {
  kubernetes: { version: "v1.34.3", podCIDRs: ["10.128.0.0/14"] },
  network: { cidrs: ["10.6.0.0/22"] },
  machineDefaults: { image: "ubuntu-24.04", flavor: "m1.medium" },
  workers: [{ name: "general", autoscaling: { min: 0, max: 500 } }],
};

async function measure(folder) {
  const sandbox = await startSandbox({ clock: systemClock });
  const cloud = await cloudConfigFromText({ cloudsYaml: sandbox.cloudsYaml, cloud: "sandbox" });
  const options = { cloud, state: join(folder, "state"), artifacts: join(folder, "artifacts") };
  await writeStandInArtifacts(options.artifacts);
  await apply(clusterSource("bench", SPEC), options);
  const cluster = sandbox.kubernetes.cluster("bench");
  const objects = [...cluster.objects("Secret"), ...cluster.objects("Deployment")];
  const access = parse(String(filesOf(objects, "provider").kubeconfig));
  access.clusters = parse((await kubeconfig("bench", options)).kubeconfig.reveal()).clusters;
  const provider = await startProviderProcess(objects, folder, stringify(access));
  const requests = () => sandbox.requests.filter(({ service }) => service !== "kubernetes");
  const peak = () =>
    (Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${provider.pid}/status`, "utf8"))[1]) * 1024) / 1e6;

  async function grow(delta) {
    const { size } = await provider.call("NodeGroupTargetSize", { id });
    sandbox.requests.length = 0;
    const start = Date.now();
    await provider.call("NodeGroupIncreaseSize", { id, delta });
    while (sandbox.kubernetes.cluster("bench").nodes.filter(({ ready }) => ready).length <= size + delta)
      await setTimeout(2 * SECOND);
    // Until it has seen them too.
    await setTimeout(20 * SECOND);
    const creates = requests().filter(({ method, path }) => method === "POST" && path.endsWith("/servers"));
    return {
      Workers: `${size} to ${size + delta}`,
      "Call to first create, s": ((creates[0].at - start) / SECOND).toFixed(2),
      "To last create, s": ((creates.at(-1).at - start) / SECOND).toFixed(2),
      Requests: requests().length,
      "Peak, MB": peak().toFixed(0),
    };
  }

  try {
    Object.assign(sandbox.delays, REALISTIC_DELAYS);
    const rows = [await grow(1), await grow(50), await grow(399), await grow(50)];
    printTable(rows);
    await setTimeout(2 * MINUTE);
    sandbox.requests.length = 0;
    for (let loop = 0; loop < 18; loop++) {
      for (const call of ["Refresh", "NodeGroups"]) await provider.call(call);
      await provider.call("NodeGroupNodes", { id });
      await setTimeout(10 * SECOND);
    }
    printTable([{ "Requests in three idle minutes": requests().length, "Peak, MB": peak().toFixed(0) }]);
  } finally {
    await provider.stop();
    await sandbox.close();
  }
}

const folder = mkdtempSync(join(tmpdir(), "davit-bench-"));
await measure(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
