// A spell with an autoscaled pool. It begins and ends with a cluster that is whole and has none.
import { expect } from "vitest";
import { MINUTE } from "../../src/base/clock.ts";
import { DavitError } from "../../src/base/problems.ts";
import { holdings, openProvider, whole } from "../support/autoscaler.ts";
import { arm } from "./mishaps.ts";

const GROUP = "elastic/m1.medium";
const MAX = 3;

const ACTS = {
  grow: ({ grow, sizes }) => grow(GROUP, Math.min(2, MAX - sizes()[GROUP]) || 1),
  shrink: ({ remove }, { nodes }) => remove(GROUP, ...nodes.slice(0, 1)),
  async lose({ runFor }, { nodes: [name] }, { sandbox }) {
    if (name) sandbox.kubernetes.setNotReady(name);
    await runFor(7 * MINUTE);
  },
};

export async function autoscale(life, { acts, thenApply }, { faults, kill }) {
  const { davit, spec } = life;
  const { sandbox } = davit;
  spec.workers.push({ name: "elastic", autoscaling: { min: 1, max: MAX } });
  await life.converge();
  const others = () => sandbox.state.servers.flatMap(({ id, name }) => (name.includes("elastic") ? [] : id));
  const before = others();

  const provide = (act) => async (options) => {
    const running = await openProvider(davit, options);
    try {
      await running.provider.look();
      await act(running, holdings(davit, "elastic"), davit);
      await running.settle();
    } finally {
      await running.close();
    }
  };
  for (const act of acts) {
    for (const fault of faults) arm(sandbox, fault.kind === "failServer" ? { ...fault, name: "elastic" } : fault);
    await (kill ? davit.kill(kill.nth, kill.phase, provide(ACTS[act])) : provide(ACTS[act])({})).catch((thrown) => {
      if (!(thrown instanceof DavitError)) throw thrown;
    });
    sandbox.faults.clear();
    Object.assign(sandbox.quotas, life.quotas);
    // A person's apply may come upon whatever the provider has left.
    if (thenApply) await life.run("apply");
  }

  await provide(({ runFor }) => runFor(7 * MINUTE))({});
  const held = holdings(davit, "elastic");
  const kept = (name) => davit.server(name.split(".")[0])?.status !== "SOFT_DELETED";
  const live = Object.fromEntries(Object.entries(held).map(([kind, names]) => [kind, names.filter(kept)]));
  expect(live, "the autoscaled pool").toEqual(
    whole(live.servers, { volumes: Boolean(spec.machineDefaults.rootVolume) }),
  );
  expect([1, 2, MAX], "its size").toContain(live.servers.length);
  expect(others(), "the other servers").toEqual(before);
  spec.workers.pop();
  await life.finish();
}
