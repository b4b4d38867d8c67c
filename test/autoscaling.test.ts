import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { autoscalerPod } from "../src/addons/catalog/autoscaler.ts";
import { templateOf } from "../src/autoscaler/template.ts";
import { MINUTE } from "../src/base/clock.ts";
import { Secret } from "../src/base/secret.ts";
import { kubeconfig } from "../src/lifecycle/kubeconfig.ts";
import { replace } from "../src/lifecycle/repair.ts";
import { rotate } from "../src/lifecycle/rotate.ts";
import { scale } from "../src/lifecycle/scale.ts";
import { REALISTIC_DELAYS } from "../src/sandbox/profiles.ts";
import { openStore } from "../src/store/open.ts";
import { findRecords } from "../src/store/records.ts";
import { GROUP, holdings, named, openProvider, pool, whole } from "./support/autoscaler.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";
import { startProvider } from "./support/running.ts";

async function cluster(spec, settings = {}) {
  const davit = await harness({ spec, ...settings });
  await davit.apply();
  return { davit, ...(await startProvider(davit)) };
}

test("a pool goes from nothing to three and back, and apply leaves its size alone", async () => {
  const { davit, grow, remove, settle, sizes, runFor } = await cluster(
    pool(0, 4, { labels: { "node-role.kubernetes.io/a": "" } }),
  );
  await davit.expectSettled();

  grow(GROUP, 3);
  expect(sizes()).toEqual({ [GROUP]: 3 });
  await settle();
  expect(holdings(davit, "a")).toEqual(whole(named(1, 2, 3)));
  expect(await davit.status()).toMatchObject({ healthy: true });
  await davit.expectSettled();

  await remove(GROUP, ...named(1, 2, 3));
  expect(sizes()).toEqual({ [GROUP]: 0 });
  await settle();
  expect(holdings(davit, "a")).toEqual(whole([]));
  await davit.expectSettled();

  await runFor(3 * MINUTE);
  davit.sandbox.requests.length = 0;
  await runFor(5 * MINUTE);
  const asked = davit.sandbox.requests.filter(({ service }) => service !== "kubernetes");
  expect(asked.map(({ path }) => path)).toEqual(Array(5).fill("/v2.1/servers/detail"));

  // Neither uses a name that the other has retired.
  await davit.apply(pool(1, 4));
  expect(holdings(davit, "a").servers).toEqual(named(4));
  await davit.apply(pool(0, 0));
  await davit.apply();
  grow(GROUP, 1);
  await settle();
  expect(holdings(davit, "a").servers).toEqual(named(5));

  await davit.destroy();
  expect(davit.sandbox.inventory()).toEqual(davit.before);
  const deletions = davit.writes().filter(({ method, service }) => method === "DELETE" && service !== "kubernetes");
  expect(deletions.findLastIndex(({ service }) => service === "identity")).toBeLessThan(
    deletions.findLastIndex(({ service }) => service === "compute"),
  );
});

test("50 more boot at once for at most 75 requests, and the first does not wait for the others' tickets", async () => {
  const { davit, grow, settle } = await cluster(pool(0, 50));
  const { requests, delays } = davit.sandbox;
  Object.assign(delays, REALISTIC_DELAYS);
  requests.length = 0;

  grow(GROUP, 50);
  await settle();

  const posts = (end) => requests.filter(({ method, path }) => method === "POST" && path.endsWith(end));
  const creates = posts("/servers");
  expect(holdings(davit, "a").nodes).toHaveLength(50);
  expect(requests.filter(({ service }) => service !== "kubernetes").length).toBeLessThanOrEqual(75);
  expect(creates.at(-1).at - creates[0].at).toBeLessThan(delays.server);
  expect(requests.indexOf(creates[0])).toBeLessThan(requests.indexOf(posts("/roles").at(-1)));
});

