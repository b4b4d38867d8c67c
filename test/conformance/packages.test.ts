// A machine installs Kubernetes with Debian's own apt, dpkg and gpg, from repositories in its own files.
import { expect, test } from "vitest";
import { NEWEST_MINOR } from "../../src/bootstrap/images.ts";
import { fromJinja } from "../../src/interop/clusterapi/jinja.ts";
import { exportClusterAPI } from "../../src/interop/export-clusterapi.ts";
import { debianProgram } from "../support/debian.ts";
import { clusterWith, documentsIn } from "../support/interop.ts";
import { machineWith, scratchMachine } from "../support/scratch-machine.ts";

const SOURCES = "/etc/apt/sources.list.d";
const REPOSITORY = "file:/upstream/core:/stable:/v1.34/deb";
const FOLDER = REPOSITORY.slice("file:".length);
const INSTALL = "/etc/davit/bootstrap install_kubernetes";

// One key, as /expired.key and with its expiry put off as /good.key. Repositories were signed before it expired.
const PUBLISH = `
  rm -rf /etc/apt/sources.list ${SOURCES}/* /var/lib/apt/lists/* /etc/apt/apt.conf.d/* /var/lib/dpkg/info/*
  : >/var/lib/dpkg/status
  export GNUPGHOME=$(mktemp -d)
  earlier() { gpg -q --batch --passphrase '' --faked-system-time '20200101T000000!' "$@"; }
  earlier --quick-generate-key upstream ed25519 sign 1y
  gpg -a --export >/expired.key
  pack() {
    mkdir -p /tree/{DEBIAN,usr/bin} "$1"
    printf '%s\\n' "Package: $2" "Version: $3" "Architecture: all" "Maintainer: a" "Description: a" \${4:+"Depends: $4"} >/tree/DEBIAN/control
    printf '#!/bin/sh\\necho %s\\n' "$([ $2 = kubelet ] && echo 'Kubernetes ')v\${3%-*}" >/tree/usr/bin/$2
    chmod +x /tree/usr/bin/$2
    dpkg-deb -Znone -b /tree "$1"
    rm -r /tree
  }
  pack ${FOLDER} kubeadm 1.34.3-1.1 'cri-tools (>= 1.34)'
  for name in kubelet kubectl cri-tools; do pack ${FOLDER} $name 1.34.3-1.1; done
  pack /distribution kubectl 1.32.3+ds-2
  pack /distribution cri-tools 1.33.0-1
  for folder in ${FOLDER} /distribution; do
    cd $folder
    for deb in *.deb; do
      dpkg-deb -f $deb
      printf 'Filename: ./%s\\nSize: %s\\nSHA256: %s\\n\\n' $deb $(stat -c %s $deb) $(sha256sum <$deb | cut -c -64)
    done >Packages
    printf 'Date: %s\\nSHA256:\\n %s %s Packages\\n' "$(date -Rud 2020-01-01)" $(sha256sum <Packages | cut -c -64) $(stat -c %s Packages) >Release
    earlier --clearsign -o InRelease Release
  done
  gpg -q --batch --passphrase '' --quick-set-expire $(gpg -k --with-colons | awk -F: '/^fpr/ { print $10 }') never
  gpg -a --export >/good.key
  echo 'deb [trusted=yes] file:/distribution /' >/etc/apt/sources.list
  sed -i "/^REPOSITORY=/s|https://pkgs.k8s.io|file:/upstream|" /etc/davit/settings`;

/** `keys` says which copy each minor's repository has. The others do not exist. */
function stockMachine(keys, spec = {}, machine = scratchMachine("worker", spec)) {
  debianProgram("gpg", "gnupg");
  const copies = Object.entries(keys).map(([minor, copy]) => `*/v1.${minor}/*) cp /${copy}.key /run/davit/key ;;`);
  machine.standIn({ sync: "", sleep: "", curl: `case \${!#} in ${copies.join(" ")} *) exit 22 ;; esac` });
  machine.run(PUBLISH);
  return machine;
}

const installed = (machine) => machine.run("kubeadm; kubectl; apt-get update >/dev/null");
const BOTH = "v1.34.3\nv1.34.3\n";

