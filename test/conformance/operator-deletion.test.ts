// Only deleting an object, or its namespace, destroys a cluster, and keys and backups outlive both.
import { afterAll, beforeAll, expect, test } from "vitest";
import { listStoredBackups } from "../../src/store/backup.ts";
import { readRecord } from "../../src/store/records.ts";
import { secretsStore } from "../../src/store/secrets.ts";
import { readTombstone } from "../../src/store/tombstone.ts";
import { openWhole } from "../support/backups.ts";
import { clusterObject, FOR_SANDBOX, startFleetSandbox, startManagement, until } from "../support/operator.ts";

const CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/davitclusters.davit.dev";

let m: Awaited<ReturnType<typeof startManagement>>;
let sandbox: Awaited<ReturnType<typeof startFleetSandbox>>["sandbox"];
let env: Record<string, string>;
let operator: Awaited<ReturnType<typeof m.startReplica>>;

const startOperator = async () => {
  operator = await m.startReplica([...FOR_SANDBOX, "--lease-duration=2m"], env);
};

beforeAll(async () => {
  m = await startManagement({ cheapKeys: true });
  ({ sandbox, env } = await startFleetSandbox(m.folder));
  await m.install();
  await startOperator();
});
afterAll(() => Promise.all([m?.close(), sandbox?.close()]));

const servers = (name) => sandbox.state.servers.filter((each) => each.name.startsWith(`${name}-`)).map(({ id }) => id);
const storeOf = (namespace) => secretsStore(m.api, `davit-store-${namespace}`);

/** A namespace and a cluster of one name. Gives its status once it is Ready. */
async function launch(name, spec = {}) {
  await m.tenant(name, sandbox.cloudsYaml, { motd: "Hello" });
  await m.create(clusterObject(name, name, { workers: [], ...spec }));
  return m.reaches(name, name, "Ready");
}

/** This API server has no controllers, so the test deletes as the namespace controller does, the Secrets first. */
async function startDeleting(namespace) {
  await m.api.remove(`/api/v1/namespaces/${namespace}`);
  await m.api.remove(`/api/v1/namespaces/${namespace}/secrets`);
  await m.api.remove(`/apis/davit.dev/v1alpha1/namespaces/${namespace}/davitclusters`);
}

async function finishDeleting(namespace) {
  await m.gone(namespace, namespace);
  expect(await m.secrets(namespace)).toEqual([]);
  const path = `/api/v1/namespaces/${namespace}`;
  await m.api.request({ method: "PUT", path: `${path}/finalize`, body: { ...(await m.api.get(path)), spec: {} } });
  expect(await m.api.get(path)).toBeUndefined();
}

test.concurrent("an orphan's keys and daily backup outlive its namespace, and only a new object there finds them", async () => {
  const { id, lastBackup } = await launch("orphan", { operator: { deletionPolicy: "orphan" } });
  const before = servers("orphan");
  await startDeleting("orphan");
  await finishDeleting("orphan");

  await m.tenant("neighbour", sandbox.cloudsYaml);
  await m.create(clusterObject("neighbour", "orphan", { workers: [] }));
  await m.reaches("neighbour", "orphan", "KeysMissing");
  await m.remove("neighbour", "orphan");

  const cloud = { ...env, OS_CLIENT_CONFIG_FILE: m.write("clouds.yaml", sandbox.cloudsYaml) };
  const kubeconfig = await m.davit(["kubeconfig", "orphan", "--state", "kubernetes://davit-store-orphan"], cloud);
  expect(kubeconfig).toContain("client-key-data");

  expect(await launch("orphan")).toMatchObject({ id, lastBackup: { entry: lastBackup.entry } });
  expect(servers("orphan")).toEqual(before);
});

test.concurrent("a protected cluster holds its namespace, and once it is let go it leaves a backup", async () => {
  const files = [{ path: "/etc/motd", contentFrom: { secret: { name: "cloud", key: "motd" } } }];
  const { id } = await launch("held", { protect: true, controlPlane: { files } });
  await startDeleting("held");
  await m.reaches("held", "held", "Protected");
  expect([servers("held").length, (await readRecord(storeOf("held"), id)).name]).toEqual([1, "held"]);

  await m.change("held", "held", { spec: { protect: false } });
  await finishDeleting("held");
  expect(servers("held")).toEqual([]);
  const store = storeOf("held");
  const { backupIdentity } = await readTombstone(store, id);
  const last = (await listStoredBackups(store, id)).at(-1);
  const { record } = await openWhole(await store.read(id, last.entry), [backupIdentity]);
  expect([last.before, record.id, await readRecord(store, id)]).toEqual(["destroy", id, undefined]);
});

test.concurrent("a store's namespace is deleted only without its label, and one that another made is not used", async () => {
  await m.api.create("/api/v1/namespaces", { metadata: { name: "davit-store-taken" } });
  await m.tenant("taken", sandbox.cloudsYaml);
  await m.create(clusterObject("taken", "taken"));
  expect((await m.reaches("taken", "taken", "Failed")).problems).toMatchObject([{ code: "name-taken" }]);
  expect([await m.secrets("davit-store-taken"), servers("taken")]).toEqual([[], []]);

  await m.tenant("spare", sandbox.cloudsYaml);
  await m.create(clusterObject("spare", "spare", { operator: { suspend: true } }));
  await m.reaches("spare", "spare", "Suspended");
  const path = "/api/v1/namespaces/davit-store-spare";
  await expect(m.api.remove(path)).rejects.toThrow("keys and backups");
  await m.kubectl("label", "namespace", "davit-store-spare", "davit.dev/protected-");
  await m.api.remove(path);
  expect((await m.api.get(path)).status.phase).toBe("Terminating");
});

test("deleting the CRD destroys nothing, even if it is forced away while the operator is down", async () => {
  const spec = { operator: { dailyBackup: false } };
  const { id, lastBackup } = await launch("plain", spec);
  expect([lastBackup, await listStoredBackups(storeOf("plain"), id)]).toEqual([undefined, []]);
  const before = sandbox.inventory();

  await m.api.remove(CRD);
  await until(async () => !(await m.api.get(CRD)));
  expect(sandbox.inventory()).toEqual(before);
  await m.install();
  expect((await launch("plain", spec)).id).toBe(id);

  await operator.stop();
  await m.api.remove(CRD);
  await until(async () => (await m.get("plain", "plain")).metadata.deletionTimestamp);
  await m.api.patch(CRD, { metadata: { finalizers: null } });
  await until(async () => !(await m.api.get(CRD)));
  await m.install();
  await until(async () => (await m.get("plain", "plain"))?.metadata.deletionTimestamp);
  await startOperator();
  await m.gone("plain", "plain");
  expect(sandbox.inventory()).toEqual(before);

  await launch("plain", spec);
  await m.remove("plain", "plain");
  await m.gone("plain", "plain");
  expect(servers("plain")).toEqual([]);
});
