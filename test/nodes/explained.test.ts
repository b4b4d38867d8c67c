import { join } from "node:path";
import { expect, test } from "vitest";
import { byHand, commandLine, eventually, KUBECTL, LAB, labCluster, run } from "../support/lab.ts";

const pool = (extraArgs) => ({ workers: [{ name: "general", replicas: 1, kubelet: { extraArgs } }] });

test("behind a bastion, a mistyped flag explains itself, the bundle has journals, and kubectl gets through", async () => {
  const davit = labCluster("why", { bastion: { flavor: "m1.small" }, ...pool({ "max-pod": "50" }) });
  const { text, json } = commandLine(davit.folder);

  await expect(davit.apply()).rejects.toThrow(/why-general-1 failed to join.*kubelet complains: .*--max-pod/s);
  const [first, worker] = (await davit.status()).machines;
  expect(worker).toMatchObject({
    fault: expect.stringContaining("--max-pod"),
    flavor: "m1.medium",
    image: "node-image",
  });
  expect(await text("logs", "why", first.name)).not.toContain("complains");

  const cache = `--cache-dir=${davit.folder}/cache`;
  const through = (...words) => text("tunnel", "why", "--", KUBECTL, cache, ...words);
  expect(await through("get", "nodes")).toContain(first.name);
  expect(await through("-n", "kube-system", "logs", `etcd-${first.name}`)).toContain("etcd");

  // With a wrong pin, the control plane's journals can come only through its kubelet, and the worker's only by the bastion.
  await (await byHand()).nova.servers.setMetadata(first.id, { "davit.v1.hostKey": `ssh-ed25519 ${"A".repeat(68)}` });
  const key = await run(LAB, ["shell", first.id, "sed", "-n", "2p", "/etc/kubernetes/pki/ca.key"]);
  await run(LAB, ["shell", first.id, "systemd-run", "--wait", "--unit=davit-canary", "echo", "planted", key]);
  const file = join(davit.folder, "bundle.tar.gz");
  expect((await json("bundle", "why", "--out", file)).missing).toEqual([]);
  const read = (name) => run("tar", ["-xzOf", file, "--wildcards", `*/${name}`]);
  expect(await read(`${worker.name}/journals/kubelet.log`)).toContain("unknown flag: --max-pod");
  expect(await read(`${first.name}/journals/containerd.log`)).toContain("containerd successfully booted");
  expect(await read(`${first.name}/journals/davit.log`)).toContain("planted [secret]");
  expect(await read("*")).not.toContain(key);

  // A static pod that breaks long after its machine's boot.
  const edit = (script) =>
    run(LAB, ["shell", first.id, "sed", "-i", script, "/etc/kubernetes/manifests/kube-scheduler.yaml"]);
  await edit("s/--leader-elect=/--leader-elekt=/");
  await eventually(async () => (await davit.status()).machines[0].fault, 2).toMatch(
    /kube-scheduler says: .*--leader-elekt/,
  );
});
