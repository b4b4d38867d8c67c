import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { measureFleet, shortfalls } from "../../bench/measure-fleet.ts";
import { buildProvider } from "../../scripts/build-provider.mjs";
import { AUTOSCALER_SECRETS } from "../../src/addons/catalog/autoscaler.ts";
import { systemClock } from "../../src/base/clock.ts";
import { fromBase64 } from "../../src/kubernetes/api.ts";
import { cloudConfigFromText } from "../../src/openstack/config.ts";
import { tenantStore } from "../../src/operator/tenant.ts";
import { findRecords, writeRecord } from "../../src/store/records.ts";
import { secretsStore } from "../../src/store/secrets.ts";
import { providerFrom } from "../support/autoscaler.ts";
import { clusterObject, FOR_SANDBOX, startFleetSandbox, startManagement, until } from "../support/operator.ts";
import { signIn } from "../support/sandbox-http.ts";
import { tryUserData } from "../support/user-data.ts";

let m: Awaited<ReturnType<typeof startManagement>>;
let sandbox: Awaited<ReturnType<typeof startFleetSandbox>>["sandbox"];
let env: Record<string, string>;
let operator: Awaited<ReturnType<typeof m.startReplica>>;
let empty: unknown;

beforeAll(async () => {
  m = await startManagement({ cheapKeys: true });
  ({ sandbox, env } = await startFleetSandbox(m.folder));
  empty = sandbox.inventory();
  await Promise.all([m.install(), buildProvider(join(m.folder, "provider.br"))]);
});
afterAll(() => Promise.all([m?.close(), sandbox?.close()]));

const servers = (name) => sandbox.state.servers.filter((each) => each.name.startsWith(`${name}-`));
const serverNames = (name) =>
  servers(name)
    .map((each) => each.name)
    .sort();
const codes = ({ problems = [] }) => problems.filter(({ severity }) => severity === "error").map(({ code }) => code);
const secretPath = (namespace, name) => `/api/v1/namespaces/${namespace}/secrets/${name}`;
const file = (object) => m.write(`${object.metadata.name}.yaml`, stringify(object));

/** A namespace and a cluster of one name. */
async function launch(name, spec = {}) {
  await m.tenant(name, sandbox.cloudsYaml);
  await m.create(clusterObject(name, name, spec));
}

/** Runs the provider on the Secrets that the operator installed. It adds a machine, and a reconciliation changes nothing. */
async function expectScaling(name, secrets) {
  const admin = fromBase64((await m.api.get(secretPath(name, `${name}-kubeconfig`))).data.value);
  const { provider, grow, close } = await providerFrom(secrets, admin, { clock: systemClock });
  const nodes = () => sandbox.kubernetes.cluster(name).objects("Node");
  try {
    await provider.look();
    grow("elastic/m1.medium", 1);
    await until(async () => {
      await provider.pass();
      return nodes().some(({ metadata }) => metadata.labels["davit.dev/pool"] === "elastic");
    });
  } finally {
    await close();
  }
  const scaled = servers(name).map(({ id }) => id);
  expect(serverNames(name)).toEqual([`${name}-control-plane-1`, `${name}-elastic-1`]);
  await m.nudge(name, name);
  await m.reaches(name, name, "Ready", (status) => JSON.stringify(status).includes(`${name}-elastic-1`));
  expect(servers(name).map(({ id }) => id)).toEqual(scaled);
}

async function finish(name) {
  await m.remove(name, name);
  await m.gone(name, name);
  expect(serverNames(name)).toEqual([]);
}

