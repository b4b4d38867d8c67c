// An image of an earlier patch release, and an apt repository with the lab's own, for machines in the lab.
import { execFileSync, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

/** The only other patch release of the lab's minor that conda-forge has. */
export const EARLIER_PATCH = "1.34.0";
const GATEWAY = "203.0.113.1";

const openstack = (...words) => execFileSync("/usr/bin/openstack", words, { encoding: "utf8" }).trim();

/** The image must have been built outside the lab, which has no route out. */
export function servePatch(folder) {
  const wanted = process.env.LAB_KUBERNETES;
  execFileSync(resolve("lab/node/build-image"), [EARLIER_PATCH], { env: { ...process.env, LAB_K8S_VERSIONS: wanted } });
  execFileSync(resolve("lab/node/test/repository"), [join(folder, "apt"), wanted], { stdio: "pipe" });
  writeFileSync(join(folder, "disk"), "The lab boots what the property names.");
  const properties = ["--property", `lab_guest=k8s-${EARLIER_PATCH}`, "--file", join(folder, "disk")];
  const image = openstack("image", "create", "earlier-patch", ...properties, "-f", "value", "-c", "id");
  const server = spawn("python3", ["-m", "http.server", "-b", GATEWAY, "-d", join(folder, "apt"), "8000"], {
    stdio: "ignore",
  });
  return {
    machineDefaults: { image, packages: { repository: `http://${GATEWAY}:8000/kubernetes` } },
    close() {
      server.kill();
      openstack("image", "delete", image);
    },
  };
}
