// What a rotation runs on a control-plane machine, with the real kubeadm and openssl.
import { expect, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { rekey } from "../../src/bootstrap/rekey.ts";
import { beginRotation, enterStage } from "../../src/bootstrap/rotation.ts";
import { clusterFacts } from "../support/bootstrap.ts";
import { program } from "../support/programs.ts";
import { scratchMachine } from "../support/scratch-machine.ts";

const MACHINE = { name: "one", role: "controlPlane", version: "v1.34.3", addresses: ["192.0.2.11"], renews: true };
const MANIFEST = "/etc/kubernetes/manifests/kube-controller-manager.yaml";
const phases = (...names) =>
  names.map((name) => `kubeadm init phase ${name} --config /etc/davit/kubeadm.yaml`).join("; ");

/** The files whose certificates the first authorities have signed, and how many authorities each kubeconfig has. */
const SURVEY = `cd /etc/kubernetes
  field() { sed -n "s/^ *$1-data: //p" $2 | base64 -d; }
  for file in pki/{apiserver*,front-proxy-client,etcd/{server,peer,healthcheck-client}}.crt /var/lib/kubelet/pki/*current.pem; do
    openssl x509 -noout -issuer -in $file | grep -qE -- '-[0-9a-f]{8}$' || echo "old $file"
  done
  for file in {admin,controller-manager,scheduler}.conf; do
    field client-certificate $file | openssl x509 -noout -issuer | grep -qE -- '-[0-9a-f]{8}$' || echo "old $file"
  done
  for file in *.conf; do echo "trusts $(field certificate-authority $file | grep -c BEGIN)"; done | sort -u`;

test("each stage may run twice, reissues what it should, and leaves what kubeadm would write", async () => {
  const machine = scratchMachine("init");
  machine.standIn({ kubeadm: `exec ${program("kubeadm")} "$@"`, sync: "", sleep: "", systemctl: "", ctr: "" });
  machine.run(`${phases("certs all", "kubeconfig all", "control-plane all")}
    mkdir -p /var/lib/kubelet/pki; ln -s /etc/kubernetes/pki/apiserver.crt /var/lib/kubelet/pki/kubelet-client-current.pem`);
  const first = machine.run(`cat ${MANIFEST}`);
  const survey = () => machine.run(SURVEY).trim().split("\n");
  const signers = () =>
    machine.run(`grep -o 'cluster-signing-cert-file=.*' ${MANIFEST} | sed 's|.*/||'`).trim().split("\n");
  const cluster = clusterFacts();
  let keys = await beginRotation(cluster.keys, { names: ["authorities"], credentials: [], epoch: 1 }, systemClock);
  async function take(stage) {
    if (stage !== "trust") keys = enterStage(keys, stage);
    for (const _ of [1, 2]) {
      const { files, remove, script } = await rekey({ ...cluster, keys }, MACHINE, systemClock);
      for (const { path, content, permissions } of files) machine.write(path, content, permissions);
      machine.write("/script", `LOG=/log OUTPUT=/output; for f in /etc/davit/steps/*; do source $f; done\n${script}`);
      machine.run(`rm -f ${remove.join(" ")}; bash -Eeuo pipefail /script`);
    }
  }

  await take("trust");
  expect([survey().length, survey().at(-1), signers()]).toEqual([12, "trusts 2", ["ca.crt", "signer.crt"]]);

  await take("sign");
  expect(survey()).toEqual(["old pki/apiserver.crt", "trusts 2"]);
  machine.run(
    "cd /etc/kubernetes/pki; openssl verify -purpose sslclient -CAfile signer.crt /var/lib/kubelet/pki/*current.pem",
  );
  expect(machine.run("ls /var/lib/kubelet/pki")).not.toContain("server");
  // A new machine gets the same flag from its patch.
  machine.run(phases("control-plane controller-manager"));
  expect(signers()).toEqual(["ca.crt", "signer.crt"]);

  await take("serve");
  expect(survey()).toEqual(["trusts 2"]);
  machine.run("touch -d '-2 years' /etc/kubernetes/pki/apiserver.crt; /etc/davit/renew-certificates");
  expect(survey()).toEqual(["trusts 2"]);

  await take("drop");
  expect([survey(), machine.run(`cat ${MANIFEST}`)]).toEqual([["trusts 1"], first]);
});
