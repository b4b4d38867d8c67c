// The real cloud controller judges Davit's cloud.conf, rights and flags. DAVIT_TEST_CONTROLLER is the path of a
// statically linked openstack-cloud-controller-manager, which no package manager has; so no default suite runs this.

import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { request } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { cloudConf } from "../../src/addons/catalog/cloud-conf.ts";
import { CONTROLLER } from "../../src/addons/catalog/cloud-controller.ts";
import { HOSTED_USER, hostedDeployment, hostedRights } from "../../src/addons/catalog/hosted.ts";
import { systemClock } from "../../src/base/clock.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { kubeconfigFromText } from "../../src/kubernetes/kubeconfig.ts";
import { apply } from "../../src/lifecycle/apply.ts";
import { destroy } from "../../src/lifecycle/destroy.ts";
import { kubeconfig } from "../../src/lifecycle/kubeconfig.ts";
import { plan } from "../../src/lifecycle/plan.ts";
import { loadCloudConfig } from "../../src/openstack/config.ts";
import { connect } from "../../src/openstack/connect.ts";
import { clusterFrom } from "../../src/spec/load.ts";
import { Scene } from "../contract/scene.ts";
import { scratchFolder, sourceOf, specOf } from "../support/addons.ts";
import { imageArchive } from "../support/images.ts";
import { startKubeAPIServer } from "../support/kube-apiserver.ts";
import { eventually, narrate, OVN, run } from "../support/lab.ts";
import { freePort } from "../support/ports.ts";

const binary = process.env.DAVIT_TEST_CONTROLLER ?? "";
if (!binary) throw new Error(`Set DAVIT_TEST_CONTROLLER to the path of ${CONTROLLER}.`);

const UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized";
const SERVICES = "/api/v1/namespaces/default/services";
const configOf = (cloud?: string) => loadCloudConfig({ cloud });

const service = {
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "web" },
  spec: { type: "LoadBalancer", selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080 }] },
};
const addressOf = async (kubernetes) =>
  (await kubernetes.get(`${SERVICES}/web`))?.status?.loadBalancer?.ingress?.[0]?.ip;

test("with only Davit's rights, over a private CA and with an awkward secret, it serves a Node and a Service", async () => {
  const scene = new Scene();
  onTestFinished(() => scene.close());
  await scene.open({ config: await configOf(), clock: systemClock, image: "blank-image" });
  const { nova, glance, keystone, octavia, user, region } = scene.cloud;
  const secret = ` $ # ; " ' \\ \t\n é ${randomBytes(8).toString("hex")} `;
  const credential = await scene.make(keystone.applicationCredentials(user.id), {
    name: scene.name("credential"),
    secret,
  });

  const port = await scene.port();
  const [image] = await glance.images.list({ name: scene.image });
  const flavor = (await nova.flavors.list()).find(({ name }) => name === "m1.small");
  const name = scene.name("node");
  const server = await nova.servers.create({
    name,
    flavorRef: flavor?.id ?? "",
    imageRef: image?.id,
    networks: [{ port: port.id }],
  });
  scene.later(() =>
    nova.servers.delete(server.id).then(() =>
      scene.until(
        () => nova.servers.get(server.id),
        (found) => !found,
      ),
    ),
  );
  await scene.until(
    () => nova.servers.get(server.id),
    (found) => found?.status === "ACTIVE",
  );

  const api = await startKubeAPIServer();
  const kubernetes = connectKubernetes({ ...api.access, clock: systemClock });
  scene.later(() => kubernetes.close().then(api.stop));
  for (const object of hostedRights()) await kubernetes.apply(object);
  await kubernetes.create("/api/v1/nodes", {
    metadata: { name },
    spec: {
      providerID: `openstack:///${server.id}`,
      taints: [{ key: UNINITIALIZED, value: "true", effect: "NoSchedule" }],
    },
    status: { conditions: [{ type: "Ready", status: "True" }] },
  });

  const { write } = scratchFolder();
  const secure = await configOf("lab-tls");
  const identity = await api.issue(`CN=${HOSTED_USER}`);
  const cloudConfig = {
    global: { "ca-file": write("ca.crt", secure.tls.cacert ?? "") },
    metadata: { "search-order": "configDrive" },
  };
  const conf = cloudConf({
    spec: specOf({ cloudConfig }),
    cloud: { ...secure, region, auth: { type: "applicationCredential", id: credential.id, secret: credential.secret } },
    abilities: { loadBalancerProvider: OVN ? "ovn" : "amphora", sharedZones: true },
    network: { subnets: [scene.subnet] },
  });
  const extraArgs = {
    "cloud-config": write("cloud.conf", conf.reveal()),
    kubeconfig: write(
      "kubeconfig",
      api.kubeconfigFor({ "client-certificate-data": btoa(identity.cert), "client-key-data": btoa(identity.key) }),
    ),
    "bind-address": "127.0.0.1",
    "secure-port": await freePort(),
  };
  const clusterName = scene.name("cluster");
  const deployment = hostedDeployment({ spec: specOf({ controller: { extraArgs } }), clusterName });
  const controller = spawn(binary, Object(deployment.spec).template.spec.containers[0].args, {
    env: {},
    stdio: ["ignore", "ignore", "pipe"],
  });
  let log = "";
  controller.stderr.on("data", (chunk) => {
    log += chunk;
  });
  const balancers = () => octavia.loadBalancers.list({ name: `kube_service_${clusterName}_default_web` });
  scene.later(async () => {
    controller.kill("SIGKILL");
    for (const { id } of await balancers()) await octavia.loadBalancers.delete(id, { cascade: true });
    await scene.until(balancers, (found) => found.length === 0);
  });
  onTestFinished(({ task }) => void (task.result?.state === "fail" && console.error(log.slice(-8000))));

  const node = () => kubernetes.get(`/api/v1/nodes/${name}`);
  await eventually(async () => JSON.stringify(await node())).not.toContain(UNINITIALIZED);
  await eventually(node).toMatchObject({
    status: { addresses: [{ type: "InternalIP", address: port.fixed_ips[0]?.ip_address }] },
  });

  await kubernetes.apply(service);
  await eventually(() => addressOf(kubernetes)).toBeDefined();
  expect(await balancers()).toMatchObject([{ vip_address: await addressOf(kubernetes) }]);
  await kubernetes.remove(`${SERVICES}/web`);
  await eventually(() => kubernetes.get(`${SERVICES}/web`)).toBeUndefined();
  expect(await balancers()).toEqual([]);
  expect(log).not.toMatch(/forbidden/i);
});

