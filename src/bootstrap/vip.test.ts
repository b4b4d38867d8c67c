import { expect, test } from "vitest";
import { specOf } from "../../test/support/addons.ts";
import { kubeVipPod } from "./vip.ts";

test("kube-vip's lease outlasts a moment of slow etcd", () => {
  const [{ env }] = kubeVipPod(specOf({}), "/etc/kubernetes/admin.conf", {}).spec.containers;

  expect(Object.fromEntries(env.map(({ name, value }) => [name, value]))).toMatchObject({
    vip_leaseduration: "15",
    vip_renewdeadline: "10",
    vip_retryperiod: "2",
  });
});
