// What a machine does when its image lacks Kubernetes.
import { type ChildProcess, spawn } from "node:child_process";
import { afterAll, beforeAll, expect, test } from "vitest";
import { clusterFacts, keys, type SpecInput } from "../support/bootstrap.ts";
import { boot, lab, VERSION, withLibrary } from "../support/node-switch.ts";
import { makeStock } from "../support/packages.ts";

const SWITCH = "http://192.0.2.1:8000";

let repository: ChildProcess;

beforeAll(() => {
  lab(`teardown; setup; "$HERE/test/repository" "$work/apt" ${VERSION}`);
  const serve = 'exec nsenter --net=/run/netns/selftest-switch python3 -m http.server -d "$work/apt" 8000';
  repository = spawn("bash", withLibrary(serve), { stdio: "ignore" });
});

afterAll(() => {
  repository?.kill();
  lab("teardown");
});

const cluster = (spec: SpecInput) =>
  clusterFacts({
    endpoint: { type: "vip", vip: { holder: "keepalived" } },
    addons: { cni: "none", cloudController: "none" },
    ...spec,
    machineDefaults: { packages: { repository: `${SWITCH}/kubernetes` }, ...spec.machineDefaults },
  });

test("a stock image gets containerd, keepalived and the exact Kubernetes version, and starts a cluster", async () => {
  const machineDefaults = {
    preKubeadmCommands: makeStock(`${SWITCH}/debian`),
    proxy: { https: "http://192.0.2.1:3128" },
    trustedCAs: [keys.frontProxyCA.public],
    registryMirrors: { "docker.io": ["http://192.0.2.1:5000"] },
  };
  const node = boot(cluster({ machineDefaults }), "init", "stock", 11);
  const said = await node.verdict();

  expect(said).toMatchObject({ done: true });
  expect(said.lines).toContain("davit: installing containerd keepalived");
  expect(node.run("apt-mark showhold")).toBe("kubeadm\nkubectl\nkubelet\n");
  expect(node.run("kubectl --kubeconfig /etc/kubernetes/admin.conf get node stock")).toContain(`v${VERSION}`);
  expect(node.run("ip address show eth0")).toContain("192.0.2.10/32");
  const containerd = node.run("containerd config dump");
  expect(containerd).toContain("SystemdCgroup = true");
  expect(containerd).toContain('bin_dir = "/opt/cni/bin"');
  expect(containerd).toContain('sandbox_image = "registry.k8s.io/pause:3.10.1"');
  expect(containerd).toContain('config_path = "/etc/containerd/certs.d"');
  const environment = node.run("xargs -0 -n1 </proc/$(systemctl show -P MainPID containerd)/environ");
  expect(environment).toContain("HTTPS_PROXY=http://192.0.2.1:3128\n");
  expect(node.run("openssl verify /etc/kubernetes/pki/front-proxy-ca.crt")).toContain("OK");
});

test("a version that neither the image nor the repository has is a failure that names both", async () => {
  const said = await boot(cluster({ kubernetes: { version: "v1.34.1" } }), "worker", "lacking", 21).verdict();

  expect(said.failed).toBe(true);
  expect(said.lines.at(-1)).toContain(`the image has kubeadm v${VERSION}, and Kubernetes v1.34.1 cannot be installed`);
});
