import { expect, test } from "vitest";
import { clusterText, codesOf, newUser } from "../../test/support/cli.ts";
import { harness } from "../../test/support/harness.ts";
import { obstacleIn } from "./images.ts";

test.each([
  [{ name: "flatcar-stable-kube-v1.35.4" }, "v1.35.4", /cloud-init/],
  [{ name: "Fedora-CoreOS-41" }, "v1.33.1", /cloud-init/],
  [{ name: "golden", os_distro: "fedora-coreos" }, "v1.33.1", /cloud-init/],
  [{ name: "ubuntu-focal" }, "v1.35.0", /cgroup v1/],
  [{ name: "Ubuntu 20.04 LTS" }, "v1.36.4", /cgroup v1/],
  [{ name: "ubuntu-2004-kube-v1.31.2" }, "v1.35.0", /cgroup v1/],
  [{ name: "golden", os_distro: "debian", os_version: "10.13" }, "v1.35.0", /cgroup v1/],
  [{ name: "Rocky-Linux-8-GenericCloud" }, "v1.35.0", /cgroup v1/],
])("%j cannot run %s", (image, version, reason) => {
  expect(obstacleIn(image, version)).toMatch(reason);
});

test.each([
  [{ name: "ubuntu-focal" }, "v1.34.3"],
  [{ name: "ubuntu-2004-kube-v1.35.2" }, "v1.35.2"],
  [{ name: "ubuntu-noble-20.04.2026" }, "v1.36.4"],
  [{ name: "ubuntu-2026-01-10" }, "v1.36.4"],
  [{ name: "ubuntu-20260110" }, "v1.36.4"],
  [{ name: "debian-12-build-10" }, "v1.36.4"],
  [{ name: "debian-kube-v1.35.2" }, "v1.36.4"],
  [{ name: "after-flatcar", os_distro: "ubuntu", os_version: "24.04" }, "v1.36.4"],
  [{ name: "golden" }, "v1.36.4"],
])("nothing is known against %j for %s", (image, version) => {
  expect(obstacleIn(image, version)).toBeUndefined();
});

test("preflight refuses such an image only in a run that makes a machine from it", async () => {
  const user = newUser();
  const { sandbox, options } = await harness({ clock: user.clock });
  const env = {
    OS_CLIENT_CONFIG_FILE: user.file("clouds.yaml", sandbox.cloudsYaml),
    DAVIT_STATE: options.state,
    DAVIT_ARTIFACTS: options.artifacts,
  };
  const run = async (command, spec, ...flags) =>
    codesOf(
      await user.json([command, user.file("dev.yaml", clusterText(spec)), "--cloud", "sandbox", ...flags], { env }),
    );
  const pools = (replicas) => ({ workers: [{ name: "old", replicas }] });
  const age = (os_version) => {
    for (const image of sandbox.state.images) Object.assign(image, { os_distro: "ubuntu", os_version });
  };

  age("20.04");
  expect(await run("plan", pools(0))).toEqual(["image-unusable"]);
  expect(await run("plan", pools(0), "--until", "prerequisites")).toEqual([]);
  age("24.04");
  expect(await run("apply", pools(0), "--yes")).toEqual([]);
  age("20.04");
  expect(await run("plan", { ...pools(0), tags: ["a"] })).toEqual([]);
  expect(await run("plan", pools(1))).toEqual(["image-unusable"]);
  const kubelet = { config: { failCgroupV1: false } };
  expect(await run("plan", { workers: [{ name: "old", kubelet }] })).toEqual([]);
});
