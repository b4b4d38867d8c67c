// Makes the same changes to a cluster of 1 + 1 real nodes in place, and to another by replacement. It runs inside a
// lab that has nodes.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { clusterText, merge } from "../test/support/cluster-file.ts";
import { EARLIER_PATCH, servePatch } from "../test/support/packages.ts";
import { davit } from "./command.ts";
import { printTable } from "./figures.ts";

if (!process.env.LAB_KUBERNETES) throw new Error("This needs the lab: use npm run bench:in-place.");
const { values } = parseArgs({ options: { only: { type: "string" } } });

/** The patch comes last, so that no earlier replacement spends time on packages. */
const CHANGES = {
  "An API-server flag": { kubernetes: { apiServer: { extraArgs: { "event-ttl": "2h" } } } },
  "A kubelet setting": { machineDefaults: { kubelet: { config: { maxPods: 50 } } } },
  "A patch upgrade": { kubernetes: { version: `v${process.env.LAB_KUBERNETES}` } },
};
const ROTATION = "A rotation, against a roll of all machines";

const folder = mkdtempSync(join(tmpdir(), "davit-bench-"));
const file = join(folder, "cluster.yaml");
const env = { ...process.env, DAVIT_STATE: join(folder, "state") };
const patch = servePatch(folder);

async function measure(replacing) {
  let spec = {
    kubernetes: { version: `v${EARLIER_PATCH}` },
    machineDefaults: { ...patch.machineDefaults, flavor: "m1.medium", ...(replacing && { update: "replace" }) },
    workers: [{ name: "general" }],
    addons: { cni: "none", cloudController: "none", manifests: [resolve("lab/node/cni.yaml")] },
  };
  const seconds = {};
  async function time(title, args, change = {}) {
    spec = merge(spec, change);
    writeFileSync(file, clusterText("timed", spec));
    const ended = await davit([...args, "--yes"], env);
    seconds[title] = ended.seconds;
    const spans = ended.result.timeline.map(({ title, start, end }) => `  ${title}: ${(end - start) / 1000}\n`);
    process.stderr.write(`${title}: ${ended.seconds.toFixed(1)} s\n${title === "Create" ? "" : spans.join("")}`);
  }
  try {
    await time("Create", ["apply", file]);
    // The lab is still busy with the machines' first boot.
    await setTimeout(20_000);
    for (const [title, change] of Object.entries(CHANGES)) await time(title, ["apply", file], change);
    // The kubelet's setting has replaced every machine.
    if (replacing) seconds[ROTATION] = seconds["A kubelet setting"];
    else await time(ROTATION, ["rotate", "timed"]);
    return seconds;
  } finally {
    await davit(["destroy", "timed", "--yes"], env);
  }
}

try {
  const inPlace = values.only === "replace" ? {} : await measure(false);
  const replaced = values.only === "in-place" ? {} : await measure(true);
  printTable(
    [...Object.keys(CHANGES), ROTATION].map((Change) => ({
      Change,
      "In place, s": inPlace[Change]?.toFixed(0),
      "By replacement, s": replaced[Change]?.toFixed(0),
      Ratio: (inPlace[Change] / replaced[Change]).toFixed(2),
    })),
  );
} finally {
  patch.close();
  rmSync(folder, { recursive: true, force: true });
}
