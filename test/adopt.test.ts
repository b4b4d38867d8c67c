import "./support/provider-program.ts";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { MINUTE } from "../src/base/clock.ts";
import { apply } from "../src/lifecycle/apply.ts";
import { backup } from "../src/lifecycle/backup.ts";
import { destroy, planDestroy } from "../src/lifecycle/destroy.ts";
import { plan } from "../src/lifecycle/plan.ts";
import { repair, replace } from "../src/lifecycle/repair.ts";
import { restore } from "../src/lifecycle/restore.ts";
import { rotate } from "../src/lifecycle/rotate.ts";
import { scale } from "../src/lifecycle/scale.ts";
import { status } from "../src/lifecycle/status.ts";
import { clusterAPIHarness } from "./support/adoption.ts";
import { collectionOf, createObjects, listObjects, NAMESPACE } from "./support/cluster-api.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { momentsOf, recordsIn } from "./support/outline.ts";
import { routedNetwork } from "./support/routed-network.ts";

const [OLD_CONTROL_PLANE, OLD_WORKER] = ["dev-control-plane-bx9zq", "dev-md-0-k7w2x-bx9zq"];
const POOLS = ["control-plane", "md-0"];
const USERS_OWN = ["OpenStackMachineTemplate spare", "Secret dev-cloud-config"];
const CLUSTER = `${collectionOf("Cluster")}/dev`;
const messagesOf = ({ problems }) => problems.map(({ message }) => message).join("\n");

/** All that Cluster API could notice. Rules and members that were made again have new ids. */
async function everything({ sandbox, theirs, cluster, clock }) {
  clock.advance(MINUTE);
  const { state } = sandbox;
  const noise = ["updated_at", "created_at", "updated", "revision_number", "hidden"];
  const plain = (records, also = []) =>
    records
      .map((each) => JSON.stringify(each, (key, value) => ([...noise, ...also].includes(key) ? undefined : value)))
      .sort();
  const kinds = [
    "networks",
    "subnets",
    "routers",
    "securityGroups",
    "ports",
    "floatingIPs",
    "loadBalancers",
    "listeners",
    "volumes",
    "serverGroups",
  ];
  return {
    ...Object.fromEntries(kinds.map((kind) => [kind, plain(state[kind])])),
    servers: plain(state.servers.map(({ id, name, metadata, tags }) => ({ id, name, metadata, tags }))),
    rules: plain(state.securityGroupRules, ["id"]),
    members: state.members.map(({ name, address }) => `${name} ${address}`),
    objects: await listObjects(theirs.api),
    nodes: cluster()
      .objects("Node")
      .map(({ metadata: { labels, annotations = {} }, spec }) => ({ labels, annotations, spec })),
    etcd: cluster().members.map(({ name }) => name),
    kubeadm: cluster()
      .objects("ConfigMap")
      .find(({ metadata }) => metadata.name === "kubeadm-config").data,
  };
}

async function usersNetwork(os) {
  const { subnet } = await routedNetwork(os, "site");
  const [external] = await os.neutron.networks.list({ name: "public" });
  const floatingIP = await os.neutron.floatingIPs.create({ floating_network_id: external.id, description: "in DNS" });
  return { network: await os.neutron.networks.get(subnet.network_id), subnet, floatingIP };
}

const SHAPES = {
  "a load balancer, three control-plane machines and root volumes": [
    { controlPlanes: 3, server: { rootVolume: { sizeGiB: 20 } } },
  ],
  "the user's network and floating IP, and no security groups": [
    { managedGroups: false },
    {
      async prepare(os) {
        const [{ id }] = await os.neutron.securityGroups.list({ name: "default" });
        await os.neutron.securityGroupRules.create({
          security_group_id: id,
          direction: "ingress",
          protocol: "tcp",
          port_range_min: 6443,
          port_range_max: 6443,
        });
        return { given: await usersNetwork(os) };
      },
    },
  ],
  "OVN's load balancer": [{ provider: "ovn" }, { profile: "ovn" }],
  "kube-vip on an address with no port": [{ endpoint: "vip" }],
  "kube-vip on the user's port": [
    { endpoint: "vip" },
    {
      async prepare(os) {
        const given = await usersNetwork(os);
        return {
          given: { ...given, port: await os.neutron.ports.create({ name: "vip", network_id: given.network.id }) },
        };
      },
    },
  ],
};

