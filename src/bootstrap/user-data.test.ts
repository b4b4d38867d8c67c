import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { clusterFacts, keys, machineFacts, told, unpack } from "../../test/support/bootstrap.ts";
import type { MachineFile } from "../spec/machine.ts";
import { NEWEST_MINOR } from "./images.ts";
import { caHash } from "./keys.ts";
import { machineFiles } from "./parcel.ts";
import { joinToken } from "./tokens.ts";
import { bastionUserData, firstHostKey, userData } from "./user-data.ts";

const NOVA_LIMIT = 65_535;
const written = (file: Omit<MachineFile, "path">) =>
  told("worker", { machineDefaults: { files: [{ path: "/own", ...file }] } }).files.at(-1);

test("the same facts give the same bytes", () => {
  const cluster = clusterFacts();
  expect(userData(cluster, machineFacts(cluster, "init"))).toBe(userData(cluster, machineFacts(cluster, "init")));
});

test("a worker learns where and how to join, and no key", () => {
  const { text, kubeadm } = told("worker");

  expect(kubeadm()[0].discovery.bootstrapToken).toEqual({
    apiServerEndpoint: "192.0.2.10:6443",
    token: joinToken(keys, "first").reveal(),
    caCertHashes: [caHash(keys.ca.public)],
  });
  expect(kubeadm()[0]).not.toHaveProperty("controlPlane");
  expect(text).not.toContain("PRIVATE KEY");
  expect(text).not.toContain(keys.encryptionKey.reveal());
});

test.each(["init", "controlPlane", "restore"] as const)(
  "a machine of kind %s has the keys it needs in its parcel alone",
  (kind) => {
    const { text, files } = told(kind);
    const secret = files.filter(({ content }) => /PRIVATE KEY|secretbox/.test(content));

    expect(secret.map(({ permissions }) => permissions)).toEqual(Array(5).fill("0600"));
    for (const other of [
      "PRIVATE KEY",
      keys.encryptionKey.reveal(),
      keys.tokenSeed.reveal(),
      keys.backupIdentity.reveal(),
    ]) {
      expect(text).not.toContain(other);
    }
    expect(JSON.stringify(files)).not.toContain("OPENSSH PRIVATE");
  },
);

/** The paths in a machine's parcel, when it needs that, and whether its user data still shows the password. */
function parcelOf(kind, machineDefaults = {}) {
  const cluster = clusterFacts({ machineDefaults });
  const machine = machineFacts(cluster, kind);
  const { text, read } = unpack(userData(cluster, machine));
  const paths = machineFiles(cluster, machine).parcel.map(({ path }) => path);
  return { paths, time: /^PARCEL='(.*)'/m.exec(read("/etc/davit/settings"))?.[1], leaks: text.includes("hunter2") };
}

test("a machine whose only secrets are keys installs while it waits for them, and a plain worker waits for nothing", () => {
  expect(parcelOf("controlPlane", { proxy: { https: "http://proxy.test" } })).toMatchObject({ time: "last" });
  expect(parcelOf("worker", { proxy: { https: "http://proxy.test" } })).toMatchObject({ time: "none", paths: [] });
});

