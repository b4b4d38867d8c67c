// The machines' own programs take and open parcels, and a real API server decides who may read one.
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { HOUR, systemClock } from "../../src/base/clock.ts";
import { Secret } from "../../src/base/secret.ts";
import { issueDeliveryIdentity } from "../../src/bootstrap/delivery.ts";
import { machineFiles, packParcel } from "../../src/bootstrap/parcel.ts";
import { userData } from "../../src/bootstrap/user-data.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { bindTicket, listTickets, openTicket, putParcel } from "../../src/kubernetes/tickets.ts";
import { putJoinToken } from "../../src/kubernetes/tokens.ts";
import { clusterFacts, keys, machineFacts, unpack } from "../support/bootstrap.ts";
import { debianProgram } from "../support/debian.ts";
import { startKubeAPIServer } from "../support/kube-apiserver.ts";
import { machineWith } from "../support/scratch-machine.ts";

const secret = (path, content, more = {}) => ({ path, content, contentFrom: { env: "A" }, ...more });

/** With only its user data, and an image that has all it needs. Its parcel lies at /sent. */
async function firstMachine(spec) {
  for (const name of ["python3", "curl"]) debianProgram(name);
  const cluster = clusterFacts(spec);
  const facts = machineFacts(cluster, "init", { addresses: ["127.0.0.1"] });
  const identity = (label, side) => issueDeliveryIdentity(keys, label, side);
  const machine = machineWith(unpack(userData(cluster, facts, await identity("a.1", "receiver"))).files);
  for (const label of ["a.1", "a.2"]) {
    const sender = await identity(label, "sender");
    machine.write(`/${label}.pem`, sender.private.reveal() + sender.public);
    machine.write(`/${label}.crt`, sender.authority);
  }
  machine.write("/sent", packParcel(machineFiles(cluster, facts).parcel));
  machine.write("/var/lib/cloud/data/instance-id", "1234");
  machine.write("/etc/fstab", "");
  machine.standIn({
    ...Object.fromEntries(["systemctl", "modprobe", "sysctl", "sync", "keepalived"].map((name) => [name, ""])),
    iptables: "[[ $1 != -D ]]",
    containerd: "echo SystemdCgroup = true",
    kubelet: "echo Kubernetes v1.34.3",
    kubeadm: "[[ $1 != version ]] || echo v1.34.3",
  });
  return machine;
}

/** Boots it, and defines `put NAME CERTIFICATE`, which trusts what Davit would. */
const boot = (address = "127.0.0.1") => `ip link set lo up; /etc/davit/bootstrap >/said 2>&1 &
  ask() { curl -s -w '%{http_code} ' --cacert /a.1.crt --resolve davit-delivery:6443:${address} "\${@:2}" https://davit-delivery:6443/$1; }
  put() { ask $1 -T /sent -H Expect: -H "X-Sha256: $(sha256sum </sent | cut -c -64)" --cert $2 || true; }
  until grep -qE 'waiting for|failed' /said; do sleep 0.1; done
  until ask readyz >/dev/null; do sleep 0.1; done`;

test("the first machine takes its parcel from Davit alone, keeps it through a power cut, and waits for the release", async () => {
  const machine = await firstMachine({ endpoint: { type: "vip", vip: { holder: "keepalived" } } });
  // The refused call has no body, since one that is left unread may reset the connection ahead of the reply.
  const tries = "put parcel /etc/davit/delivery.pem; put parcel /a.2.pem; ask parcel -X PUT; put parcel /a.1.pem";
  expect(machine.run(`${boot("192.0.2.10")}; ${tries}`)).toBe("000 000 403 200 ");
  expect(machine.calls().filter((call) => call.startsWith("kubeadm init"))).toEqual([
    expect.stringMatching(/phase preflight .* Port-6443$/),
  ]);

  expect(
    machine.run(`: >/said; ${boot("192.0.2.10")}; put release /a.1.pem; wait $!; tail -n 1 /said; ip -4 -br address`),
  ).toMatch(/^200 davit: done\nlo +UNKNOWN +127.0.0.1\/8 \n$/);
  expect(machine.run("cd /etc/kubernetes/pki; stat -c %a ca.key; cat ca.key /var/lib/davit/parcel")).toBe(
    `600\n${keys.ca.private.reveal()}`,
  );
});

