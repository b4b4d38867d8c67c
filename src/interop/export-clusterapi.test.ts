import fc from "fast-check";
import { expect, test } from "vitest";
import { arbitraryCluster, exportableCluster, meaningOf } from "../../test/support/arbitrary-cluster.ts";
import { CLOUD, clusterWith, documentsIn, PASSWORD, read } from "../../test/support/interop.ts";
import { coreImages } from "../bootstrap/kubeadm.ts";
import type { Topology } from "../cluster/results.ts";
import { cloudConfigFromText } from "../openstack/config.ts";
import { exportClusterAPI } from "./export-clusterapi.ts";
import { importCluster } from "./import.ts";

const numRuns = Number(process.env.DAVIT_TEST_RUNS ?? 40) / 2;
const id = (digit: number) => `${digit}`.repeat(8).concat("-0000-4000-8000-000000000000");
const PREREQUISITES: Topology = {
  endpoint: { type: "vip", privateIP: "10.6.0.77", floatingIP: "203.0.113.5", portID: id(1), url: null },
  network: { id: id(2), name: "dev", subnets: [{ id: id(3), cidr: "10.6.0.0/24" }] },
  serverGroups: [{ id: id(4), name: "g", policy: "soft-anti-affinity", pools: ["control-plane", "general"] }],
  machines: [],
  router: null,
  externalNetwork: null,
  loadBalancer: null,
  bastion: null,
};
const specsOf = (text: string, kind: string) =>
  documentsIn(text)
    .filter((each) => each.kind === kind)
    .map(({ spec }) => spec);

test.each(["v1beta1", "v1beta2"] as const)(
  "export to %s and then import gives back the same cluster",
  async (apiVersion) => {
    await fc.assert(
      fc.asyncProperty(exportableCluster, async (cluster) => {
        const back = await read(exportClusterAPI(cluster, { apiVersion }).text, { env: { HOME: "/home/ops", x: "1" } });
        expect(meaningOf(back.cluster)).toEqual(meaningOf(cluster));
      }),
      { numRuns },
    );
  },
);

test("the file that import prints reads as the same cluster", async () => {
  await fc.assert(
    fc.asyncProperty(arbitraryCluster, async (cluster) => {
      expect((await read(importCluster({ cluster }), { env: { HOME: "/home/ops" } })).cluster).toEqual(cluster);
    }),
    { numRuns },
  );
});

test("the smallest file comes back word for word", async () => {
  const cluster = clusterWith();
  expect(importCluster(await read(exportClusterAPI(cluster).text))).toBe(importCluster({ cluster }));
});

test("what the manifests themselves say does not hang on Davit's annotations", async () => {
  const cluster = clusterWith({
    controlPlane: { replicas: 3, zones: ["a", "b"] },
    endpoint: { port: 443, allowedCIDRs: ["10.1.0.0/16"], loadBalancer: { provider: "amphora" } },
    machineDefaults: { rootVolume: { size: 40 }, serverGroup: false },
  });
  const bare = documentsIn(exportClusterAPI(cluster).text).map((each) => ({
    ...each,
    metadata: { name: each.metadata.name },
  }));
  const back = await read(bare, { cni: "calico", cloudController: "inCluster" });
  expect(meaningOf(back.cluster)).toEqual(meaningOf(cluster));
});

test("a VIP's port, network and server groups are taken from the prerequisites", async () => {
  const cluster = clusterWith({ endpoint: { type: "vip" }, controlPlane: { replicas: 3 } });
  const { text, problems } = exportClusterAPI(cluster, { prerequisites: PREREQUISITES });

  expect(specsOf(text, "OpenStackCluster")[0]).toMatchObject({
    network: { id: id(2) },
    subnets: [{ id: id(3) }],
    apiServerFixedIP: "10.6.0.77",
    controlPlaneEndpoint: { host: "203.0.113.5" },
  });
  expect(specsOf(text, "OpenStackMachineTemplate")[0].template.spec).toMatchObject({
    serverGroup: { id: id(4) },
    ports: [{ allowedAddressPairs: [{ ipAddress: "10.6.0.77" }] }],
  });
  expect(problems.filter(({ severity }) => severity === "warning").map(({ path }) => path)).toEqual([
    ["spec", "addons"],
  ]);
  const { spec } = (await read(text)).cluster;
  expect(spec.endpoint).toEqual({ ...cluster.spec.endpoint, existingPort: id(1) });
  expect(spec.machineDefaults.files ?? spec.controlPlane.files).toBeUndefined();
});

