// The oldest minors that Davit supports judge what it writes for them.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { cinderCSIObjects } from "../../src/addons/catalog/cinder-csi.ts";
import { cloudControllerObjects } from "../../src/addons/catalog/cloud-controller.ts";
import { cniObjects } from "../../src/addons/catalog/cni.ts";
import { parseKubeObjects } from "../../src/addons/catalog/manifests.ts";
import { coreImages } from "../../src/bootstrap/kubeadm.ts";
import { scratchFolder, specOf } from "../support/addons.ts";
import { clusterFacts, type SpecInput, told } from "../support/bootstrap.ts";
import { startKubeAPIServer } from "../support/kube-apiserver.ts";
import { program } from "../support/programs.ts";

const data = process.env.DAVIT_TEST_DATA;
if (!data) throw new Error("Set DAVIT_TEST_DATA to the folder of public test data.");

/** The oldest, and the first with v1beta4 and with CEL's functions for addresses. */
const VERSIONS = ["1.29.4", "1.31.4"];
const run = (command: string, ...words: string[]) => execFileSync(command, words, { encoding: "utf8", stdio: "pipe" });

test.each(VERSIONS)("kubeadm %s accepts each kind of machine, and asks a mirror for the listed images", (version) => {
  const { write } = scratchFolder();
  const kubeadm = (...words: string[]) => run(program("kubeadm", version), "config", ...words);
  const spec: SpecInput = {
    endpoint: { type: "vip", vip: { holder: "keepalived" } },
    kubernetes: {
      version: `v${version}`,
      podCIDRs: ["10.244.0.0/16", "fd00:1::/56"],
      serviceCIDRs: ["10.96.0.0/16", "fd00:2::/112"],
      registry: "mirror.example.com/k8s",
      audit: {},
    },
  };
  const saved = (kind: Parameters<typeof told>[0]) =>
    write("kubeadm.yaml", told(kind, spec).read("/etc/davit/kubeadm.yaml"));

  for (const kind of ["init", "controlPlane", "worker"] as const) {
    expect(kubeadm("validate", "--config", saved(kind))).toBe("ok\n");
  }
  const listed = kubeadm("images", "list", "--config", saved("init"));
  expect(listed.trim().split("\n")).toEqual(coreImages(clusterFacts(spec).spec, `v${version}`).all);
});

test.each(VERSIONS)("the API server of %s accepts Calico, the cloud controller and Cinder CSI", async (version) => {
  const api = await startKubeAPIServer({}, version);
  onTestFinished(api.stop);
  const spec = specOf({ cinderCSI: true }, { kubernetes: { version: `v${version}` } });
  const input = { spec, clusterName: "demo", abilities: { sharedZones: true } };
  const release = parseKubeObjects(
    readFileSync(join(data, "addons/calico-v3.32.1/calico-vxlan.yaml"), "utf8"),
    "calico",
  );
  const objects = [
    ...cniObjects(spec, release, { mtu: 1450, endpointHost: "192.0.2.10" }),
    ...cloudControllerObjects(input),
    ...cinderCSIObjects(input),
  ];
  const file = scratchFolder().write("addons.json", JSON.stringify({ apiVersion: "v1", kind: "List", items: objects }));

  const said = run(program("kubectl"), "--kubeconfig", api.kubeconfigFile, "apply", "--server-side", "-f", file);

  expect(said.match(/serverside-applied/g)).toHaveLength(objects.length);
});