test("its worker is the one that apply makes, and it holds none of the cluster's keys", async () => {
  const settings = {
    rootVolume: { size: 20 },
    volumes: [{ name: "data", size: 5, mountPath: "/data" }],
    files: [{ path: "/etc/licence", contentFrom: { env: "LICENCE" } }],
    proxy: { http: "http://me:hush@proxy.example:3128" },
    kubelet: { config: { maxPods: 40 } },
    metadata: { team: "a" },
    zones: ["az2"],
  };
  const controlPlane = { files: [{ path: "/etc/own", content: "only for the control plane" }] };
  const davit = await harness({
    spec: { ...pool(1, 2, settings), controlPlane, tags: ["t"], kubernetes: { signedKubeletCertificates: true } },
  });
  davit.options.env.LICENCE = "a licence";
  await davit.apply();
  const { grow, settle } = await startProvider(davit);
  grow("a/az2/m1.medium", 1);
  await settle();
  await davit.expectSettled();

  const [theirs, ours] = named(1, 2).map((name) => {
    const { id, hidden, metadata, flavor, tags } = davit.server(name);
    const { security_groups, tags: portTags } = davit.sandbox.state.ports.find(({ device_id }) => device_id === id);
    const userData = String(gunzipSync(Buffer.from(hidden.user_data, "base64")));
    return JSON.stringify({ userData, metadata, flavor, tags, security_groups, portTags }).replace(
      /dev-a-\d(\.\w{16}(\.auto)?)?|10\.6\.\d+\.\d+|\b\w{6}\.\w{16}\b|TOKEN_ID='\w+'|VOLUME_IDS=\(.*?\)/g,
      "_",
    );
  });
  expect(ours).toEqual(theirs);

  const [record] = await findRecords(await openStore({ state: davit.options.state, env: {} }), "dev");
  const secretsIn = (value) =>
    value instanceof Secret
      ? [value.reveal()]
      : typeof value === "object"
        ? Object.values(value).flatMap(secretsIn)
        : [];
  const held = davit.sandbox.kubernetes
    .cluster("dev")
    .objects("Secret")
    .filter(({ metadata }) => metadata.name.startsWith("davit-autoscaler"))
    .flatMap(({ data }) => Object.values(data).map(atob))
    .join("\n");
  const forbidden = [...secretsIn(record.keys), record.credentials[0].secret.reveal(), "only for the control plane"];
  expect(forbidden.length).toBeGreaterThan(9);
  expect(forbidden.filter((text) => held.includes(text) || held.includes(JSON.stringify(text).slice(1, -1)))).toEqual(
    [],
  );
  expect(held).toContain(record.autoscalerCredentials[0].secret.reveal());
});

test("each zone and flavor is a group with its own template, and a roll keeps both", async () => {
  const gpu = { name: "a", zones: ["az1", "az2"], autoscaling: { min: 0, max: 3, flavors: ["m1.large", "g1"] } };
  const kubelet = { config: { kubeReserved: { cpu: "500m", memory: "1Gi" } }, extraArgs: { "max-pods": "30" } };
  const spec = (more = {}) => ({ addons: { cinderCSI: true }, workers: [{ ...gpu, kubelet, ...more }] });
  const davit = await harness({ spec: spec() });
  const extra_specs = { "pci_passthrough:alias": "a100:2, mlx5-vf:1" };
  davit.sandbox.state.flavors.push({ id: "g1-id", name: "g1", vcpus: 8, ram: 20_480, disk: 100, extra_specs });
  await davit.apply();
  const { ledger, settings, grow, settle } = await startProvider(davit);

  expect(ledger.offered.map(({ id }) => id)).toEqual(["a/az1/m1.large", "a/az2/m1.large", "a/az1/g1", "a/az2/g1"]);
  expect(templateOf(settings.resolved, ledger.group("a/az2/g1"), "One")).toMatchObject({
    labels: {
      "davit.dev/pool": "a",
      "davit.dev/gpu": "true",
      "node.kubernetes.io/instance-type": "g1",
      "topology.kubernetes.io/zone": "az2",
      "topology.cinder.csi.openstack.org/zone": "az2",
    },
    capacity: { cpu: "8", memory: "20480Mi", "nvidia.com/gpu": "2", pods: "30" },
    allocatable: { cpu: "7500m", memory: "18332Mi", "nvidia.com/gpu": "2" },
  });
  grow("a/az2/g1", 2);
  expect(ledger.limitsOf(ledger.group("a/az1/m1.large"))).toEqual({ min: 0, max: 1 });
  await settle();
  await davit.expectSettled();

  // The autoscaler balances the groups that agree in these labels, and reads a group's from its node if it has one.
  const { args } = autoscalerPod(settings.resolved.spec).containers[1];
  const keys = args.flatMap((each) => /^--balancing-label=(.*)/.exec(each)?.[1] ?? []);
  const kindOf = (labels) => keys.map((key) => labels[key]).join(" ");
  const kinds = ledger.offered.map((group) => kindOf(templateOf(settings.resolved, group, "One").labels));
  expect(kinds).toEqual(["a m1.large", "a m1.large", "a g1", "a g1"]);
  await settle();
  expect(ledger.workers.map(({ node }) => kindOf(node.labels))).toEqual(["a g1", "a g1"]);

  const places = () =>
    holdings(davit, "a").servers.map(
      (name) => `${name} ${davit.server(name).flavor.name} ${davit.server(name)["OS-EXT-AZ:availability_zone"]}`,
    );
  await davit.apply(spec({ image: "debian-13" }));
  expect(places()).toEqual(["dev-a-3 g1 az2", "dev-a-4 g1 az2"]);
  await davit.expectSettled(spec({ image: "debian-13" }));
  await davit.apply(spec({ image: "debian-13", autoscaling: { min: 0, max: 1, flavors: ["m1.large"] } }));
  expect(places()).toEqual(["dev-a-5 m1.large az2"]);
});