test("a VIP with no port gets an address that Neutron will not hand out", () => {
  const { text } = exportClusterAPI(clusterWith({ endpoint: { type: "vip" } }));
  expect(specsOf(text, "OpenStackCluster")[0]).toMatchObject({
    apiServerFixedIP: "10.6.0.254",
    managedSubnets: [{ allocationPools: [{ start: "10.6.0.2", end: "10.6.0.253" }] }],
  });
});

test("a VIP on an existing network is refused until its address is known", () => {
  expect(() => exportClusterAPI(clusterWith({ endpoint: { type: "vip" }, network: { existing: "shared" } }))).toThrow(
    /needs this endpoint's address/,
  );
});

test("each setting that Cluster API lacks is named", () => {
  const { problems } = exportClusterAPI(
    clusterWith({
      protect: true,
      machineDefaults: { proxy: { http: "http://ops:secret@proxy.invalid" } },
    }),
  );
  expect(problems.filter(({ code }) => code === "field-not-exported").map(({ path }) => path?.join("."))).toEqual([
    "spec.protect",
    "spec.machineDefaults.proxy",
    "spec.machineDefaults.serverGroup",
    "spec.addons",
  ]);
});

const rulesOf = (text: string) => specsOf(text, "OpenStackCluster")[0].managedSecurityGroups;
const kubeadmOf = (text: string) => specsOf(text, "KubeadmControlPlane")[0].kubeadmConfigSpec;
const warningsOf = ({ problems }) => problems.filter(({ severity }) => severity === "warning").map(({ code }) => code);

test("nodes can reach one another as their CNI needs, Calico's Typha too", () => {
  const portsOf = (cni: string) =>
    rulesOf(exportClusterAPI(clusterWith({ addons: { cni } })).text).allNodesSecurityGroupRules.map(
      ({ protocol, portRangeMin }) => `${protocol} ${portRangeMin}`,
    );
  expect(portsOf("calico")).toEqual(["udp 4789", "tcp 5473"]);
  expect(portsOf("none")).toEqual(["udp 8472", "udp 4789"]);
});

test("on another port, every API server listens there and is let through", async () => {
  const { text } = exportClusterAPI(clusterWith({ endpoint: { port: 443 } }));
  const localAPIEndpoint = { bindPort: 443 };

  expect(kubeadmOf(text)).toMatchObject({
    initConfiguration: { localAPIEndpoint },
    joinConfiguration: { controlPlane: { localAPIEndpoint } },
  });
  expect(specsOf(text, "KubeadmConfigTemplate")[0].template.spec.joinConfiguration.controlPlane).toBeUndefined();
  expect(rulesOf(text).controlPlaneNodesSecurityGroupRules).toMatchObject([
    { protocol: "tcp", portRangeMin: 443, portRangeMax: 443, remoteIPPrefix: "0.0.0.0/0" },
  ]);
  expect(JSON.stringify((await read(text)).problems)).not.toContain("localAPIEndpoint");
  expect(JSON.stringify((await read(text.replaceAll("bindPort: 443", "bindPort: 6443"))).problems)).toContain(
    "bindPort",
  );
});

