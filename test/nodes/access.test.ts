import { expect, onTestFinished, test } from "vitest";
import { withSSHAccess } from "../../src/lifecycle/ssh.ts";
import { askIfShared } from "../../src/preflight/network.ts";
import { byHand, commandLine, LAB, labCluster, run } from "../support/lab.ts";
import { routedNetwork } from "../support/routed-network.ts";

test("a network counts as shared once its owner has let another project in", async () => {
  const [os, other] = [await byHand(), await byHand("lab-other")];
  const { network, remove } = await routedNetwork(os, "lent");
  onTestFinished(remove, 300_000);
  expect(await askIfShared(os, network)).toBe(false);

  const policy = ["--type", "network", "--action", "access_as_shared", "--target-project", other.project.id];
  await run("/usr/bin/openstack", ["network", "rbac", "create", ...policy, network.id]);

  expect(await askIfShared(os, await os.neutron.networks.get(network.id))).toBe(true);
});

test("`davit ssh` checks a machine's host key, and the API server its kubelet's certificate", async () => {
  const os = await byHand();
  const davit = labCluster("known", {
    bastion: { flavor: "m1.small" },
    kubernetes: { signedKubeletCertificates: true },
  });
  const [{ id }] = (await davit.apply()).machines;
  const ssh = (...flags) =>
    commandLine(davit.folder).text("ssh", "known", "control-plane-1", ...flags, "--", "hostname");
  const pin = (key) => os.nova.servers.setMetadata(id, { "davit.v1.hostKey": key });
  const real = await run(LAB, ["shell", id, "cut", "-d", " ", "-f", "1,2", "/etc/ssh/ssh_host_ed25519_key.pub"]);

  expect(await os.nova.servers.consoleLog(id)).toContain(real);
  expect(await ssh()).toBe("known-control-plane-1");
  expect((await os.nova.servers.get(id)).metadata["davit.v1.hostKey"]).toBe(real);

  await pin("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA");
  await expect(ssh()).rejects.toThrow("Host key verification failed");
  expect(await ssh("--accept-host-key")).toBe("known-control-plane-1");

  // With no pin and no console, the key comes through the kubelet, whose certificate the API server has verified.
  await pin("");
  os.nova.servers.consoleLog = async () => "";
  expect(
    await withSSHAccess("known", "control-plane-1", { ...davit.options, connection: os }, ({ hostKey }) => hostKey),
  ).toBe(real);
  const manifest = await run(LAB, ["shell", id, "cat", "/etc/kubernetes/manifests/kube-apiserver.yaml"]);
  expect(manifest).toContain("--kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt");
});