describe("the CRD", () => {
  const tryOut = (object) =>
    m.api.request({
      method: "POST",
      path: "/apis/davit.dev/v1alpha1/namespaces/default/davitclusters",
      query: { dryRun: "All", fieldValidation: "Strict" },
      body: object,
    });

  test.each(readdirSync("examples").filter((name) => name.endsWith(".yaml")))(
    "takes %s and adds nothing to its spec",
    async (name) => {
      const object = parse(readFileSync(join("examples", name), "utf8"));
      expect((await tryOut(object)).spec).toEqual(object.spec);
    },
  );

  test("refuses a file that extends another", async () => {
    const object = { ...clusterObject("default", "overlay"), extends: "base.yaml" };

    await expect(tryOut(object)).rejects.toThrow("the operator reads no file");
  });

  test("takes what templates write: empty strings, quoted numbers and unquoted flags", async () => {
    const object = clusterObject("default", "templated", {
      protect: "false",
      kubernetes: { version: "v1.34.3", apiServer: { extraArgs: { v: 2 } } },
      network: { cidrs: [""], rules: [{ protocol: "tcp", ports: 443 }] },
      endpoint: { type: "", port: "", fixedIP: "", floatingIP: false },
      controlPlane: { replicas: "3" },
      addons: { cilium: { values: { a: null } } },
    });
    expect((await tryOut(object)).spec).toEqual(object.spec);
  });

  test.each([
    [{ controlPlane: { replicas: 2 } }, "spec.controlPlane.replicas"],
    [{ workers: [{ name: "a", replicas: -1 }] }, "spec.workers[0].replicas"],
    [{ kubernetes: { version: "latest" } }, "spec.kubernetes.version"],
    [{ endpoint: { fixedIP: "here" } }, "spec.endpoint.fixedIP"],
    [{ operator: { deletionPolicy: "Orphan" } }, "spec.operator.deletionPolicy"],
    [{ protect: "maybe" }, "spec.protect"],
    [{ protekt: true }, "spec.protekt"],
  ])("refuses %j", async (spec, field) => {
    await expect(tryOut(clusterObject("default", "bad", spec))).rejects.toThrow(field);
  });
});