describe.each(Object.entries(SHAPES))("a cluster with %s", (_, [wish, settings]) => {
  test("is adopted, changed, given back as it was, adopted again, rolled and destroyed", async () => {
    const davit = await clusterAPIHarness(wish, settings);
    const { options, sandbox, theirs } = davit;
    const found = await everything(davit);
    const old = davit.serverNames();

    const adoption = await davit.adopt();
    expect(adoption.changes.filter(({ destructive }) => destructive)).toEqual([]);
    expect(adoption.endpoint.url).toBe(`https://${theirs.host}:6443`);
    expect(await status("dev", options)).toMatchObject({ healthy: true, lastBackup: { age: expect.any(Number) } });
    const first = await plan(await davit.source(), options);
    expect(first.changes.filter(({ action }) => action === "delete" || action === "replace")).toEqual([]);

    const workers = (await davit.source()).cluster.spec.workers.map((pool) => ({ ...pool, replicas: 2 }));
    await apply(await davit.source({ workers, controlPlane: { replicas: 3 } }), options);
    expect(davit.serverNames()).toEqual(expect.arrayContaining([...old, "dev-md-0-1"]));
    await davit.undo();
    expect(await everything(davit)).toEqual(found);
    expect(recordsIn(options.state)).toEqual([]);

    await davit.adopt();
    await davit.finish();
    expect((await listObjects(theirs.api)).map(({ name }) => name)).toEqual(USERS_OWN);
    expect(davit.serverNames()).toEqual(old);
    const { machines } = await replace("dev", POOLS, options);
    expect(machines.map(({ name, node }) => [old.includes(name), node])).toEqual(old.map(() => [false, "Ready"]));
    expect(summary(await apply(await davit.source(), options))).toEqual([]);
    expect(await theirs.api.get("/api/v1/namespaces/kube-system/secrets/cloud-config")).toMatchObject({
      data: { "cloud.conf": btoa("theirs") },
    });
    expect(sandbox.kubernetes.breaches).toEqual([]);

    await destroy("dev", options);
    const ids = (inventory) => Object.values(inventory).map((all) => all.map(({ id }) => id));
    expect(ids(sandbox.inventory())).toEqual(ids(davit.before));
    expect(JSON.stringify([sandbox.state.ports, sandbox.state.floatingIPs])).not.toContain("davit");
  });
});

