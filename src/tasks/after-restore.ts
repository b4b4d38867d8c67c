// A snapshot remembers the cloud as it was. These tasks bring it up to today.

import { awaitAddons } from "../addons/await.ts";
import { installAddons } from "../addons/install.ts";
import { prepareOwnAddons } from "../addons/own.ts";
import { planAddons } from "../addons/plan.ts";
import { addonContext } from "../addons/view.ts";
import { type Problem, warning } from "../base/problems.ts";
import { plainChange } from "../cluster/changes.ts";
import type { Check, ClusterReader, Planner, Task } from "../cluster/task.ts";
import type { KubeObject } from "../kubernetes/api.ts";
import { path } from "../openstack/service.ts";
import type { ClusterRecord } from "../store/record.ts";
import { runAddonStep } from "./addon-step.ts";

const BALANCER_ID = "loadbalancer.openstack.org/load-balancer-id";

/** Where workers carry on, getting the API back matters more than the add-ons. */
export function checkOwnAddons(backedUp: ClusterRecord): Check {
  return async ({ record }, read) => (hasMoved(record, backedUp) ? (await read.once(prepare, backedUp)).problems : []);
}

/** Davit's own add-ons hold the cloud's credential and addresses. */
export function updateOwnAddons(backedUp: ClusterRecord): Planner {
  return async (desired, { api, cloud }, read) => {
    if (api.state !== "up") return [];
    const { prepared, problems } = await read.once(prepare, backedUp);
    if (problems[0]) return [{ changes: [], problems: [notRestored(problems[0])], run: async () => {} }];
    const changes = await planAddons(prepared, addonContext(read.context, desired, cloud, api.connection.kubernetes));
    const run = step(read, backedUp, "update the add-ons", installAddons);
    return changes.length > 0 ? [{ changes, mayHealNodes: true, run }] : [];
  };
}

export function awaitOwnAddons(backedUp: ClusterRecord): Planner {
  return async (_desired, _observed, read) => {
    const { problems } = await read.once(prepare, backedUp);
    return problems.length > 0 ? [] : [{ changes: [], run: step(read, backedUp, "await the add-ons", awaitAddons) }];
  };
}

function hasMoved({ id, pinned }: ClusterRecord, backedUp: ClusterRecord): boolean {
  return id !== backedUp.id || pinned.endpointIP !== backedUp.pinned.endpointIP;
}

/**
 * The file's manifests stay as the snapshot has them, and so does the CNI unless the endpoint has moved, so that a
 * restore needs no checkout and no download. Only errors are given as problems.
 */
async function prepare(
  { context: { os, options, env }, observed: { source, record } }: ClusterReader,
  backedUp: ClusterRecord,
): ReturnType<typeof prepareOwnAddons> {
  const inputs = { source, os, options, env, record };
  const { prepared, problems } = await prepareOwnAddons(inputs, hasMoved(record, backedUp));
  return { prepared, problems: problems.filter(({ severity }) => severity === "error") };
}

function step(read: ClusterReader, backedUp: ClusterRecord, title: string, work: typeof installAddons): Task["run"] {
  return async (cluster) => {
    const { prepared } = await read.once(prepare, backedUp);
    return runAddonStep(cluster, title, (addons) => work(prepared, addons));
  };
}

function notRestored({ message }: Problem): Problem {
  return warning(
    "addons-not-restored",
    `The add-ons are still as in the backup, and may hold an old credential. ${message}`,
    {
      hint: "Run `davit apply` with the cluster's file.",
    },
  );
}

/** The cloud controller never makes a new balancer for a Service that names one, even if that is gone. */
export const forgetLostBalancers: Planner = async (_, { api }, { context: { os } }) => {
  if (api.state !== "up" || !os.has("load-balancer")) return [];
  const { kubernetes } = api.connection;
  const lost: KubeObject["metadata"][] = [];
  for (const { metadata } of await kubernetes.list("/api/v1/services")) {
    const id = metadata.annotations?.[BALANCER_ID];
    if (id && /^[\w-]+$/.test(id) && !(await os.octavia.loadBalancers.get(id))) lost.push(metadata);
  }
  return lost.map(({ namespace = "", name }) => ({
    changes: [
      plainChange("update", "service", `${namespace}/${name}`, "addons", { summary: "gets a new load balancer" }),
    ],
    async run() {
      const patch = { metadata: { annotations: { [BALANCER_ID]: null } } };
      await kubernetes.patch(path`/api/v1/namespaces/${namespace}/services/${name}`, patch);
    },
  }));
};