const IMAGE = "lab.invalid/cloud-controller:given";

function sideload(archive: string, serverID: string) {
  const command = ["-c", 'lab/lab shell "$0" ctr -n k8s.io images import - < "$1"', serverID, archive];
  return eventually(() => run("sh", command).then(() => "imported", String)).toBe("imported");
}

async function listResources() {
  const { neutron, nova, octavia, keystone, user, project, close } = await connect(await configOf());
  const own = { project_id: project.id };
  const lists = await Promise.all([
    ...[neutron.networks, neutron.ports, neutron.routers, neutron.floatingIPs, neutron.securityGroups].map((each) =>
      each.list(own),
    ),
    octavia.loadBalancers.list(own),
    nova.servers.list(),
    keystone.applicationCredentials(user.id).list(),
  ]).finally(close);
  return lists.flat();
}

const web = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web" },
  spec: {
    selector: { matchLabels: { app: "web" } },
    template: {
      metadata: { labels: { app: "web" } },
      spec: {
        containers: [
          {
            name: "web",
            image: "busybox:lab",
            command: ["sh", "-c", "echo afloat > /index.html; httpd -f -p 8080 -h /"],
          },
        ],
      },
    },
  },
};

test("in the cluster and hosted, it initialises nodes and gives a Service an address that answers; destroy leaves nothing", async () => {
  const before = new Set((await listResources()).map(({ id }) => id));
  const archive = await imageArchive(IMAGE, { [`/bin/${CONTROLLER}`]: readFileSync(binary) });
  const { directory, write } = scratchFolder();
  const base = { state: `${directory}/state`, onProgress: narrate() };
  const manifests = ["lab/node/cni.yaml", write("web.yaml", [web, service])];
  // With its own security groups, the controller has one more kind of thing to leave behind.
  const cloudConfig = { loadBalancer: { "manage-security-groups": true }, metadata: { "search-order": "configDrive" } };
  const made: string[] = [];

  async function launch(name: string, cloudController: string, options = base) {
    const { cluster } = sourceOf({
      cni: "none",
      cloudController,
      controller: { image: IMAGE },
      cloudConfig,
      manifests,
    });
    const spec = { ...cluster.spec, machineDefaults: { image: "node-image", flavor: "m1.medium" } };
    const source = clusterFrom({ ...cluster, metadata: { name }, spec }, { directory: process.cwd() });
    onTestFinished(async () => void (await destroy(source, options)), 10 * 60_000);
    const { machines } = await apply(source, { ...options, until: "servers" });
    await Promise.all(machines.map(({ id }) => sideload(archive, id ?? "")));
    await apply(source, options);
    expect((await plan(source, options)).changes).toEqual([]);

    const config = (await kubeconfig(source, options)).kubeconfig.reveal();
    const kubernetes = connectKubernetes({ ...(await kubeconfigFromText(config)), clock: systemClock });
    onTestFinished(() => kubernetes.close());
    const nodes = await kubernetes.list("/api/v1/nodes");
    expect(nodes.map(({ metadata }) => metadata.labels?.["node.kubernetes.io/instance-type"])).toEqual([
      "m1.medium",
      "m1.medium",
    ]);
    expect(JSON.stringify(nodes.map(({ spec }) => spec))).not.toContain(UNINITIALIZED);
    await eventually(() => addressOf(kubernetes)).toBeDefined();
    const address = await addressOf(kubernetes);
    await eventually(() => request(`http://${address}/`).then(({ body }) => body.text(), String)).toBe("afloat\n");

    const ours = (await listResources()).filter(
      (each) => !before.has(each.id) && new RegExp(`${name}|${address}"`).test(JSON.stringify(each)),
    );
    expect(ours.map((each) => Object(each).name)).toEqual(
      expect.arrayContaining([expect.stringMatching(/^kube_service_/), expect.stringMatching(/^lb-sg-/)]),
    );
    made.push(...ours.map(({ id }) => id));
    return { source, config, kubernetes, options };
  }

  const management = await launch("occm-inside", "inCluster");
  await apply(management.source, { ...base, rotateCredential: true });

  const tenant = await launch("occm-hosted", "hosted", { ...base, managementKubeconfig: management.config });
  expect(await tenant.kubernetes.get("/api/v1/namespaces/kube-system/secrets/cloud-config")).toBeUndefined();

  await destroy(tenant.source, tenant.options);
  expect(await management.kubernetes.list("/apis/apps/v1/deployments", { labelSelector: "davit.dev/cluster" })).toEqual(
    [],
  );
  await destroy(management.source, base);
  expect(
    (await listResources()).filter((each) => made.includes(each.id) || /occm-/.test(JSON.stringify(each))),
  ).toEqual([]);
});