describe("the plan", () => {
  test("writes only the cluster file, and says what Davit takes, what it leaves and what will differ", async () => {
    const files = [{ path: "/etc/token", contentFrom: { secret: { name: "dev-cloud-config", key: "clouds.yaml" } } }];
    const davit = await clusterAPIHarness({
      kubeadm: { files },
      allowedCIDRs: ["192.0.2.0/24", "10.6.0.0/24", "203.0.113.0/24"],
    });
    davit.sandbox.requests.length = 0;

    const outcome = await davit.adopt({ approve: () => false });

    expect([davit.writes(), recordsIn(davit.options.state)]).toEqual([[], []]);
    expect(summary(outcome).map((row) => row.replace(/k8s-\S+|[\d.]+$/, "").trim())).toEqual([
      ...[
        "create anchor dev",
        "update cluster dev",
        "create backup dev",
        "update network",
        "update subnet",
        "update router",
      ],
      ...[
        "update securityGroup",
        "update securityGroup",
        expect.stringContaining("update port octavia-lb-"),
        "update loadBalancer",
        "update floatingIP",
      ],
      ...[`update machine ${OLD_CONTROL_PLANE}`, `update machine ${OLD_WORKER}`],
    ]);
    expect(messagesOf(outcome)).toMatch(
      /first apply will update the security rules .* remove rule IPv4 tcp 6443 from anywhere/,
    );
    expect(messagesOf(outcome)).toContain(
      "remove rule IPv4 tcp 30000-32767 from k8s-cluster-team-a-dev-secgroup-worker",
    );
    expect(codesOf(outcome)).toEqual(
      expect.arrayContaining(["adoption-leaves", "secrets-unencrypted", "machines-adopted"]),
    );
    expect((await davit.source()).cluster.spec).toMatchObject({
      kubernetes: { serviceCIDRs: ["10.96.0.0/12"] },
      network: { nodePortAllowedCIDRs: ["10.6.0.0/24"] },
      endpoint: { allowedCIDRs: ["192.0.2.0/24", "203.0.113.0/24"] },
      machineDefaults: { kubelet: { extraArgs: { "cloud-provider": "external" } } },
      addons: { cni: "none", cloudController: "none", controller: { extraArgs: { "cluster-name": "kubernetes" } } },
    });
    const content = join(davit.folder, "dev.davit.files/dev-cloud-config_clouds.yaml");
    expect([readFileSync(content, "utf8"), statSync(content).mode & 0o777]).toEqual(["clouds: {}", 0o600]);
  });

  test("takes an edited file, and refuses one that is not this cluster's", async () => {
    const davit = await clusterAPIHarness();
    await davit.adopt({ approve: () => false });
    const text = readFileSync(davit.path, "utf8");

    writeFileSync(davit.path, text.replace("10.96.0.0/12", "10.96.0.0/16"));
    expect(await failureOf(davit.adopt())).toMatchObject({ code: "field-immutable" });
    writeFileSync(davit.path, text.replace("name: dev", "name: prod"));
    expect(await failureOf(davit.adopt())).toMatchObject({ code: "name-mismatch" });
    writeFileSync(davit.path, text.replace("m1.medium", "m1.large"));
    expect(messagesOf(await davit.adopt())).toContain(
      `first apply will replace the machine ${OLD_WORKER}: flavor changed`,
    );

    expect(davit.serverNames()).toEqual([OLD_CONTROL_PLANE, OLD_WORKER]);
    await apply(await davit.source(), davit.options);
    expect(davit.serverNames()).toEqual(["dev-control-plane-1", "dev-md-0-1"]);
  });

  test("names what Davit cannot take, before any write", async () => {
    const davit = await clusterAPIHarness();
    const { api } = davit.theirs;
    const start = davit.sandbox.snapshot();
    const patch = (kind, name, body) => () => api.patch(`${collectionOf(kind)}/${name}`, body);
    const bastion = { enabled: true, spec: { flavor: "m1.small", image: { filter: { name: "ubuntu-24.04" } } } };
    const cases = [
      [patch("OpenStackCluster", "dev", { spec: { bastion } }), "adoption-unsupported", "bastion"],
      [
        patch("OpenStackCluster", "dev", { spec: { apiServerLoadBalancer: { additionalPorts: [22] } } }),
        "field-unsupported",
        "additionalPorts",
      ],
      [patch("MachineDeployment", "dev-md-0", { spec: { replicas: 2 } }), "adoption-unsettled", "dev-md-0"],
      [patch("Machine", `${OLD_WORKER}/status`, { status: { nodeRef: null } }), "adoption-unsettled", OLD_WORKER],
      [
        () => api.patch(`/api/v1/namespaces/${NAMESPACE}/secrets/dev-etcd`, { data: { "tls.key": null } }),
        "adoption-unsupported",
        "dev-etcd",
      ],
      [() => api.remove(CLUSTER), "adoption-unsettled", "being deleted"],
      [
        () => davit.sandbox.kubernetes.setNotReady(OLD_WORKER) && davit.clock.advance(MINUTE),
        "adoption-unsettled",
        OLD_WORKER,
      ],
      [() => davit.apply({}, { until: "prerequisites" }), "adoption-conflict", "named dev"],
    ];
    for (const [spoil, code, name] of cases) {
      Object.assign(davit.sandbox.state, structuredClone(start));
      await spoil();
      davit.sandbox.requests.length = 0;
      expect(await failureOf(davit.adopt()), name).toMatchObject({ code, message: expect.stringContaining(name) });
      expect(davit.writes()).toEqual([]);
    }
    const elsewhere = await failureOf(davit.adopt({ namespace: undefined }));
    expect(elsewhere.problems).toMatchObject([{ code: "object-not-found", hint: `Add --namespace ${NAMESPACE}.` }]);
    expect(await failureOf(davit.adopt({ managementKubeconfig: undefined }))).toMatchObject({
      code: "management-kubeconfig-missing",
    });
  });
});

