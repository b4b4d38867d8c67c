// The step that sets containerd up, run on the configurations that images come with. Debian's containerd reads the result.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readProgram } from "../../src/bootstrap/text.ts";
import { apt } from "../support/debian.ts";

const folder = mkdtempSync(join(tmpdir(), "davit-containerd-"));
const run = (command: string, ...words: string[]) =>
  execFileSync(command, words, { cwd: folder, encoding: "utf8", stdio: "pipe" });

// Unpacked and not installed, which would start its service.
beforeAll(() => {
  // Old lists may name a version that the mirror has dropped.
  apt(["update"]);
  apt(["download", "containerd"], folder);
  run("dpkg-deb", "-x", ...readdirSync(folder), "package");
});
afterAll(() => rmSync(folder, { recursive: true }));

/** What containerd makes of its configuration after the step, and whether it was started again. */
function configured(shipped: string | undefined, { mirrors = false } = {}) {
  const etc = mkdtempSync(join(folder, "etc-"));
  const moved = (text: string) => text.replaceAll("/etc/containerd", etc);
  if (shipped) writeFileSync(join(etc, "config.toml"), moved(shipped));
  if (mirrors) mkdirSync(join(etc, "certs.d"));
  const script = `set -eu
    REGISTRY=mirror.test STATE=. RESTART_CONTAINERD=
    ${moved(readProgram("steps/containerd.sh"))}
    containerd() { package/usr/bin/containerd --config ${etc}/config.toml "$@"; }
    kubeadm_image() { echo "mirror.test/$1:3.10"; }
    must() { echo "\${@:2}"; }
    configure_containerd
    containerd config dump`;
  return run("bash", "-c", script).replaceAll(etc, "/etc/containerd").replaceAll("'", '"');
}

const CRI = 'version = 2\n[plugins."io.containerd.grpc.v1.cri"';

test.each([
  ["Ubuntu's, which has no file", undefined],
  ["Debian's", `${CRI}.cni]\nbin_dir = "/usr/lib/cni"\n`],
  ["Docker's, which disables CRI", 'disabled_plugins = ["cri"]\n'],
  ["one that disables CRI by its full name", "version = 2\ndisabled_plugins = ['io.containerd.grpc.v1.cri']\n"],
])("a package like %s is made fit for the kubelet", (_, shipped) => {
  const result = configured(shipped);
  expect(result).toMatch(/^start_containerd\n/);
  expect(result).toContain("disabled_plugins = []");
  expect(result.match(/SystemdCgroup = \w+/g)).toEqual(["SystemdCgroup = true"]);
  expect(result).toMatch(/sandbox(_image)? = "mirror.test\/pause:3.10"/);
  expect(result).toMatch(/bin_dirs? = \[?"\/opt\/cni\/bin"/);
});

test("another disabled plugin stays so", () => {
  const disabled = 'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]';
  expect(configured(`version = 2\n${disabled}\n`)).toContain('disabled_plugins = ["io.containerd.internal.v1.opt"]');
});

test.each([
  ["none", undefined],
  [
    "containerd 2.2's default, a list that its pulls take for one folder",
    "/etc/containerd/certs.d:/etc/docker/certs.d",
  ],
])("mirrors are found where the image's path for them is %s", (_, path) => {
  const result = configured(path && `${CRI}.registry]\nconfig_path = "${path}"\n`, { mirrors: true });
  expect(result).toMatch(/registry\]\s+config_path = "\/etc\/containerd\/certs.d"\n/);
});
