import { describe, expect, test } from "vitest";
import { MINUTE } from "../src/base/clock.ts";
import { sampleNodes } from "../src/check/sample.ts";
import { check } from "../src/lifecycle/check.ts";
import { exportArtifacts } from "../src/lifecycle/exports.ts";
import { clusterText, newUser } from "./support/cli.ts";
import { harness } from "./support/harness.ts";

const EXTRAS = { loadBalancer: true, volume: true };

async function running(spec = {}) {
  const h = await harness({ spec });
  await h.apply();
  const { kubernetes } = h.sandbox;
  const objects = (kind) => kubernetes.cluster("dev").objects(kind);
  const names = (kind) => objects(kind).map(({ metadata }) => metadata.name);
  return {
    ...h,
    kubernetes,
    objects,
    names,
    check: (more = {}) => check("dev", { ...h.options, ...more }),
    namespaces: () => names("Namespace").filter((name) => name.startsWith("davit-check-")),
    /** What Davit has sent to make objects of this kind. */
    sent: (plural) =>
      h.sandbox.requests
        .filter(({ method, path }) => method === "POST" && path.endsWith(`/${plural}`))
        .map(({ body }) => JSON.parse(body)),
    closePort(port) {
      const { state } = h.sandbox;
      state.securityGroupRules = state.securityGroupRules.filter((rule) => rule.port_range_min !== port);
    },
  };
}

const rowsOf = ({ checks }) => Object.fromEntries(checks.map((row) => [row.name, row]));
const withResult = (wanted, { checks }) => checks.filter(({ result }) => result === wanted).map(({ name }) => name);
const failuresOf = ({ checks }) => checks.filter(({ result }) => result === "failed");
const failure = (name, code, cause) => expect.objectContaining({ name, code, cause: expect.stringMatching(cause) });
/** Calls `act` as the row begins. */
const at = (row, act) => ({ onProgress: ({ title }) => title === `try ${row}` && act() });

describe("a healthy cluster", () => {
  test("passes every row through a bastion, on tainted pools too, and keeps nothing, though its class retains", async () => {
    const h = await running({
      bastion: { flavor: "m1.small" },
      workers: [{ name: "gpu", replicas: 2, taints: [{ key: "gpu", effect: "NoSchedule" }] }],
      addons: { cinderCSI: true, storageClass: { reclaimPolicy: "Retain" } },
    });
    const report = await h.check(EXTRAS);

    expect(report.checks.filter(({ result }) => result !== "passed")).toEqual([]);
    expect(report).toMatchObject({ passed: true, problems: [], nodes: h.names("Node").sort() });
    expect(report.checks).toHaveLength(10);
    expect([h.namespaces(), h.names("PersistentVolume"), h.names("StorageClass")]).toEqual([[], [], ["cinder"]]);
    await h.expectSettled();
  });

  test("of one node, with Flannel and a mirror, skips what it cannot show", async () => {
    const h = await running({ workers: [], addons: { cni: "flannel" }, kubernetes: { registry: "mirror.test/k8s" } });
    const report = await h.check();

    expect(withResult("passed", report)).toEqual(["pods", "logs", "exec", "podNetwork", "service", "dns"]);
    expect(withResult("skipped", report)).toEqual(["mtu", "networkPolicy", "loadBalancer", "volume"]);
    const [{ image }] = h.sent("pods").at(-1).spec.containers;
    expect(image).toMatch(/^mirror\.test\/k8s\/.*busybox:/);
    expect((await exportArtifacts(h.file(), h.options)).images.map(({ mirror }) => mirror)).toContain(image);
  });

  test("has Flannel on a pool whose taint evicts", async () => {
    const workers = [{ name: "gpu", replicas: 1, taints: [{ key: "gpu", effect: "NoExecute" }] }];
    const h = await running({ workers, addons: { cni: "flannel" } });

    expect(await h.check()).toMatchObject({ passed: true, nodes: ["dev-control-plane-1", "dev-gpu-1"] });
  });

  test("is tried on a few Ready nodes, and those left out for their state are named", async () => {
    const h = await running({ workers: [{ name: "general", replicas: 5 }] });
    h.kubernetes.setNotReady("dev-general-1");
    h.clock.advance(MINUTE);
    const report = await h.check({ nodes: 3 });

    expect(report).toMatchObject({ passed: true, nodes: ["dev-control-plane-1", "dev-general-2", "dev-general-3"] });
    expect(report.problems).toMatchObject([{ message: expect.stringContaining("dev-general-1") }]);
    expect(h.sent("pods")).toHaveLength(3);
    await expect(h.check({ nodes: 0 })).rejects.toMatchObject({ code: "usage-invalid" });
  });

  test("of 5,000 nodes has each pool and zone in its sample", () => {
    const kindOf = (index) => (index < 4996 ? `zone ${index % 3}` : `rare ${index}`);
    const nodes = Array.from({ length: 5000 }, (_, index) => ({ name: `${index}`, ready: true, kind: kindOf(index) }));
    const sample = sampleNodes(nodes, 10);

    expect(sample).toHaveLength(10);
    expect(new Set(sample.map(Number).map(kindOf)).size).toBe(7);
  });
});