test("a mirror is asked for the images that it was filled with", async () => {
  const cluster = clusterWith({ kubernetes: { registry: "mirror.invalid/k8s" } });
  const { text } = exportClusterAPI(cluster);
  const { imageRepository, dns, etcd } = kubeadmOf(text).clusterConfiguration;

  expect(coreImages(cluster.spec, "v1.34.3").all).toEqual(
    expect.arrayContaining([
      `${dns.imageRepository}/coredns:${dns.imageTag}`,
      `${imageRepository}/etcd:${etcd.local.imageTag}`,
    ]),
  );
  expect(warningsOf(await read(text))).not.toContain("field-ignored");
});

test("the export says when the management cluster may be shut out, and a bastion keeps the endpoint private", () => {
  const closed = { endpoint: { allowedCIDRs: ["10.1.0.0/16"], loadBalancer: { provider: "amphora" } } };
  const [open, listed, guarded] = [{}, closed, { bastion: {} }].map((spec) => exportClusterAPI(clusterWith(spec)));

  expect([open, listed, guarded].map((each) => warningsOf(each).includes("management-may-not-reach"))).toEqual([
    false,
    true,
    true,
  ]);
  expect(specsOf(guarded.text, "OpenStackCluster")[0].disableAPIServerFloatingIP).toBe(true);
});

test("the install steps get the proxy and the repository, unless that would put a password in user data", () => {
  const filesOf = (user: string) => {
    const machineDefaults = {
      proxy: { http: `http://${user}proxy.invalid` },
      packages: { repository: `https://${user}apt.invalid` },
    };
    const { text } = exportClusterAPI(clusterWith({ machineDefaults }), { credentials: CLOUD });
    return JSON.stringify(kubeadmOf(text).files);
  };
  expect(filesOf("")).toMatch(/REPOSITORY='https:\/\/apt\.invalid'.*http_proxy='http:\/\/proxy\.invalid/);
  expect(filesOf("ops:CANARY@")).not.toContain("CANARY");
});

test("a pool is spread over one MachineDeployment for each zone", () => {
  const { text } = exportClusterAPI(clusterWith({ workers: [{ name: "w", replicas: 5, zones: ["a", "b", "c"] }] }));
  expect(specsOf(text, "MachineDeployment").map((each) => [each.template.spec.failureDomain, each.replicas])).toEqual([
    ["a", 2],
    ["b", 2],
    ["c", 1],
  ]);
});

test("a template gets a new name when, and only when, its machines must roll", () => {
  const names = (pool: object) =>
    documentsIn(exportClusterAPI(clusterWith({ workers: [{ name: "w", ...pool }] })).text)
      .filter(({ kind }) => kind === "OpenStackMachineTemplate")
      .map(({ metadata }) => metadata.name);
  expect(names({ replicas: 9 })).toEqual(names({}));
  expect(names({ flavor: "large" })[0]).toBe(names({})[0]);
  expect(names({ flavor: "large" })[1]).not.toBe(names({})[1]);
});

test("credentials are written only on request, and log in as the originals do", async () => {
  expect(exportClusterAPI(clusterWith()).text).not.toContain("kind: Secret");
  const { credentials } = await read(exportClusterAPI(clusterWith(), { credentials: CLOUD }).text);
  const cloud = cloudConfigFromText({ cloudsYaml: credentials?.cloudsYaml.reveal() ?? "", cloud: credentials?.cloud });
  expect(cloud).toEqual(CLOUD);
  expect(cloud.auth.type === "password" && cloud.auth.password.reveal()).toBe(PASSWORD);
});

test.each([
  [{ machineDefaults: { image: { id: "42" } } }, /must be a UUID/],
  [{ machineDefaults: { flavor: { tags: ["a"] } } }, /flavor by its tags/],
  [{ machineDefaults: { rootVolume: { size: 9, zone: "a b" } } }, /no space/],
  [{ machineDefaults: { files: [{ path: "/a", content: "a".repeat(10_241) }] } }, /10240 characters/],
  [{ workers: [{ name: "a", zones: ["x", "y"] }, { name: "a-zone2" }] }, /two objects/],
])("what Cluster API's schemas would refuse is refused at once (%#)", (spec, reason) => {
  expect(() => exportClusterAPI(clusterWith(spec))).toThrow(reason);
});