test.each([
  [{ proxy: { http: "http://me:hunter2@proxy.test" } }, [/proxy.env/, /davit-proxy.conf/]],
  [{ registryMirrors: { a: ["https://me:hunter2@a.test"], b: ["https://b.test"] } }, [/certs.d\/a\//]],
  [{ packages: { repository: "https://me:hunter2@apt.test" } }, [/settings/]],
  [{ packages: { repository: "https://apt.test/?token=hunter2" } }, [/settings/]],
  [
    {
      files: [
        { path: "/a", content: "before" },
        { path: "/a", content: "hunter2", contentFrom: { env: "A" }, append: true },
        { path: "/a", content: "after", append: true },
        { path: "/b", content: "plain" },
      ],
    },
    [/^\/a$/, /^\/a$/],
  ],
])("the secret in %j comes in the parcel, before the commands and the install", (settings, patterns) => {
  const paths = patterns.map((pattern) => expect.stringMatching(pattern));
  expect(parcelOf("worker", settings)).toEqual({ paths, time: "first", leaks: false });
});

test("host and Node have the server's name, whatever the cloud calls the host", () => {
  const name = `${"long-".repeat(11)}pool-12`;
  const { config, kubeadm } = told("worker", {}, { name });
  expect([config.hostname, config.fqdn, kubeadm()[0].nodeRegistration.name]).toEqual([name, name, name]);
});

test("kube-vip has the super-admin kubeconfig on the first machine only, and no worker runs it", () => {
  const spec = { endpoint: { type: "vip" as const } };
  const pod = (kind: "init" | "controlPlane") =>
    parse(told(kind, spec).read("/etc/kubernetes/manifests/kube-vip.yaml")).spec;

  expect(pod("init").volumes[0].hostPath.path).toBe("/etc/kubernetes/super-admin.conf");
  expect(pod("controlPlane").volumes[0].hostPath.path).toBe("/etc/kubernetes/admin.conf");
  expect(pod("controlPlane").containers[0].env).toContainEqual({ name: "address", value: "192.0.2.10" });
  expect(JSON.stringify(pod("controlPlane"))).not.toContain("super-admin");
  expect(told("worker", spec).text).not.toMatch(/super-admin|kube-vip:v/);
});

test.each([
  ["192.0.2.10", 10],
  ["10.0.1.0", 255],
])("keepalived holds %s as router %i, and names no peer", (endpointHost, id) => {
  const cluster = clusterFacts({ endpoint: { type: "vip", vip: { holder: "keepalived" } } }, { endpointHost });
  const conf = unpack(userData(cluster, machineFacts(cluster, "init"))).read("/etc/keepalived/keepalived.conf");

  expect(conf).toContain(`$ROUTER_ID=${id}\n`);
  expect(conf).not.toContain("unicast");
});

test("when two machines take the address at once, keepalived's winner has the last word within a second", () => {
  const cluster = clusterFacts({ endpoint: { type: "vip", vip: { holder: "keepalived" } } });
  const conf = unpack(userData(cluster, machineFacts(cluster, "join"))).read("/etc/keepalived/keepalived.conf");

  for (const line of ["higher_prio_send_advert true", "garp_master_delay 1", "garp_lower_prio_delay 1"])
    expect(conf).toContain(`vrrp_${line}\n`);
});

test("packages come from their minor's repository, and the key from the newest known minor, later ones or earlier ones", () => {
  const sources = (version: string, machineDefaults = {}) =>
    told("worker", { kubernetes: { version }, machineDefaults })
      .read("/etc/davit/settings")
      .match(/(?<=')https:\S+(?=')/g)
      ?.slice(1);
  const upstream = (minor: number) => `https://pkgs.k8s.io/core:/stable:/v1.${minor}/deb`;
  const key = (minor: number) => `${upstream(minor)}/Release.key`;
  const own = "https://apt.test/k8s";

  expect(sources("v1.31.14")?.slice(0, 3)).toEqual([upstream(31), key(NEWEST_MINOR), key(NEWEST_MINOR + 1)]);
  expect(sources("v1.31.14")?.slice(-2)).toEqual([key(32), key(31)]);
  expect(sources("v1.99.0")?.slice(0, 2)).toEqual([upstream(99), key(99)]);
  expect(sources("v1.31.14", { packages: { repository: `${own}/` } })).toEqual([own, `${own}/Release.key`]);
  expect(sources("v1.31.14", { packages: { repository: own, key: "given" } })).toEqual([own]);
});

test("kube-vip's lease has upstream's times", () => {
  const pod = parse(told("init", { endpoint: { type: "vip" } }).read("/etc/kubernetes/manifests/kube-vip.yaml"));
  const times = pod.spec.containers[0].env.filter(({ name }) => /duration|deadline|period/.test(name));
  expect(times).toEqual([
    { name: "vip_leaseduration", value: "15" },
    { name: "vip_renewdeadline", value: "10" },
    { name: "vip_retryperiod", value: "2" },
  ]);
});

test("the cluster's own addresses bypass the proxy", () => {
  const proxy = { https: "http://proxy.example.com:3128", noProxy: [".example.com"] };
  const lines = told("worker", { machineDefaults: { proxy } }).read("/etc/davit/proxy.env");

  expect(lines).toContain("HTTPS_PROXY='http://proxy.example.com:3128'");
  expect(lines).not.toContain("HTTP_PROXY");
  expect(/NO_PROXY='(.*)'/.exec(lines)?.[1]?.split(",")).toEqual(
    expect.arrayContaining(["192.0.2.10", "192.0.2.0/24", "10.244.0.0/16", "10.96.0.0/16", ".example.com"]),
  );
});

test("a bundle of repeated certificates larger than Nova's limit is brought under it", () => {
  const trustedCAs = Array(200).fill(keys.ca.public);
  const cluster = clusterFacts({ machineDefaults: { trustedCAs } });
  const encoded = userData(cluster, machineFacts(cluster, "controlPlane"));

  expect(trustedCAs.join("").length).toBeGreaterThan(NOVA_LIMIT);
  expect(encoded.length).toBeLessThan(NOVA_LIMIT / 2);
  expect(unpack(encoded).config.ca_certs.trusted).toEqual(trustedCAs);
});

test("any text reaches its file unchanged, in a document that cloud-init does not take for a template", () => {
  const tricky = fc.constantFrom(
    "yes",
    "0o7",
    "1:30",
    "{{ instance_id }}",
    "{% raw %}",
    "${#x}",
    "\r\n",
    "\u2028",
    "\\",
  );
  const content = fc.array(fc.oneof(tricky, fc.string({ unit: "binary" }))).map((parts) => parts.join(""));
  fc.assert(
    fc.property(content, (content) => {
      const { text, read } = told("worker", { machineDefaults: { files: [{ path: "/own", content }] } });
      expect(read("/own")).toBe(content);
      expect(text).toMatch(/^#cloud-config\n[\n -~]*$/);
    }),
  );
});

test("bytes that are not text survive, packed or not", () => {
  const bytes = Buffer.from([0, 255, 254, 10]);
  const expected = { encoding: "b64", content: bytes.toString("base64") };

  expect(written({ encoding: "base64", content: bytes.toString("base64") })).toMatchObject(expected);
  expect(written({ encoding: "gzip+base64", content: gzipSync(bytes).toString("base64") })).toMatchObject(expected);
  expect(() => written({ encoding: "gzip+base64", content: "AAAA" })).toThrow("/own is not gzip+base64");
});

test.each([
  ["{{ local_hostname }}", "demo-general-1"],
  ["{{ds.meta_data.hostname}}", "demo-general-1"],
  ['{{ ds.meta_data["local-hostname"] }}', "demo-general-1"],
  ["{{ v1.local_hostname }}", "demo-general-1"],
  ["{{ ds.ec2_metadata.local_ipv4 }}", "192.0.2.11"],
  ["{{ds.meta_data.uuid}}", "{{ instance_id }}"],
  ["é {{ name }} {{ .Values.x }} {{ v1.constructor }}", "é {{ name }} {{ .Values.x }} {{ v1.constructor }}"],
])("in a template, %s becomes %s", (content, expected) => {
  expect(written({ content, template: true })?.content).toBe(expected);
});

test("commands are templates only when the file says so", () => {
  const preKubeadmCommands = ["echo {{ local_hostname }}"];
  const plain = told("worker", { machineDefaults: { preKubeadmCommands } });
  const filled = told("worker", { machineDefaults: { preKubeadmCommands, templateCommands: true } });

  expect(plain.read("/etc/davit/preKubeadmCommands")).toBe("echo {{ local_hostname }}\n");
  expect(plain.read("/etc/davit/settings")).toContain("TEMPLATES=()");
  expect(filled.read("/etc/davit/preKubeadmCommands")).toBe("echo demo-general-1\n");
  expect(filled.read("/etc/davit/settings")).toContain("TEMPLATES=('/etc/davit/preKubeadmCommands')");
});

test("a file waits for its owner to exist", () => {
  expect(written({ content: "", owner: "ubuntu:ubuntu", permissions: "640" })).toMatchObject({
    defer: true,
    permissions: "0640",
  });
  expect(written({ content: "", owner: "root:root" })).not.toHaveProperty("defer");
});

test("a bastion lets Davit in, and has a first host key that no other has, and no other secret", () => {
  const { config, text } = unpack(bastionUserData(keys, "bastion.1", ["ssh-ed25519 AAAA me"]));

  expect(config.users).toEqual(["default", expect.objectContaining({ ssh_authorized_keys: [keys.ssh.public] })]);
  expect(config.ssh_authorized_keys).toEqual(["ssh-ed25519 AAAA me"]);
  expect(config.ssh_keys.ecdsa_private).toBe(firstHostKey(keys, "bastion.1").private.reveal());
  expect(config.ssh_keys.ecdsa_public).not.toBe(firstHostKey(keys, "bastion.2").public);
  expect(text.match(/BEGIN/g)).toHaveLength(1);
});

test("a volume is mounted after the one that holds its path", () => {
  const volumes = [
    { id: "inner", mountPath: "/data/logs" },
    { id: "outer", mountPath: "/data/" },
  ];
  expect(told("worker", {}, { volumes }).read("/etc/davit/settings")).toContain(
    "VOLUME_IDS=('outer' 'inner')\nVOLUME_PATHS=('/data/' '/data/logs')\n",
  );
});

test("a bootstrap that resumes after a reboot starts after containerd, which its steps call", () => {
  expect(told("restore").read("/etc/systemd/system/davit-bootstrap.service")).toMatch(/^After=.*containerd\.service/m);
});
