// Carries out an assessment, from the first resource to healthy add-ons.

import { awaitAddons } from "../../addons/await.ts";
import { installAddons } from "../../addons/install.ts";
import { MINUTE, SECOND } from "../../base/clock.ts";
import { type Problem, warning } from "../../base/problems.ts";
import type { ClusterConnection } from "../../cluster/connection.ts";
import { all } from "../../engine/delete.ts";
import { persist } from "../../engine/writes.ts";
import { syncCoreImages } from "../../kubernetes/core-images.ts";
import { spreadCoreDNS } from "../../kubernetes/coredns.ts";
import { server } from "../../resources/server.ts";
import type { Machine } from "../../rollout/fleet.ts";
import { runningVersions } from "../../rollout/guards.ts";
import { addonContext } from "../observe/view.ts";
import { drive, lookPatiently } from "./drive.ts";
import { awaitKubernetes } from "./first-answer.ts";
import { engineOf, type Run } from "./run.ts";
import { takeBackup } from "./snapshot.ts";
import { imagesFor } from "./upkeep.ts";

const SPREAD_TIMEOUT = 3 * MINUTE;

/** With `again`, Kubernetes answers only now, so the machines and add-ons have yet to be planned. */
export async function perform(run: Run): Promise<{ again: boolean; problems: Problem[] }> {
  const { aim, situation, record, start } = run.assessment;
  const { protect, kubernetes } = record.cluster.spec;
  const running = runningVersions(run.observation.fleet);
  const upgrading = running.some((version) => version !== kubernetes.version);
  // Before the record changes, so that the backup holds the file that goes with its data.
  const backup =
    run.cluster &&
    upgrading &&
    !running.includes(kubernetes.version) &&
    (await takeBackup(run.context, situation, run.cluster));
  const problems = backup ? backup.problems : [];
  await run.save();
  if (situation.anchor && situation.anchor.protect !== protect) await run.lease.mark({ protect });
  await startMachines(run, start);

  if (aim.until === "prerequisites" || (situation.initialised && !run.cluster)) {
    await run.converge();
    if (aim.until === "ready") await reconnect(run, await run.link());
    return { again: aim.until === "ready", problems };
  }
  if (run.assessment.deferred) {
    await run.converge();
    await join(run);
    await lookPatiently(run, false);
    return { again: true, problems };
  }
  if (!run.cluster) await drive(run);
  if (aim.until === "servers") return { again: false, problems };

  const link = await join(run);
  // Nodes need their network to become Ready, but an add-on for the new version needs the new API.
  if (!upgrading) problems.push(...(await withAddons(run, link, "install the add-ons", installAddons)));
  await lookPatiently(run, false);
  await drive(run);
  if (aim.followFile) await syncCoreImages(link.kubernetes, imagesFor(record.cluster.spec));
  if (upgrading) problems.push(...(await withAddons(run, link, "upgrade the add-ons", installAddons)));
  problems.push(...(await withAddons(run, link, "await the add-ons", awaitAddons)));
  problems.push(...(await spreadDNS(run, link)));
  await run.cluster?.upkeep.tend(await lookPatiently(run, false), run.context.clock.now());
  return { again: false, problems };
}

/** Waits until a cluster that has run before answers again, etcd included. */
export async function reconnect(run: Run, link: ClusterConnection, founder?: string): Promise<void> {
  await awaitKubernetes(run, link, founder);
  run.connected(link);
  await lookPatiently(run, false);
}

/** The link to the cluster, once it has answered and the anchor says so. */
async function join(run: Run): Promise<ClusterConnection> {
  const link = run.cluster ?? (await run.link());
  if (run.assessment.situation.anchor?.phase === "initialised") return link;
  await awaitKubernetes(run, link, run.observation.fleet.machines.find(({ init }) => init)?.name);
  await run.lease.mark({ phase: "initialised" });
  run.connected(link);
  return link;
}

async function startMachines(run: Run, machines: Machine[]): Promise<void> {
  if (machines.length === 0) return;
  const { context, assessment, observation, lease } = run;
  const { cache } = assessment.situation;
  const engine = engineOf(context, cache, lease, () => false);
  const starting: typeof server = {
    ...server,
    state: (live) => (live.status === "SHUTOFF" ? { waiting: "stopped" } : "ready"),
  };
  const stopped = observation.sightings.flatMap(({ machine, standing }) =>
    standing && machines.includes(machine) ? [standing.server] : [],
  );
  await all(
    stopped.map((live) =>
      context.timeline.span({ title: `start ${live.name}` }, async (onWait) => {
        await persist(engine, async (attempt) => {
          const now = attempt > 0 ? (await cache.poll(server)).find(({ id }) => id === live.id) : live;
          if (now?.status === "SHUTOFF") await context.os.nova.servers.start(live.id);
        });
        await cache.ready(starting, live, { onWait });
      }),
    ),
  );
}

async function withAddons(
  run: Run,
  { kubernetes }: ClusterConnection,
  title: string,
  work: typeof installAddons,
): Promise<Problem[]> {
  const { context, assessment, observation } = run;
  const { addons, plan } = assessment;
  if (!addons || !plan.changes.some(({ purpose }) => purpose === "addons")) return [];
  return context.timeline.span({ title }, (onWait) =>
    work(addons, addonContext(context, assessment, observation.cloud, kubernetes, onWait)),
  );
}

async function spreadDNS(
  { context: { clock, signal, timeline }, lease }: Run,
  { kubernetes }: ClusterConnection,
): Promise<Problem[]> {
  if (await spreadCoreDNS(kubernetes)) return [];
  return timeline.span({ title: "spread CoreDNS over the nodes" }, async () => {
    for (const deadline = clock.now() + SPREAD_TIMEOUT; clock.now() < deadline; ) {
      await clock.sleep(SECOND, signal);
      await lease.keep();
      if (await spreadCoreDNS(kubernetes)) return [];
    }
    const hint = "Look at its pods in kube-system. The next apply tries again.";
    return [warning("coredns-not-spread", "CoreDNS is not yet Ready on more than one node.", { hint })];
  });
}
