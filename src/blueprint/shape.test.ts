import { expect, test } from "vitest";
import { clusterSource, merge } from "../../test/support/cluster-file.ts";
import { Secret } from "../base/secret.ts";
import { sha256 } from "../base/sha256.ts";
import { machine } from "../spec/machine.ts";
import { poolsOf } from "../spec/pools.ts";
import { hashOf, isGuessable, isHashOf, meansTheSame, poolSettings, shapeOf } from "./shape.ts";

const PLAIN = { kubernetes: { version: "v1.34.3" }, machineDefaults: { image: "ubuntu", flavor: "m1.medium" } };

const EVERYTHING = {
  keypair: "mine",
  rootVolume: { size: 20 },
  volumes: [{ name: "etcd", size: 5 }],
  configDrive: true,
  metadata: { a: "b" },
  securityGroups: ["mine"],
  allowedAddressPairs: ["10.6.0.200"],
  networks: [{ network: "storage" }],
  files: [{ path: "/a", content: "b" }],
  preKubeadmCommands: ["true"],
  postKubeadmCommands: ["true"],
  templateCommands: true,
  kubelet: { extraArgs: { v: "2" } },
  patches: [{ target: "etcd", patch: "{}" }],
  proxy: { http: "http://proxy.example.com" },
  registryMirrors: { "docker.io": ["https://mirror.example.com"] },
  packages: { repository: "https://apt.example.com" },
};

const HASHER = { clusterID: "0123456789ab", key: new Secret("for tests") };

const changedFields = (one, other) =>
  Object.keys({ ...one, ...other }).flatMap((key) => (one[key] === other[key] ? [] : [key.split(".").at(-1)]));

function shapeFor(changes) {
  const { spec } = clusterSource("dev", merge(PLAIN, changes)).cluster;
  return shapeOf(HASHER, poolSettings(spec, poolsOf(spec)[0]));
}

// Servers in users' clouds carry these hashes. If this test fails, the release would replace their machines.
test("a file gives the same hashes in every release", () => {
  const kubernetes = {
    audit: {},
    oidc: { issuerURL: "https://id.example.com", clientID: "k" },
    apiServer: { extraArgs: { v: "2" } },
  };
  expect(shapeFor({})).toMatchInlineSnapshot(`
    {
      "davit.v1.shape.cloudController": "811bb2ccba49",
      "davit.v1.shape.flavor": "c5e7697efc57",
      "davit.v1.shape.image": "8a4808d93cb0",
      "davit.v1.shape.serverGroup": "b153b884b941",
      "davit.v1.shape.version": "8a6efc7a0d3d",
    }
  `);
  expect(shapeFor({ machineDefaults: EVERYTHING, kubernetes })).toMatchInlineSnapshot(`
    {
      "davit.v1.shape.allowedAddressPairs": "63e008f8c02f",
      "davit.v1.shape.apiServer": "0034eb02abbc",
      "davit.v1.shape.audit": "fb9d394942d1",
      "davit.v1.shape.cloudController": "811bb2ccba49",
      "davit.v1.shape.configDrive": "811bb2ccba49",
      "davit.v1.shape.files": "bca4f7826fad",
      "davit.v1.shape.flavor": "c5e7697efc57",
      "davit.v1.shape.image": "8a4808d93cb0",
      "davit.v1.shape.keypair": "9afd34a19000",
      "davit.v1.shape.kubelet": "0034eb02abbc",
      "davit.v1.shape.metadata": "981cdb02ba78",
      "davit.v1.shape.networks": "c1514272edf0",
      "davit.v1.shape.oidc": "8e0b6e6247a8",
      "davit.v1.shape.packages": "fbe8d88af769",
      "davit.v1.shape.patches": "b32b39bd336a",
      "davit.v1.shape.postKubeadmCommands": "02ca0f19ae38",
      "davit.v1.shape.preKubeadmCommands": "02ca0f19ae38",
      "davit.v1.shape.proxy": "1427736d3113",
      "davit.v1.shape.registryMirrors": "cfbd92758220",
      "davit.v1.shape.rootVolume": "6b9afc531c02",
      "davit.v1.shape.securityGroups": "66760eb91966",
      "davit.v1.shape.serverGroup": "b153b884b941",
      "davit.v1.shape.templateCommands": "811bb2ccba49",
      "davit.v1.shape.version": "8a6efc7a0d3d",
      "davit.v1.shape.volumes": "a4df01075996",
    }
  `);
});

