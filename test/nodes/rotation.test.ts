import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { findHostPod } from "../../src/kubernetes/host-pod.ts";
import { kubeconfigFromText } from "../../src/kubernetes/kubeconfig.ts";
import { portForward } from "../../src/kubernetes/port-forward.ts";
import { backup } from "../../src/lifecycle/backup.ts";
import { kubeconfig } from "../../src/lifecycle/kubeconfig.ts";
import { replace } from "../../src/lifecycle/repair.ts";
import { restore } from "../../src/lifecycle/restore.ts";
import { rotate } from "../../src/lifecycle/rotate.ts";
import { runCommands } from "../../src/net/ssh-command.ts";
import { loadCloudConfig } from "../../src/openstack/config.ts";
import { connect } from "../../src/openstack/connect.ts";
import { openStore } from "../../src/store/open.ts";
import { findRecords } from "../../src/store/records.ts";
import { clusterText, codesOf, failureOf, merge } from "../support/cluster-file.ts";
import { eventually, LAB, LAB_SPEC, labCluster, RELEASE, run } from "../support/lab.ts";
import { startTraffic } from "../support/traffic.ts";

const DEFAULT = "/api/v1/namespaces/default";
const ONE_TRY = { patience: 0 };
/** The lab has no cloud controller. So the cluster gets a credential for one, and its kubelets do not wait for it. */
const SPEC = {
  addons: { cloudController: "external" },
  machineDefaults: { kubelet: { extraArgs: { "cloud-provider": "" } } },
  workers: [{ name: "general" }],
};

/** As client libraries do, it reads the authority once and its token each time. It needs the node's curl. */
const HEARTBEAT = `
account=/var/run/secrets/kubernetes.io/serviceaccount
cp $account/ca.crt /host/tmp/$HOSTNAME.crt
while sleep 1; do
  chroot /host curl -sSf -m 3 -o /dev/null --cacert /tmp/$HOSTNAME.crt -H "Authorization: Bearer $(cat $account/token)" \\
    -X PATCH -H 'Content-Type: application/merge-patch+json' -d "{\\"data\\": {\\"at\\": \\"$(date +%s)\\"}}" \\
    https://$KUBERNETES_SERVICE_HOST${DEFAULT}/configmaps/heart
done`;

const RBAC = "rbac.authorization.k8s.io";
const labels = { app: "heart" };
const WORKLOAD = [
  { apiVersion: "v1", kind: "ServiceAccount" },
  { apiVersion: "v1", kind: "ConfigMap" },
  {
    apiVersion: `${RBAC}/v1`,
    kind: "RoleBinding",
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "edit" },
    subjects: [{ kind: "ServiceAccount", name: "heart", namespace: "default" }],
  },
  {
    apiVersion: "apps/v1",
    kind: "Deployment",
    spec: {
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          serviceAccountName: "heart",
          terminationGracePeriodSeconds: 1,
          containers: [
            {
              name: "heart",
              image: "busybox:lab",
              command: ["sh", "-c", HEARTBEAT],
              volumeMounts: [{ name: "host", mountPath: "/host" }],
            },
          ],
          volumes: [{ name: "host", hostPath: { path: "/" } }],
        },
      },
    },
  },
];

async function apiOf(text, changes = {}) {
  const api = connectKubernetes({ ...(await kubeconfigFromText(text)), ...changes, clock: systemClock });
  onTestFinished(() => api.close());
  return api;
}

const issue = async (name, { options }) => (await kubeconfig(name, options)).kubeconfig.reveal();
const recordOf = async (name, { options }) => (await findRecords(await openStore(options), name))[0];
const answerTo = (api) =>
  api.get(`${DEFAULT}/configmaps/heart`, ONE_TRY).then(
    () => "works",
    ({ code }) => code,
  );
const withToken = (text, token) => apiOf(text, { certificate: undefined, key: undefined, token: async () => token });
const onMachine = ({ id }, script) => run(LAB, ["shell", id, "bash", "-ec", script]);

async function startWorkload(api) {
  for (const object of WORKLOAD) await api.apply({ ...object, metadata: { name: "heart", namespace: "default" } });
  await api.create(`${DEFAULT}/secrets`, {
    metadata: { name: "password" },
    immutable: true,
    stringData: { said: "hello" },
  });
  await api.create(`${DEFAULT}/secrets`, {
    metadata: { name: "ci", annotations: { "kubernetes.io/service-account.name": "heart" } },
    type: "kubernetes.io/service-account-token",
  });
  await expectWorking(api);
}