describe("one replica", () => {
  beforeAll(async () => {
    const own = {
      OS_CLOUD: "sandbox",
      OS_CLIENT_CONFIG_FILE: m.write("clouds.yaml", sandbox.cloudsYaml),
      OWN: "the operator's",
    };
    operator = await m.startReplica([...FOR_SANDBOX, "--deny-host=127.0.0.2", "--lease-duration=2m"], {
      ...env,
      ...own,
    });
  });

  test.concurrent("kubectl apply gives a cluster that heals, and kubectl delete leaves nothing", async () => {
    await m.tenant("dev", sandbox.cloudsYaml);
    const object = clusterObject("dev", "dev");
    await m.kubectl("apply", "-f", file(object));
    await m.kubectl("-n", "dev", "wait", "--for=condition=Ready", "davit/dev", "--timeout=2m");
    expect(await m.kubectl("-n", "dev", "get", "davit")).toMatch(/dev +True +Ready +v1.34.3 +2\/2 +https:/);
    const { spec, status, metadata } = await m.get("dev", "dev");
    expect([spec, metadata.generation]).toEqual([object.spec, 1]);
    expect(status.conditions.map(({ type }) => type)).toEqual(["Ready"]);
    expect((await m.events("dev")).map(({ message }) => message)).toContain("create network dev");
    const cloud = await cloudConfigFromText({ cloudsYaml: sandbox.cloudsYaml, cloud: "sandbox" });
    const userData = Object.fromEntries(servers("dev").map(({ name, hidden }) => [name, hidden.user_data]));
    expect(await tryUserData("dev", { cloud, state: secretsStore(m.api, "davit-store-dev") }, userData)).toEqual({
      opened: [],
      tried: ["certificate", "key", "text", "token"],
    });

    const { data: outputs } = await m.api.get("/api/v1/namespaces/dev/configmaps/dev-outputs");
    const port = sandbox.state.ports.find(({ id }) => id === outputs.vip_port_id);
    expect(port).toMatchObject({
      network_id: outputs.network_id,
      fixed_ips: [{ ip_address: outputs.vip_address, subnet_id: outputs.subnet_id }],
    });
    expect(outputs).toMatchObject({
      floating_ip: status.endpoint.floatingIP,
      server_group_id_control_plane: expect.stringMatching(/^[\w-]{36}$/),
    });
    const kubeconfig = async () => fromBase64((await m.api.get(secretPath("dev", "dev-kubeconfig"))).data.value);
    const first = await kubeconfig();
    expect(await m.kubectl("--kubeconfig", m.write("dev.conf", first), "get", "nodes", "-o", "name")).toContain(
      "dev-general-1",
    );

    await expect(m.change("dev", "dev", { spec: { endpoint: { type: "vip" } } })).rejects.toThrow("spec.endpoint.type");
    await expect(m.change("dev", "dev", { spec: { network: { cidrs: ["10.7.0.0/24"] } } })).rejects.toThrow(
      "cannot change",
    );
    await m.change("dev", "dev", {
      spec: { endpoint: { port: 6443 }, network: { cidrs: ["10.6.0.0/24"] }, operator: { interval: "5s" } },
    });
    await m.reaches("dev", "dev", "Ready");

    const soon = new Date(Date.now() + 86_400_000).toISOString();
    await m.api.patch(secretPath("dev", "dev-kubeconfig"), {
      metadata: { annotations: { "davit.dev/expires": soon } },
    });
    const { nova } = await signIn(sandbox);
    const lost = status.machines[1].id;
    await nova(`DELETE /servers/${lost}`);
    await m.reaches("dev", "dev", "Ready", ({ machines }) => machines.every(({ id }) => id !== lost));
    expect(servers("dev").map((server) => server.status)).toEqual(["ACTIVE", "ACTIVE"]);
    expect(await kubeconfig()).not.toBe(first);

    await m.kubectl("-n", "dev", "delete", "secret/cloud", "davit/dev", "--timeout=2m");
    expect([serverNames("dev"), await m.secrets("dev"), await m.api.list("/api/v1/namespaces/dev/configmaps")]).toEqual(
      [[], [], []],
    );
  });

  test.concurrent("a kubelet's flag changes in place, and one that breaks a machine is tried once", async () => {
    await launch("tuned", { operator: { interval: "5s" } });
    const { machines, id } = await m.reaches("tuned", "tuned", "Ready");
    const flag = (extraArgs) => m.change("tuned", "tuned", { spec: { machineDefaults: { kubelet: { extraArgs } } } });
    const count = (text) => sandbox.requests.filter(({ path }) => path.includes(text)).length;
    sandbox.kubernetes.rejectFlag("max-pod");
    await flag({ "max-pod": "50" });
    await m.reaches("tuned", "tuned", "ChangeFailed");
    const passes = () =>
      sandbox.requests.filter(({ path, query }) => /servers/.test(path) && query.includes(id)).length;
    const before = passes();
    await until(() => passes() > before + 2);
    expect(count("/tuned-control-plane-1/change/start")).toBe(1);
    expect((await m.reaches("tuned", "tuned", "ChangeFailed")).problems[0].message).toContain("--max-pod");

    await flag({ "max-pod": null, "max-pods": "50" });
    expect((await m.reaches("tuned", "tuned", "Ready")).machines).toEqual(machines);
    expect(count("/tuned-general-1/change/confirm")).toBe(1);
    await finish("tuned");
  });

  test.concurrent("a higher generation rotates the keys once, and the published kubeconfig outlasts that", async () => {
    await launch("rekeyed", { operator: { requireApproval: true, rotation: { generation: 3 } } });
    await m.reaches("rekeyed", "rekeyed", "Ready");
    const keys = async () => (await findRecords(secretsStore(m.api, "davit-store-rekeyed"), "rekeyed"))[0].keys;
    const published = async () => (await m.api.get(secretPath("rekeyed", "rekeyed-kubeconfig"))).data.value;
    const nodesWith = (value) => m.kubectl("--kubeconfig", m.write("rekeyed.conf", fromBase64(value)), "get", "nodes");
    const old = await published();
    expect((await keys()).epoch).toBeUndefined();

    await m.change("rekeyed", "rekeyed", { spec: { operator: { rotation: { generation: 4 } } } });
    const held = await m.reaches("rekeyed", "rekeyed", "AwaitingApproval");
    const between = await published();
    expect([held.plan.losses, await nodesWith(old)]).toEqual([
      expect.arrayContaining(["key authorities"]),
      expect.any(String),
    ]);
    await m.change("rekeyed", "rekeyed", { metadata: { annotations: { "davit.dev/approve": held.plan.hash } } });
    await m.reaches("rekeyed", "rekeyed", "Ready");

    const { epoch, rotation } = await keys();
    expect([epoch, rotation]).toEqual([4, undefined]);
    for (const value of [between, await published()]) expect(await nodesWith(value)).toContain("rekeyed-general-1");
    await expect(nodesWith(old)).rejects.toThrow("certificate");
    await m.change("rekeyed", "rekeyed", { spec: { operator: { requireApproval: false } } });
    await m.reaches("rekeyed", "rekeyed", "Ready");
    expect((await keys()).epoch).toBe(4);
    await finish("rekeyed");
  });

  test.concurrent("a destructive plan waits for its hash, while backups go on", async () => {
    await launch("careful", { operator: { requireApproval: true }, backup: { every: "1s", keep: 2 } });
    await m.reaches("careful", "careful", "Ready");
    await m.change("careful", "careful", { spec: { workers: [] } });
    const held = await m.reaches("careful", "careful", "AwaitingApproval");
    expect(held.plan).toMatchObject({ losses: ["machine careful-general-1"], approved: false });
    expect(held.changes).toContainEqual({
      action: "delete",
      kind: "machine",
      name: "careful-general-1",
      details: ["its pool is no longer in the file"],
    });
    expect(held.conditions.map(({ type, status }) => `${type}=${status}`)).toEqual(["Ready=False", "Stalled=True"]);
    const approve = (hash) =>
      m.change("careful", "careful", { metadata: { annotations: { "davit.dev/approve": hash } } });
    const backedUp = ({ lastBackup: last }) =>
      m.reaches("careful", "careful", "AwaitingApproval", ({ lastBackup }) => lastBackup.entry !== last.entry);
    await m.tenant("careful", `${sandbox.cloudsYaml}\n# rotated`);
    await approve("another");
    // Only the schedule can have brought the second.
    await backedUp(await backedUp(held));
    expect(serverNames("careful")).toHaveLength(2);
    const copy = await m.api.get(secretPath("careful", "careful-davit-login"));
    expect(fromBase64(copy.data.cloudsYaml)).toContain("# rotated");

    await approve(held.plan.hash);
    const done = await m.reaches("careful", "careful", "Ready");
    expect([done.plan, done.changes]).toEqual([undefined, undefined]);
    expect(serverNames("careful")).toEqual(["careful-control-plane-1"]);

    await m.change("careful", "careful", { spec: { backup: { every: null } } });
    await m.remove("careful", "careful");
    await approve((await m.reaches("careful", "careful", "AwaitingApproval")).plan.hash);
    await m.gone("careful", "careful");
    const kept = await m.api.list("/api/v1/namespaces/davit-store-careful/secrets", {
      labelSelector: "store.davit.dev/role=head",
    });
    const entries = kept.map(({ metadata }) => metadata.labels["store.davit.dev/entry"]);
    const backups = entries.filter((entry) => /^backup-\d/.test(entry));
    expect(backups.map((entry) => entry.includes("before-destroy")).sort()).toEqual([false, false, true]);
  });

  test.concurrent("one unhealthy machine is replaced, but not two of two, and none with repair off", async () => {
    await launch("sick", { workers: [{ name: "general", replicas: 2 }] });
    await m.reaches("sick", "sick", "Ready");
    const before = serverNames("sick");
    const readyNodes = (count) =>
      until(() => sandbox.kubernetes.cluster("sick").nodes.filter(({ ready }) => ready).length === count);
    const [, second] = ["sick-general-1", "sick-general-2"].map((name) => sandbox.kubernetes.setNotReady(name));
    await readyNodes(1);
    await m.change("sick", "sick", { spec: { health: { notReadyFor: "0s" } } });
    const refused = await m.reaches("sick", "sick", "Unhealthy");
    expect([codes(refused), refused.readyNodes]).toEqual([["pool-unhealthy"], "1/3"]);

    await m.change("sick", "sick", { spec: { operator: { repair: false } } });
    await m.reaches("sick", "sick", "Unhealthy");
    second.remove();
    await readyNodes(2);
    await m.nudge("sick", "sick");
    const left = await m.reaches("sick", "sick", "Unhealthy", (status) => status.readyNodes === "2/3");
    expect([codes(left), serverNames("sick")]).toEqual([["machine-unhealthy"], before]);

    await m.change("sick", "sick", { spec: { operator: { repair: true } } });
    expect((await m.reaches("sick", "sick", "Ready")).readyNodes).toBe("3/3");
    expect(serverNames("sick")).toEqual(["sick-control-plane-1", "sick-general-2", "sick-general-3"]);
    expect((await m.events("sick")).map(({ reason }) => reason)).toContain("Repairing");
    await finish("sick");
  });

  test.concurrent("a cluster that never came up reports its machine, not that there is nothing to repair", async () => {
    sandbox.kubernetes.neverJoin({ name: "unborn" });
    await launch("unborn", { workers: [] });
    const { id } = await until(() => servers("unborn").find(({ status }) => status === "ACTIVE"));
    const { nova } = await signIn(sandbox);
    await nova(`POST /servers/${id}/action`, { "os-stop": null });
    await until(() => servers("unborn")[0].status === "SHUTOFF");
    await m.change("unborn", "unborn", { spec: { health: { notReadyFor: "0s" } } });
    expect(codes(await m.reaches("unborn", "unborn", "Unhealthy"))).toEqual(["machine-unhealthy"]);
    await finish("unborn");
  });

  test.concurrent("suspend stops changes, and protect holds a deletion until it is lifted", async () => {
    await launch("kept", { protect: true, workers: [] });
    await m.reaches("kept", "kept", "Ready");
    await m.change("kept", "kept", { spec: { operator: { suspend: true }, workers: [{ name: "more" }] } });
    await m.reaches("kept", "kept", "Suspended");
    await m.remove("kept", "kept");
    await m.reaches("kept", "kept", "Suspended");
    await m.change("kept", "kept", { spec: { operator: null } });
    await m.reaches("kept", "kept", "Protected");
    expect(serverNames("kept")).toEqual(["kept-control-plane-1"]);

    await m.change("kept", "kept", { spec: { protect: false } });
    await m.gone("kept", "kept");
    expect(serverNames("kept")).toEqual([]);
  });

  test.concurrent("a cluster moves from a laptop to the operator and back with the same servers", async () => {
    await m.tenant("moved", sandbox.cloudsYaml);
    const path = file(clusterObject("moved", "moved"));
    const laptop = {
      ...env,
      OS_CLIENT_CONFIG_FILE: join(m.folder, "clouds.yaml"),
      DAVIT_STATE: join(m.folder, "laptop"),
    };
    await m.davit(["apply", path, "--yes"], laptop);
    const ids = () => servers("moved").map(({ id }) => id);
    const before = ids();

    await m.kubectl("apply", "-f", path);
    await m.reaches("moved", "moved", "KeysMissing");
    await m.davit(["state", "move", path, "kubernetes://moved", "--yes"], laptop);
    await m.change("moved", "moved", { spec: { operator: { deletionPolicy: "orphan" } } });
    await m.reaches("moved", "moved", "Ready");
    // The laptop's folder must not become a folder that the operator reads from.
    const observer = { onRead() {}, async beforeWrite() {} };
    const folders = async (store) => (await findRecords(store, "moved")).map(({ directory }) => directory);
    const store = secretsStore(m.api, "davit-store-moved");
    const [record] = await findRecords(store, "moved");
    await writeRecord(store, { ...record, directory: m.folder });
    expect(await folders(store)).toEqual([m.folder]);
    expect(await folders(tenantStore(m.api, "moved", observer))).toEqual([undefined]);
    await m.remove("moved", "moved");
    await m.gone("moved", "moved");

    await m.davit(
      ["state", "move", path, laptop.DAVIT_STATE, "--state", "kubernetes://davit-store-moved", "--yes"],
      laptop,
    );
    expect(JSON.parse(await m.davit(["plan", path, "--json"], laptop)).changes).toEqual([]);
    expect([ids(), await m.secrets("moved")]).toEqual([before, ["cloud"]]);
    await m.davit(["destroy", path, "--yes"], laptop);
  });

  test.concurrent("a hosted controller runs in a namespace of the operator's choosing, which goes only with the cluster", async () => {
    const spec = { addons: { cloudController: "hosted", controller: { hosted: { namespace: "kube-system" } } } };
    await launch("hosted", { ...spec, workers: [], operator: { deletionPolicy: "orphan" } });
    const { hostedNamespace } = await m.reaches("hosted", "hosted", "Progressing", ({ id }) => id);
    const path = `/apis/apps/v1/namespaces/${hostedNamespace}/deployments/openstack-cloud-controller-manager`;
    const { metadata } = await until(() => m.api.get(path));
    // This API server has no controllers, so the test plays their part.
    sandbox.kubernetes.runCloudController("hosted");
    const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    await m.api.patch(`${path}/status`, { status: { observedGeneration: metadata.generation, ...counts } });
    await m.reaches("hosted", "hosted", "Ready");
    expect(await m.api.list("/apis/apps/v1/namespaces/kube-system/deployments")).toEqual([]);

    // An object that never adopted the orphan must leave its controller alone.
    await m.remove("hosted", "hosted");
    await m.gone("hosted", "hosted");
    await launch("hosted", { ...spec, machineDefaults: { image: "ubunto", flavor: "m1.medium" } });
    await m.reaches("hosted", "hosted", "PreflightFailed");
    await m.remove("hosted", "hosted");
    await m.gone("hosted", "hosted");
    expect((await m.api.get(`/api/v1/namespaces/${hostedNamespace}`)).status.phase).toBe("Active");

    await launch("hosted", { ...spec, workers: [] });
    await m.reaches("hosted", "hosted", "Ready");
    await finish("hosted");
    expect([await m.api.get(path), await m.secrets(hostedNamespace)]).toEqual([undefined, []]);
    expect((await m.api.get(`/api/v1/namespaces/${hostedNamespace}`)).status.phase).toBe("Terminating");
  });

  test.concurrent("an autoscaled pool gets its provider beside the hosted controller, and loses it with the cluster", async () => {
    const workers = [{ name: "elastic", autoscaling: { min: 0, max: 1 } }];
    await launch("elastic", { addons: { cloudController: "hosted" }, workers });
    const { hostedNamespace } = await m.reaches("elastic", "elastic", "Progressing", ({ id }) => id);
    const path = `/apis/apps/v1/namespaces/${hostedNamespace}/deployments/openstack-cloud-controller-manager`;
    const { metadata, spec } = await until(() => m.api.get(path));
    sandbox.kubernetes.runCloudController("elastic");
    const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    await m.api.patch(`${path}/status`, { status: { observedGeneration: metadata.generation, ...counts } });
    await m.reaches("elastic", "elastic", "Ready");

    expect(spec.template.spec.containers.slice(1).map(({ name }) => name)).toEqual(["provider", "autoscaler"]);
    expect(await m.secrets(hostedNamespace)).toEqual(expect.arrayContaining(Object.values(AUTOSCALER_SECRETS)));
    expect(serverNames("elastic")).toEqual(["elastic-control-plane-1"]);
    // Only Pod Security can refuse this, at the level that the operator gave the namespace.
    await m.api.request({
      method: "POST",
      path: `/api/v1/namespaces/${hostedNamespace}/pods`,
      query: { dryRun: "All" },
      body: { metadata: { name: "trial" }, spec: spec.template.spec },
    });

    await expectScaling("elastic", await m.api.list(`/api/v1/namespaces/${hostedNamespace}/secrets`));
    expect(
      sandbox.kubernetes
        .cluster("elastic")
        .objects("Secret")
        .map(({ type }) => type),
    ).not.toContain("Opaque");

    await finish("elastic");
    expect(await m.secrets(hostedNamespace)).toEqual([]);
  });

  test.concurrent("an autoscaled pool is the provider's to size, when that runs in the cluster too", async () => {
    await launch("inside", { workers: [{ name: "elastic", autoscaling: { min: 0, max: 1 } }] });
    await m.reaches("inside", "inside", "Ready");
    await expectScaling("inside", sandbox.kubernetes.cluster("inside").objects("Secret"));
    await finish("inside");
  });

  test.concurrent("other credentials make no second cluster, a namesake cannot delete it, and its namespace can", async () => {
    await launch("first", { workers: [] });
    await m.reaches("first", "first", "Ready");
    await m.tenant("second", sandbox.cloudsYaml);
    await m.create(clusterObject("second", "first"));
    await m.reaches("second", "first", "KeysMissing");
    await m.remove("second", "first");
    await m.gone("second", "first");

    await m.change("first", "first", { spec: { cloud: "sandbox-other" } });
    expect(codes(await m.reaches("first", "first", "PreflightFailed"))).toEqual(["project-mismatch"]);
    expect(serverNames("first")).toEqual(["first-control-plane-1"]);

    // As the namespace controller does it: nothing new may be made, and every Secret is deleted.
    await m.api.remove("/api/v1/namespaces/first");
    await m.api.remove("/api/v1/namespaces/first/secrets");
    await finish("first");
    expect(await m.secrets("first")).toEqual([]);
  });

  const reading = (contentFrom) => ({ controlPlane: { files: [{ path: "/etc/a", contentFrom }] } });
  const openVPN = { image: "vpn", host: "vpn.example.com", ca: { env: "A" }, cert: { env: "A" }, key: { env: "A" } };
  const entry = (more) => stringify({ clouds: { sandbox: { ...parse(sandbox.cloudsYaml).clouds.sandbox, ...more } } });
  test.concurrent.each([
    ["file", reading({ file: "package.json" }), "PreflightFailed", "local-not-allowed"],
    ["variable", reading({ env: "OWN" }), "PreflightFailed", "local-not-allowed"],
    ["chart", { addons: { manifests: [{ chart: "lab" }] } }, "PreflightFailed", "local-not-allowed"],
    ["login", { credentialsRef: null }, "PreflightFailed", "credentials-missing"],
    [
      "entry",
      { addons: { cloudConfig: { credential: { cloud: "sandbox" } } } },
      "PreflightFailed",
      "local-not-allowed",
    ],
    [
      "neighbour",
      { credentialsRef: { name: "../../dev/secrets/cloud" } },
      "CredentialsUnavailable",
      "secret-not-found",
    ],
    [
      "sidecar",
      { addons: { cloudController: "hosted", controller: { hosted: { openVPN } } } },
      "InvalidSpec",
      "hosting-not-allowed",
    ],
    ["cacert", {}, "PreflightFailed", "local-not-allowed", { cacert: "package.json" }],
    ["proxy", {}, "PreflightFailed", "host-not-allowed", { cluster_proxy: "http://127.0.0.2:9" }],
  ])("a tenant is refused the %s that is not its own", async (name, spec, reason, code, cloud = {}) => {
    await m.tenant(name, entry(cloud));
    await m.create(clusterObject(name, name, spec));
    expect(codes(await m.reaches(name, name, reason))).toEqual([code]);
    await finish(name);
  });

  test.concurrent("preflight's problems are in the status with their fields, and a bad entry beside the chosen one is not", async () => {
    await m.tenant(
      "typo",
      `${sandbox.cloudsYaml}\n  unused: { cacert: missing.pem, auth: { auth_url: "http://127.0.0.2:9" } }\n`,
    );
    await m.create(clusterObject("typo", "typo", { machineDefaults: { image: "ubunto", flavor: "m1.medum" } }));
    const { problems } = await m.reaches("typo", "typo", "PreflightFailed");
    expect(
      problems
        .filter(({ severity }) => severity === "error")
        .map(({ field }) => field)
        .sort(),
    ).toEqual(["spec.machineDefaults.flavor", "spec.machineDefaults.image"]);
    await finish("typo");
  });

  test("it was refused nothing, logged only JSON and no password, and gives up the lead on SIGTERM", async () => {
    // Events cannot be made in a namespace that is being deleted.
    expect(m.audit().filter(({ status, path }) => status === 403 && !path.includes("/first/events"))).toEqual([]);
    expect(await operator.metric('davit_cloud_requests_total{service="compute"')).toBeGreaterThan(0);
    expect(await operator.stop()).toBe(0);
    const lines = operator.log
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(lines.filter(({ level }) => level === "error")).toEqual([]);
    expect(operator.log).not.toMatch(/sandbox-secret|PRIVATE KEY/);
    const lease = await m.api.get("/apis/coordination.k8s.io/v1/namespaces/davit-system/leases/davit-operator");
    expect(lease.spec.holderIdentity).toBeUndefined();
    expect(sandbox.inventory()).toEqual(empty);
  });
});

