// Takes the rollout's steps until there is none left.
import { MINUTE, SECOND } from "../../base/clock.ts";
import { DavitError } from "../../base/problems.ts";
import { listed } from "../../base/suggest.ts";
import { clusterFacts } from "../../blueprint/machines.ts";
import { clusterConfiguration } from "../../bootstrap/kubeadm.ts";
import { pollDelay } from "../../engine/cache.ts";
import { syncKubeadmConfig } from "../../kubernetes/control-plane.ts";
import { KubernetesError } from "../../kubernetes/errors.ts";
import { faultOf, type NewMachine } from "../../rollout/fleet.ts";
import type { Step } from "../../rollout/next.ts";
import type { Observation } from "../observe/observe.ts";
import { BootWatch } from "./boot-watch.ts";
import { removeMachines } from "./remove.ts";
import type { Run } from "./run.ts";
import { FIRST_BOOT } from "./upkeep.ts";

const SERVERS_EVERY = 10 * SECOND;
const NODES_EVERY = 3 * SECOND;
const SILENCE = 5 * MINUTE;

export async function drive(run: Run): Promise<void> {
  const watch = new BootWatch(run);
  let step = run.nextStep();
  // Adding makes everything else on the way, and at the same time.
  if (step.do !== "add") await run.converge();
  while (step.do !== "finish") {
    if (step.do === "stop") throw new DavitError([step.problem]);
    if (step.do === "wait") await waitForChange(run, watch, step);
    else {
      await (step.do === "add" ? addMachines(run, step.machines) : removeMachines(run, step.machines));
      await lookPatiently(run, false);
    }
    step = run.nextStep();
  }
  await run.cluster?.upkeep.tend(run.observation, run.context.clock.now());
}

async function addMachines(run: Run, machines: NewMachine[]): Promise<void> {
  const { cluster, assessment, context } = run;
  const planned = machines.map((each) => ({ ...each, tokenLabel: cluster ? each.name : FIRST_BOOT }));
  if (cluster && machines.some(({ role }) => role === "controlPlane")) {
    const { resolved, record } = assessment;
    const { endpointIP = resolved.spec.endpoint.host ?? "", floatingIP } = record.pinned;
    const facts = clusterFacts(resolved, endpointIP, floatingIP);
    await syncKubeadmConfig(cluster.kubernetes, clusterConfiguration(facts, resolved.spec.kubernetes.version));
  }
  await cluster?.upkeep.putTokens(
    planned.map(({ tokenLabel }) => tokenLabel),
    context.clock.now(),
  );
  await run.converge({ planned });
}

function waitForChange(run: Run, watch: BootWatch, first: Step & { do: "wait" }): Promise<void> {
  const { clock, signal, timeline } = run.context;
  const [only, other] = first.machines;
  return timeline.span(
    { title: `await ${only && !other ? only.name : `${first.machines.length} machines`}` },
    async (onWait) => {
      const start = clock.now();
      let serversSeen = start;
      for (let step: Step = first; step.do === "wait"; step = run.nextStep()) {
        onWait(
          listed(
            step.machines.map((each) => `${each.name} ${faultOf(each)}`),
            3,
          ),
        );
        await run.cluster?.upkeep.tend(run.observation, clock.now());
        await watch.check(step.machines.map(({ name }) => name));
        await clock.sleep(Math.min(pollDelay(clock.now() - start), run.cluster ? NODES_EVERY : Infinity), signal);
        const servers =
          step.machines.some((each) => each.server === "building") || clock.now() - serversSeen > SERVERS_EVERY;
        if (servers) serversSeen = clock.now();
        await lookPatiently(run, servers);
      }
    },
  );
}

/** While etcd changes its members, or a machine behind the endpoint goes, a look may fail. */
export async function lookPatiently(run: Run, servers: boolean): Promise<Observation> {
  const { clock, signal } = run.context;
  const deadline = clock.now() + SILENCE;
  for (;;) {
    try {
      return await run.look({ servers });
    } catch (thrown) {
      if (!(thrown instanceof KubernetesError) || clock.now() > deadline) throw thrown;
      await clock.sleep(SECOND, signal);
    }
  }
}
