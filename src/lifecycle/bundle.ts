import PQueue from "p-queue";
import { listed } from "../base/listed.ts";
import { type Problem, warning } from "../base/problems.ts";
import { redactor } from "../base/redact.ts";
import { bastionName } from "../blueprint/names.ts";
import { type Context, type Target, withContext } from "../cluster/context.ts";
import { type Existing, identifyExisting, observeExisting } from "../cluster/existing.ts";
import { knownSecrets } from "../cluster/known-secrets.ts";
import { MachineShell } from "../cluster/machine-shell.ts";
import type { Options } from "../cluster/options.ts";
import type { Status } from "../cluster/results.ts";
import type { KubeObject } from "../kubernetes/api.ts";
import { SYSTEM_PODS } from "../kubernetes/pods.ts";
import { reasonOf } from "../net/faults.ts";
import type { Instance } from "../resources/server.ts";
import { status } from "./status.ts";

export interface Bundle {
  status: Status;
  /** Text by path, with secrets taken out. */
  files: Record<string, string>;
  /** What could not be gathered, and why. */
  missing: { path: string; reason: string }[];
  problems: Problem[];
}

/** A file or folder of the bundle, and the way to fill it. An object becomes JSON. */
interface Part {
  path: string;
  gather(): Promise<Record<string, string | object>>;
}

const AT_ONCE = 8;
const JOURNALS = {
  kubelet: "--unit=kubelet",
  containerd: "--unit=containerd",
  davit: "'--unit=davit-*'",
  kernel: "--dmesg",
};

/** All that helps to explain a fault. A part that cannot be read is named, and stops no other. */
export function bundle(target: Target, options: Options = {}): Promise<Bundle> {
  return withContext(target, options, async (context) => {
    const { os, store, signal } = context;
    const identity = await identifyExisting(context);
    const [health, observed] = await Promise.all([
      status(target, { ...options, connection: os, state: store }),
      observeExisting(context, identity, "once"),
    ]);
    const clean = redactor(knownSecrets(os.config, observed.record));
    const asJSON = (value: object): string =>
      `${JSON.stringify(value, (_, each) => (typeof each === "string" ? clean(each) : each), 2)}\n`;

    const report = asJSON(health);
    const files: Bundle["files"] = { "status.json": report };
    const missing: Bundle["missing"] = [];
    const parts = [
      ...kubernetesParts(observed),
      ...observed.cloud.servers.flatMap((each) => machineParts(context, observed, each)),
    ];
    const tasks = parts.map(({ path, gather }) => async (): Promise<void> => {
      signal?.throwIfAborted();
      const found = await gather().catch((thrown) => void missing.push({ path, reason: clean(reasonOf(thrown)) }));
      for (const [name, content] of Object.entries(found ?? {}))
        files[name] = typeof content === "string" ? clean(content) : asJSON(content);
    });
    await new PQueue({ concurrency: AT_ONCE }).addAll(tasks);
    signal?.throwIfAborted();
    missing.sort((a, b) => a.path.localeCompare(b.path));
    return { status: JSON.parse(report), files, missing, problems: missing.length > 0 ? [incomplete(missing)] : [] };
  });
}

function incomplete(missing: Bundle["missing"]): Problem {
  return warning("bundle-incomplete", `The bundle lacks ${listed(missing.map(({ path }) => path))}.`, {
    hint: "Its file missing.txt gives the reasons.",
  });
}

/** Of nodes and pods only the status is taken, since a spec or an annotation may hold anything. */
function kubernetesParts({ api, record }: Existing): Part[] {
  const statusOf = ({ metadata: { name }, status }: KubeObject): object => ({ name, status });
  const eventOf = ({ metadata, ...event }: KubeObject): object => ({ created: metadata.creationTimestamp, ...event });
  const kinds = [
    ["events", "/api/v1/events", eventOf],
    ["nodes", "/api/v1/nodes", statusOf],
    ["kube-system-pods", SYSTEM_PODS, statusOf],
  ] as const;
  return kinds.map(([name, collection, pick]) => {
    const path = `kubernetes/${name}.json`;
    async function gather(): ReturnType<Part["gather"]> {
      if (!record) throw new Error(NO_KEYS);
      if (api.state !== "up") throw new Error(`The API does not answer${"reason" in api ? `: ${api.reason}` : ""}.`);
      return { [path]: (await api.connection.kubernetes.list(collection)).map(pick) };
    }
    return { path, gather };
  });
}

const NO_KEYS = "The cluster's keys are not in this store.";

function machineParts(context: Context, observed: Existing, server: Instance): Part[] {
  // Anyone in the project can edit the name, and it must not lead out of the archive.
  const folder = `machines/${server.name.replace(/[^\w-]/g, "_")}`;
  const console: Part = {
    path: `${folder}/console.log`,
    gather: async () => ({ [console.path]: await context.os.nova.servers.consoleLog(server.id) }),
  };
  async function gather(): ReturnType<Part["gather"]> {
    const { record, source } = observed;
    if (!record || !source) throw new Error(NO_KEYS);
    if (server.status !== "ACTIVE") throw new Error(`Its server is ${server.status}.`);
    const commands = Object.values(JOURNALS).map(
      (filter) => `sudo -n journalctl --no-pager --utc --output=short-iso-precise --lines=2000 ${filter}`,
    );
    const outputs = await new MachineShell(context, () => ({ ...observed, record, source }), server).run(commands);
    return Object.fromEntries(
      Object.keys(JOURNALS).map((name, index) => [`${folder}/journals/${name}.log`, outputs[index] ?? ""]),
    );
  }
  return server.name === bastionName(context.name) ? [console] : [console, { path: `${folder}/journals`, gather }];
}
