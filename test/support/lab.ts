// For tests that run inside `lab/lab exec`, where OS_CLOUD and OS_CLIENT_CONFIG_FILE lead to the lab.
import { execFile, spawn } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { apply } from "../../src/lifecycle/apply.ts";
import { destroy } from "../../src/lifecycle/destroy.ts";
import { kubeconfig } from "../../src/lifecycle/kubeconfig.ts";
import { plan } from "../../src/lifecycle/plan.ts";
import { status } from "../../src/lifecycle/status.ts";
import { loadCloudConfig } from "../../src/openstack/config.ts";
import { connect } from "../../src/openstack/connect.ts";
import { clusterSource, clusterText, merge } from "./cluster-file.ts";

if (!process.env.LAB_KUBERNETES) throw new Error("These tests need the lab: use npm run test:lab or test:nodes.");

export const LAB_HOME = process.env.LAB_HOME || "/var/tmp/openstack-lab";
export const LAB = resolve("lab/lab");
/** The command of 0.1.0, from scripts/build-release. */
export const RELEASE = process.env.DAVIT_TEST_RELEASE || join(LAB_HOME, "davit-0.1.0/dist/davit.js");
/** Whether the lab is 2025.1 with OVN, and not Zed with amphorae. */
export const OVN = process.env.LAB_OPENSTACK === "epoxy";

export async function run(program, args, options = {}) {
  const { stdout } = await promisify(execFile)(program, args, { maxBuffer: 2 ** 26, ...options }).catch((thrown) => {
    throw Object.assign(new Error(`${thrown.message}${thrown.stdout}`), { stdout: thrown.stdout });
  });
  return stdout.trim();
}

/** No package has a CNI, so the lab's clusters take its own pod network. */
export const LAB_SPEC = {
  kubernetes: { version: `v${process.env.LAB_KUBERNETES}` },
  machineDefaults: { image: "node-image", flavor: "m1.medium" },
  addons: { cni: "none", cloudController: "none", manifests: [resolve("lab/node/cni.yaml")] },
  health: { joinTimeout: "10m" },
};

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "davit-lab-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const OLDER_MINOR = "1.33.4";

/** The id of an image with the minor version before the lab's own. It is deleted when the test ends. */
export async function olderImage(name) {
  const disk = join(scratchFolder(), "disk");
  writeFileSync(disk, "The lab boots what the property names.");
  const properties = ["--property", `lab_guest=k8s-${OLDER_MINOR}`, "--file", disk];
  const image = await run("/usr/bin/openstack", ["image", "create", name, ...properties, "-f", "value", "-c", "id"]);
  onTestFinished(() => run("/usr/bin/openstack", ["image", "delete", image]), 120_000);
  return image;
}

/** A client of the test's own, to do what people do by hand. */
export async function byHand(cloud = undefined) {
  const os = await connect(await loadCloudConfig({ cloud }));
  onTestFinished(() => os.close());
  return os;
}

export const KUBECTL = join(LAB_HOME, "node/bin", process.env.LAB_KUBERNETES, "kubectl");

export function kubectlWith(file) {
  return (...args) =>
    run(KUBECTL, ["--kubeconfig", file, "--cache-dir", `${file}.cache`, "--request-timeout", "20s", ...args]);
}

/** Says what a run is doing, since these take minutes. */
export function narrate() {
  const start = Date.now();
  return (event) => {
    const text = event.title ?? event.reason;
    if (text && process.env.DAVIT_TEST_VERBOSE)
      process.stderr.write(`${((event.time - start) / 1000).toFixed(1)}s ${text}\n`);
  };
}

/** One cluster in the lab, through the library. It is destroyed when the test ends. */
export function labCluster(name, usual = {}) {
  const folder = scratchFolder();
  const writes = [];
  const onRequest = ({ method, url }) => method !== "GET" && !url.includes("/auth/tokens") && writes.push(url);
  const options = { state: join(folder, "state"), onProgress: narrate(), http: { onRequest } };
  const file = (changes = {}) => clusterSource(name, merge(merge(LAB_SPEC, usual), changes), folder);
  const call = (work) => (changes, more) => work(file(changes), { ...options, ...more });
  onTestFinished(() => destroy(name, { ...options, backup: false }), 10 * 60_000);
  return {
    folder,
    options,
    writes,
    file,
    plan: call(plan),
    apply: call(apply),
    destroy: call(destroy),
    status: call(status),
    async kubectl() {
      const path = join(folder, "kubeconfig");
      writeFileSync(path, (await kubeconfig(name, options)).kubeconfig.reveal());
      return kubectlWith(path);
    },
  };
}

/** Everything that the project holds, as the `openstack` command sees it. One process, since it starts slowly. */
export async function projectListing() {
  const kinds = [
    "server",
    "server group",
    "volume",
    "network",
    "subnet",
    "router",
    "port",
    "floating ip",
    "security group",
    "security group rule",
    "loadbalancer",
    "application credential",
  ];
  const script = kinds.map((kind) => `${kind} list -f value -c ${kind === "loadbalancer" ? "id" : "ID"}`).join("\n");
  const child = promisify(execFile)("/usr/bin/openstack", [], { maxBuffer: 2 ** 26 });
  child.child.stdin.end(`${script}\n`);
  const { stdout, stderr } = await child;
  if (stderr.trim()) throw new Error(stderr);
  return stdout.match(/[0-9a-f-]{32,36}/g).sort();
}

/** The built command, on a cluster file and a store in `folder`. */
export function commandLine(folder) {
  const env = { ...process.env, DAVIT_STATE: join(folder, "state") };
  const argv = (args) => [resolve("dist/davit.js"), ...args];
  return {
    file(name, spec) {
      writeFileSync(join(folder, `${name}.yaml`), clusterText(name, merge(LAB_SPEC, spec)));
      return join(folder, `${name}.yaml`);
    },
    text: (...args) => run(process.execPath, argv(args), { env }),
    json: async (...args) => JSON.parse(await run(process.execPath, argv([...args, "--json"]), { env })),
    start: (...args) => spawn(process.execPath, argv(args), { env, stdio: ["ignore", "ignore", "pipe"] }),
  };
}

/** The writes that Davit has sent to the lab, from its access logs. */
export function writesSeen() {
  const logs = join(LAB_HOME, process.env.LAB_NAME ?? "default", "log/access");
  return readdirSync(logs)
    .flatMap((name) => readFileSync(join(logs, name), "utf8").split("\n"))
    .filter((line) => / (POST|PUT|PATCH|DELETE) (?!\S*\/auth\/tokens).*"davit/.test(line));
}

export const eventually = (ask, minutes = 3) => expect.poll(ask, { timeout: minutes * 60_000, interval: 2000 });
