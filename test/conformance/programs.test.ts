// The programs that machines run: judged by linters, and run as they are with stand-ins for what they call.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { told } from "../support/bootstrap.ts";
import { debianProgram } from "../support/debian.ts";
import { program } from "../support/programs.ts";
import { scratchMachine } from "../support/scratch-machine.ts";

const FOLDER = "src/bootstrap/programs";
const sources = (ending) =>
  readdirSync(FOLDER, { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => `${FOLDER}/${name}`);

test.each([
  ["shellcheck", ["--exclude=SC1091", ...sources(".sh")]],
  ["ruff", ["check", "--quiet", "--no-cache", "--line-length=120", "--select=E,F,W,B,I", ...sources(".py")]],
])("%s finds nothing", (name, words) => {
  const { stdout, stderr, status } = spawnSync(program(name), words, { encoding: "utf8" });
  expect({ said: stdout + stderr, status }).toEqual({ said: "", status: 0 });
});

test.each(["init", "controlPlane", "worker", "restore"])("the programs of %s have each setting they read", (kind) => {
  const { files, read } = told(kind);
  const scripts = files.filter(({ path }) => /^\/etc\/davit\/(bootstrap|steps)/.test(path));
  const input = [read("/etc/davit/settings"), ...scripts.map(({ content }) => content)].join("\n");
  const words = ["--shell=bash", "--enable=check-unassigned-uppercase", "--include=SC2154,SC2153", "-"];
  expect(spawnSync(program("shellcheck"), words, { input, encoding: "utf8" })).toMatchObject({ stdout: "", status: 0 });
});

test("systemd accepts the units, and finds their programs", () => {
  debianProgram("systemd-analyze", "systemd");
  const said = scratchMachine("controlPlane").run("systemd-analyze verify /etc/systemd/system/davit-* 2>&1");
  expect(said).toBe("");
});

/** With an image that has all it needs. */
function readyMachine(kind, spec = {}, kubeadm = "") {
  const machine = scratchMachine(kind, spec);
  machine.write("/var/lib/cloud/data/instance-id", "1234");
  machine.write("/etc/fstab", "");
  machine.standIn({
    ...Object.fromEntries(["systemctl", "modprobe", "sysctl", "sync", "sleep", "conntrack"].map((name) => [name, ""])),
    iptables: "[[ $1 != -D ]]",
    containerd: "echo SystemdCgroup = true",
    curl: "[[ $* != *DELETE* ]] || exec echo 200; source /etc/davit/settings; echo jws-kubeconfig-$TOKEN_ID",
    kubelet: "source /etc/davit/settings; echo Kubernetes $VERSION",
    kubeadm: `source /etc/davit/settings; [[ $1 != version ]] || exec echo $VERSION\n${kubeadm}`,
  });
  return machine;
}

const changes = (machine) => machine.calls().filter((call) => /^kubeadm (init|join|reset)/.test(call));

test("the first machine answers for the endpoint during init, and no longer", () => {
  const machine = readyMachine("init");
  expect(machine.run("/etc/davit/bootstrap")).toMatch(/^davit: starting\n.*davit: done\n$/s);
  expect(machine.calls().filter((call) => /^(iptables|kubeadm init --config)/.test(call))).toEqual([
    expect.stringMatching(/^iptables -D OUTPUT .* -d 192.0.2.10 .* 6443 -j REDIRECT/),
    expect.stringMatching(/^iptables -I OUTPUT/),
    expect.stringMatching(/^kubeadm init/),
    expect.stringMatching(/^iptables -D OUTPUT/),
  ]);
});

test("a worker cleans up after a failed join, and once it has joined does not join again", () => {
  const machine = readyMachine("worker", {}, "[[ $1 != join || -e /failed ]] || { touch /failed; exit 1; }");
  expect(machine.run("/etc/davit/bootstrap")).toMatch(/davit: done\n$/);
  expect(changes(machine).map((call) => call.split(" ")[1])).toEqual(["join", "reset", "join"]);
  machine.run("/etc/davit/bootstrap");
  expect(changes(machine)).toEqual([]);
});

const WARNINGS = [
  "\t[WARNING ContainerRuntimeVersion]: You must update your container runtime to a version that supports RuntimeConfig",
  'W0101 checks.go:1] detected that the sandbox image "pause:3.6" of the container runtime is inconsistent',
];

test.each([
  ["\t[ERROR Port-6443]: Port 6443 is in use", "fails"],
  ["\t[ERROR ContainerRuntimeVersion]: You must update your container runtime", "fails"],
  ["error: invalid configuration", "fails"],
  ["\t[ERROR ImagePull]: failed to pull image\n\t[ERROR NumCPU]: too few", "fails"],
  ["\t[ERROR ImagePull]: failed to pull image", "waits"],
  ["\t[ERROR CRI]: could not connect\n\t[ERROR ContainerRuntimeVersion]: could not connect", "waits"],
  ["error execution phase preflight: failed to create new CRI runtime service", "waits"],
])("when kubeadm warns of containerd and says %j, the first machine %s", (error, outcome) => {
  const machine = readyMachine("init", {}, "[[ ! -e /said ]] || { cat /said; rm /said; exit 1; }");
  machine.write("/said", [...WARNINGS, error, ""].join("\n"));
  expect(machine.attempt("/etc/davit/bootstrap check_machine").status).toBe(outcome === "fails" ? 1 : 0);
});

test("a worker gives up on a container runtime that kubeadm refuses", () => {
  const machine = readyMachine("worker", {}, "[[ ! -e /said ]] || { cat /said; rm /said; exit 1; }");
  machine.write("/said", "\t[ERROR ContainerRuntimeVersion]: You must update your container runtime\n");
  expect(machine.attempt("/etc/davit/bootstrap join_cluster").stdout).toContain("failed: this machine does not pass");
});

test("the console quotes a failure without its secrets", () => {
  const preKubeadmCommands = ["echo abcdef.0123456789abcdef https://me:word@proxy.test; false"];
  const machine = readyMachine("worker", { machineDefaults: { preKubeadmCommands } });
  expect(machine.attempt("/etc/davit/bootstrap >/dev/null; cat /dev/console").stdout).toContain(
    "davit: | abcdef.[secret] https://[secret]@proxy.test\ndavit: failed: one of the preKubeadmCommands failed\n",
  );
});

test.each([
  ["v1.29.15", "davit: installing conntrack\n"],
  ["v1.31.14", "davit: installing conntrack\n"],
  ["v1.32.0", ""],
])("an image without conntrack gets it if kubeadm %s demands it", (version, expected) => {
  const machine = readyMachine("worker", { kubernetes: { version } });
  machine.standIn({ "apt-get": "", dpkg: "" });
  expect(machine.run("rm -f /{stand-ins,usr/sbin}/conntrack; /etc/davit/bootstrap install_packages")).toBe(expected);
});

test.each([
  ["1.7.2.0.ubuntu", "dump"],
  ["v2.0.5", "migrate"],
  ["2.0.0", "migrate"],
  ["v2.2.0", "dump"],
])("containerd %s gives its whole configuration by %s", (version, command) => {
  const machine = readyMachine("worker");
  machine.write("/etc/containerd/config.toml", "version = 2\n");
  machine.standIn({
    containerd: `[[ $1 != --version ]] || exec echo "containerd containerd.io ${version} abc"
      printf '# %s\\n[runtimes.runc.options]\\n' "$2"`,
  });
  expect(machine.run("/etc/davit/bootstrap configure_containerd; cat /etc/containerd/config.toml")).toBe(
    `# ${command}\n[runtimes.runc.options]\nSystemdCgroup = true\n`,
  );
});

test("kube-vip announces the address on the first port's interface", () => {
  const machine = readyMachine("controlPlane", { endpoint: { type: "vip" } });
  machine.standIn({ ip: '[[ $5 == 192.0.2.11 ]] && echo "3: ens4    inet 192.0.2.11/24"' });
  const pod = parse(machine.run("/etc/davit/bootstrap fill_templates; cat /etc/kubernetes/manifests/kube-vip.yaml"));
  expect(pod.spec.containers[0].env).toContainEqual({ name: "vip_interface", value: "ens4" });
});

test("the console says why apt passed over a repository, not only that a package is unknown", () => {
  const machine = scratchMachine("worker");
  const lines = [
    "W: GPG error: http://apt.test InRelease: The following signatures were invalid: EXPKEYSIG 0123",
    "W: Failed to fetch http://apt.test/InRelease  Temporary failure resolving 'apt.test'",
    ...["kubeadm", "kubelet", "kubectl"].map((name) => `E: Unable to locate package ${name}`),
  ];
  machine.write("/run/davit/output", ["Reading package lists...", ...lines, ""].join("\n"));
  expect(machine.run("/etc/davit/bootstrap explain")).toBe(lines.map((line) => `davit: | ${line}\n`).join(""));
});

test("the fence turns clients away while etcd is down, and lifts when it is back", () => {
  const machine = scratchMachine("controlPlane");
  machine.standIn({
    iptables: "[[ $1 != -D ]]",
    ss: "[[ ! -e /etcd ]] || echo LISTEN",
    sleep: "cat /run/davit-fenced; [[ ! -e /etcd ]] || kill $PPID; touch /etcd",
  });
  expect(machine.attempt("/etc/davit/fence; true").stdout).toBe("1\n0\n");
  expect(machine.calls().filter((call) => call.startsWith("iptables -I"))).toEqual([
    "iptables -I INPUT -w -p tcp --dport 6443 -j REJECT --reject-with tcp-reset",
  ]);
});

test("the metadata guard adds its rule only where it is missing", () => {
  const machine = scratchMachine("controlPlane");
  machine.standIn({ iptables: "[[ $4 != -C ]]", ip6tables: "" });
  machine.run("/etc/davit/metadata-guard");
  expect(machine.calls().filter((call) => call.includes(" -I "))).toEqual([
    "iptables -w -t mangle -I FORWARD -d 169.254.169.254 -j DROP",
  ]);
});

/** Its one volume is a tmpfs, which like a new file system is root's and takes no mode from the folder under it. */
function mountVolume(mountPath, before, after) {
  const machine = scratchMachine("worker", {}, { volumes: [{ id: "1234", mountPath }] });
  machine.write("/etc/fstab", "/dev/vda / ext4 defaults 0 1\n/dev/vdb\t/mnt\tauto\tdefaults,nofail\t0\t2\n");
  machine.standIn({
    systemctl: "",
    sync: "",
    blkid: "echo abcd",
    mount: 'exec /bin/mount -t tmpfs -o mode=755 volume "$2"',
    mountpoint:
      '[[ $1 != -x ]] || exec echo volume; [[ $1 != -d ]] || exec findmnt -no SOURCE "$2"; /bin/mountpoint "$@"',
  });
  const attach = "mkdir -p /dev/disk/by-id; mknod /dev/disk/by-id/virtio-1234 b 0 0";
  return machine.run(`${attach}; ${before}; /etc/davit/bootstrap mount_volumes >/dev/null; ${after}`);
}

test("a volume takes the owner and mode of the folder that it covers", () => {
  const before = "install -d -o 12 -g 34 -m 1770 /data";
  expect(mountVolume("/data", before, "findmnt -no SOURCE /data; stat -c '%u:%g %a' /data")).toBe(
    "volume\n12:34 1770\n",
  );
});

test("a volume takes the place of another disk at its path, now and at the next boot", () => {
  const before = "/bin/mount -t tmpfs ephemeral /mnt";
  expect(mountVolume("/mnt/", before, "findmnt -no SOURCE /mnt | tail -n 1; grep -v '^#' /etc/fstab")).toBe(
    "volume\n/dev/vda / ext4 defaults 0 1\nUUID=abcd /mnt auto defaults 0 2\n",
  );
});
