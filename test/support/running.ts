import { expect, onTestFinished } from "vitest";
import { openProvider } from "./autoscaler.ts";
import { harness } from "./harness.ts";

/** A harness whose cluster is up. */
export async function running(spec = {}, settings = {}) {
  const davit = await harness({ spec, ...settings });
  await davit.apply();
  const cluster = () => davit.sandbox.kubernetes.cluster("dev");
  const pods = (app) =>
    cluster()
      .objects("Pod")
      .filter(({ metadata }) => metadata.labels?.app === app && !metadata.deletionTimestamp);
  const isReady = ({ status }) => status.conditions?.some((each) => each.type === "Ready" && each.status === "True");
  return {
    ...davit,
    cluster,
    pods,
    readyPods: (app) => pods(app).filter(isReady).length,
    /** Applies objects, and lets the controllers act. */
    add(...objects) {
      for (const object of objects) cluster().apply(object);
      davit.clock.advance(5000);
    },
    /** What `look` gives after each request from now on. */
    watch(look) {
      const seen = [];
      davit.sandbox.faults.intercept((_, phase) => void (phase === "after" && seen.push(look())));
      return seen;
    },
    /** Servers, Ready Nodes and voting members agree, and another apply has nothing to do. */
    async expectWhole(changes = {}) {
      await davit.expectSettled(changes);
      const names = davit.serverNames();
      const { nodes, members } = cluster();
      expect(nodes.map(({ name, ready, unschedulable }) => [name, ready && !unschedulable]).sort()).toEqual(
        names.map((name) => [name, true]),
      );
      expect(members.map(({ name, learner }) => [name, learner]).sort()).toEqual(
        names.filter((name) => name.includes("control-plane")).map((name) => [name, false]),
      );
    },
  };
}

/** Its provider, for one test. It has seen the machines. */
export async function startProvider(davit, options = {}) {
  const started = await openProvider(davit, options);
  onTestFinished(() => started.close());
  await started.provider.look();
  return started;
}

export function deployment(name, replicas, spec = {}) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image: name }], ...spec } };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name },
    spec: { replicas, selector: { matchLabels: labels }, template },
  };
}

export function budget(app, minAvailable) {
  const spec = { minAvailable, selector: { matchLabels: { app } } };
  return { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: { name: app }, spec };
}