describe("an adopted cluster", () => {
  test("replaces its old machines for any change, and is encrypted by a rotation once they have gone", async () => {
    const davit = await clusterAPIHarness();
    const { options, sandbox } = davit;
    await davit.adopt();
    expect(await failureOf(rotate("dev", options))).toMatchObject({
      code: "rotation-blocked",
      message: expect.stringContaining(OLD_WORKER),
    });

    await apply(
      await davit.source({ machineDefaults: { registryMirrors: { "docker.io": ["https://mirror.example"] } } }),
      options,
    );
    expect(davit.serverNames()).toEqual(["dev-control-plane-1", "dev-md-0-1"]);
    expect(await failureOf(davit.undo())).toMatchObject({ code: "adoption-irreversible" });
    expect(codesOf(await status("dev", options))).toEqual(
      expect.arrayContaining(["adoption-unfinished", "secrets-unencrypted", "keys-exposed"]),
    );

    await davit.finish();
    await rotate("dev", options);
    const [{ encryptedWith, objects }] = Object.values(sandbox.state.kubernetes.clusters);
    const used = new Set(Object.values(objects.secrets).map(({ metadata }) => encryptedWith[metadata.uid]));
    expect([...used]).toEqual([expect.stringMatching(/^davit-/)]);
    expect(sandbox.kubernetes.breaches).toEqual([]);
    expect((await status("dev", options)).problems).toEqual([]);
  });

  test("is not given back while only Davit has one of its keys", async () => {
    const davit = await clusterAPIHarness();
    await davit.adopt();
    await davit.theirs.api.remove(`/api/v1/namespaces/${NAMESPACE}/secrets/dev-ca`);

    expect(await failureOf(davit.undo())).toMatchObject({
      code: "secret-not-found",
      message: expect.stringContaining("dev-ca"),
    });

    expect(recordsIn(davit.options.state)).toHaveLength(1);
    expect(await davit.theirs.api.get(CLUSTER)).toMatchObject({ spec: { paused: true } });
  });

  test("is repaired when an old machine and its Node are lost, and keeps its address when its balancer is", async () => {
    const davit = await clusterAPIHarness({ controlPlanes: 3 });
    const { options, os, theirs } = davit;
    await davit.adopt();
    await os.nova.servers.delete(davit.server(OLD_CONTROL_PLANE).id);
    await theirs.api.remove(`/api/v1/nodes/${OLD_CONTROL_PLANE}`);
    davit.clock.advance(10 * MINUTE);

    await repair("dev", options);
    expect(davit.cluster().members.map(({ name }) => name)).toEqual([
      "dev-control-plane-cx9zq",
      "dev-control-plane-dx9zq",
      "dev-control-plane-1",
    ]);

    davit.sandbox.state.loadBalancers[0].provisioning_status = "ERROR";
    const { endpoint, loadBalancer } = await apply(await davit.source(), options);
    expect(loadBalancer.id).not.toBe(theirs.balancer.id);
    expect(endpoint).toMatchObject({ portID: theirs.balancer.vip_port_id, floatingIP: theirs.host });
  });

  test("with the endpoint on its only control-plane machine gets a new one by a restore", async () => {
    const davit = await clusterAPIHarness({ endpoint: "node" });
    expect((await davit.adopt()).endpoint).toMatchObject({ type: "node", floatingIP: davit.theirs.host });
    await replace("dev", ["md-0"], davit.options);
    await backup("dev", davit.options);

    const { machines } = await restore("dev", davit.options);

    expect(machines).toMatchObject([
      { name: "dev-control-plane-3", node: "Ready" },
      { name: "dev-md-0-1", node: "Ready" },
    ]);
    expect(await davit.theirs.api.get(CLUSTER)).toMatchObject({ spec: { paused: true } });
  });

  test("is scaled within the bounds that its MachineDeployment had", async () => {
    const davit = await clusterAPIHarness({ workers: 2 });
    const bound = (end) => `cluster.x-k8s.io/cluster-api-autoscaler-node-group-${end}-size`;
    const annotations = { [bound("min")]: "1", [bound("max")]: "3" };
    await davit.theirs.api.patch(`${collectionOf("MachineDeployment")}/dev-md-0`, { metadata: { annotations } });
    await davit.adopt();

    await scale("dev", "md-0", 3, davit.options);
    await scale("dev", "md-0", 2, davit.options);

    expect(davit.serverNames()).toEqual([OLD_CONTROL_PLANE, "dev-md-0-1", "dev-md-0-k7w2x-cx9zq"]);
  });

  test("is destroyed with its Services' balancers, and without another cluster's of the same name", async () => {
    const davit = await clusterAPIHarness({}, { prepare: async (os) => ({ other: (await usersNetwork(os)).subnet }) });
    const { os, theirs, sandbox } = davit;
    const [other] = await os.neutron.subnets.list({
      network_id: (await os.neutron.networks.list({ name: "site" }))[0].id,
    });
    const serve = (name, { id }) =>
      os.octavia.loadBalancers.create({ name: `kube_service_kubernetes_default_${name}`, vip_subnet_id: id });
    await serve("ours", theirs.subnet);
    const kept = await serve("theirs", other);
    await davit.adopt();

    expect(codesOf(await destroy("dev", davit.options))).toContain("adoption-unfinished");

    expect(sandbox.state.loadBalancers.map(({ id }) => id)).toEqual([kept.id]);
    expect(await os.neutron.networks.get(theirs.network.id)).toBeUndefined();
  });

  test("keeps the Services' balancers on its subnet for as long as they may be a neighbour's", async () => {
    const { os, theirs, sandbox, options, adopt } = await clusterAPIHarness();
    const [image] = await os.glance.images.list({ name: "ubuntu-24.04" });
    const flavor = (await os.nova.flavors.list()).find(({ name }) => name === "m1.medium");
    const networks = [{ uuid: theirs.network.id }];
    const node = await os.nova.servers.create({
      name: "neighbour",
      flavorRef: flavor.id,
      imageRef: image.id,
      networks,
    });
    const name = "kube_service_kubernetes_default_shop";
    await os.octavia.loadBalancers.create({ name, vip_subnet_id: theirs.subnet.id });
    await adopt();

    expect(await failureOf(destroy("dev", options))).toMatchObject({ code: "delete-blocked" });
    expect(sandbox.state.loadBalancers).toMatchObject([{ name }]);
    expect(await os.neutron.ports.list({ device_id: theirs.router.id, network_id: theirs.network.id })).toHaveLength(1);

    await os.nova.servers.delete(node.id);
    await options.clock.sleep(MINUTE);
    await destroy("dev", options);
    expect(sandbox.state.loadBalancers).toEqual([]);
  });

  test("is destroyed while Cinder is down, and its claims' volumes are still known afterwards", async () => {
    const { os, theirs, sandbox, options, adopt, serverNames } = await clusterAPIHarness();
    const { id } = await os.cinder.volumes.create({ size: 1 });
    const metadata = { name: "data", annotations: { "pv.kubernetes.io/provisioned-by": "cinder.csi.openstack.org" } };
    await theirs.api.apply({
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata,
      spec: { csi: { volumeHandle: id } },
    });
    await adopt();

    const outage = sandbox.faults.fail({ service: "volume", times: Infinity }, { status: 503 });
    expect(codesOf(await failureOf(destroy("dev", options)))).toContain("cluster-half-destroyed");
    expect(serverNames()).toEqual([]);

    outage.remove();
    await destroy("dev", options);
    expect(sandbox.state.volumes).toMatchObject([{ id }]);
    await destroy("dev", { ...options, deleteVolumes: true });
    expect(await os.cinder.volumes.list()).toEqual([]);
  });

  test("on the user's network is destroyed with what its controllers made, and nothing that only looks like it", async () => {
    const davit = await clusterAPIHarness({}, { prepare: async (os) => ({ given: await usersNetwork(os) }) });
    const { os, theirs, sandbox, options } = davit;
    const { neutron, octavia, cinder } = os;
    const [node] = await neutron.ports.list({ name: `${OLD_WORKER}-0` });
    const addressOf = ({ fixed_ips }) => fixed_ips[0].ip_address;
    async function actAsControllers(name, address, annotations) {
      const members = [{ address, protocol_port: 30080 }];
      const default_pool = { name, protocol: "TCP", lb_algorithm: "ROUND_ROBIN", members };
      const balancer = await octavia.loadBalancers.create({
        name: `kube_service_kubernetes_default_${name}`,
        vip_subnet_id: theirs.subnet.id,
        listeners: [{ protocol: "TCP", protocol_port: 80, default_pool }],
      });
      const group = await neutron.securityGroups.create({
        name: `lb-sg-uid-default-${name}`,
        description: `Security Group for default/${name} Service LoadBalancer in cluster kubernetes`,
      });
      const volume = await cinder.volumes.create({
        size: 1,
        metadata: { "cinder.csi.openstack.org/cluster": "kubernetes" },
      });
      const spec = { csi: { volumeHandle: volume.id } };
      await theirs.api.apply({ apiVersion: "v1", kind: "PersistentVolume", metadata: { name, annotations }, spec });
      return { balancer, group, volume };
    }
    const port = await neutron.ports.create({ name: `${OLD_WORKER}-storage`, network_id: theirs.network.id });
    Object.assign(sandbox.state.ports.at(-1), { device_id: node.device_id, device_owner: node.device_owner });
    const others = await actAsControllers("other", addressOf(port));
    const provisioned = { "pv.kubernetes.io/provisioned-by": "cinder.csi.openstack.org" };
    const own = await actAsControllers("own", addressOf(node), provisioned);
    await neutron.ports.update(node.id, { security_groups: [...node.security_groups, own.group.id] });
    await davit.adopt();

    sandbox.requests.length = 0;
    const { changes } = await planDestroy("dev", options);
    expect(sandbox.requests.filter(({ path }) => path.includes(`${others.balancer.pools[0].id}/members`))).toHaveLength(
      1,
    );
    expect(changes.filter(({ kind }) => kind === "persistentVolume")).toMatchObject([
      { action: "update", name: own.volume.id },
    ]);

    // The first run ends the API, and the second the ports.
    for (const path of [own.balancer.id, own.group.id]) {
      const refusal = sandbox.faults.fail({ method: "DELETE", path, times: Infinity }, { status: 403 });
      expect(await failureOf(destroy("dev", options))).toMatchObject({
        message: expect.stringContaining("own was not deleted"),
      });
      refusal.remove();
    }
    await destroy("dev", { ...options, deleteVolumes: true });

    const left = JSON.stringify(sandbox.inventory());
    expect(Object.values(own).filter(({ id }) => left.includes(id))).toEqual([]);
    expect([port, ...Object.values(others)].filter(({ id }) => !left.includes(id))).toEqual([]);
  });
});