describe("a failure has its cause", () => {
  test("a closed port, of the overlay or of the kubelet", async () => {
    const h = await running();
    h.closePort(4789);
    const report = await h.check();
    expect(report.passed).toBe(false);
    expect(failuresOf(report)).toEqual([failure("podNetwork", "check-port-closed", /does not admit UDP 4789/)]);
    expect(rowsOf(report).mtu).toMatchObject({ result: "skipped", detail: "needs podNetwork" });

    await h.apply();
    h.closePort(10250);
    expect(failuresOf(await h.check())).toEqual(
      ["logs", "exec"].map((name) => failure(name, "check-port-closed", /does not admit TCP 10250/)),
    );
    expect(h.namespaces()).toEqual([]);
  });

  test("an MTU that is more than the cloud carries, or than the network has", async () => {
    const h = await running();
    h.kubernetes.settings.pathMTU = 1449;
    expect(failuresOf(await h.check())).toEqual([failure("mtu", "check-mtu-too-large", /1400.*1450.*network\.mtu/)]);

    h.kubernetes.settings.pathMTU = undefined;
    h.objects("ConfigMap").find(({ metadata }) => metadata.name === "calico-config").data.veth_mtu = "1401";
    expect(failuresOf(await h.check())).toEqual([failure("mtu", "check-mtu-too-large", /may be at most 1400/)]);
  });

  test("the registry, kube-proxy, CoreDNS, the CNI's agent, the cloud controller and CSI", async () => {
    const h = await running({ addons: { cinderCSI: true } });
    const without = async (workload, row, symptoms = {}, more = {}) => {
      let broken: { remove(): void };
      const breaking = at(row, () => {
        broken = h.kubernetes.breakWorkload(workload, symptoms);
        h.clock.advance(1000);
      });
      const report = await h.check({ ...breaking, ...more, timeout: MINUTE });
      broken.remove();
      return failuresOf(report);
    };

    const unpulled = await without("check-2", "pods", { reason: "ImagePullBackOff", message: "no such host" });
    expect(unpulled).toEqual([failure("pods", "check-image-unavailable", /registry/)]);
    expect(unpulled[0].detail).toMatch(/dev-general-1: no such host/);
    expect(await without("kube-proxy", "pods")).toEqual([failure("service", "check-service-failed", /kube-proxy/)]);
    expect(await without("coredns", "pods")).toEqual([failure("dns", "check-dns-failed", /No pod of CoreDNS/)]);
    expect(await without("calico-node", "networkPolicy")).toEqual([
      failure("networkPolicy", "check-policy-failed", /CNI/),
    ]);
    expect(await without("openstack-cloud", "pods", {}, EXTRAS)).toEqual([
      failure("loadBalancer", "check-balancer-failed", /cloud controller/),
    ]);
    expect(await without("csi-", "pods", {}, EXTRAS)).toEqual([failure("volume", "check-volume-failed", /CSI/)]);
  });

  test("a cluster that lacks what is asked for, and one that refuses the pods", async () => {
    const h = await running({ addons: { cloudController: "none" } });
    expect(failuresOf(await h.check(EXTRAS))).toEqual([
      failure("loadBalancer", "check-balancer-failed", /no cloud controller/),
      failure("volume", "check-volume-failed", /cinderCSI/),
    ]);

    const refuses = ({ method, path }) => method === "POST" && path.endsWith("/pods");
    h.sandbox.faults.intercept((request, now) => (now === "before" && refuses(request) ? { status: 403 } : undefined));
    expect(failuresOf(await h.check())).toEqual([failure("pods", "kubernetes-forbidden", /admission/)]);
    expect(h.namespaces()).toEqual([]);
  });
});

