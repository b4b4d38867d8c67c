// Years in minutes: every certificate has a short life, and nothing but the machines themselves renews it.
import { afterAll, beforeAll, expect, onTestFailed, test } from "vitest";
import { clusterFacts } from "../support/bootstrap.ts";
import { boot, eventually, lab } from "../support/node-switch.ts";

const KUBECTL = "kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 5s -n kube-system";
const LIFE = "3m";
const SERVING = "/var/lib/kubelet/pki/kubelet-server-current.pem";

const cluster = clusterFacts({
  endpoint: { type: "vip", vip: { holder: "keepalived" } },
  addons: { cni: "none", cloudController: "none" },
  kubernetes: {
    signedKubeletCertificates: true,
    controllerManager: { extraArgs: { "cluster-signing-duration": LIFE } },
  },
  controlPlane: {
    preKubeadmCommands: [
      `sed -i '/^kind: "ClusterConfiguration"/a certificateValidityPeriod: ${LIFE}' /etc/davit/{kubeadm,renewal}.yaml`,
      "sed -i 's/=1h$/=5s/; s/=1min$/=5s/' /etc/systemd/system/davit-renew-certificates.*",
    ],
  },
});

const endOf = (node, path) => Date.parse(node.run(`openssl x509 -noout -enddate -in ${path}`).split("=")[1]);
const outlive = (time) => eventually(() => expect(Date.now()).toBeGreaterThan(time));

beforeAll(() => void lab("teardown; setup"));
afterAll(() => void lab("teardown"));

test("a cluster outlives its first certificates, and its control plane comes back after being off for a whole life", async () => {
  const first = boot(cluster, "init", "first", 11);
  const worker = boot(cluster, "worker", "worker", 12);
  onTestFailed(() =>
    console.log(first.run("journalctl -n 150 -u davit-renew-certificates; journalctl -n 30 -u kubelet")),
  );
  expect(await first.verdict()).toMatchObject({ done: true });
  const firstEnd = endOf(first, "/etc/kubernetes/pki/apiserver.crt");
  expect(firstEnd).toBeLessThan(Date.now() + 4 * 60_000);
  expect(await worker.verdict()).toMatchObject({ done: true });

  // The first serving certificates are Davit's to approve.
  const servingEnd = await eventually(() => {
    first.run(`${KUBECTL} certificate approve $(${KUBECTL} get csr -o name)`);
    return Math.max(endOf(first, SERVING), endOf(worker, SERVING));
  });

  async function expectToWork(leases, since) {
    for (const lease of ["kube-system kube-scheduler", "kube-system kube-controller-manager", ...leases])
      await eventually(() => {
        const renewed = first.run(`${KUBECTL} get lease -o jsonpath={.spec.renewTime} -n ${lease}`);
        expect(Date.parse(renewed)).toBeGreaterThan(since);
      });
  }

  await outlive(Math.max(firstEnd, servingEnd));
  await expectToWork(["kube-node-lease first", "kube-node-lease worker"], Date.now());
  for (const name of ["first", "worker"])
    await eventually(() => expect(first.run(`${KUBECTL} get --raw /api/v1/nodes/${name}/proxy/healthz`)).toBe("ok"));
  expect(first.run("journalctl -u davit-renew-certificates")).toMatch(/approved \S+ of system:node:worker/);
  // etcd was never restarted, and serves a new certificate all the same.
  expect(first.run(`${KUBECTL} get pod etcd-first -o jsonpath={..restartCount}`)).toBe("0");
  first.run("cd /etc/kubernetes/pki/etcd; etcdctl --cacert ca.crt --cert peer.crt --key peer.key endpoint health");

  first.run("systemctl stop davit-renew-certificates.timer");
  const ends = ["/etc/kubernetes/pki/apiserver.crt", SERVING.replace("server", "client")].map((path) =>
    endOf(first, path),
  );
  first.cutPower();
  await outlive(Math.max(...ends));
  first.powerOn();
  await expectToWork(["kube-node-lease first"], Date.now());
  expect(first.run("ls /var/lib/kubelet/pki")).toContain("kubelet-client-davit.pem");
});
