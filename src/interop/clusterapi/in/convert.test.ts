import { describe, expect, test } from "vitest";
import { errorsOf, manifestsWith, read } from "../../../../test/support/interop.ts";
import { poolsOf } from "../../../spec/pools.ts";
import { toYAML } from "../../manifest.ts";

const NO_BALANCER = { apiServerLoadBalancer: { enabled: false } };
const kubeadm = (kubeadmConfigSpec: object, more: object = {}) => ({ controlPlane: { kubeadmConfigSpec, ...more } });
const worker = (spec: object) => ({ bootstrap: { template: { spec } } });
const convert = async (changes: Record<string, object>, options = {}) => {
  const { cluster, problems } = await read(manifestsWith(changes), options);
  return { ...cluster.spec, codes: problems.map(({ code }) => code) };
};

test("both API versions give the same cluster", async () => {
  expect((await read(manifestsWith({}, "v1beta2"))).cluster).toEqual((await read(manifestsWith())).cluster);
});

test("no CNI or cloud controller is added unless asked", async () => {
  const external = worker({
    joinConfiguration: { nodeRegistration: { kubeletExtraArgs: { "cloud-provider": "external" } } },
  });
  expect((await convert({})).addons).toMatchObject({ cni: "none", cloudController: "none" });
  expect((await convert(external)).addons).toMatchObject({ cni: "none", cloudController: "external" });
  const asked = { cni: "cilium", cloudController: "inCluster" };
  expect((await convert(external, asked)).addons).toMatchObject(asked);
});

test("quoted replicas and empty variables are taken as they are meant", async () => {
  const spec = await convert({
    controlPlane: { replicas: "3" },
    infrastructure: {
      externalNetwork: { id: "" },
      managedSubnets: [{ cidr: "10.8.0.0/24", dnsNameservers: [null, "10.0.0.2, 10.0.0.3"] }],
    },
    deployment: { template: { spec: { failureDomain: null } } },
  });
  expect([spec.controlPlane.replicas, spec.network.externalNetwork, spec.workers[0]?.zones]).toEqual([
    3,
    undefined,
    undefined,
  ]);
  expect(spec.network.dns).toEqual(["10.0.0.2", "10.0.0.3"]);
});

test("the API server's cloud-provider flag is dropped with a warning", async () => {
  const spec = await convert(
    kubeadm({ clusterConfiguration: { apiServer: { extraArgs: { "cloud-provider": "external", v: 2 } } } }),
  );
  expect(spec.kubernetes.apiServer.extraArgs).toEqual({ v: "2" });
  expect(spec.codes).toContain("flag-ignored");
});

test("cloud-init's names for the instance become placeholders, and raw text stays raw", async () => {
  const files = [
    { path: "/a", content: "{{ds.meta_data.uuid}}" },
    { path: "/b", content: "{% raw %}{{ .Go }}{% endraw %}" },
  ];
  const [pool] = (await convert(worker({ files, preKubeadmCommands: ["hostname {{ v1.local_hostname }}"] }))).workers;
  expect(pool).toMatchObject({ preKubeadmCommands: ["hostname {{ local_hostname }}"], templateCommands: true });
  expect(pool?.files).toEqual([
    { path: "/a", content: "{{ instance_id }}", template: true },
    { path: "/b", content: "{{ .Go }}" },
  ]);
});

test("a rule for the bastion's group alone does not become one for everyone", async () => {
  const rule = { name: "r", direction: "ingress", protocol: "tcp", portRangeMin: 80, portRangeMax: 80 };
  const workerNodesSecurityGroupRules = [
    { ...rule, remoteManagedGroups: ["bastion"] },
    { ...rule, remoteManagedGroups: ["controlplane"] },
  ];
  const { network } = await convert({ infrastructure: { managedSecurityGroups: { workerNodesSecurityGroupRules } } });
  expect(network.rules).toMatchObject([{ roles: ["workers"], ports: "80", remoteRoles: ["controlPlane"] }]);
});

test("of differing health checks the most cautious is taken", async () => {
  const manifests = manifestsWith({ healthCheck: { maxUnhealthy: "100%", nodeStartupTimeout: "1.5h" } });
  const other = {
    ...manifests.at(-1),
    metadata: { name: "b" },
    spec: { clusterName: "shop", maxUnhealthy: 1, nodeStartupTimeout: "10m0s" },
  };
  expect((await read([...manifests, other])).cluster.spec.health).toMatchObject({
    maxUnhealthy: 1,
    joinTimeout: "1h30m",
  });
});

