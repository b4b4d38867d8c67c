// What containers cannot show: a kernel, disks and a reboot. The machine joins a control plane that never answers.
import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { clusterFacts, machineFacts } from "../support/bootstrap.ts";
import { bootVM } from "../support/vm.ts";

const WAITING = "davit: waiting for the API at https://192.0.2.10:6443";
// The image has files in /home/debian, which is listed before its parent. cloud-init mounts the ephemeral disk at /mnt.
const PATHS = ["/var/lib/etcd", "/var/lib/containerd", "/home/debian", "/home", "/mnt"];
const volumes = PATHS.map((mountPath) => ({ id: randomUUID(), mountPath }));

const cluster = clusterFacts({
  controlPlane: { volumes: PATHS.map((mountPath, index) => ({ name: `data${index}`, size: 1, mountPath })) },
  machineDefaults: {
    packages: { repository: "http://192.0.2.1:8000/kubernetes" },
    preKubeadmCommands: ["echo ran >>/root/commands"],
  },
});
const machine = machineFacts(cluster, "controlPlane", { volumes });

let vm: ReturnType<typeof bootVM>;
let said: Awaited<ReturnType<typeof vm.settled>>;
const lines = (script: string) => vm.run(script).split("\n");

afterAll(() => vm?.close());

function isReadyToJoin() {
  test("it waits for the cluster, under its own name, and has run the user's commands once", () => {
    expect(said).toMatchObject({ waiting: true, failed: false, complaints: [] });
    expect(said.lines.at(-1)).toBe(WAITING);
    expect(lines("hostname; cat /root/commands")).toEqual([machine.name, "ran"]);
  });

  test("no unit has failed, but for the kubelet, which keeps trying", () => {
    expect(vm.run("systemctl list-units --failed --plain --no-legend")).toBe("");
    expect(vm.run("systemctl is-enabled kubelet")).toBe("enabled");
  });

  test("Kubernetes is held at the exact version", () => {
    expect(lines("dpkg-query -W -f '${Package} ${Version} ${Status}\\n' kubeadm kubectl kubelet")).toEqual(
      ["kubeadm", "kubectl", "kubelet"].map((name) => `${name} 1.34.3-1.1 hold ok installed`),
    );
  });

  test("containerd runs with the systemd cgroup driver, on cgroup v2", () => {
    expect(lines("stat -f -c %T /sys/fs/cgroup; systemctl is-active containerd")).toEqual(["cgroup2fs", "active"]);
    const started = vm.run(
      "journalctl -b -o cat _PID=$(systemctl show -P MainPID containerd) | grep 'Start cri plugin'",
    );
    expect(started).toMatch(/\bSystemdCgroup\W+true/);
    expect(started).toContain("/opt/cni/bin");
    expect(started).toContain("registry.k8s.io/pause:3.10.1");
  });

  test("the kernel has its modules, and forwards", () => {
    expect(lines("cut -d ' ' -f 1 /proc/modules")).toEqual(expect.arrayContaining(["overlay", "br_netfilter"]));
    expect(lines("sysctl -n net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables")).toEqual(["1", "1"]);
  });

  test("the flavor's swap, which cloud-init set up, is off", () => {
    expect(vm.run("grep -w swap /etc/fstab")).toMatch(/^#\/dev\/vdc\s.*cloudconfig/);
    expect(vm.run("swapon --show")).toBe("");
  });

  test("each volume is mounted at its own path", () => {
    const disks = lines(`for path in ${PATHS.join(" ")}; do
      echo $(cat /sys/dev/block/$(mountpoint -d $path)/serial) $(findmnt -no FSTYPE $path | tail -n 1)
    done`);
    expect(disks).toEqual(volumes.map(({ id }) => `${id.slice(0, 20)} ext4`));
    expect(vm.run("grep -w ^#/dev/vdb /etc/fstab")).toMatch(/\s\/mnt\s.*cloudconfig/);
  });

  test("a volume has the files, owner and mode that its path had, and etcd's is empty", () => {
    expect(lines("stat -c '%U %a' /home/debian /home/debian/.profile")).toEqual(["debian 700", "debian 644"]);
    expect(vm.run("ls -A /var/lib/etcd")).toBe("");
  });

  test("forwarded packets for the metadata service are dropped", () => {
    expect(lines("for tables in iptables ip6tables; do $tables -t mangle -S FORWARD | grep ^-A; done")).toEqual([
      "-A FORWARD -d 169.254.169.254/32 -j DROP",
      "-A FORWARD -d fe80::a9fe:a9fe/128 -j DROP",
    ]);
  });
}

describe("a stock Debian that has had Davit's user data", () => {
  beforeAll(async () => {
    vm = bootVM(cluster, machine);
    said = await vm.settled(1);
  });

  test("it had neither containerd nor Kubernetes", () => {
    expect(said.lines).toContain("davit: installing containerd iptables");
    expect(said.lines).toContain("davit: the image has no kubeadm: installing Kubernetes v1.34.3");
  });

  test("cloud-init has no errors or warnings", () => {
    const { v1 } = JSON.parse(vm.run("cat /run/cloud-init/status.json"));
    for (const stage of ["init-local", "init", "modules-config", "modules-final"]) {
      expect(v1[stage].errors).toEqual([]);
      expect(v1[stage].recoverable_errors).toEqual({});
    }
  });

  test("kubeadm's preflight checks object only to its single CPU", () => {
    expect(lines("grep -oP '\\[ERROR \\K[^]]+' /var/log/davit.log")).toEqual(["NumCPU"]);
  });

  isReadyToJoin();
});

describe("the same machine after a reboot", () => {
  beforeAll(async () => {
    vm.run(`for path in ${PATHS.slice(1).join(" ")}; do echo $path >$path/kept; done`);
    vm.reboot();
    said = await vm.settled(2);
  });

  test("the bootstrap carries on, and repeats no step", () => {
    expect(said.lines).toEqual(["davit: starting", WAITING]);
  });

  test("it has waited for containerd, which its steps call", () => {
    const [containerd, bootstrap] = ["containerd", "davit-bootstrap"].map((unit) =>
      Number(vm.run(`systemctl show -P ActiveEnterTimestampMonotonic ${unit}`)),
    );
    expect(bootstrap).toBeGreaterThan(containerd);
  });

  test("what was written on the volumes is still there", () => {
    expect(lines(`for path in ${PATHS.slice(1).join(" ")}; do cat $path/kept; done`)).toEqual(PATHS.slice(1));
  });

  isReadyToJoin();
});