describe("the namespace", () => {
  test("goes after an interrupt, and after a kill at any write with the next check", async () => {
    const h = await running({ workers: [] });
    const stop = new AbortController();
    await expect(h.check({ signal: stop.signal, ...at("dns", () => stop.abort(new Error("stop"))) })).rejects.toThrow(
      "stop",
    );
    expect(h.namespaces()).toEqual([]);

    let kills = 0;
    while (await h.kill(kills + 1, "after", h.check)) {
      kills++;
      expect(h.namespaces().length).toBeLessThan(2);
      if (kills === 4) expect(h.namespaces()).toHaveLength(1);
    }
    expect(kills).toBeGreaterThan(5);
    expect(h.namespaces()).toEqual([]);
  });

  test("of another machine's check stays until its term is over, and someone else's always", async () => {
    const h = await running({ workers: [] });
    const annotations = {
      "davit.dev/holder": "elsewhere/0123456789/1/abcd",
      "davit.dev/expires": new Date(h.clock.now() + 10 * MINUTE).toISOString(),
    };
    const labels = { "davit.dev/check": "true" };
    for (const metadata of [
      { name: "davit-check-theirs", labels, annotations },
      { name: "davit-check-mine" },
      { name: "shop", labels },
    ])
      h.kubernetes.cluster("dev").apply({ apiVersion: "v1", kind: "Namespace", metadata });

    await h.check();
    expect(h.namespaces()).toEqual(["davit-check-theirs", "davit-check-mine"]);
    h.clock.advance(10 * MINUTE);
    await h.check();
    expect(h.namespaces()).toEqual(["davit-check-mine"]);
    expect(h.names("Namespace")).toContain("shop");
  });

  test("outlasts a second check that starts during a long wait of the first", async () => {
    const h = await running({ workers: [] });
    h.kubernetes.breakWorkload("openstack-cloud");
    const start = h.clock.now();
    let second: Promise<unknown>;
    h.sandbox.faults.intercept(async ({ path }) => {
      if (second || !path.endsWith("/balancer") || h.clock.now() < start + 4 * MINUTE) return;
      second = h.check();
      await second;
    });
    const first = await h.check({ loadBalancer: true });

    expect(await second).toMatchObject({ passed: true });
    expect(failuresOf(first)).toEqual([failure("loadBalancer", "check-balancer-failed", /cloud controller/)]);
    expect(rowsOf(first).networkPolicy.result).toBe("passed");
  });

  test("that a kill has left does not hold up a drain", async () => {
    const h = await running();
    await h.kill(6, "after", h.check);
    expect(h.names("Pod")).toContain("check-3");

    await h.apply({ workers: [{ name: "general", replicas: 0 }] });
    expect(h.serverNames()).toEqual(["dev-control-plane-1"]);
  });
});

test("the command prints a row for each, and exits with 2 for a failure", async () => {
  const { davit, json, file } = newUser();
  await davit(["apply", file("dev.yaml", clusterText()), "--sandbox", "--yes"]);

  const { code, checks } = await json(["check", "dev", "--sandbox", "--load-balancer"]);
  expect([code, withResult("skipped", { checks })]).toEqual([0, ["volume"]]);

  const failing = await davit(["check", "dev", "--sandbox", "--volume"]);
  expect(failing.code).toBe(2);
  expect(failing.stdout).toMatch(/^podNetwork +passed +both ways among 2 nodes$/m);
  expect(failing.stdout).toMatch(/^volume +failed .*\[check-volume-failed\].*cinderCSI.*failed 1 check/ms);
});
