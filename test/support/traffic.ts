// A client that keeps using a cluster while it changes, and measures the longest time in which it could not.
import { setTimeout } from "node:timers/promises";
import { systemClock } from "../../src/base/clock.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { kubeconfigFromText } from "../../src/kubernetes/kubeconfig.ts";

const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";
const ONE_TRY = { patience: 0, timeout: 3000 };
const labels = { app: "web" };

/** As one would run it in production: apart, with a probe and a budget. */
const workloadOf = (replicas) => [
  {
    apiVersion: "apps/v1",
    kind: "Deployment",
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          terminationGracePeriodSeconds: 3,
          affinity: {
            podAntiAffinity: {
              requiredDuringSchedulingIgnoredDuringExecution: [
                { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: labels } },
              ],
            },
          },
          containers: [
            {
              name: "web",
              image: "busybox:lab",
              command: ["sh", "-c", "echo {} >/tmp/index.html; exec httpd -f -h /tmp"],
              readinessProbe: { httpGet: { port: 80 }, periodSeconds: 2, timeoutSeconds: 3 },
            },
          ],
        },
      },
    },
  },
  { apiVersion: "v1", kind: "Service", spec: { selector: labels, ports: [{ port: 80 }] } },
  {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    spec: { minAvailable: replicas - 1, selector: { matchLabels: labels } },
  },
];

/** The names of its writes begin with `prefix`. */
export async function startTraffic(kubeconfig, prefix = "write", replicas = 2) {
  const api = connectKubernetes({ ...(await kubeconfigFromText(kubeconfig)), clock: systemClock });
  for (const object of workloadOf(replicas))
    await api.apply({ ...object, metadata: { name: "web", namespace: "default" } });
  // The nodes' network is private, so the workload is called through the API: its gaps include the API's.
  const callWorkload = () =>
    api.request({ method: "GET", path: "/api/v1/namespaces/default/services/web:80/proxy/", ...ONE_TRY });
  while (!(await succeeds(callWorkload()))) await setTimeout(1000);

  const acknowledged = [];
  let count = 0;
  const write = async (name = `${prefix}-${count++}`) => {
    await api.create(CONFIG_MAPS, { metadata: { name } }, ONE_TRY);
    acknowledged.push(name);
  };
  const stop = new AbortController();
  const gaps = Promise.all([longestGap(write, stop.signal), longestGap(callWorkload, stop.signal)]);

  return async function finish() {
    stop.abort();
    const [writeGap, workloadGap] = await gaps;
    const stored = new Set((await api.list(CONFIG_MAPS)).map(({ metadata }) => metadata.name));
    await api.close();
    return {
      writeGap,
      workloadGap,
      writes: acknowledged.length,
      lost: acknowledged.filter((name) => !stored.has(name)),
    };
  };
}

const succeeds = (call) => call.then(() => true).catch(() => false);

/** In seconds, between two successes of a call that is made twice a second. */
async function longestGap(call, signal) {
  let [last, longest] = [Date.now(), 0];
  const calls = [];
  const note = () => {
    longest = Math.max(longest, Date.now() - last);
    last = Date.now();
  };
  while (!signal.aborted) {
    calls.push(call().then(note, () => {}));
    await setTimeout(500);
  }
  note();
  await Promise.all(calls);
  return longest / 1000;
}
