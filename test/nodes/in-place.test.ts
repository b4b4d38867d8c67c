import { generateKeyPairSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { asSSHKey } from "../../src/bootstrap/openssh.ts";
import { kubeconfig } from "../../src/lifecycle/kubeconfig.ts";
import { replace } from "../../src/lifecycle/repair.ts";
import { keys } from "../support/bootstrap.ts";
import { clusterText, failureOf, merge } from "../support/cluster-file.ts";
import { commandLine, eventually, LAB, LAB_SPEC, labCluster, RELEASE, run, scratchFolder } from "../support/lab.ts";
import { EARLIER_PATCH, servePatch } from "../support/packages.ts";
import { startTraffic } from "../support/traffic.ts";

const [LEAVER, STAYER, NEWCOMER] = [1, 2, 3].map(
  () => asSSHKey(generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey).public,
);
const on = ({ id }, script) => run(LAB, ["shell", id, "bash", "-c", script]);
const idsOf = ({ machines }) => machines.map(({ id }) => id);

/** Every setting that a machine's components read, with what names the machine itself taken out. */
async function filesOf(machine) {
  const printed = await on(
    machine,
    `own=$(. /etc/davit/settings; echo $ADDRESS)
    { for file in $(find /etc/{davit,containerd,systemd/system,kubernetes/manifests,kubernetes/davit} /usr/local/share/ca-certificates \\
        /var/lib/kubelet/{config.yaml,instance-config.yaml,kubeadm-flags.env} ! -type d 2>/dev/null); do
        echo "==> $file"; stat -c '%a %U %N' $file; [[ -L $file ]] || cat $file; done
      echo "==> keys"; sort ~debian/.ssh/authorized_keys
      echo "==> trusted"; sha256sum </etc/ssl/certs/ca-certificates.crt
      echo "==> programs"; kubelet --version; dpkg-query -W 'kube*'; apt-mark showhold
      echo "==> names"; openssl x509 -noout -ext subjectAltName -in /etc/kubernetes/pki/apiserver.crt 2>/dev/null | grep -oE '(DNS|Address):[^,]+' | sed "s/$own$/ADDRESS/" | sort
    } | sed -E "s/\\b$own\\b/ADDRESS/g; s/${machine.name}/NAME/g; s/${machine.id}/ID/g"`,
  );
  // How it first came into the cluster is its own history.
  const history =
    /^\/etc\/davit\/(settings|kubeadm.yaml|authorization|cluster-ca|delivery|receive|take-turn|steps\/(init|join))/;
  const sections = printed.replace(/^ *- --initial-cluster.*\n/gm, "").split("==> ");
  return Object.fromEntries(sections.filter((each) => !history.test(each)).map((each) => each.split(/\n(.*)/s, 2)));
}

test("mistyped flags undo themselves, and machines that were changed in place equal new ones", async () => {
  const patch = servePatch(scratchFolder());
  onTestFinished(patch.close, 120_000);
  const davit = labCluster("same", {
    kubernetes: { version: `v${EARLIER_PATCH}` },
    machineDefaults: {
      ...patch.machineDefaults,
      keypair: "lab",
      sshAuthorizedKeys: [LEAVER, STAYER],
      registryMirrors: { "quay.io": ["http://203.0.113.1:5001"] },
    },
    workers: [{ name: "general", taints: [{ key: "team", value: "a", effect: "PreferNoSchedule" }] }],
  });
  const made = await davit.apply();
  const kubectl = await davit.kubectl();
  const before = await Promise.all(made.machines.map(filesOf));

  const kubeletTypo = await failureOf(
    davit.apply({ machineDefaults: { kubelet: { extraArgs: { "max-pod": "50" } } } }),
  );
  expect.soft(kubeletTypo.message).toMatch(/same-control-plane-1 has rolled back.*kubelet .*unknown flag: --max-pod/s);
  const serverTypo = await failureOf(davit.apply({ kubernetes: { apiServer: { extraArgs: { "event-tll": "2h" } } } }));
  expect
    .soft(serverTypo.message)
    .toMatch(/same-control-plane-1 has rolled back.*kube-apiserver .*unknown flag: --event-tll/s);
  expect.soft(await Promise.all(made.machines.map(filesOf))).toEqual(before);
  expect.soft(await kubectl("get", "-n", "kube-system", "configmap/kubeadm-config", "-o", "yaml")).not.toContain("tll");
  await eventually(async () => (await davit.plan()).changes.filter(({ kind }) => kind === "machine"), 1).toEqual([]);

  const changed = {
    kubernetes: {
      version: LAB_SPEC.kubernetes.version,
      apiServer: { extraArgs: { "event-ttl": "2h" }, certSANs: ["api.example.com"] },
      scheduler: { extraArgs: { v: "1" } },
      etcd: { extraArgs: { "quota-backend-bytes": "3000000000" } },
      audit: {},
    },
    machineDefaults: {
      sshAuthorizedKeys: [STAYER, NEWCOMER],
      trustedCAs: [keys.frontProxyCA.public],
      registryMirrors: { "quay.io": undefined, "docker.io": ["http://203.0.113.1:5000"] },
      proxy: { https: "http://203.0.113.1:3128" },
      kubelet: { extraArgs: { v: "1" }, config: { maxPods: 50 } },
      patches: [{ target: "kube-controller-manager", patch: "metadata: {labels: {team: a}}" }],
    },
  };
  const updated = await davit.apply(changed);
  expect(idsOf(updated)).toEqual(idsOf(made));
  const nodes = () => kubectl("get", "nodes", "-o", "jsonpath={..kubeletVersion} {..capacity.pods}");
  await eventually(nodes, 1).toBe(`${changed.kubernetes.version} ${changed.kubernetes.version} 50 50`);
  expect.soft((await davit.plan(changed)).changes).toEqual([]);
  const inPlace = await Promise.all(updated.machines.map(filesOf));
  expect.soft(inPlace[1].keys).not.toContain(LEAVER);

  const renewed = await replace("same", ["control-plane", "general"], davit.options);
  expect(idsOf(renewed).filter((id) => idsOf(made).includes(id))).toEqual([]);
  expect.soft(inPlace).toEqual(await Promise.all(renewed.machines.map(filesOf)));

  // Nothing opens port 22, and then no pod is left on the worker's own network either.
  const worker = renewed.machines[1].name;
  const ssh = () => commandLine(davit.folder).text("ssh", "same", worker, "--", "hostname");
  expect.soft(await ssh()).toBe(worker);
  const pods = () =>
    kubectl("get", "pods", "-n", "kube-system", "-o", "name", "--field-selector", `spec.nodeName=${worker}`);
  await kubectl("delete", "daemonsets", "--all", "-n", "kube-system", "--cascade=foreground", "--wait=false");
  await eventually(pods, 1).not.toContain("kube-proxy");
  expect(await ssh()).toBe(worker);
  await eventually(pods, 1).not.toContain("davit-shell");
});

test("three control-plane machines of 0.1.0 take a change and today's programs, and a client sees no gap", async () => {
  const spec = { controlPlane: { replicas: 3 }, workers: [{ name: "general", replicas: 2 }] };
  const davit = labCluster("aged", spec);
  const file = join(davit.folder, "cluster.yaml");
  writeFileSync(file, clusterText("aged", merge(LAB_SPEC, spec)));
  const made = JSON.parse(
    await run(process.execPath, [RELEASE, "apply", file, "--yes", "--json", "--state", davit.options.state]),
  );
  const finishTraffic = await startTraffic((await kubeconfig("aged", davit.options)).kubeconfig.reveal());

  const changed = {
    kubernetes: {
      apiServer: { extraArgs: { "event-ttl": "2h" } },
      etcd: { extraArgs: { "quota-backend-bytes": "3000000000" } },
    },
    machineDefaults: { kubelet: { config: { maxPods: 50 } } },
  };
  const updated = await davit.apply(changed);
  const { lost, ...figures } = await finishTraffic();
  console.log("A change in place of 3 + 2 machines:", figures);
  expect(lost).toEqual([]);
  expect.soft(figures.writeGap).toBeLessThan(2);
  expect(idsOf(updated)).toEqual(idsOf(made));
  for (const machine of updated.machines) {
    expect(await on(machine, "systemctl is-active davit-complaints; grep maxPods /var/lib/kubelet/config.yaml")).toBe(
      "active\nmaxPods: 50",
    );
    if (!machine.name.includes("control-plane")) continue;
    expect(await on(machine, "pgrep -ax kube-apiserver")).toContain("--event-ttl=2h");
    const timer =
      "systemctl is-active davit-renew-certificates.timer; systemctl show -P Result davit-renew-certificates";
    expect(await on(machine, timer)).toBe("active\nsuccess");
  }
  expect((await davit.plan(changed)).changes).toEqual([]);
});