test("with the leader killed in a create and the API server restarted, the other replica finishes with no duplicate", async () => {
  const start = () => m.startReplica([...FOR_SANDBOX, "--lease-duration=5s"], env);
  const [leader, standby] = [await start(), await start()];
  expect([await leader.metric("davit_leader"), await standby.metric("davit_leader")]).toEqual([1, 0]);
  let killed: Promise<unknown> | undefined;
  // The cloud has made a server, and the leader never learns of it.
  const fault = sandbox.faults.intercept(({ method, path }, phase) => {
    if (phase !== "after" || method !== "POST" || !path.endsWith("/servers")) return undefined;
    killed = leader.stop("SIGKILL");
    return "drop";
  });
  await launch("ha", { controlPlane: { replicas: 3 } });
  await until(() => killed !== undefined);
  await killed;
  fault.remove();
  await m.server.restart();

  await m.reaches("ha", "ha", "Ready");
  expect(serverNames("ha")).toEqual(["ha-control-plane-1", "ha-control-plane-2", "ha-control-plane-3", "ha-general-1"]);
  const names = Object.values(sandbox.state)
    .filter(Array.isArray)
    .map((all) => all.map(({ name }) => name).filter((name) => /^ha\b/.test(name)));
  expect(names.map((each) => [...new Set(each)])).toEqual(names);
  expect(sandbox.kubernetes.breaches).toEqual([]);
  await finish("ha");
  await standby.stop();
  expect(sandbox.inventory()).toEqual(empty);
});