test.for([
  ["no host", 0, (sandbox) => sandbox.faults.failServer({ message: "No valid host was found.", times: 4 })],
  ["Nova's quota", 2, (sandbox) => Object.assign(sandbox.quotas, { instances: 3 })],
  ["Neutron's quota", 2, (sandbox) => Object.assign(sandbox.quotas, { port: sandbox.inventory().ports.length + 2 })],
])("%s is told at once as out of resources, and leaves nothing", async ([, made, limit]) => {
  const { davit, ledger, provider, grow, settle, runFor, sizes } = await cluster(pool(0, 4));
  limit(davit.sandbox);
  grow(GROUP, 4);
  await runFor(8000);

  const failed = ledger.membersOf(ledger.group(GROUP)).filter(({ status }) => status.failure);
  expect(failed.map(({ status }) => status.failure.kind)).toEqual(Array(4 - made).fill("outOfResources"));
  await provider.remove(
    ledger.group(GROUP),
    failed.map(({ id }) => ({ name: id, providerID: id })),
  );
  expect(sizes()).toEqual({ [GROUP]: made });
  await settle();
  const { servers } = holdings(davit, "a");
  expect(servers).toHaveLength(made);
  expect(holdings(davit, "a")).toEqual(whole(servers));
});

test("what passes the bounds, or is not the pool's, is refused by name and changes nothing", async () => {
  const spec = { workers: [...pool(1, 2).workers, { name: "fixed", replicas: 1 }] };
  const { davit, ledger, grow, remove, settle, sizes } = await cluster(spec);
  davit.sandbox.requests.length = 0;

  expect(() => grow(GROUP, 2)).toThrow("exceed its max of 2");
  expect(() => grow(GROUP, -1)).toThrow("cannot grow by -1");
  expect(() => grow("fixed/m1.medium", 1)).toThrow('no node group "fixed/m1.medium"');
  expect(() => ledger.decrease(ledger.group(GROUP), -1)).toThrow("0 of its machines are still to be created");
  await expect(remove(GROUP, "dev-a-1")).rejects.toThrow("be below its min of 1");
  grow(GROUP, 1);
  for (const stranger of ["dev-fixed-1", "dev-control-plane-1", "dev-a-7"])
    await expect(remove(GROUP, "dev-a-1", stranger)).rejects.toThrow(`${stranger} is not in the group ${GROUP}`);
  ledger.decrease(ledger.group(GROUP), -1);

  const scaling = (...words) =>
    failureOf(scale("dev", words[0], words[1], { ...davit.options, remove: words.slice(2) }));
  expect(await scaling("fixed", 2)).toMatchObject({ code: "pool-not-autoscaled" });
  expect(await scaling("b", 2)).toMatchObject({ code: "machine-not-found" });
  expect((await scaling("a", 3)).message).toContain("may have 1 to 2 machines, not 3");
  expect((await scaling("a", Number.NaN)).code).toBe("size-out-of-bounds");
  expect((await scaling("a", 1, "dev-fixed-1")).message).toContain('has no machine "dev-fixed-1"');
  expect((await scaling("a", 1, "a-1")).code).toBe("size-out-of-bounds");
  expect(
    (await failureOf(davit.apply(pool(0, 2, { autoscaling: { min: 0, max: 2, flavors: ["m1.small", "m1.lage"] } }))))
      .message,
  ).toContain('autoscaling.flavors[1]: there is no flavor "m1.lage"');
  expect(() => davit.file(pool(3, 2))).toThrow("spec.workers[0].autoscaling.min (3) is above max (2)");
  expect(() => davit.file(pool(1, 2, { replicas: 1 }))).toThrow(
    "spec.workers[0].replicas cannot be used with autoscaling",
  );
  expect(() => davit.file(pool(1, ""))).toThrow("autoscaling.max");
  expect(() => davit.file({ kubernetes: { version: "v1.29.9" } })).toThrow("needs Kubernetes 1.30");

  await settle();
  expect(sizes()).toEqual({ [GROUP]: 1 });
  expect(davit.writes()).toEqual([]);
});