const lastingToken = async (api) => atob((await api.get(`${DEFAULT}/secrets/ci`)).data?.token ?? "");

/** Every Secret reads, the workload writes with its token, and so do kube-proxy and CoreDNS, which follow a new Service. */
async function expectWorking(api, worker = undefined) {
  const now = Date.now() / 1000;
  const secrets = await api.list("/api/v1/secrets");
  expect(atob(secrets.find(({ metadata }) => metadata.name === "password").data.said)).toBe("hello");
  await eventually(async () => Number((await api.get(`${DEFAULT}/configmaps/heart`)).data?.at)).toBeGreaterThan(now);
  await eventually(() => lastingToken(api)).not.toBe("");
  if (!worker) return;
  const name = `dns-${Math.round(now)}`;
  const service = {
    metadata: { name },
    spec: { selector: { "k8s-app": "kube-dns" }, ports: [{ port: 53, protocol: "UDP" }] },
  };
  const { clusterIP } = (await api.create("/api/v1/namespaces/kube-system/services", service)).spec;
  const lookUp = `ctr -n k8s.io run --rm --net-host docker.io/library/busybox:lab ${name} nslookup -type=a ${name}.kube-system.svc.cluster.local ${clusterIP}`;
  await eventually(() => onMachine(worker, lookUp).catch(String)).toMatch(
    new RegExp(`Name:.*\\s+Address: ${clusterIP}`),
  );
}

async function logsIn({ id, secret }) {
  const config = { ...(await loadCloudConfig({})), auth: { type: "applicationCredential", id, secret } };
  return connect(config).then(
    (os) => os.close().then(() => "works"),
    ({ code }) => code,
  );
}

async function sshWith(api, { name }, { keys }) {
  const stream = await portForward(api, await findHostPod(api, name), 22, AbortSignal.timeout(30_000));
  return runCommands(stream, { user: "davit", privateKey: keys.ssh.private }, ["true"]).then(() => "works", String);
}

/** All that a rotation promises, on a cluster that is up. */
async function rotateUnderLoad(name, davit, backUp) {
  const { options } = davit;
  const { machines } = await davit.status();
  const old = { kubeconfig: await issue(name, davit), record: await recordOf(name, davit) };
  const before = await apiOf(old.kubeconfig);
  await startWorkload(before);
  const request = { spec: { expirationSeconds: 86_400 } };
  const tokens = [
    (await before.create(`${DEFAULT}/serviceaccounts/heart/token`, request)).status.token,
    await lastingToken(before),
  ];
  for (const token of tokens) expect(await answerTo(await withToken(old.kubeconfig, token))).toBe("works");
  const entry = await backUp();

  // No client holds the bundle before the first stage has ended, so the old kubeconfig is measured until then.
  const figures = {};
  async function measure(stage, text, more) {
    const finish = await startTraffic(text, stage);
    const start = Date.now();
    const outcome = await rotate(name, { ...options, ...more });
    const seconds = (Date.now() - start) / 1000;
    const { lost, ...gaps } = await finish();
    figures[stage] = { seconds, ...gaps };
    expect(lost).toEqual([]);
    return outcome;
  }
  await measure("trust", old.kubeconfig, { until: "trust" });
  const fresh = await issue(name, davit);
  expect(codesOf(await measure("rest", fresh))).toContain("token-secrets-renewed");
  console.log(`Rotation of ${machines.length} machines:`, figures);

  const api = await apiOf(fresh);
  const record = await recordOf(name, davit);
  const after = await davit.status();
  expect(after.machines.map(({ id }) => id)).toEqual(machines.map(({ id }) => id));
  expect(codesOf(after)).not.toContain("keys-exposed");
  await expectWorking(api, machines.at(-1));
  const stored = await api.list(`${DEFAULT}/configmaps`);
  expect(stored.filter(({ metadata }) => metadata.name.startsWith("trust-")).length).toBeGreaterThanOrEqual(
    figures.trust.writes,
  );

  async function expectOldRefused() {
    expect(await answerTo(await apiOf(old.kubeconfig))).toBe("kubernetes-certificate-untrusted");
    expect(await answerTo(await apiOf(old.kubeconfig, { ca: record.keys.ca.public }))).toBe("kubernetes-unauthorized");
    for (const token of tokens) expect(await answerTo(await withToken(fresh, token))).toBe("kubernetes-unauthorized");
    expect(await answerTo(await withToken(fresh, await lastingToken(api)))).toBe("works");
    const { data } = await api.get("/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication");
    expect(data).toMatchObject({
      "client-ca-file": record.keys.ca.public,
      "requestheader-client-ca-file": record.keys.frontProxyCA.public,
    });
  }
  await expectOldRefused();
  for (const machine of machines) {
    expect(await sshWith(api, machine, old.record)).toMatch(/authentication methods failed/);
    expect(await sshWith(api, machine, record)).toBe("works");
  }
  const { ca, etcdCA, frontProxyCA, serviceAccount, encryptionKey } = old.record.keys;
  const files = await onMachine(machines[0], "find /etc/kubernetes -type f -exec cat {} +");
  for (const { public: half, private: key } of [ca, etcdCA, frontProxyCA, serviceAccount])
    for (const text of [half, key.reveal(), btoa(half), encryptionKey.reveal()])
      expect(files.includes(text.trim())).toBe(false);

  // Only a healthy machine of 0.1.0 gets today's programs, and the last restart may not have settled.
  await eventually(async () => (await davit.status()).healthy).toBe(true);
  // A controller that Davit does not run is given until the next apply to read its new credential.
  await davit.apply();
  expect([await logsIn(old.record.credentials[0]), await logsIn(record.credentials.at(-1))]).toEqual([
    "login-refused",
    "works",
  ]);
  expect((await davit.plan()).changes).toEqual([]);

  // The machine's own renewal goes on under the new authorities.
  const serial = "openssl x509 -noout -serial -in /etc/kubernetes/pki/apiserver.crt";
  const issued = await onMachine(machines[0], serial);
  await onMachine(machines[0], "touch -d '-2 years' /etc/kubernetes/pki/apiserver.crt; /etc/davit/renew-certificates");
  expect(await onMachine(machines[0], serial)).not.toBe(issued);
  await eventually(async () => (await davit.status()).healthy).toBe(true);

  const restored = await restore(name, { ...options, from: entry });
  expect(restored.machines.at(-1)).toMatchObject({ id: machines.at(-1).id, node: "Ready" });
  await expectWorking(api, machines.at(-1));
  await expectOldRefused();
}

