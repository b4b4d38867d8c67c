import fc from "fast-check";
import { checkExportExposure } from "../../src/interop/clusterapi/out/exposure.ts";
import type { Cluster } from "../../src/spec/cluster.ts";
import { poolsOf } from "../../src/spec/pools.ts";
import { clusterWith } from "./interop.ts";

const some = <Model extends object>(
  model: { [Key in keyof Model]: fc.Arbitrary<Model[Key]> },
  ...requiredKeys: (keyof Model)[]
) => fc.record(model, { requiredKeys, noNullPrototype: true });
const one = fc.constantFrom;
const few = <Item>(item: fc.Arbitrary<Item>) => fc.array(item, { minLength: 1, maxLength: 3 });
const subset = <Item>(...items: Item[]) => fc.subarray(items, { minLength: 1 });
const pick = (mapping: object) => subset(...Object.entries(mapping)).map((entries) => Object.fromEntries(entries));

const ID = "0b5e1c6a-3f0e-4b7e-9d55-6a1f2f7c8d90";
const KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA ops";
const word = one(
  "plain",
  "two words",
  "007",
  "1.10",
  "1e3",
  "no",
  "null",
  "a: b",
  "a #b",
  "[x]",
  "it's",
  '"x"',
  "café",
  "a$b",
  "${x}",
);
const ref = fc.oneof(word, one(ID, { tags: ["a", "b"] }, { name: "n", tags: ["a"] }));
const script = few(
  one(
    "echo ",
    "${HOME}",
    "$$",
    "$${x}",
    "${#list[@]}",
    "{{ instance_id }}",
    "{{ .Go }}",
    "{% x %}",
    "{{{",
    "\n  - a: b\n",
    "'\"\\",
    " # c",
  ),
).map((parts) => `x${parts.join("")}`);
const flags = pick({ v: "2", "feature-gates": "A=true,B=false", odd: "{{ x }} ${y}", blank: "" });
const volume = { size: fc.integer({ min: 1, max: 500 }), type: word, zone: one("nova", "1") };

const machine = {
  image: ref,
  flavor: fc.oneof(word, one(ID, { id: "2" })),
  keypair: word,
  sshAuthorizedKeys: one([KEY]),
  zones: subset("a", "b", "1"),
  rootVolume: some(volume, "size"),
  volumes: some({ name: one("data"), ...volume, mountPath: one("/var/lib/etcd") }, "name", "size").map((each) => [
    each,
  ]),
  serverGroup: one(false, { policy: "anti-affinity" }, { name: "shared" }, { name: ID, policy: "affinity" }),
  configDrive: fc.boolean(),
  metadata: pick({ team: "a: b", n: "1" }),
  securityGroups: few(ref),
  allowedAddressPairs: subset("10.9.0.0/24", "10.9.1.1"),
  networks: few(
    some(
      { network: ref, subnet: ref, vnicType: one("direct"), portSecurity: fc.boolean(), trunk: fc.boolean() },
      "network",
    ),
  ),
  labels: pick({ tier: "web", "example.com/n": "1", "node-role.kubernetes.io/edge": "", "kubernetes.io/role": "x" }),
  taints: fc.subarray([
    { key: "gpu", value: "true", effect: "NoSchedule" },
    { key: "spot", effect: "NoExecute" },
  ]),
  files: few(
    fc.oneof(
      some(
        {
          path: one("/etc/a", "/opt/b c"),
          content: script,
          permissions: one("0600"),
          owner: one("root:root"),
          append: fc.boolean(),
        },
        "path",
        "content",
      ),
      one(
        { path: "/empty", content: "" },
        { path: "/id", content: "{{ instance_id }} {{ other }}", template: true },
        { path: "/bin", content: "AAEC", encoding: "base64" },
        { path: "/key", contentFrom: { secret: { name: "s", key: "k" } } },
      ),
    ),
  ),
  preKubeadmCommands: few(script),
  postKubeadmCommands: few(script),
  kubelet: some(
    { extraArgs: flags, config: one({ maxPods: 50, evictionHard: { "memory.available": "5%" } }) },
    "extraArgs",
  ),
  patches: subset(
    { target: "etcd", type: "json", patch: "[]" },
    { target: "kubeletconfiguration", type: "merge", patch: "maxPods: 9" },
  ),
  proxy: one({ http: "http://proxy.invalid:3128", noProxy: [".internal"] }),
  registryMirrors: one({ "docker.io": ["https://mirror.invalid"] }),
  update: one("inPlace", "replace"),
};