describe("a disabled load balancer", () => {
  test("becomes the node's own port for one machine", async () => {
    const infrastructure = { ...NO_BALANCER, disableAPIServerFloatingIP: true, apiServerFixedIP: "10.8.0.9" };
    expect((await convert({ infrastructure })).endpoint).toMatchObject({
      type: "node",
      fixedIP: "10.8.0.9",
      floatingIP: false,
    });
  });

  test("becomes a VIP for several, with a warning and a choice of holder", async () => {
    const spec = await convert(
      { infrastructure: NO_BALANCER, controlPlane: { replicas: 3 } },
      { vipHolder: "keepalived" },
    );
    expect(spec.endpoint).toMatchObject({ type: "vip", vip: { holder: "keepalived" } });
    expect(spec.codes).toContain("vip-assumed");
  });

  test("with a kube-vip pod among the files becomes Davit's VIP on that address", async () => {
    const path = "/etc/kubernetes/manifests/vip.yaml";
    const content = toYAML([
      {
        spec: {
          containers: [{ image: "ghcr.io/kube-vip/kube-vip:v0.8.0", env: [{ name: "address", value: "10.8.0.9" }] }],
        },
      },
    ]);
    const spec = await convert({
      infrastructure: { ...NO_BALANCER, controlPlaneEndpoint: { host: "api.example.com", port: 6443 } },
      masters: { template: { spec: { ports: [{ allowedAddressPairs: [{ ipAddress: "10.8.0.9" }] }] } } },
      ...kubeadm({ files: [{ path, content }], preKubeadmCommands: [`sed -i s/admin/super-admin/ ${path}`, "date"] }),
    });
    expect(spec.endpoint).toMatchObject({ type: "vip", fixedIP: "10.8.0.9", host: "api.example.com" });
    expect(spec.controlPlane).toEqual({ replicas: 1, maxSurge: 1, preKubeadmCommands: ["date"] });
  });

  test("with someone else's endpoint becomes external", async () => {
    const infrastructure = { ...NO_BALANCER, controlPlaneEndpoint: { host: "lb.example.com", port: 443 } };
    expect((await convert({ infrastructure })).endpoint).toMatchObject({
      type: "external",
      host: "lb.example.com",
      port: 443,
    });
  });
});

test.each<[string, Record<string, object>, string]>([
  ["another control plane", { cluster: { controlPlaneRef: { kind: "TalosControlPlane" } } }, "TalosControlPlane"],
  ["another infrastructure", { cluster: { infrastructureRef: { kind: "AWSCluster" } } }, "AWSCluster"],
  ["Ignition", worker({ format: "ignition" }), "ignition"],
  [
    "a template that is not there",
    { controlPlane: { machineTemplate: { infrastructureRef: { name: "mastres" } } } },
    "mastres",
  ],
  ["a pool with a misspelt owner", { deployment: { clusterName: "shpo" } }, "shpo"],
  ["an external etcd", kubeadm({ clusterConfiguration: { etcd: { external: { caFile: "/a" } } } }), "external"],
  ["a misspelt field", { infrastructure: { apiServerPrt: 443 } }, "apiServerPrt"],
  ["Jinja that Davit would not fill", worker({ preKubeadmCommands: ["echo {{ v1.region }}"] }), "v1.region"],
  ["a user who would gain sudo", worker({ users: [{ name: "guest" }] }), "guest"],
  ["a count that is no number", { deployment: { replicas: "many" } }, "many"],
  [
    "a range that the cluster file refuses",
    { cluster: { clusterNetwork: { pods: { cidrBlocks: ["10.8.0.0/16"] } } } },
    "10.8.0.0/",
  ],
])("%s is refused at its line", async (_, changes, mark) => {
  const text = toYAML(manifestsWith(changes));
  const [problem, ...others] = await errorsOf(read(text));
  expect(text.split("\n")[(problem?.line ?? 0) - 1]).toContain(mark);
  expect(others).toEqual([]);
});

test("an older API version is refused by name", async () => {
  const [problem] = await errorsOf(read(manifestsWith({}, "v1alpha4")));
  expect(problem).toMatchObject({ message: "cluster.x-k8s.io/v1alpha4 is not supported.", line: 1 });
});

test("the first port's security groups are imported, less those that Cluster API makes", async () => {
  const withGroups = (securityGroups) => ({ machine: { template: { spec: { ports: [{ securityGroups }] } } } });
  const names = ["k8s-cluster-default-shop-secgroup-worker", "monitoring"];

  const { cluster, problems } = await read(manifestsWith(withGroups(names.map((name) => ({ filter: { name } })))));

  expect(poolsOf(cluster.spec).at(-1).securityGroups).toEqual(["monitoring"]);
  expect(problems).toContainEqual(
    expect.objectContaining({ severity: "note", hint: expect.stringContaining(names[0]) }),
  );
  await expect(convert(withGroups([{ filter: { nmae: "monitoring" } }]))).rejects.toMatchObject({
    code: "field-unknown",
  });
});
