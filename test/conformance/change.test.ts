// The program that changes a running machine, with the real kubeadm and openssl.
import { expect, test } from "vitest";
import { changeCommand, installCommands, startCommand } from "../../src/bootstrap/change.ts";
import { updateOf } from "../../src/bootstrap/update.ts";
import { clusterFacts, keys, machineFacts } from "../support/bootstrap.ts";
import { debianProgram } from "../support/debian.ts";
import { program } from "../support/programs.ts";
import { scratchMachine } from "../support/scratch-machine.ts";

const PROGRAM = "/var/lib/davit/change/change.py";
const FLAGS = "/var/lib/kubelet/kubeadm-flags.env";
const ALL = ["kubelet", "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
/** Keys and certificates are drawn anew for each machine. */
const FILES = `find /etc/{davit,kubernetes,containerd,systemd/system} /var/lib/kubelet -type f -printf '%p %m ' -exec sha256sum {} ';' |
  grep -vE '^/etc/kubernetes/(pki/|[^/]*conf )' | sort
  [ ! -e /etc/kubernetes/pki/apiserver.crt ] || openssl x509 -noout -ext subjectAltName -in /etc/kubernetes/pki/apiserver.crt`;
/** The kubelet does not run with the flag --max-pod. */
const SYSTEMCTL = `case $* in
  *--no-block\\ davit-change*) setsid python3 -B ${PROGRAM} run >>/var/log/change 2>&1 </dev/null & ;;
  "is-active kubelet") grep -q max-pod= ${FLAGS} && echo activating || echo active ;;
  "is-active containerd") echo active ;;
  is-active*) exit 3 ;;
  esac`;
const SERVE_HEALTH = `ip link set lo up; mkdir -p /health; touch /health/healthz
  python3 -m http.server -b 127.0.0.1 -d /health 10248 >/dev/null 2>&1 &
  until curl -s http://127.0.0.1:10248; do sleep 0.1; done >/dev/null`;

/** With the files that kubeadm and cloud-init leave at a first boot, and the program. */
function booted(kind, spec = {}) {
  debianProgram("/usr/lib/python3/dist-packages/yaml/__init__.py", "python3-yaml");
  const machine = scratchMachine(kind, spec);
  machine.standIn({
    kubeadm: `exec ${program("kubeadm")} "$@"`,
    sudo: 'exec "${@:2}"',
    systemctl: SYSTEMCTL,
    journalctl: `echo 'E1230 10:00:00.0 1 run.go:72] "command failed" err="unknown flag: --max-pod"'`,
    ctr: "echo ok",
    containerd: "[[ $1 != config ]] || cat /etc/containerd/config.toml",
    "update-ca-certificates": "",
  });
  machine.write("/etc/containerd/config.toml", "SystemdCgroup = true\nconfig_path = ''\n");
  const phases = kind === "init" ? ["certs all", "control-plane all", "etcd local"] : [];
  const cluster = clusterFacts(spec);
  const { config } = updateOf(cluster, machineFacts(cluster, kind), {
    fields: ["kubelet"],
    restarts: ["kubelet"],
  }).kubeadm;
  machine.write("/first.yaml", config);
  const installing = installCommands().map(({ command, input }, index) => {
    machine.write(`/input-${index}`, input);
    return `${command} </input-${index}`;
  });
  machine.run(`${[...phases, "kubelet-start"].map((phase) => `kubeadm init phase ${phase} --config ${kind === "init" ? "/etc/davit/kubeadm.yaml" : "/first.yaml"}`).join("\n")}
    /etc/davit/bootstrap configure_containerd; ${installing.join("\n")}`);
  machine.calls();

  function send(to, fields, restarts, more = {}) {
    const facts = clusterFacts(to);
    const change = updateOf(facts, machineFacts(facts, kind), { fields, restarts, lacksPrograms: false });
    machine.write("/change.json", JSON.stringify({ ...JSON.parse(startCommand("a", change, true).input), ...more }));
  }
  const verb = (word, id = "a") => `${changeCommand(word, id)} </change.json`;
  return {
    ...machine,
    send,
    verb,
    files: () => machine.run(FILES),
    /** What the last of the commands printed. Every process ends with them, as in a power cut. */
    play: (...commands) =>
      JSON.parse(
        machine
          .run(`${SERVE_HEALTH}\n${commands.join("\n")}`)
          .trim()
          .split("\n")
          .at(-1),
      ),
    restarts: () => machine.calls().flatMap((call) => /^systemctl restart (\w+)$/.exec(call)?.[1] ?? []),
  };
}

/** Installs the difference, and gives what would restart. */
const INSTALL = `cd /var/lib/davit/change; python3 -B -c '
import components, difference, disk
change = disk.load("/change.json")
open("/run/davit/change.yaml", "w").write(change["kubeadm"]["config"])
files = difference.difference(change)
for path, value in files.items(): disk.put(path, value)
print(*components.to_restart(files, [], False))'`;

const PLAIN = {};
const RICH = {
  kubernetes: {
    apiServer: { extraArgs: { "event-ttl": "2h" }, certSANs: ["api.example.com"] },
    controllerManager: { extraArgs: { "node-monitor-period": "3s" } },
    etcd: { extraArgs: { "quota-backend-bytes": "4000000000" } },
    audit: {},
    oidc: { issuerURL: "https://id.example.com", clientID: "a", ca: keys.frontProxyCA.public },
  },
  machineDefaults: {
    kubelet: { extraArgs: { v: "3" }, config: { maxPods: 50 } },
    patches: [{ target: "kube-scheduler", patch: "metadata: {labels: {team: a}}" }],
    proxy: { https: "http://user:word@proxy.example.com:3128" },
  },
};
const FIELDS = ["apiServer", "controllerManager", "etcd", "audit", "oidc", "kubelet", "patches", "proxy"];

test("a control-plane machine gets the very files of a new one, both ways, and a second try changes none", () => {
  const [machine, rich] = [booted("init", PLAIN), booted("init", RICH)];
  const plain = machine.files();
  for (const [spec, files] of [
    [RICH, rich.files()],
    [PLAIN, plain],
  ]) {
    machine.send(spec, FIELDS, ["containerd", ...ALL]);
    expect(machine.run(INSTALL).trim().split(" ")).toEqual(["containerd", ...ALL]);
    expect(machine.files()).toBe(files);
    const certificate = machine.run("cat /etc/kubernetes/pki/apiserver.*");
    expect(machine.run(INSTALL).trim()).toBe("");
    expect(machine.run("cat /etc/kubernetes/pki/apiserver.*")).toBe(certificate);
  }
});

test("a member that joined etcd goes on saying so", () => {
  const machine = booted("init");
  const joined = "    - --initial-cluster=a=https://a:2380,b=https://b:2380\n    - --initial-cluster-state=existing\n";
  machine.write("/joined", joined);
  machine.run(
    "sed -i -e '/--initial-cluster=/r /joined' -e '/--initial-cluster=/d' /etc/kubernetes/manifests/etcd.yaml",
  );
  machine.send({ kubernetes: { etcd: RICH.kubernetes.etcd } }, ["etcd"], ["etcd", "kube-apiserver"]);
  expect(machine.run(INSTALL)).toBe("etcd kube-apiserver\n");
  expect(machine.run("grep -e --initial-cluster /etc/kubernetes/manifests/etcd.yaml")).toBe(joined);
});

const kubelet = (extraArgs) => ({ machineDefaults: { kubelet: { extraArgs } } });

test("a change that is confirmed stays, and leaves neither its unit nor its secrets", () => {
  const { send, play, verb, restarts, files, run } = booted("worker");
  send(kubelet({ v: "3" }), ["kubelet"], ["kubelet"]);
  expect(play(verb("start"), verb("wait"), verb("confirm"))).toMatchObject({ state: "confirmed" });
  expect(restarts()).toEqual(["kubelet"]);
  expect(files()).toBe(booted("worker", kubelet({ v: "3" })).files());
  expect(run("ls /var/lib/davit/change /run/davit")).not.toMatch(/change\.(json|yaml)|journal|aside|script/);
});

test.each([
  ["breaks the kubelet", { "max-pod": "5" }, {}, ["wait"], /^kubelet does not start, and says: .*--max-pod"$/],
  ["is not confirmed in time", { v: "3" }, { confirmWithin: 0 }, ["wait", "undo"], /within 0 s/],
  ["is cut off by a reboot", { v: "3" }, {}, ["wait"], /restarted/],
])("a change that %s is undone", (_, flags, more, verbs, complaint) => {
  const { send, play, verb, restarts, files } = booted("worker");
  const before = files();
  send(kubelet(flags), ["kubelet"], ["kubelet"], more);
  play(verb("start"), ...verbs.map((each) => verb(each)));
  const status = play(`python3 -B ${PROGRAM} run`, verb("confirm"));
  expect(status).toMatchObject({ state: "undone", complaint: expect.stringMatching(complaint) });
  expect(status.stillBroken).toBeUndefined();
  expect(restarts()).toEqual(["kubelet", "kubelet"]);
  expect(files()).toBe(before);
});

test("a patch release that breaks the kubelet is undone, even with the repository gone", () => {
  const { send, play, verb, standIn, write, run, files } = booted("worker");
  write(
    "/newer",
    "#!/bin/bash\ncase $1 in version) exec echo v1.34.4 ;; --version) exec echo Kubernetes v1.34.4 ;; esac\n",
  );
  standIn({
    kubelet: "echo Kubernetes v1.34.3",
    "apt-cache": "echo ' 1.34.4-1.1'",
    "apt-mark": "",
    dpkg: "",
    "apt-get": `[[ $1 == install ]] || exit 0
      [[ $* == *kubelet=1.34.4* ]] || exit 100
      cd /stand-ins
      for name in kubeadm kubelet; do { cat /newer; cat $name; } >new; chmod +x new; mv new $name; done`,
  });
  const programs = () => run("cd /stand-ins; ls -A; sha256sum kube*");
  const before = [files(), programs()];
  const packages = { repository: "https://packages.example.com", key: "KEY" };
  const machineDefaults = { packages, kubelet: { extraArgs: { "max-pod": "5" } } };
  send({ kubernetes: { version: "v1.34.4" }, machineDefaults }, ["version"], ["kubelet"]);
  const status = play(verb("start"), verb("wait"));
  expect(status).toMatchObject({ state: "undone", complaint: expect.stringContaining("--max-pod") });
  expect([files(), programs()]).toEqual(before);
});

test("what kubeadm refuses is quoted, and restarts nothing", () => {
  const { send, play, verb, restarts } = booted("worker");
  const patches = [{ target: "kubeletconfiguration", type: "json", patch: '[{"op": "remove", "path": "/nothing"}]' }];
  send({ machineDefaults: { patches } }, ["patches"], ["kubelet"]);
  expect(play(verb("start"), verb("wait"))).toMatchObject({
    state: "undone",
    complaint: expect.stringContaining("nothing"),
  });
  expect(restarts()).toEqual([]);
});

test("only the keys, authorities and mirrors that Davit put there are taken away", () => {
  const [left, stays, keypair, byHand, added] = [..."abcde"].map((each) => `ssh-ed25519 AAAA${each} ${each}`);
  const mirrors = { "docker.io": ["https://a.example.com"], "quay.io": ["https://b.example.com/v2/quay"] };
  const { send, play, verb, write, run } = booted("worker", { machineDefaults: { registryMirrors: mirrors } });
  run("useradd -m someone");
  write("/etc/cloud/cloud.cfg", "system_info: {default_user: {name: someone}}");
  write("/var/lib/cloud/instance/cloud-config.txt", JSON.stringify({ ssh_authorized_keys: [left, stays, keypair] }));
  write("/run/cloud-init/instance-data.json", JSON.stringify({ v1: { public_ssh_keys: [keypair] } }));
  write("/home/someone/.ssh/authorized_keys", `${[keypair, left, stays, byHand].join("\n")}\n`);
  write("/root/.ssh/authorized_keys", `command="exit 142" ${left}\n`);
  write("/etc/containerd/certs.d/own.example.com/hosts.toml", 'server = "https://own.example.com"\n');
  for (const number of [1, 2]) write(`/usr/local/share/ca-certificates/cloud-init-ca-cert-${number}.crt`, "old");

  const registryMirrors = { "docker.io": ["https://c.example.com"] };
  const machineDefaults = { sshAuthorizedKeys: [stays, added], trustedCAs: [keys.ca.public], registryMirrors };
  send({ machineDefaults }, Object.keys(machineDefaults), ["containerd"]);
  expect(play(verb("start"), verb("wait"), verb("confirm"))).toMatchObject({ state: "confirmed" });
  const authorized = () => run("cat /root/.ssh/authorized_keys /home/someone/.ssh/authorized_keys").trim().split("\n");
  expect(authorized()).toEqual([keypair, byHand, stays, added]);
  expect(run("cat /usr/local/share/ca-certificates/cloud-init-*")).toBe(keys.ca.public);
  expect(run("ls /etc/containerd/certs.d")).toBe("docker.io\nown.example.com\n");
  expect(run("cat /etc/containerd/certs.d/docker.io/hosts.toml")).toContain("c.example.com");

  send({}, ["sshAuthorizedKeys"], []);
  play(verb("start", "b"), verb("wait", "b"), verb("confirm", "b"));
  expect(authorized()).toEqual([keypair, byHand]);
});
