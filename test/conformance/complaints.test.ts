// The machine's watcher, run as it is, and what Davit makes of its words.
import { expect, test } from "vitest";
import { readConsole } from "../../src/bootstrap/console.ts";
import { scratchMachine } from "../support/scratch-machine.ts";

const klog = (error) => `E1230 10:00:$RANDOM.1 77 run.go:72] \\"command failed\\" err=\\"${error}\\"`;

/** Runs the watcher for as many looks as the kubelet has states. */
function watch(states, { journal = "", files = {}, job = "", before = "true" } = {}) {
  const machine = scratchMachine("controlPlane");
  for (const [path, content] of Object.entries(files)) machine.write(path, content);
  machine.write("/states", `${states.join("\n")}\n`);
  machine.standIn({
    systemctl: `[[ $1 != show ]] || exec echo ${job}
      [[ $2 == kubelet ]] || exec echo active
      head -n 1 /states | tee /state; grep -qx active /state`,
    journalctl: `echo "${journal}"; echo "I1230 10:00:01.1 77 server.go:1] noise"`,
    sleep: "sed -i 1d /states; [[ -s /states ]] || kill $PPID",
  });
  const { stdout } = machine.attempt(`${before}; /etc/davit/bootstrap watch_programs; true`);
  return { said: stdout.split("\n").slice(0, -1), ...readConsole(stdout) };
}

test("a kubelet that refuses a flag is quoted once, without secrets, and is hopeless", () => {
  const journal = klog("failed to parse kubelet flag: unknown flag: --max-pod, near http://me:canary@proxy");
  const { said, failed } = watch(["activating", "activating", "active", "activating", "activating"], { journal });

  expect(said).toEqual([
    'davit: kubelet complains: "command failed" err="failed to parse kubelet flag: unknown flag: --max-pod, near http://[secret]@proxy"',
  ]);
  expect(failed).toBe(true);
});

test("a kubelet that waits for kubeadm's files, or only restarts, is no complaint", () => {
  const journal = klog("failed to load kubelet config file, path: /var/lib/kubelet/config.yaml, error: no such file");

  expect(watch(["inactive", "activating", "activating", "activating"], { journal }).said).toEqual([]);
  expect(watch(["active", "activating", "active"], { journal: klog("terminated") }).said).toEqual([]);
});

test("after a reboot, a unit that is slow to start is no complaint, and neither is a pod's earlier log", () => {
  const log = "/var/log/pods/kube-system_kube-scheduler-demo-control-plane-1_1/kube-scheduler/0.log";
  const files = {
    "/var/lib/davit/done": "",
    "/etc/kubernetes/manifests/kube-scheduler.yaml": "",
    [log]: "2020-01-01T10:00:00Z stderr F Error: lost the lease\n",
  };
  const states = ["inactive", "inactive", "activating", "activating"];
  const journal = klog("harmless");

  expect(watch(states, { files, journal, job: "80", before: `touch -d 2020-01-01 ${log}` }).said).toEqual([]);
  expect(watch(states, { files, journal }).said).toEqual([
    "davit: kubelet complains: it is stopped",
    "davit: kube-scheduler complains: Error: lost the lease",
    expect.stringContaining("harmless"),
  ]);
});

test("a complaint is taken back once the program stays up", () => {
  const { said, complaints } = watch(["failed", "failed", "active", "active", "active"], { journal: klog("no disk") });

  expect(said).toEqual([expect.stringContaining("no disk"), "davit: kubelet runs again"]);
  expect(complaints).toEqual([]);
});

test("a static pod is quoted from its log, or by the kubelet if it never started", () => {
  const name = scratchMachine("controlPlane").run('grep ^NAME= /etc/davit/settings | tr -d "\'\\n"').slice(5);
  const files = {
    "/etc/kubernetes/manifests/kube-scheduler.yaml": "",
    "/etc/kubernetes/manifests/etcd.yaml": "",
    [`/var/log/pods/kube-system_kube-scheduler-${name}_1/kube-scheduler/3.log`]:
      "2026-12-30T10:00:00Z stderr F Error: unknown flag: --typo\n2026-12-30T10:00:00Z stderr F Usage:\n",
  };
  const journal = `E1230 10:00:00.1 77 pod_workers.go:1] Error syncing pod, skipping: ErrImagePull pod=etcd-${name}`;

  expect(watch(["active", "active"], { files, journal }).complaints).toEqual([
    { program: "kube-scheduler", text: "Error: unknown flag: --typo", hopeless: true },
    { program: "etcd", text: expect.stringContaining("ErrImagePull"), hopeless: false },
  ]);
});
