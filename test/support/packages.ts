// An image of an earlier patch release, and an apt repository with the lab's own, for machines in the lab.
import { execFileSync, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

/** The only other patch release of the lab's minor that conda-forge has. */
export const EARLIER_PATCH = "1.34.0";
const GATEWAY = "203.0.113.1";

const openstack = (...words) => execFileSync("/usr/bin/openstack", words, { encoding: "utf8" }).trim();

/** Takes out of the lab's image what a cloud image lacks, and gives containerd the settings of Debian's package. */
export const makeStock = (repository) => [
  "dpkg --remove containerd keepalived",
  "rm -r /usr/bin/kube{adm,let,ctl} /usr/lib/systemd/system/kubelet.service*",
  "sed -i '/SystemdCgroup/d; /sandbox_image/d; s|/opt/cni/bin|/usr/lib/cni|' /etc/containerd/config.toml",
  `echo 'deb [trusted=yes] ${repository}/ /' >/etc/apt/sources.list`,
];

/** Those that `lab/node/test/repository` builds. */
export function serveRepositories(folder) {
  const root = join(folder, "apt");
  execFileSync(resolve("lab/node/test/repository"), [root, process.env.LAB_KUBERNETES], { stdio: "pipe" });
  const server = spawn("python3", ["-m", "http.server", "-b", GATEWAY, "-d", root, "8000"], { stdio: "ignore" });
  return { url: `http://${GATEWAY}:8000`, close: () => void server.kill() };
}

/** The image must have been built outside the lab, which has no route out. */
export function servePatch(folder) {
  const wanted = process.env.LAB_KUBERNETES;
  execFileSync(resolve("lab/node/build-image"), [EARLIER_PATCH], { env: { ...process.env, LAB_K8S_VERSIONS: wanted } });
  writeFileSync(join(folder, "disk"), "The lab boots what the property names.");
  const properties = ["--property", `lab_guest=k8s-${EARLIER_PATCH}`, "--file", join(folder, "disk")];
  const image = openstack("image", "create", "earlier-patch", ...properties, "-f", "value", "-c", "id");
  const repositories = serveRepositories(folder);
  return {
    machineDefaults: { image, packages: { repository: `${repositories.url}/kubernetes` } },
    close() {
      repositories.close();
      openstack("image", "delete", image);
    },
  };
}