test("scale sets the size by hand, and plan says whether the cloud can hold max", async () => {
  const { davit, sizes, runFor } = await cluster(pool(1, 12));
  await scale("dev", "a", 4, davit.options);
  expect(summary(await scale("dev", "a", 2, { ...davit.options, remove: ["a-3"] })).sort()).toEqual([
    "delete machine dev-a-1",
    "delete machine dev-a-3",
  ]);
  await replace("dev", ["dev-a-2"], davit.options);
  await runFor(2 * MINUTE);
  expect(sizes()).toEqual({ [GROUP]: 2 });
  expect(holdings(davit, "a")).toEqual(whole(named(4, 5)));

  expect(codesOf(await davit.plan())).toContain("max-within-reach");
  Object.assign(davit.sandbox.quotas, { server_group_members: 10, cores: 16 });
  expect((await davit.plan()).problems.find(({ code }) => code === "max-out-of-reach")).toMatchObject({
    severity: "warning",
    message: "The pool a may grow to 12, but Nova's quota for cores allows 7, its server group allows 10.",
  });
});

test("the provider waits for apply, and apply for the provider", async () => {
  const { davit, provider, grow, settle } = await cluster(pool(1, 5));
  const atFirst = (fits, act) => {
    let done = false;
    davit.sandbox.faults.intercept(async (request, phase) => {
      if (done || phase !== "before" || !fits(request)) return;
      done = true;
      await act();
    });
  };
  const createsPorts = ({ method, path }) => method === "POST" && path.endsWith("/ports");

  atFirst(createsPorts, async () => {
    grow(GROUP, 1);
    await provider.pass();
    expect(holdings(davit, "a").servers).toEqual(named(1));
  });
  await davit.apply(pool(2, 5));
  await provider.pass();
  expect(holdings(davit, "a").servers).toEqual(named(1, 2, 3));
  await settle();

  // The provider is held in the middle of its work until apply has found the lease taken. Its machine never joins.
  let applying: Promise<unknown> | undefined;
  atFirst(createsPorts, () => {
    const approve = () => {
      asked();
      return true;
    };
    let asked: () => void;
    applying = davit.apply({ ...pool(2, 5), network: { sshAllowedCIDRs: ["192.0.2.0/24"] } }, { approve });
    return new Promise((resolve) => {
      asked = resolve;
    });
  });
  davit.sandbox.kubernetes.neverJoin();
  grow(GROUP, 1);
  await provider.pass();
  expect(await applying).toMatchObject({ applied: true });
  expect(holdings(davit, "a")).toMatchObject({ servers: named(1, 2, 3, 4), nodes: named(1, 2, 3) });
});

