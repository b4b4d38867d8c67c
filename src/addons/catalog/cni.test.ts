import { expect, test } from "vitest";
import { specOf } from "../../../test/support/addons.ts";
import { cniObjects } from "./cni.ts";
import { podTemplateOf } from "./objects.ts";

test("Flannel's tunnel ends on the node's own address, and never on the endpoint's", () => {
  const containers = [{ name: "kube-flannel", image: "flannel", args: ["--ip-masq"] }];
  const release = [
    {
      apiVersion: "apps/v1",
      kind: "DaemonSet",
      metadata: { name: "kube-flannel-ds" },
      spec: { template: { spec: { containers } } },
    },
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "kube-flannel-cfg" } },
  ];
  const [daemonSet] = cniObjects(specOf({ cni: "flannel" }), release, { mtu: 1450, endpointHost: "192.0.2.10" });

  expect(podTemplateOf(daemonSet).spec.containers).toMatchObject([
    {
      args: ["--ip-masq", "--iface=$(NODE_IP)"],
      env: [{ name: "NODE_IP", valueFrom: { fieldRef: { fieldPath: "status.hostIP" } } }],
    },
  ]);
});