test.each([
  ["a later minor", { [NEWEST_MINOR]: "expired", [NEWEST_MINOR + 1]: "expired", [NEWEST_MINOR + 3]: "good" }],
  ["an earlier minor", { [NEWEST_MINOR]: "expired", 34: "good" }],
])("an expired key gives way to the copy of %s", (_, keys) => {
  const machine = stockMachine(keys);
  machine.run(INSTALL);
  expect(installed(machine)).toBe(BOTH);
});

test("the steps in an export for Cluster API ready a stock image, and leave alone one that has kubeadm", () => {
  const exported = documentsIn(exportClusterAPI(clusterWith()).text).find(
    ({ kind }) => kind === "KubeadmConfigTemplate",
  );
  const { files, preKubeadmCommands } = exported.spec.template.spec;
  const written = files.map((file) => ({ ...file, content: fromJinja(file.content).text }));
  const machine = stockMachine({ 34: "good" }, {}, machineWith(written));
  const containerd = `[ "$2" != default ] || echo "version = 2"; [ "$2" != dump ] || printf '[runtimes.runc.options]\\n'`;
  machine.standIn({ containerd, systemctl: "", iptables: "", modprobe: "", sysctl: "", swapoff: "" });

  machine.run(preKubeadmCommands.join("\n"));
  expect(installed(machine)).toBe(BOTH);
  expect(machine.run("cat /etc/containerd/config.toml")).toContain("SystemdCgroup = true");
  expect(machine.calls()).toEqual(
    expect.arrayContaining([
      "sysctl -e -p /etc/sysctl.d/90-davit.conf",
      "systemctl enable --no-reload kubelet containerd",
    ]),
  );

  machine.run(`sed -i 's/v1.34.3/v1.33.1/' /etc/davit/settings; ${preKubeadmCommands.join("\n")}`);
  expect(machine.calls()).toEqual(["systemctl daemon-reload"]);
});

test("with only expired keys the console says so, and no copy is kept", () => {
  const machine = stockMachine({ [NEWEST_MINOR]: "expired" });
  expect(machine.attempt(INSTALL).stdout).toMatch(/(EXPKEYSIG|Expired).*failed: .* no signed index/s);
  expect(machine.run("ls /etc/apt/keyrings")).not.toContain("davit");
});

test("a key that the user gave is the only one", () => {
  const machine = stockMachine(
    {},
    {
      machineDefaults: {
        packages: { repository: REPOSITORY.replace("file:/upstream", "https://pkgs.k8s.io"), key: "to come" },
      },
    },
  );
  machine.run(`cp /good.key /etc/apt/keyrings/davit-kubernetes.asc; ${INSTALL}`);
  expect(machine.calls().filter((call) => call.startsWith("curl"))).toEqual([]);
  expect(installed(machine)).toBe(BOTH);
});

test.each([
  ["kubernetes.list", `deb ${REPOSITORY}/ /\ndeb [trusted=yes] file:/distribution /\n`],
  [
    "kubernetes.sources",
    `Types: deb\nURIs: ${REPOSITORY}/\nSuites: /\nSigned-By: /expired.key\n\nTypes: deb\nURIs: file:/distribution\nSuites: /\nTrusted: yes\n`,
  ],
])("an image that holds its packages and has the repository in %s gets another version", (name, content) => {
  const machine = stockMachine({ [NEWEST_MINOR]: "good" });
  machine.write(`${SOURCES}/${name}`, content);
  machine.run("rm /etc/apt/sources.list; dpkg -i /distribution/*.deb; apt-mark hold kubectl cri-tools");
  machine.run(INSTALL);
  expect(installed(machine)).toBe(BOTH);
  expect(machine.run("apt-cache madison kubectl")).toContain("1.32.3+ds-2");
});

test("an index that is missing for a while is no proof that the version is, though the distribution has a kubectl", () => {
  const machine = stockMachine({ [NEWEST_MINOR]: "good" });
  machine.standIn({ sleep: "[[ ! -e /away ]] || mv /away /upstream" });
  expect(machine.run(`mv /upstream /away; ${INSTALL}`)).toContain("does not have a Release file");
  expect(installed(machine)).toBe(BOTH);
});

test("a version that the index lacks fails at once", () => {
  const machine = stockMachine({ [NEWEST_MINOR]: "good" }, { kubernetes: { version: "v1.34.30" } });
  expect(machine.attempt(INSTALL).stdout).toContain("cannot be installed: its repository does not have that version");
  expect(machine.calls().filter((call) => call.startsWith("sleep"))).toEqual([]);
});