const rules = subset(
  {
    description: "Web",
    protocol: "tcp",
    ports: "80",
    remoteCIDRs: ["10.0.0.0/8", "fd00::/8"],
    remoteRoles: ["workers"],
  },
  { protocol: "4", remoteRoles: ["controlPlane", "workers"] },
  { roles: ["controlPlane"], direction: "egress", protocol: "udp", ports: "5000-5010" },
  { roles: ["workers"], protocol: "icmp" },
);
const network = {
  rules,
  sshAllowedCIDRs: subset("10.1.0.0/16", "10.2.0.0/16"),
  nodePortAllowedCIDRs: subset("10.1.0.0/16", "10.3.0.0/16"),
  externalNetwork: one("public", "007", ID, { tags: ["a"] }),
};
const address = {
  port: one(443),
  floatingIP: one(true, false, "203.0.113.9"),
  host: one("api.example.com"),
  allowedCIDRs: fc.subarray(["10.1.0.0/16", "0.0.0.0/0"]),
};
const fixedIP = one("10.6.0.50");
const endpoint = fc.oneof(
  some({ ...address, fixedIP, loadBalancer: some({ provider: one("ovn", "amphora"), flavor: word, zone: word }) }),
  some(
    {
      ...address,
      fixedIP,
      type: one("vip"),
      vip: one({ holder: "keepalived" }, { image: "mirror.invalid/kube-vip:v1" }),
    },
    "type",
    "fixedIP",
  ),
  some({ ...address, fixedIP, type: one("node") }, "type", "fixedIP"),
  some({ type: one("external"), host: address.host, port: address.port }, "type", "host"),
);
const component = {
  extraArgs: flags,
  extraVolumes: one([{ name: "extra", hostPath: "/a", mountPath: "/b", readOnly: true }]),
};
const duration = one("45s", "7m", "1h30m");

const spec = some(
  {
    cloud: fc.option(word, { nil: null }),
    credentialsRef: one({ name: "login" }),
    region: word,
    protect: fc.boolean(),
    tags: subset("a", "b c"),
    kubernetes: some({
      podCIDRs: one(["192.168.0.0/16"]),
      serviceCIDRs: one(["172.24.0.0/16"]),
      dnsDomain: one("corp.local"),
      registry: one("mirror.invalid/k8s"),
      apiServer: some({ ...component, certSANs: subset("api.example.com", "10.1.1.1") }),
      controllerManager: some(component),
      scheduler: some(component),
      etcd: some({ extraArgs: flags }),
      kubeProxy: one("ipvs", "none"),
      featureGates: one({ EtcdLearnerMode: false }),
      audit: one({}, { maxAge: 3, policy: "kind: Policy\n" }),
      oidc: one({ issuerURL: "https://login.invalid", clientID: "k8s", groupsClaim: "groups" }),
      signedKubeletCertificates: fc.boolean(),
    }),
    network: fc.oneof(
      some({
        ...network,
        cidrs: one(["10.6.0.0/23"], ["10.6.0.0/24", "fd00:6::/64"]),
        dns: subset("10.0.0.2", "10.0.0.3"),
        mtu: one(1400),
      }),
      some({ ...network, existing: ref, subnets: fc.array(ref, { maxLength: 2 }) }, "existing"),
    ),
    endpoint,
    bastion: one(
      {},
      { flavor: "tiny", image: "jump", keypair: "ops", allowedCIDRs: ["0.0.0.0/0"] },
      { host: "jump.invalid", user: "ops", hostKey: KEY },
    ),
    machineDefaults: some(machine),
    controlPlane: some({
      replicas: one(1, 3),
      maxSurge: one(0, 1),
      flavor: machine.flavor,
      taints: machine.taints,
      labels: machine.labels,
    }),
    workers: fc.uniqueArray(
      some(
        {
          name: one("a", "md-0", "gpu.big"),
          replicas: fc.nat(7),
          version: one("v1.33.1"),
          maxSurge: one(2, "25%"),
          maxUnavailable: one(1, "10%"),
          ...machine,
        },
        "name",
      ),
      { selector: ({ name }) => name, maxLength: 3 },
    ),
    addons: some({
      cni: one("cilium", "flannel", "none"),
      cloudController: one("external", "none"),
      cinderCSI: fc.boolean(),
    }),
    health: some({
      joinTimeout: duration,
      drainTimeout: duration,
      notReadyFor: duration,
      maxUnhealthy: one(2, "100%"),
    }),
    backup: one({ keep: 3 }),
    operator: one({ repair: false }, { interval: "1h" }),
  },
  "endpoint",
  "machineDefaults",
);

/** Valid clusters that use most of the schema, with text that trips YAML, shells, Jinja and Flux. */
export const arbitraryCluster = fc
  .tuple(spec, some({ name: one("prod-1", "007", "no"), namespace: one("team-a"), labels: one({ env: "prod" }) }))
  .filter(([each]) => each.endpoint.type !== "node" || each.controlPlane?.replicas !== 3)
  .map(([each, metadata]) => clusterWith(each, metadata));

/** Those that Cluster API keeps as closed as their file does. */
export const exportableCluster = arbitraryCluster.filter((cluster) => checkExportExposure(cluster.spec).length === 0);

/** What a cluster means: each pool with its defaults merged in, however the file shares them out. */
export function meaningOf({ metadata, spec }: Cluster) {
  const { machineDefaults, controlPlane, workers, ...rest } = spec;
  return JSON.parse(JSON.stringify({ metadata, ...rest, pools: poolsOf(spec).map(({ overrides, ...pool }) => pool) }));
}