test.each(Object.keys(EVERYTHING))("a change of %s is named", (field) => {
  expect(changedFields(shapeFor({ machineDefaults: { [field]: EVERYTHING[field] } }), shapeFor({}))).toEqual([field]);
});

test("every setting of a machine either shapes it or is known to change in place", () => {
  const everySetting = Object.fromEntries(Object.keys(machine.shape).map((field) => [field, "set"]));
  const shaping = changedFields(
    shapeOf(HASHER, poolSettings(clusterSource("dev", PLAIN).cluster.spec, everySetting)),
    {},
  );
  expect(Object.keys(machine.shape).filter((field) => !shaping.includes(field))).toEqual([
    "zones",
    "labels",
    "taints",
    "update",
  ]);
});

test("the order of keys, empty lists and what changes in place do not count", () => {
  const written = (metadata, more = {}) => shapeFor({ machineDefaults: { metadata, ...more } });
  expect(written({ b: "2", a: "1" }, { files: [], labels: { c: "d" }, zones: ["az1"] })).toEqual(
    written({ a: "1", b: "2" }),
  );
});

const [A, B] = ["ssh-ed25519 AAAAa", "ssh-ed25519 AAAAb"];
const flags = (extraArgs) => ({ extraArgs });
const patch = (text, target = "etcd") => ({ target, type: "merge", patch: text });
const file = (path, more) => ({ path, content: "x", ...more });

/** A field, a value, one that means the same, and one that does not. */
const SPELLINGS = [
  ["flavor", { name: "small" }, "small", "large"],
  ["image", { tags: ["b", "a"] }, { tags: ["a", "b"] }, { tags: ["a"] }],
  ["securityGroups", ["b", { id: "a" }], ["a", "b", "a"], ["a"]],
  ["sshAuthorizedKeys", [`${B} bo@old`, A], [`${A} al`, `${B}\n`], [A, `no-pty ${B}`]],
  [
    "sshAuthorizedKeys",
    [`command="echo ${A} x" ${B} c`],
    [`command="echo ${A} x" ${B}`],
    [`command="echo ${A} y" ${B}`],
  ],
  ["allowedAddressPairs", ["10.0.0.9/32", "10.0.0.1"], ["10.0.0.1", "10.0.0.9"], ["10.0.0.1", "10.0.0.8/31"]],
  ["trustedCAs", ["b\r\nc\r\n", "a"], ["a\n", "b\nc"], ["a"]],
  [
    "proxy",
    { http: "http://p/", noProxy: ["b", "a"] },
    { http: "http://p", noProxy: ["a", "b"] },
    { http: "http://q" },
  ],
  [
    "registryMirrors",
    { "a.io": ["http://a/", "http://b"] },
    { "a.io": ["http://a", "http://b"] },
    { "a.io": ["http://b", "http://a"] },
  ],
  [
    "files",
    [file("/b", { permissions: "644" }), file("/a", { append: false })],
    [file("/a"), file("/b")],
    [file("/a"), file("/b", { permissions: "600" })],
  ],
  [
    "files",
    [file("/a"), file("/a", { append: true })],
    [file("/a", { owner: "root:root" }), file("/a", { append: true })],
    [file("/a", { append: true }), file("/a")],
  ],
  ["patches", [patch("b: 1 # why\na: []")], [patch('{"a":[],"b":1}')], [patch("b: 1")]],
  [
    "kubelet",
    { config: { syncFrequency: "1m30s" } },
    { config: { syncFrequency: "90s" } },
    { config: { syncFrequency: "90ms" } },
  ],
  [
    "kubelet",
    { config: { kubeReserved: { cpu: "0.5", memory: "1Gi" } } },
    { config: { kubeReserved: { cpu: "500m", memory: "1024Mi" } } },
    { config: { kubeReserved: { cpu: "500m", memory: "1G" } } },
  ],
  [
    "apiServer",
    flags({ "feature-gates": "B=true,A=false" }),
    flags({ "feature-gates": "A=false,B=true" }),
    flags({ "feature-gates": "A=true,B=true" }),
  ],
  [
    "apiServer",
    { certSANs: ["b", "a"], ...flags({ "authorization-mode": "Node,RBAC" }) },
    { certSANs: ["a", "b"], ...flags({ "authorization-mode": "Node,RBAC" }) },
    { certSANs: ["a", "b"], ...flags({ "authorization-mode": "RBAC,Node" }) },
  ],
];