test("an unlabelled OpenStackServer is paused, an ORC Image lets go of its image, and a namesake is not removed", async () => {
  const davit = await clusterAPIHarness({ server: { image: { imageRef: { name: "ubuntu-24.04" } } } });
  const { api } = davit.theirs;
  const label = "cluster.x-k8s.io/cluster-name";
  const server = `${collectionOf("OpenStackServer")}/${OLD_WORKER}`;
  await api.patch(server, { metadata: { labels: { [label]: "" } } });
  const images = ["ubuntu-24.04", "unused"].map((name) => ({
    apiVersion: "openstack.k-orc.cloud/v1alpha1",
    kind: "Image",
    metadata: { name, namespace: NAMESPACE },
    spec: { resource: { name } },
  }));
  await createObjects(api, images);
  const policies = async () =>
    (await api.list(`/apis/openstack.k-orc.cloud/v1alpha1/images`)).map(({ spec }) => spec.managedOptions?.onDelete);
  const objects = await listObjects(api);

  await davit.adopt();
  expect((await api.get(server)).metadata).toMatchObject({
    labels: { [label]: "dev" },
    annotations: { "cluster.x-k8s.io/paused": "true" },
  });
  expect(await policies()).toEqual(["detach", undefined]);
  await davit.undo();
  expect([await listObjects(api), await policies()]).toEqual([objects, [undefined, undefined]]);

  await davit.adopt();
  const { annotations } = (await api.get(CLUSTER)).metadata;
  await api.remove(`/api/v1/namespaces/${NAMESPACE}/secrets/dev-ca`);
  await api.patch(CLUSTER, { metadata: { annotations: null } });
  for (const command of [davit.finish, davit.adopt, davit.undo])
    expect(await failureOf(command())).toMatchObject({ code: "adoption-conflict" });
  await api.patch(CLUSTER, { metadata: { annotations } });
  await davit.finish();
  expect([await api.get(server), await policies()]).toEqual([undefined, ["detach", undefined]]);
});

