// Lives one life in a sandbox of its own.

import { expect } from "vitest";
import { DAY, MINUTE } from "../../src/base/clock.ts";
import { repair } from "../../src/lifecycle/repair.ts";
import { rotate } from "../../src/lifecycle/rotate.ts";
import { connect } from "../../src/openstack/connect.ts";
import { virtualClock } from "../support/clock.ts";
import { openHarness } from "../support/harness.ts";
import { outlineOf } from "../support/outline.ts";
import { routedNetwork } from "../support/routed-network.ts";
import { autoscale } from "./autoscaling.ts";
import { START, startOver } from "./keys.ts";
import { arm, atRequest } from "./mishaps.ts";
import { expectPromisesKept, glance } from "./promises.ts";
import { SLIPS } from "./slips.ts";
import { memoryStore, recordsIn } from "./store.ts";
import { wire } from "./wire.ts";

/** A server or balancer that was set to fail in an earlier run may fail only in this one. */
const LATE_NEWS = ["server-failed", "load-balancer-failed", "machine-unhealthy", "plan-outdated"];

const BY_NAME = { repair, rotate };
const SPELLS = { ...SLIPS, autoscale };

/** Gives how the second writers fared. */
export async function live(life) {
  const davit = await openHarness({
    profile: { base: life.cloud, softDelete: life.softDelete },
    clock: virtualClock(START),
  });
  davit.options.state = memoryStore();
  wire.sandbox = davit.sandbox;
  startOver();
  const { random } = Math;
  Math.random = chanceFrom(life.chance);
  try {
    return await new Promise((resolve, reject) => {
      wire.abandon = reject;
      liveThrough(new Life(davit, life), life).then(resolve, reject);
    });
  } finally {
    Math.random = random;
    await davit.close();
  }
}

async function liveThrough(cluster, { brought, cloud, create, later }) {
  // OVN's balancers take no reserved port.
  await cluster.begin(brought && cloud !== "ovn");
  for (const step of [{ deed: { kind: "apply" }, ...create }, ...later]) await cluster.take(step);
  await cluster.end();
  return cluster.rivals;
}