test.each(SPELLINGS)("%s: %j means %j, and not %j", (field, value, same, other) => {
  expect([meansTheSame(field, value, same), meansTheSame(field, value, other)]).toEqual([true, false]);
  expect(hashOf(HASHER, field, value)).toBe(hashOf(HASHER, field, same));
});

const proxyWith = (password, host = "proxy") => ({ http: `http://ops:${password}@${host}:3128` });
const SECRETS = [
  ["proxy", proxyWith],
  ["registryMirrors", (token, host = "mirror") => ({ "docker.io": [`https://${host}/v2/?t=${token}`] })],
  ["packages", (password, host = "apt") => ({ repository: `https://${password}@${host}/deb` })],
  ["files", (content, path = "/etc/token") => [{ path, contentFrom: { env: "TOKEN" }, content }]],
];

// As above: servers carry these.
test("spellings and secrets give the same hashes in every release", () => {
  const values = [...SPELLINGS, ...SECRETS.map(([field, make]) => [field, make("hunter2")])];
  expect(values.map(([field, value]) => `${field} ${hashOf(HASHER, field, value)}`)).toMatchInlineSnapshot(`
    [
      "flavor d3ea5ab0e17b",
      "image d3e6628d7631",
      "securityGroups 42e9e4479a27",
      "sshAuthorizedKeys 235ee3843c50",
      "sshAuthorizedKeys d897db5458ab",
      "allowedAddressPairs b846e6a63bc2",
      "trustedCAs 10569251c274",
      "proxy 5c5e15ec60a2",
      "registryMirrors 23785b5fd14a",
      "files a0cbf963dead",
      "files 124805ff378a",
      "patches 6ee03d328aef",
      "kubelet d425922d31af",
      "kubelet d28379f74532",
      "apiServer 0976a7c53dfc",
      "apiServer 04f2e9b3d17e",
      "proxy e6e759cf3a67.021c879d018b",
      "registryMirrors 0cab21bc18d5.07c439e93a61",
      "packages debff1fa2911.85dc3aee5c88",
      "files cd792b39d021.bc7d925c2dba",
    ]
  `);
});

test.each(SECRETS)(
  "without the key, the hash of %s tells no secret from another, and shows all else",
  (field, make) => {
    const hash = hashOf(HASHER, field, make("hunter2"));
    const guesses = [make("hunter2"), make("wrong"), make("hunter2", "/other".slice(field === "files" ? 0 : 1))];
    const verdicts = (hasher) => guesses.map((guess) => isHashOf(hasher, hash, field, guess));

    expect(verdicts(HASHER)).toEqual([true, false, false]);
    expect(verdicts({ clusterID: HASHER.clusterID })).toEqual([true, true, false]);
    expect(verdicts({ ...HASHER, key: new Secret("another") })).toEqual([false, false, false]);
    expect(hashOf(HASHER, field, make("wrong")).split(".")[0]).toBe(hash.split(".")[0]);
    expect(isGuessable(hash, field, make("hunter2"))).toBe(false);
  },
);

test("a hash of 0.1.0 is of the value as it was written", () => {
  const old = (value) => sha256(`0123456789ab ${JSON.stringify(value)}`).slice(0, 12);
  const [keys, proxy] = [[`${B} bo`, A], proxyWith("hunter2")];
  expect(isHashOf(HASHER, old(keys), "sshAuthorizedKeys", keys)).toBe(true);
  expect(isHashOf(HASHER, old(proxy), "proxy", proxy)).toBe(true);
  expect([isGuessable(old(keys), "sshAuthorizedKeys", keys), isGuessable(old(proxy), "proxy", proxy)]).toEqual([
    false,
    true,
  ]);
});