test("a controller that the pause does not stop holds up an adoption and its finish", async () => {
  const davit = await clusterAPIHarness();
  const { api } = davit.theirs;
  const edit = (metadata) => api.patch(`${collectionOf("OpenStackCluster")}/dev`, { metadata });
  const refusal = (name) => ({ code: "adoption-unsupported", message: expect.stringContaining(name) });
  const [managedBy, janitor] = ["cluster.x-k8s.io/managed-by", "janitor.capi.stackhpc.com"];
  const usual = ["openstackcluster.infrastructure.cluster.x-k8s.io", "cluster.x-k8s.io/machineset"];

  await edit({ annotations: { [managedBy]: "" } });
  expect(await failureOf(davit.adopt())).toMatchObject(refusal(managedBy));
  await edit({ annotations: { [managedBy]: null }, finalizers: [...usual, janitor] });
  expect(await failureOf(davit.adopt())).toMatchObject(refusal(janitor));
  await edit({ finalizers: usual });
  await davit.adopt();

  await edit({ finalizers: [...usual, janitor] });
  const objects = await listObjects(api);
  expect(await failureOf(davit.finish())).toMatchObject(refusal(janitor));
  expect(await listObjects(api)).toEqual(objects);
  await edit({ finalizers: usual });
  await davit.finish();
  expect(await api.get(CLUSTER)).toBeUndefined();
});

