import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parseAllDocuments, stringify } from "yaml";
import { adopt } from "../../src/adopt/adopt.ts";
import { finishAdoption } from "../../src/adopt/finish.ts";
import { undoAdoption } from "../../src/adopt/undo.ts";
import { systemClock } from "../../src/base/clock.ts";
import { Secret } from "../../src/base/secret.ts";
import { caHash } from "../../src/bootstrap/keys.ts";
import { readCluster } from "../../src/interop/read.ts";
import { apply } from "../../src/lifecycle/apply.ts";
import { plan } from "../../src/lifecycle/plan.ts";
import { replace } from "../../src/lifecycle/repair.ts";
import { buildClusterAPICluster, listObjects, NAMESPACE } from "../support/cluster-api.ts";
import { byHand, labCluster, OVN, projectListing, run } from "../support/lab.ts";
import { startTraffic } from "../support/traffic.ts";

const VERSION = `v${process.env.LAB_KUBERNETES}`;
const TOKEN = "abcdef.0123456789abcdef";

/** As Cluster API makes them: RSA in PKCS#1, and every CA with the same name. */
async function createKeys(folder) {
  const newKey = () =>
    generateKeyPairSync("rsa", {
      modulusLength: 2048,
      publicKeyEncoding: { type: "spki", format: "pem" },
      privateKeyEncoding: { type: "pkcs1", format: "pem" },
    });
  async function authority(name) {
    const [key, certificate] = [join(folder, `${name}.key`), join(folder, `${name}.crt`)];
    await run("openssl", ["genrsa", "-traditional", "-out", key, "2048"]);
    await run("openssl", [
      "req",
      "-x509",
      "-key",
      key,
      "-subj",
      "/CN=kubernetes",
      "-days",
      "3650",
      "-out",
      certificate,
    ]);
    return { public: readFileSync(certificate, "utf8"), private: new Secret(readFileSync(key, "utf8")) };
  }
  const { publicKey, privateKey } = newKey();
  const [ca, etcdCA, frontProxyCA] = await Promise.all(["ca", "etcd", "proxy"].map(authority));
  return { ca, etcdCA, frontProxyCA, serviceAccount: { public: publicKey, private: new Secret(privateKey) } };
}

/** Plain kubeadm, with the floating IP as the only name of the endpoint, and kubeadm's own range for Services. */
function kubeadmUserData(keys, { first }, { host }) {
  const document = (kind, fields) => stringify({ apiVersion: "kubeadm.k8s.io/v1beta4", kind, ...fields });
  const providerID = { name: "provider-id", value: "openstack://RegionOne/{{ instance_id }}" };
  const nodeRegistration = { name: "{{ local_hostname }}", kubeletExtraArgs: [providerID] };
  const endpoint = `${host}:6443`;
  const bootstrapToken = { apiServerEndpoint: endpoint, token: TOKEN, caCertHashes: [caHash(keys.ca.public)] };
  const cluster = {
    kubernetesVersion: VERSION,
    controlPlaneEndpoint: endpoint,
    networking: { podSubnet: "192.168.0.0/16" },
  };
  const documents = first
    ? [
        document("InitConfiguration", { nodeRegistration, bootstrapTokens: [{ token: TOKEN }] }),
        document("ClusterConfiguration", cluster),
      ]
    : [document("JoinConfiguration", { nodeRegistration, discovery: { bootstrapToken } })];
  const pairs = { ca: keys.ca, "etcd/ca": keys.etcdCA, "front-proxy-ca": keys.frontProxyCA, sa: keys.serviceAccount };
  const pki = Object.entries(first ? pairs : {}).flatMap(([name, pair]) => [
    { path: `/etc/kubernetes/pki/${name}.${name === "sa" ? "pub" : "crt"}`, content: pair.public },
    { path: `/etc/kubernetes/pki/${name}.key`, content: pair.private.reveal() },
  ]);
  // The balancer's monitor takes most of a minute to notice the first API server.
  const redirect = (action) => `iptables -t nat -${action} OUTPUT -d ${host} -p tcp --dport 6443 -j REDIRECT`;
  const kubeadm = `kubeadm ${first ? "init" : "join"} --config /run/kubeadm.yaml`;
  const config = {
    write_files: [...pki, { path: "/run/kubeadm.yaml", content: documents.join("---\n") }],
    runcmd: first ? [redirect("A"), kubeadm, redirect("D")] : [kubeadm],
  };
  return Buffer.from(`## template: jinja\n#cloud-config\n${stringify(config, { lineWidth: 0 })}`).toString("base64");
}

test("under a writer, a kubeadm cluster with Cluster API's objects is adopted, given back, adopted, rolled and destroyed", async () => {
  const [os, before] = await Promise.all([byHand(), projectListing()]);
  const davit = labCluster("heir");
  const keys = await createKeys(davit.folder);
  const theirs = await buildClusterAPICluster(os, systemClock, {
    ...{ name: "heir", keys, version: VERSION, image: "node-image", provider: OVN ? "ovn" : undefined },
    userData: (machine, ground) => kubeadmUserData(keys, machine, ground),
    async afterBoot(api) {
      for (const each of parseAllDocuments(readFileSync("lab/node/cni.yaml", "utf8"))) await api.apply(each.toJS());
    },
  });
  const { api, kubeconfig } = theirs;
  onTestFinished(() => api.close());
  const objects = await listObjects(api);
  const vipPort = () => os.neutron.ports.get(theirs.balancer.vip_port_id);
  const { name, device_owner, description } = await vipPort();
  const {
    status: { token },
  } = await api.create("/api/v1/namespaces/default/serviceaccounts/default/token", { spec: {} });
  const finishTraffic = await startTraffic(kubeconfig, "write", 1);

  let done = false;
  const file = join(davit.folder, "heir.davit.yaml");
  const options = { ...davit.options, managementKubeconfig: kubeconfig, namespace: NAMESPACE, file };
  // After a failure, Davit can destroy only what it has adopted.
  onTestFinished(() => (done ? undefined : adopt("heir", options).then(() => {})), 5 * 60_000);
  await adopt("heir", options);
  await apply(await readCluster([file]), options);
  await undoAdoption("heir", options);
  expect(await listObjects(api)).toEqual(objects);
  expect(await vipPort()).toMatchObject({ name, device_owner, description });

  await adopt("heir", options);
  done = true;
  await finishAdoption("heir", options);
  expect(await listObjects(api)).toHaveLength(2);
  const { machines, endpoint } = await replace("heir", ["control-plane", "md-0"], options);

  expect(machines).toMatchObject([
    { name: "heir-control-plane-1", node: "Ready", etcd: "leader" },
    { name: "heir-md-0-1", node: "Ready" },
  ]);
  expect(endpoint.url).toBe(`https://${theirs.host}:6443`);
  const review = await api.create("/apis/authentication.k8s.io/v1/tokenreviews", { spec: { token } });
  expect(review.status.authenticated).toBe(true);
  const traffic = await finishTraffic();
  console.log(traffic);
  expect(traffic).toMatchObject({ lost: [], writes: expect.toSatisfy((count) => count > 50) });
  expect((await plan(await readCluster([file]), options)).changes).toEqual([]);

  await davit.destroy({}, { backup: false });
  expect(await projectListing()).toEqual(before);
});