test("it replaces dead workers of any pool, within the limits under health", async () => {
  const spec = { workers: [...pool(1, 5).workers, { name: "fixed", replicas: 1 }] };
  const { davit, grow, settle, runFor, lines } = await cluster(spec);
  grow(GROUP, 2);
  await settle();
  const { nova } = await davit.byHand();

  const ailing = named(1, 2).map((name) => davit.sandbox.kubernetes.setNotReady(name));
  await nova(`POST /servers/${davit.server("dev-fixed-1").id}/action`, { "os-stop": null });
  await runFor(3 * MINUTE);
  expect(holdings(davit, "fixed").servers).toEqual(["dev-fixed-1"]);
  await runFor(7 * MINUTE);
  expect(holdings(davit, "fixed")).toEqual(whole(["dev-fixed-2"]));
  expect(holdings(davit, "a").servers).toEqual(named(1, 2, 3));
  expect(lines.filter((line) => line.includes("2 of the 3 machines of the pool a are unhealthy"))).toHaveLength(1);

  ailing[0].remove();
  await runFor(4 * MINUTE);
  expect(holdings(davit, "a")).toEqual(whole(named(1, 3, 4)));

  const bound = { claimRef: { namespace: "default", name: "data" }, local: { path: "/data" } };
  const nodeSelectorTerms = [{ matchFields: [{ key: "metadata.name", operator: "In", values: ["dev-a-3"] }] }];
  const volume = {
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: { name: "data" },
    spec: { ...bound, nodeAffinity: { required: { nodeSelectorTerms } } },
  };
  davit.sandbox.kubernetes.cluster("dev").apply(volume);
  davit.sandbox.kubernetes.setNotReady("dev-a-3");
  await nova(`DELETE /servers/${davit.server("dev-fixed-2").id}`);
  await runFor(8 * MINUTE);
  expect(holdings(davit, "fixed")).toEqual(whole(["dev-fixed-3"]));
  expect(holdings(davit, "a").servers).toEqual(named(1, 3, 4));
});

test.for(["before", "after"])("killed %s any write, it leaves no leak and makes no machine twice", async (phase) => {
  const davit = await harness({
    spec: pool(1, 3, { rootVolume: { size: 20 }, proxy: { http: "http://a:b@proxy.example" } }),
  });
  await davit.apply();
  const life = (act) => async (options) => {
    const running = await openProvider(davit, options);
    try {
      await running.provider.look();
      await act(running);
      expect(await running.settle()).toBe(true);
    } finally {
      await running.close();
    }
  };
  const expectWhole = (...sizes) => {
    const { servers } = holdings(davit, "a");
    expect(holdings(davit, "a")).toEqual(whole(servers, { volumes: true }));
    expect(sizes).toContain(servers.length);
    return servers;
  };
  const made = new Set();

  let kills = 0;
  for (let nth = 1, cut = true; cut; nth++) {
    const cutGrowing = await davit.kill(
      nth,
      phase,
      life(({ grow }) => grow(GROUP, 1)),
    );
    // As the autoscaler would, whose pods are still pending.
    await life(({ grow, sizes }) => sizes()[GROUP] < 2 && grow(GROUP, 1))();
    const [, added] = expectWhole(2).sort((a, b) => a.length - b.length);
    expect(made.has(added), `${added} a second time`).toBe(false);
    made.add(added);

    let agreed = false;
    const shrinking = life(async ({ remove }) => {
      await remove(GROUP, added);
      agreed = true;
    });
    const cutShrinking = await davit.kill(nth, phase, shrinking);
    await life(({ remove, sizes }) => !agreed && sizes()[GROUP] > 1 && remove(GROUP, added))();
    expectWhole(1);
    cut = cutGrowing || cutShrinking;
    kills += Number(cutGrowing) + Number(cutShrinking);
  }
  expect(kills).toBeGreaterThan(15);
  await davit.expectSettled();
});