describe("GitOps", () => {
  const owner = (apiVersion, kind, spec, status) => ({
    apiVersion,
    kind,
    metadata: { name: "fleet", namespace: NAMESPACE },
    spec,
    status,
  });

  test("Flux is told to leave the objects alone, and they are removed only once Git has let go of them", async () => {
    const group = "kustomize.toolkit.fluxcd.io";
    const davit = await clusterAPIHarness({
      labels: { [`${group}/name`]: "fleet", [`${group}/namespace`]: NAMESPACE },
    });
    const { api } = davit.theirs;
    const listing = (...ids) => [
      owner(`${group}/v1`, "Kustomization", {}, { inventory: { entries: ids.map((id) => ({ id })) } }),
    ];
    await createObjects(api, listing(`${NAMESPACE}_dev_cluster.x-k8s.io_Cluster`));

    expect(codesOf(await davit.adopt())).toContain("objects-reapplied");
    expect((await api.get(CLUSTER)).metadata.annotations).toMatchObject({ [`${group}/reconcile`]: "disabled" });
    expect(await failureOf(davit.finish())).toMatchObject({
      code: "objects-reapplied",
      message: expect.stringContaining("fleet"),
    });

    await createObjects(api, listing("other"));
    await davit.finish();
    expect(await api.get(CLUSTER)).toBeUndefined();
  });

  test("Argo CD must not heal, a pause that was undone is put back, and a deleted cluster is not given back", async () => {
    const davit = await clusterAPIHarness();
    const { api } = davit.theirs;
    const resources = [{ kind: "Cluster", namespace: NAMESPACE, name: "dev" }];
    const application = (syncPolicy) => [owner("argoproj.io/v1alpha1", "Application", { syncPolicy }, { resources })];
    await createObjects(api, application({ automated: { selfHeal: true } }));
    expect(await failureOf(davit.adopt())).toMatchObject({ code: "objects-reapplied" });
    await createObjects(api, application({ automated: { enabled: false } }));
    await davit.adopt();

    await api.patch(CLUSTER, { spec: { paused: false } });
    expect(summary(await davit.adopt())).toEqual(["update cluster dev"]);
    expect(summary(await davit.adopt())).toEqual([]);
    await api.remove(CLUSTER);
    expect(await failureOf(davit.undo())).toMatchObject({ code: "adoption-irreversible" });
  });
});