/** It decides the jitter of retries, and which request overtakes which. */
function chanceFrom(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

class Life {
  constructor(davit, { endpoint, controlPlane, volumes }) {
    this.davit = davit;
    this.quotas = { ...davit.sandbox.quotas };
    this.rivals = [];
    this.minor = 33;
    this.opened = 100;
    this.settled = false;
    this.halfDestroyed = false;
    this.spec = {
      kubernetes: { version: "v1.33.1" },
      endpoint: { type: endpoint },
      controlPlane: { replicas: controlPlane },
      machineDefaults: volumes ? { rootVolume: { size: 20 } } : {},
      workers: [{ name: "general", replicas: 1 }],
    };
  }

  /** Neighbours bear the very names that the cluster will use. */
  async begin(brought) {
    const { make, boot } = await this.davit.byHand();
    const network = await make("network", { name: "dev" });
    const made = [
      network,
      await make("security_group", { name: "dev-workers" }),
      (await boot({ name: "dev-general-9" })).body.server,
    ];
    this.neighbours = made.map(({ id }) => id);
    if (brought) await this.bring();
    this.davit.clock.advance(MINUTE);
    this.empty = this.davit.sandbox.inventory();
  }

  async bring() {
    const os = await connect(this.davit.options.cloud, { clock: this.davit.clock });
    const site = await routedNetwork(os, "site");
    const [port, address] = [await site.reserve("10.9.0.20"), await site.hold()];
    await os.close();
    this.spec.network = { existing: "site" };
    Object.assign(this.spec.endpoint, { existingPort: port.id, floatingIP: address.floating_ip_address });
  }

  async take({ deed, unfinished, daysAfter, ...trouble }) {
    if (deed.kind in SPELLS) {
      if (this.halfDestroyed || !this.settled) await this.finish();
      this.action = "apply";
      if (!this.settled) await this.finish();
      return SPELLS[deed.kind](this, deed, trouble);
    }
    if (deed.kind === "twoEdits") {
      if (this.halfDestroyed) await this.finish();
      const ranges = ["192.0.2.0/24", `10.${this.opened++}.0.0/16`];
      this.spec.endpoint.allowedCIDRs = ranges;
      this.spec.network = { ...this.spec.network, sshAllowedCIDRs: ranges };
      return this.take({ deed: { ...deed, kind: deed.beside }, unfinished, daysAfter, ...trouble });
    }
    // A cluster that is half destroyed is not for keeping, and only a whole one is harmed or upgraded.
    // A first machine that may have started is never replaced for an edit: Davit says to finish the create first.
    if (this.halfDestroyed || (!this.settled && ["repair", "upgrade", "reconfigure"].includes(deed.kind)))
      await this.finish();
    const exists = this.settled;
    const action = deed.kind === "destroy" ? "destroy" : deed.kind === "repair" && exists ? "repair" : "apply";
    await this.change(deed);
    this.action = action;
    this.halfDestroyed = action === "destroy";
    await this.run(action, { ...trouble, calm: exists && deed.kind === "apply" });
    this.settled = false;
    this.davit.clock.advance(daysAfter * DAY);
    if (!unfinished || action === "repair" || deed.kind === "upgrade") await this.finish();
  }

  async change({ kind, workers, replicas, harm }) {
    const { spec, davit } = this;
    const [pool] = spec.workers;
    if (kind === "scale") pool.replicas = workers;
    if (kind === "scaleControlPlane") spec.controlPlane.replicas = replicas;
    if (kind === "resize") pool.flavor = pool.flavor ? undefined : "m1.large";
    if (kind === "upgrade") spec.kubernetes.version = `v1.${++this.minor}.1`;
    if (kind === "reconfigure") {
      const extraArgs = { v: String(this.opened++) };
      spec.machineDefaults.kubelet = { extraArgs };
      spec.kubernetes.controllerManager = { extraArgs };
    }
    if (kind === "readdress") {
      const number = this.opened++;
      Object.assign(spec.machineDefaults, {
        allowedAddressPairs: [`172.20.0.${number}`],
        metadata: { [`own-${number}`]: "1" },
      });
    }
    if (kind === "retag") spec.tags = spec.tags ? undefined : ["team"];
    if (kind !== "repair" || !this.settled) return;
    const expendable = ({ name }) => spec.controlPlane.replicas > 1 || name.includes("general");
    const victim = glance(davit).servers.find(expendable);
    if (!victim) return;
    const { nova } = await davit.byHand();
    await nova(`POST /servers/${victim.id}/action`, { [harm === "stop" ? "os-stop" : "forceDelete"]: null });
    davit.clock.advance(MINUTE);
  }

  /** One command, and the check of the promises after it. Gives what it threw. */
  async run(action, { faults = [], kill = null, rival = null, calm = false } = {}) {
    const { davit, spec, neighbours } = this;
    const { sandbox } = davit;
    const [before, plans] = [glance(davit), []];
    const approve = (plan) => Boolean(plans.push(plan));
    const start = (more) =>
      action in BY_NAME
        ? BY_NAME[action]("dev", { ...davit.options, approve, ...more })
        : davit[action](spec, { approve, ...more });
    sandbox.requests.length = 0;
    const rivalry = rival && this.armRival(rival);
    for (const fault of rival ? [] : faults) arm(sandbox, fault);

    let thrown: unknown;
    await (kill && !rival
      ? davit.kill(kill.nth, kill.phase, start)
      : start({ clock: rivalry?.clock ?? davit.clock })
    ).catch((error) => {
      thrown = error;
    });

    sandbox.faults.clear();
    Object.assign(sandbox.quotas, this.quotas);
    if (rivalry?.outcome) this.rivals.push(rivalry.outcome);
    for (const outcome of this.rivals) expect(outcome, "a second writer").toMatch(/^(idle|refused)$/);
    expectPromisesKept(davit, { before, plans, thrown, calm, neighbours, destroying: action === "destroy" });
    return thrown;
  }

  /** It comes while the first writer holds the lease, so it must be turned away or find nothing to do. */
  armRival({ nth, ownStore }) {
    const { davit, spec } = this;
    // The first writer's polls would race the clock past its lease while the second reads a file.
    const sleep = async (...args) => {
      await rivalry.running;
      return davit.clock.sleep(...args);
    };
    const rivalry = { clock: { now: davit.clock.now, sleep } };
    const state = ownStore ? memoryStore() : davit.options.state;
    const leased = () =>
      davit.sandbox.state.securityGroups.flatMap(({ description }) =>
        /phase=(created|initialised).*holder=/.test(description) ? description : [],
      );
    // A killed run may have left its own.
    const stale = leased();
    const underLease = ({ write }) => write && leased().some((each) => !stale.includes(each));
    atRequest(davit.sandbox, nth, underLease, async () => {
      let asked = false;
      const approve = () => {
        asked = true;
        return false;
      };
      rivalry.running = davit.apply(spec, { state, approve }).catch((thrown) => thrown);
      const outcome = await rivalry.running;
      const crashed = outcome instanceof Error && !outcome.problems;
      rivalry.outcome = asked ? "let in" : crashed ? outcome.stack : outcome instanceof Error ? "refused" : "idle";
    });
    return rivalry;
  }

  /** With the cloud calm again, the same command ends the job. */
  async converge() {
    let thrown = await this.run(this.action);
    if (LATE_NEWS.includes(thrown?.code)) thrown = await this.run(this.action);
    if (thrown) throw thrown;
  }

  async finish() {
    const { davit, spec, action } = this;
    await this.converge();
    this.halfDestroyed = false;
    this.settled = action !== "destroy";
    if (action === "destroy") {
      expect(davit.sandbox.inventory(), "the project after destroy").toEqual(this.empty);
      expect(await recordsIn(davit.options.state), "the store after destroy").toEqual([]);
      return;
    }

    await davit.expectSettled(spec);
    const machines = spec.controlPlane.replicas + spec.workers[0].replicas;
    const own = Number(!spec.network?.existing);
    const added = Object.entries(outlineOf(davit)).map(([kind, all]) => [kind, all.length - this.empty[kind].length]);
    expect(Object.fromEntries(added), "what the cluster holds").toMatchObject({
      ...{ networks: own, subnets: own, routers: own, securityGroups: 3, floatingIPs: own },
      applicationCredentials: Number(davit.sandbox.profile.applicationCredentials),
      loadBalancers: Number(spec.endpoint.type === "loadBalancer"),
      servers: machines,
      volumes: spec.machineDefaults.rootVolume ? machines : 0,
    });
    const { allowedAddressPairs = [], metadata = {} } = spec.machineDefaults;
    for (const server of glance(davit).servers) {
      const { allowed_address_pairs } = davit.sandbox.state.ports.find(({ device_id }) => device_id === server.id);
      const entries = [...allowed_address_pairs.map(({ ip_address }) => ip_address), ...Object.keys(server.metadata)];
      const own = entries.filter((each) => /^(172\.20\.|own-)/.test(each));
      expect(own, `the file's entries on ${server.name}`).toEqual([...allowedAddressPairs, ...Object.keys(metadata)]);
    }
    const { nodes, members } = davit.sandbox.kubernetes.cluster("dev");
    const healthy = { ready: true, unschedulable: false, version: spec.kubernetes.version };
    expect(nodes, "nodes").toMatchObject(Array(machines).fill(healthy));
    const levels = Object.values(davit.sandbox.state.kubernetes.machines).flatMap(
      ({ userData: { node }, downSince }) => (node && downSince === null ? [node.kubeletArgs.v] : []),
    );
    expect(levels, "the kubelets' flags").toEqual(Array(machines).fill(spec.machineDefaults.kubelet?.extraArgs.v));
    expect(members, "etcd").toMatchObject(Array(spec.controlPlane.replicas).fill({ up: true, learner: false }));
  }

  async end() {
    this.action = "destroy";
    await this.finish();
  }
}
