// Nodes need their network to become Ready, so add-ons go in before the rollout. In an upgrade they go in after it,
// since an add-on for the new version needs the new API.

import { announceBounds } from "../addons/autoscaler/bounds.ts";
import { awaitAddons } from "../addons/await.ts";
import { Findings } from "../addons/findings.ts";
import { credentialInputs, readHostedInputs, sourceInputs } from "../addons/inputs.ts";
import { installAddons } from "../addons/install.ts";
import { planAddons } from "../addons/plan.ts";
import { prepareAddons } from "../addons/prepare.ts";
import { previewAddons } from "../addons/preview.ts";
import { loadSources, type Sources } from "../addons/sources/load.ts";
import { addonContext, clusterView } from "../addons/view.ts";
import { listed } from "../base/listed.ts";
import { type Problem, warning } from "../base/problems.ts";
import { type Desired, isUpgrade } from "../cluster/desired.ts";
import type { Inputs } from "../cluster/input-digest.ts";
import { isInitialised } from "../cluster/observe.ts";
import type { Change } from "../cluster/results.ts";
import type { Check, ClusterReader, Planner, Task } from "../cluster/task.ts";
import { runAddonStep } from "./addon-step.ts";
import { makingWay } from "./make-way.ts";

export const checkAddons: Check = async (_, read) => (mustWait(read) ? [] : (await read.once(prepare)).problems);

export async function readAddonInputs(read: ClusterReader): Promise<Inputs> {
  if (mustWait(read)) return {};
  const { prepared } = await read.once(prepare);
  return { ...(await readInputs(read, prepared)), ...credentialInputs(prepared.spec, prepared.login) };
}

export const VIEWER_HINT =
  "Give the viewer the role in examples/ci/viewer.yaml, and add your add-ons' own kinds to it.";

export const addonsBeforeRollout: Planner = async (desired, observed, read) => {
  const changes = await read.once(listChanges, desired);
  if (changes.length === 0) return [];
  if (isUpgrade(desired, observed)) {
    const run: Task["run"] = ({ kubernetes }) => announceBounds(kubernetes, desired.resolved.spec);
    return changes.some(({ kind, name }) => kind === "addon" && name === "autoscaler") ? [{ changes: [], run }] : [];
  }
  return [{ changes, mayHealNodes: true, run: step(read, "install the add-ons", installAddons) }];
};

export const addonsAfterRollout: Planner = async (desired, observed, read) => {
  const changes = await read.once(listChanges, desired);
  if (changes.length === 0) return [];
  const upgrade = { changes, mayHealNodes: true, run: step(read, "upgrade the add-ons", installAddons) };
  const wait = { changes: [], run: step(read, "await the add-ons", awaitAddons) };
  return isUpgrade(desired, observed) ? [upgrade, wait] : [wait];
};

/** For a plan with no store, which can neither choose nor compare the cluster's credential. */
export const addonsWithoutKeys = {
  check: (async (_, read) => (await read.once(loadOnly)).problems) satisfies Check,
  readInputs: async (read: ClusterReader): Promise<Inputs> => readInputs(read, await read.once(loadOnly)),
  planner: (async ({ record, resolved }, { api, cloud, anchor }, read) => {
    const sources = await read.once(loadOnly);
    if (anchor?.phase === "initialised" && api.state !== "up") return [];
    const view = clusterView(read.context, record, resolved.network, cloud);
    const viewer = api.state === "up" ? api.connection.kubernetes : undefined;
    const { changes, forbidden } = await previewAddons(sources, view, viewer);
    const message = `This plan also leaves out the add-ons' objects of kinds that the viewer may not list: ${listed(forbidden, Infinity)}.`;
    const problems = forbidden.length > 0 ? [warning("plan-partial", message, { hint: VIEWER_HINT })] : [];
    return [{ changes, problems, run: async () => {} }];
  }) satisfies Planner,
};

async function loadOnly({
  context: { os, options, env },
  observed: { source },
}: ClusterReader): Promise<Sources & { problems: Problem[] }> {
  const findings = new Findings();
  const route = { directory: source.directory, env, options, proxy: os.config.clusterProxy };
  return { ...(await loadSources(source.cluster.spec, route, findings)), problems: findings.problems };
}

async function readInputs({ context: { options, env }, observed }: ClusterReader, sources: Sources): Promise<Inputs> {
  const { cluster, directory } = observed.source;
  const hosted = await readHostedInputs(cluster.spec, { directory, env, options });
  return { ...sourceInputs(cluster.spec, sources), ...hosted };
}

/** cloud.conf depends on what Octavia and Cinder offer, which cannot be asked while they are down. */
function mustWait({ observed }: ClusterReader): boolean {
  return observed.cache.context.unlisted !== undefined;
}

function prepare({ context: { os, options, env }, observed }: ClusterReader): ReturnType<typeof prepareAddons> {
  // A cluster that has not come up holds no login that it could keep.
  const record = isInitialised(observed) ? observed.record : undefined;
  return prepareAddons({ source: observed.source, os, options, env, record });
}

async function listChanges(read: ClusterReader, desired: Desired): Promise<Change[]> {
  const { context, observed } = read;
  const { api, cloud } = observed;
  if (mustWait(read)) return [];
  const { prepared } = await read.once(prepare);
  if (api.state === "up") return planAddons(prepared, addonContext(context, desired, cloud, api.connection.kubernetes));
  return isInitialised(observed) || desired.deferred ? [] : planAddons(prepared, undefined);
}

function step(read: ClusterReader, title: string, work: typeof installAddons): Task["run"] {
  return async (cluster) => {
    const { prepared } = await read.once(prepare);
    return runAddonStep(cluster, title, (addons) =>
      makingWay(cluster, (onBlocked) => work(prepared, { ...addons, onBlocked })),
    );
  };
}
