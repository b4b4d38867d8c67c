// A Cluster API cluster in the sandbox, and the calls that take it over.
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { adopt } from "../../src/adopt/adopt.ts";
import { finishAdoption } from "../../src/adopt/finish.ts";
import { undoAdoption } from "../../src/adopt/undo.ts";
import { createSSHKey } from "../../src/bootstrap/openssh.ts";
import { readCluster } from "../../src/interop/read.ts";
import { clusterFacts, keys, machineFacts, unattended } from "./bootstrap.ts";
import { buildClusterAPICluster, NAMESPACE } from "./cluster-api.ts";
import { merge } from "./cluster-file.ts";
import { harness } from "./harness.ts";
import { daemon } from "./sandbox-cluster.ts";

const CONTROLLER = "openstack-cloud-controller-manager";

/** `prepare` makes what the user had before, and gives further settings for the cluster. */
export async function clusterAPIHarness(wish = {}, { prepare = async (_os) => ({}), ...settings } = {}) {
  const davit = await harness(settings);
  const { sandbox, clock, options, folder } = davit;
  const os = await davit.client();
  sandbox.kubernetes.settings.insideNetwork = wish.endpoint === "vip";
  const more = await prepare(os);
  const before = sandbox.inventory();

  /** The sandbox's machines read only Davit's user data. These admit another SSH key, and know the endpoint by one name. */
  function userData({ name, role, first, address }, { host, vip, subnet }) {
    const kubernetes = { podCIDRs: ["192.168.0.0/16"], serviceCIDRs: ["10.96.0.0/12"] };
    const spec = { kubernetes, endpoint: vip ? { type: "vip" } : {} };
    const own = { name: "dev", keys: { ...keys, ssh: createSSHKey("theirs") }, subnets: [subnet.cidr] };
    const cluster = clusterFacts(spec, { ...own, endpointHost: vip ?? host, nodeHost: host });
    return unattended(cluster, machineFacts(cluster, first ? "init" : role, { name, addresses: [address] }));
  }

  async function afterBoot(api) {
    const command = [CONTROLLER, "--cluster-name=$(CLUSTER_NAME)"];
    const containers = [
      { name: "it", image: CONTROLLER, command, env: [{ name: "CLUSTER_NAME", value: "kubernetes" }] },
    ];
    await api.apply(daemon("calico-node"));
    await api.apply(merge(daemon(CONTROLLER), { spec: { template: { spec: { containers } } } }));
    await api.apply({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "cloud-config", namespace: "kube-system" },
      data: { "cloud.conf": btoa("theirs") },
    });
    const secrets = "/api/v1/namespaces/kube-system/secrets";
    for (const { metadata } of await api.list(secrets, { fieldSelector: "type=bootstrap.kubernetes.io/token" }))
      await api.remove(`${secrets}/${metadata.name}`);
    // Their API servers can read no encrypted Secret.
    const world = sandbox.state.kubernetes;
    for (const {
      userData: { node },
    } of Object.values(world.machines))
      if (node.controlPlane) node.keyring.encryption = ["identity"];
    for (const cluster of Object.values(world.clusters)) cluster.encryptedWith = {};
  }

  const theirs = await buildClusterAPICluster(os, clock, {
    ...{ keys, userData, afterBoot, version: "v1.34.3", image: "ubuntu-24.04", route: { "proxy-url": sandbox.url } },
    ...{ kubeletArgs: { "cloud-provider": "external" }, ...wish, ...more },
  });
  onTestFinished(() => theirs.api.close());
  const path = join(folder, "dev.davit.yaml");
  const managed = { ...options, managementKubeconfig: theirs.kubeconfig };
  return {
    ...davit,
    ...{ os, before, theirs, path, managed },
    adopt: (own = {}) => adopt("dev", { ...managed, namespace: NAMESPACE, file: path, ...own }),
    undo: (own = {}) => undoAdoption("dev", { ...managed, ...own }),
    finish: (own = {}) => finishAdoption("dev", { ...managed, ...own }),
    /** The file that the adoption wrote, with changes to its spec. */
    async source(changes = {}) {
      const source = await readCluster([path], { env: {} });
      return { ...source, cluster: merge(source.cluster, { spec: changes }) };
    },
    cluster: () => sandbox.kubernetes.cluster("dev"),
  };
}