test("secret files and passwords are there for the user's commands, as cloud-init would have written them", async () => {
  const machine = await firstMachine({
    machineDefaults: {
      files: [
        { path: "/own", content: "a" },
        secret("/own", "{{ instance_id }}", { append: true, template: true }),
        { path: "/own", content: "é", append: true, owner: "nobody:nogroup", permissions: "640" },
        secret("/new/bytes", "AP8=", { encoding: "base64" }),
      ],
      proxy: { https: "http://me:word@proxy.test" },
      packages: { repository: "https://me:word@apt.test" },
      preKubeadmCommands: ["{ cat /own; echo; stat -c '%U %a' /own; base64 /new/bytes; echo $HTTPS_PROXY; } >/seen"],
    },
  });
  // A power cut came after the files were written once.
  const cut = "cp /sent /var/lib/davit/parcel; /etc/davit/parcel open /var/lib/davit/parcel";
  const said = machine.run(
    `${cut}; ${boot()}; put release /a.1.pem; wait $!; cat /seen; . /etc/davit/settings; echo $REPOSITORY`,
  );
  expect(said).toBe("200 a1234é\nnobody 640\nAP8=\nhttp://me:word@proxy.test\nhttps://me:word@apt.test\n");
});

test("a joining machine's token reads and deletes its own parcel and ticket, and nothing of another's", async () => {
  const api = await startKubeAPIServer();
  const k = connectKubernetes({ ...api.access, clock: systemClock });
  const folder = mkdtempSync(join(tmpdir(), "davit-parcel-"));
  onTestFinished(() => Promise.all([k.close(), api.stop(), rmSync(folder, { recursive: true })]));
  const tokenOf = (id) => `${id}.0123456789abcdef`;
  for (const id of ["own123", "other1"]) {
    const [ticket, expires] = [await openTicket(k, id, "first1"), Date.now() + HOUR];
    await bindTicket(k, id, ticket);
    const token = await putJoinToken(k, new Secret(tokenOf(id)), expires, { owner: ticket, works: false });
    await putParcel(k, id, Buffer.from(id), token);
    await putJoinToken(k, new Secret(tokenOf(id)), expires, { owner: ticket });
  }
  // The programs as they are, but for their folder.
  for (const name of ["parcel.py", "steps/join.sh", "steps/restore.sh"]) {
    const text = readFileSync(`src/bootstrap/programs/${name}`, "utf8").replace(
      /\/etc\/davit|\/run\/davit|\/etc\/kubernetes\/pki/g,
      folder,
    );
    writeFileSync(join(folder, name.replace(/^.*\/|\..*$/g, "")), text, { mode: 0o700 });
  }
  writeFileSync(join(folder, "cluster-ca.crt"), api.access.ca);
  writeFileSync(join(folder, "authorization"), `Authorization: Bearer ${tokenOf("own123")}\n`);
  const env = { PATH: "/usr/bin:/bin", API: api.access.server, TOKEN_ID: "own123", STATE: join(folder, "state") };
  const step = (script) => promisify(execFile)("bash", ["-ec", `say() { :; }; . ${folder}/join; ${script}`], { env });
  const machine = connectKubernetes({
    ...api.access,
    certificate: undefined,
    key: undefined,
    token: async () => tokenOf("own123"),
    clock: systemClock,
  });
  onTestFinished(() => machine.close());
  const SECRETS = "api/v1/namespaces/kube-system/secrets";

  expect((await step("mkdir $STATE; fetch_parcel; cat $STATE/parcel")).stdout).toBe("own123");
  for (const path of [`/${SECRETS}/davit-parcel-other1`, `/${SECRETS}/bootstrap-token-other1`, `/${SECRETS}`])
    await expect(machine.get(path)).rejects.toMatchObject({ code: "kubernetes-forbidden" });
  await step(
    `for TOKEN_ID in other1 own123 own123; do delete_own ${SECRETS}/davit-parcel-$TOKEN_ID; spend_token; done`,
  );

  expect([...(await listTickets(k)).keys()]).toEqual(["other1"]);
  const parcels = await k.list(`/${SECRETS}`, { fieldSelector: "type=davit.dev/parcel" });
  expect(parcels.map(({ metadata }) => metadata.name)).toEqual(["davit-parcel-other1"]);

  // A restoring machine deletes the tickets from before it, and no other Role.
  await openTicket(k, "later1", "own123");
  writeFileSync(join(folder, "ca.crt"), api.access.ca);
  writeFileSync(join(folder, "api.pem"), api.access.key.reveal() + api.access.certificate);
  const roles = async () =>
    (await k.list("/apis/rbac.authorization.k8s.io/v1/roles")).map(({ metadata }) => metadata.name);
  const before = await roles();
  await step(
    `. ${folder}/restore; issue() { :; }; must() { "\${@:2}"; }; PORT=${new URL(env.API).port}; forget_tokens`,
  );
  expect(await roles()).toEqual(before.filter((name) => name !== "davit-join-other1"));
});