test("in a pod it serves only its namespace, stops work when it cannot renew its Lease, and takes up a new token", async () => {
  await m.tenant("inside", sandbox.cloudsYaml);
  const scope = ["--namespace=scoped", "--watch-namespace=inside", "--hosted=none"];
  await m.install(...scope, ...FOR_SANDBOX, "--lease-duration=4s");
  const pod = await m.startPod("scoped", env);
  await launch("outside");

  // The cloud holds the request for a server, so only the loss of the lead can end that pass.
  let held = false;
  const fault = sandbox.faults.intercept(({ method, path }) => {
    if (method !== "POST" || !path.endsWith("/servers")) return undefined;
    held = true;
    return new Promise(() => {});
  });
  await launch("inside", { workers: [] });
  await until(() => held);
  pod.setToken("expired");
  await until(async () => (await pod.metric("davit_leader")) === 0);
  expect([(await pod.page("/readyz")).status, (await pod.page("/healthz")).status]).toEqual([503, 200]);

  fault.remove();
  pod.setToken(await m.tokenOf("scoped"));
  await m.reaches("inside", "inside", "Ready");
  expect(serverNames("inside")).toEqual(["inside-control-plane-1"]);
  await finish("inside");
  expect(await pod.stop()).toBe(0);
  expect(pod.log).toContain("Lost the lead");
  expect(pod.log).not.toMatch(/forbidden/i);

  const { metadata, status } = await m.get("outside", "outside");
  expect([metadata.finalizers, status]).toEqual([undefined, { observedGeneration: -1 }]);
  await finish("outside");
  expect(sandbox.inventory()).toEqual(empty);
});

test("an idle pass reads little and writes nothing, and passes go on while a dead cloud holds all that it can", async () => {
  const figures = await measureFleet(m, { clusters: 3, perCloud: 2, concurrency: 2 });
  expect(shortfalls(figures)).toEqual([]);
  expect(figures.deadCloud).toMatchObject({ clusters: 2, slotsHeld: 1, others: 1 });
});
