// Boots five real nodes with Davit and with the lab's own script, or with the build that --against names, in turns.
// It runs inside a lab that has nodes.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { clusterText } from "../test/support/cluster-file.ts";
import { davit } from "./command.ts";
import { printTable, withSpread } from "./figures.ts";

const { LAB_HOME = "/var/tmp/openstack-lab", LAB_NAME = "default", LAB_KUBERNETES } = process.env;
if (!LAB_KUBERNETES) throw new Error("This needs the lab: use npm run bench:nodes.");
const { values } = parseArgs({ options: { rounds: { type: "string", default: "3" }, against: { type: "string" } } });

const folder = mkdtempSync(join(tmpdir(), "davit-bench-"));
const [file, kubeconfig] = [join(folder, "cluster.yaml"), join(folder, "kubeconfig")];
const env = { ...process.env, DAVIT_STATE: join(folder, "state") };
/** It also empties the access logs. */
const reset = () => execFileSync("lab/lab", ["reset"], { stdio: "ignore" });

/** Both clocks start when Nova gets the first request for a server, so the script's slow client does not count. */
function sinceFirstServer(time) {
  const log = readFileSync(join(LAB_HOME, LAB_NAME, "log/access/nova.log"), "utf8").split("\n");
  const [ended, , , , took] = log.find((line) => / POST \S*\/servers /.test(line)).split(" ");
  return time / 1000 - (Number(ended) - Number(took));
}

async function turnOfScript() {
  const script = spawn("lab/test/cluster", { stdio: ["ignore", "pipe", "inherit"], detached: true });
  const ended = once(script, "close");
  const turn = {};
  for await (const line of createInterface(script.stdout)) {
    if (line.startsWith("not ok")) throw new Error(line);
    if (line.includes("five nodes are Ready")) turn.ready = sinceFirstServer(Date.now());
    if (line.includes("cp3 has joined")) {
      turn.done = sinceFirstServer(Date.now());
      process.kill(-script.pid);
    }
  }
  await ended;
  if (!turn.done) throw new Error("The lab's script ended early.");
  return turn;
}

async function turnOfDavit(build) {
  await davit(["apply", file, "--yes"], env, build);
  const done = sinceFirstServer(Date.now());
  writeFileSync(kubeconfig, execFileSync(process.execPath, [build, "kubeconfig", file], { env }));
  const kubectl = join(LAB_HOME, "node/bin", LAB_KUBERNETES, "kubectl");
  const query = 'jsonpath={..conditions[?(@.type=="Ready")].lastTransitionTime}';
  const times = execFileSync(kubectl, ["--kubeconfig", kubeconfig, "--cache-dir", folder, "get", "nodes", "-o", query]);
  rmSync(env.DAVIT_STATE, { recursive: true });
  // Kubernetes rounds these down to the second.
  return { ready: sinceFirstServer(Math.max(...`${times}`.split(" ").map(Date.parse)) + 1000), done };
}

try {
  writeFileSync(
    file,
    clusterText("bench", {
      kubernetes: { version: `v${LAB_KUBERNETES}` },
      machineDefaults: { image: "node-image", flavor: "m1.medium" },
      controlPlane: { replicas: 3 },
      workers: [{ name: "general", replicas: 2 }],
      addons: { cni: "none", cloudController: "none", manifests: [resolve("lab/node/cni.yaml")] },
    }),
  );
  const { against } = values;
  const other = against ? { [against]: () => turnOfDavit(resolve(against)) } : { "lab/test/cluster": turnOfScript };
  const tools = { Davit: () => turnOfDavit(resolve("dist/davit.js")), ...other };
  const turns = [];
  for (let round = 1; round <= Number(values.rounds); round++) {
    // Neither is always the one that meets a cold lab.
    for (const [tool, turn] of round % 2 ? Object.entries(tools) : Object.entries(tools).reverse()) {
      reset();
      turns.push({ tool, ...(await turn()) });
      process.stderr.write(`Round ${round} of ${values.rounds}: ${JSON.stringify(turns.at(-1))}\n`);
    }
  }
  reset();
  const figure = (name, key) =>
    withSpread(
      turns.filter(({ tool }) => tool === name).map((turn) => turn[key]),
      0,
    );
  printTable(
    Object.keys(tools).map((Tool) => ({
      Tool,
      "To 5 Ready, s": figure(Tool, "ready"),
      "To the end of the last join, s": figure(Tool, "done"),
    })),
  );
} finally {
  rmSync(folder, { recursive: true, force: true });
}