test("its credential is its own, can do no more than it needs, and goes when autoscaling does", async () => {
  const { davit, provider } = await cluster({ ...pool(1, 2), addons: { cloudController: "none" } });
  const { os } = provider.options;
  const names = () =>
    davit.sandbox
      .inventory()
      .applicationCredentials.flatMap(({ name }) => name.match(/^davit-autoscaler-\w+-dev/) ?? []);
  const [first] = names();
  expect(names()).toHaveLength(1);
  const workers = (await os.neutron.securityGroups.list()).find(({ name }) => name.includes("workers"));
  await expect(os.neutron.securityGroups.delete(workers.id)).rejects.toThrow("401");
  await expect(os.neutron.trunks.create({ name: "other", port_id: "none" })).rejects.toThrow("401");
  await expect(os.nova.servers.stop(davit.server("dev-control-plane-1").id)).rejects.toThrow();
  await expect(os.cinder.volumes.list()).rejects.toThrow();
  await expect(os.neutron.networks.create({ name: "other" })).rejects.toThrow();

  await davit.apply({}, { rotateCredential: true });
  await expect(os.nova.servers.list()).rejects.toThrow();
  await davit.apply(pool(1, 2, { rootVolume: { size: 20 } }));
  expect(names()).toEqual([expect.not.stringMatching(first)]);
  expect(await (await startProvider(davit)).provider.options.os.cinder.volumes.list()).toHaveLength(1);

  const fixed = { workers: [{ name: "a", rootVolume: { size: 20 } }] };
  await davit.apply(fixed);
  expect(names()).toEqual([]);
  const left = ["Secret", "Deployment", "ClusterRoleBinding"].flatMap((kind) =>
    davit.sandbox.kubernetes.cluster("dev").objects(kind),
  );
  expect(left.filter(({ metadata }) => metadata.name.includes("autoscaler"))).toEqual([]);
  await davit.expectSettled(fixed);
});

test("with a hosted controller it runs in the management cluster, and the cluster holds no credential", async () => {
  const davit = await harness({ spec: { ...pool(0, 2), addons: { cloudController: "hosted" } } });
  await davit.apply({ name: "management", workers: [], addons: { cloudController: "none" } });
  expect(await failureOf(davit.apply())).toMatchObject({ code: "management-kubeconfig-missing" });
  davit.options.managementKubeconfig = (await kubeconfig("management", davit.options)).kubeconfig.reveal();
  davit.sandbox.kubernetes.runCloudController("dev");
  await davit.apply();
  await davit.expectSettled();

  const { grow, settle } = await startProvider(davit, { host: "management" });
  grow(GROUP, 1);
  await settle();
  expect(holdings(davit, "a")).toEqual(whole(named(1)));
  expect(davit.sandbox.kubernetes.cluster("dev").objects("Secret")).toEqual([]);
  const hosted = (kind) =>
    davit.sandbox.kubernetes
      .cluster("management")
      .objects(kind)
      .filter(({ metadata }) => metadata.namespace.startsWith("davit-dev"));
  const [{ spec }] = hosted("Deployment");
  expect(spec.template.spec.containers.map(({ name }) => name).slice(1)).toEqual(["provider", "autoscaler"]);

  await davit.apply({ workers: [] });
  expect(hosted("Secret").filter(({ metadata }) => metadata.name.includes("autoscaler"))).toEqual([]);
});

test("its machines are rotated like any other, and it goes on with the new keys", async () => {
  const { davit, provider, grow, settle } = await cluster(pool(1, 3));
  grow(GROUP, 1);
  await settle();

  await rotate("dev", { ...davit.options, until: "trust" });
  const between = await startProvider(davit);
  between.grow(GROUP, 1);
  await between.settle();
  await rotate("dev", davit.options);
  await expect(provider.options.os.nova.servers.list()).rejects.toThrow();
  await expect(provider.options.kubernetes.list("/api/v1/nodes", { patience: 0 })).rejects.toThrow();

  const after = await startProvider(davit);
  await after.remove(GROUP, "dev-a-1");
  after.grow(GROUP, 1);
  await after.settle();
  expect(holdings(davit, "a")).toEqual(whole(named(2, 3, 4)));
  await davit.expectSettled();
});
