import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { importCluster } from "../../src/interop/import.ts";
import { readCluster } from "../../src/interop/read.ts";
import { dataFolder, errorsOf, read } from "../support/interop.ts";

const vars = {
  CLUSTER_NAME: "demo",
  KUBERNETES_VERSION: "v1.34.3",
  CONTROL_PLANE_MACHINE_COUNT: "3",
  WORKER_MACHINE_COUNT: "2",
  OPENSTACK_CLOUD: "one",
  OPENSTACK_CLOUD_YAML_B64: Buffer.from("clouds: {}").toString("base64"),
  OPENSTACK_CLOUD_CACERT_B64: "Cg==",
  OPENSTACK_CONTROL_PLANE_MACHINE_FLAVOR: "large",
  OPENSTACK_NODE_MACHINE_FLAVOR: "small",
  OPENSTACK_DNS_NAMESERVERS: "10.0.0.2",
  OPENSTACK_EXTERNAL_NETWORK_ID: "",
  OPENSTACK_FAILURE_DOMAIN: "nova",
  OPENSTACK_IMAGE_NAME: "ubuntu",
  OPENSTACK_IMAGE_NAME_UPGRADE_FROM: "ubuntu",
  OPENSTACK_SSH_KEY_NAME: "ops",
};

const ENDPOINTS: Record<string, string> = {
  "cluster-template.yaml": "loadBalancer",
  "cluster-template-capi-v1beta1.yaml": "loadBalancer",
  "cluster-template-without-lb.yaml": "node",
};
const REFUSALS: [RegExp, RegExp][] = [
  [/flatcar/, /^Ignition is not supported/],
  [/clusterclass|^image-template/, /^There is no Cluster among the inputs, only (ClusterClass|Image)/],
];

const folder = join(dataFolder(), "capo-templates");
const templates = readdirSync(folder).flatMap((release) =>
  readdirSync(join(folder, release)).map((file) => [release, file] as const),
);

test.each(templates.filter(([, file]) => ENDPOINTS[file]))(
  "the provider's %s %s is imported",
  async (release, file) => {
    const source = await readCluster([join(folder, release, file)], { env: vars });
    expect(source.cluster.spec).toMatchObject({
      endpoint: { type: ENDPOINTS[file] },
      network: { dns: ["10.0.0.2"], rules: [{ ports: "179" }, { protocol: "4" }] },
      machineDefaults: { image: "ubuntu", keypair: "ops" },
      controlPlane: { flavor: "large" },
      workers: [{ name: "md-0", replicas: 2, flavor: "small", zones: ["nova"] }],
    });
    expect(source.credentials?.cloudsYaml.reveal()).toBe("clouds: {}");
    expect((await read(importCluster(source))).cluster).toEqual(source.cluster);
  },
);

test.each(readdirSync(folder))("the provider's %s class is expanded, with its ORC Image", async (release) => {
  const files = ["cluster-template-topology", "clusterclass-dev-test", "image-template-node", "image-template-bastion"];
  const readWith = (more) =>
    readCluster(
      files.map((name) => join(folder, release, `${name}.yaml`)),
      { env: { ...vars, ...more } },
    );
  const plain = { INJECT_IGNITION_SYSEXT: "false" };

  const source = await readWith({
    ...plain,
    OPENSTACK_API_SERVER_ALLOWED_CIDRS: '["192.0.2.0/24"]',
    OPENSTACK_BASTION_ENABLED: "true",
    OPENSTACK_BASTION_IMAGE_NAME: "bastion-image",
  });
  expect(source.cluster.spec).toMatchObject({
    cloud: "one",
    credentialsRef: { name: "dev-test-cloud-config" },
    kubernetes: { version: "v1.34.3" },
    endpoint: { type: "loadBalancer", allowedCIDRs: ["192.0.2.0/24"] },
    network: { externalNetwork: "public", rules: [{ ports: "179" }, { protocol: "4" }] },
    bastion: { image: "ubuntu-24.04", flavor: "m1.small", keypair: "ops" },
    machineDefaults: { image: "flatcar_production", keypair: "ops" },
    controlPlane: { replicas: 3, flavor: "large" },
    workers: [{ name: "md-0", replicas: 2, flavor: "small" }],
  });
  expect((await read(importCluster(source))).cluster).toEqual(source.cluster);
  const { spec } = (await readWith(plain)).cluster;
  expect([spec.bastion, spec.endpoint.allowedCIDRs]).toEqual([undefined, undefined]);

  // Its default is Flatcar's Ignition, whose templates use semver and printf.
  const [refusal] = await errorsOf(readWith({}));
  expect(refusal).toMatchObject({ code: "ignition-unsupported", file: expect.stringContaining("clusterclass") });
});

test.each(templates.filter(([, file]) => !ENDPOINTS[file] && !file.includes("topology")))(
  "the provider's %s %s is refused with a reason, before any variable is asked for",
  async (release, file) => {
    const [problem] = await errorsOf(readCluster([join(folder, release, file)], { env: {} }));
    expect(problem?.message).toMatch(REFUSALS.find(([name]) => name.test(file))?.[1] ?? /^$/);
  },
);

test("a k3s cluster is refused by name", async () => {
  const problems = await errorsOf(readCluster([join(dataFolder(), "third-party/k3s.yaml")], { env: {} }));
  expect(problems.map(({ message }) => message)).toContain("KThreesControlPlane is not supported.");
});

test("a rendered Azimuth chart is imported, once its release has a name that Kubernetes accepts", async () => {
  const text = readFileSync(join(dataFolder(), "third-party/azimuth-ovn.yaml"), "utf8");
  expect((await errorsOf(read(text)))[0]?.path).toEqual(["metadata", "name"]);
  const { cluster, problems } = await read(text.replaceAll("RELEASE-NAME", "demo"));
  const { spec } = cluster;
  // One pool has the autoscaler's annotations, but Kubernetes 1.29 is too old for them.
  expect(problems.find(({ code }) => code === "autoscaler-unsupported")?.hint).toContain("1.30");
  expect(spec.endpoint.loadBalancer.provider).toBe("ovn");
  expect(spec.workers.map(({ name, labels }) => [name, Object.values(labels ?? {})])).toEqual(
    [1, 2, 3].map((n) => [`group-${n}`, [`group-${n}`]]),
  );
});

test("OSM's catalog with its own defaults is one machine, with a warning that the version is past its end of life", async () => {
  const blanks = [
    "control_plane_machine_flavor",
    "node_machine_flavor",
    "control_plane_image_name",
    "worker_image_name",
  ];
  const osm = join(dataFolder(), "osm");
  const missing = await errorsOf(readCluster([osm], { env: {} }));
  expect(missing.map(({ file, line }) => readFileSync(file ?? "", "utf8").split("\n")[(line ?? 0) - 1]).join()).toMatch(
    /flavor.*image/,
  );

  const given = Object.fromEntries(blanks.map((name) => [`openstack_${name}`, "some"]));
  const { cluster, problems } = await readCluster([osm], { env: {}, vars: given });
  expect(cluster.spec).toMatchObject({
    kubernetes: { version: "v1.30.1" },
    endpoint: { type: "node" },
    controlPlane: { replicas: 1 },
    workers: [{ replicas: 0 }],
  });
  expect(problems.filter(({ severity }) => severity === "warning").map(({ code }) => code)).toEqual([
    "flag-ignored",
    "version-unmaintained",
  ]);
});