describe("cut off at any write,", { timeout: 10 * MINUTE }, () => {
  async function start() {
    const davit = await clusterAPIHarness({ server: { rootVolume: { sizeGiB: 20 } } });
    const found = await everything(davit);
    async function expectGivenBack(title) {
      await davit.undo();
      expect(await everything(davit), title).toEqual(found);
      expect(recordsIn(davit.options.state), title).toEqual([]);
    }
    return { davit, expectGivenBack };
  }

  test("an adoption can be completed or undone, and is not destroyed", async () => {
    const { davit, expectGivenBack } = await start();
    const { options, sandbox } = davit;
    const firstApply = async () => String(summary(await plan(await davit.source(), options))).replace(/\w{12}\b/g, "");
    const { moments, writes } = await momentsOf(davit, () => davit.adopt());
    const expected = await firstApply();
    expect(moments.length).toBeGreaterThan(writes / 2);

    const refusals = new Set();
    for (const { title, rewind } of moments) {
      rewind();
      if (sandbox.state.securityGroups.some(({ description }) => description.includes("phase=adopting")))
        refusals.add((await failureOf(destroy("dev", options))).code);
      await davit.adopt();
      expect(await firstApply(), title).toBe(expected);
      rewind();
      await expectGivenBack(title);
    }
    expect([...refusals]).toEqual(["adoption-interrupted"]);
  });

  test("an undo in the middle of a roll is completed by the next", async () => {
    const { davit, expectGivenBack } = await start();
    await davit.adopt();
    // The new control-plane machine has joined, and the old one is being drained.
    const stop = new AbortController();
    const watch = davit.sandbox.faults.intercept(
      () => void (davit.cluster().nodes.some(({ unschedulable }) => unschedulable) && stop.abort()),
    );
    await failureOf(replace("dev", POOLS, { ...davit.options, signal: stop.signal }));
    watch.remove();
    expect(davit.cluster().members).toHaveLength(2);

    for (const { title, rewind } of (await momentsOf(davit, () => davit.undo())).moments) {
      rewind();
      await expectGivenBack(title);
    }
  });

  test("a finish is completed by the next, and deletes only what is paused", async () => {
    const { davit } = await start();
    const { options, sandbox, theirs } = davit;
    const kinds = (await listObjects(theirs.api)).flatMap(({ name, finalizers }) =>
      finalizers ? name.split(" ")[0] : [],
    );
    await davit.adopt();
    const held = davit.serverNames();
    const unpaused = new Set();
    sandbox.faults.intercept(({ method, path }, phase) => {
      const [, singular, name] = /x-k8s\.io\/.*\/(\w+)s\/([\w-]+)$/.exec(path) ?? [];
      const kind = kinds.find((each) => each.toLowerCase() === singular);
      if (method !== "DELETE" || phase !== "before" || !kind) return;
      for (const { metadata } of davit.cluster().objects(kind))
        if (metadata.name === name) unpaused.add(!metadata.annotations["cluster.x-k8s.io/paused"]);
    });

    for (const { title, rewind } of (await momentsOf(davit, () => davit.finish())).moments) {
      rewind();
      await davit.finish();
      const left = (await listObjects(theirs.api)).map(({ name }) => name);
      expect(left, title).toEqual(USERS_OWN);
      expect(codesOf(await status("dev", options)), title).not.toContain("adoption-unfinished");
    }
    expect([[...unpaused], davit.serverNames()]).toEqual([[false], held]);
  });
});