/** Shows the pods if the work fails, while the cluster is still there. */
async function explaining(davit, work) {
  await work.catch(async (thrown) => {
    const [first] = (await davit.status()).machines;
    const pods = "kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 10s get pods -A -o wide";
    const logs = "tail -n 5 /var/log/davit.log /var/log/pods/kube-system_*/*/*.log | cut -c -300";
    console.log(await onMachine(first, `${pods} || true; ${logs}`).catch(String));
    throw thrown;
  });
}

test("a cluster that 0.1.0 built, with one control-plane machine", async () => {
  const davit = labCluster("heirloom", SPEC);
  const file = join(davit.folder, "cluster.yaml");
  writeFileSync(file, clusterText("heirloom", merge(LAB_SPEC, SPEC)));
  const release = async (...args) =>
    JSON.parse(await run(process.execPath, [RELEASE, ...args, "--state", davit.options.state, "--json"]));
  await release("apply", file, "--yes");
  expect(codesOf(await davit.status())).toContain("keys-exposed");

  await explaining(
    davit,
    rotateUnderLoad("heirloom", davit, async () => (await release("backup", "heirloom")).entry),
  );
});

test("three control-plane machines, whose kubelets have signed certificates", async () => {
  const more = { controlPlane: { replicas: 3 }, kubernetes: { signedKubeletCertificates: true } };
  const davit = labCluster("triple", merge(SPEC, more));
  await davit.apply();

  await explaining(
    davit,
    rotateUnderLoad("triple", davit, async () => (await backup("triple", davit.options)).entry),
  );
});

test("a control-plane machine joins when the record is a stage ahead of the cluster, and the rotation then ends", async () => {
  const davit = labCluster("midway", { workers: [] });
  await davit.apply();
  const interrupt = new AbortController();
  function onProgress(event) {
    davit.options.onProgress(event);
    if (event.title?.startsWith("use the new keys")) interrupt.abort(new Error("killed"));
  }
  await failureOf(rotate("midway", { ...davit.options, onProgress, signal: interrupt.signal }));
  expect((await recordOf("midway", davit)).keys.rotation.stage).toBe("sign");

  await replace("midway", ["control-plane"], davit.options);
  await rotate("midway", davit.options);

  await eventually(async () => (await davit.status()).healthy).toBe(true);
  expect((await davit.plan()).changes).toEqual([]);
});
