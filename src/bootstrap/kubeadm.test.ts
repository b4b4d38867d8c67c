import { expect, test } from "vitest";
import { clusterFacts, type SpecInput, told } from "../../test/support/bootstrap.ts";
import { clusterConfiguration, coreImages } from "./kubeadm.ts";

const configuration = (spec: SpecInput = {}, version = "v1.34.3") =>
  JSON.parse(JSON.stringify(clusterConfiguration(clusterFacts(spec, { floatingIP: "203.0.113.5" }), version)));
const flags = (list: { name: string; value: string }[]) =>
  Object.fromEntries(list.map(({ name, value }) => [name, value]));
const registration = (...machine: Parameters<typeof told>) => told(...machine).kubeadm()[0].nodeRegistration;
const kubeletFlags = (...machine: Parameters<typeof told>) => flags(registration(...machine).kubeletExtraArgs);

test("flags are a map before 1.31, and a list from then on", () => {
  const spec = { kubernetes: { scheduler: { extraArgs: { v: "2" } } } };
  expect(configuration(spec, "v1.30.9")).toMatchObject({
    apiVersion: "kubeadm.k8s.io/v1beta3",
    scheduler: { extraArgs: { v: "2" } },
  });
  expect(configuration(spec, "v1.31.0")).toMatchObject({
    apiVersion: "kubeadm.k8s.io/v1beta4",
    scheduler: { extraArgs: [{ name: "v", value: "2" }] },
  });
});

test.each([
  ["v1.30.9", {}],
  ["v1.31.0", { ControlPlaneKubeletLocalMode: true }],
  ["v1.35.8", { ControlPlaneKubeletLocalMode: true }],
  ["v1.36.0", {}],
])("%s gets the feature gates %j", (version, gates) => {
  expect(configuration({}, version).featureGates).toEqual(gates);
});

test("a gate that the file still sets is dropped once kubeadm has removed it", () => {
  const kubernetes = { featureGates: { ControlPlaneKubeletLocalMode: true, RootlessControlPlane: true } };
  expect(configuration({ kubernetes }, "v1.36.0").featureGates).toEqual({ RootlessControlPlane: true });
});

test("the certificate has every name of the endpoint, while nodes use the private address", () => {
  const { apiServer, controlPlaneEndpoint } = configuration({
    endpoint: { host: "api.example.com", port: 443 },
    kubernetes: { apiServer: { certSANs: ["old.example.com"] } },
  });
  const names = ["192.0.2.10", "203.0.113.5", "api.example.com", "old.example.com"];
  expect(apiServer.certSANs).toEqual(expect.arrayContaining(names));
  expect(controlPlaneEndpoint).toBe("192.0.2.10:443");
});

test("the external cloud provider is set on the kubelet and the controller manager, never on the API server", () => {
  const { apiServer, controllerManager } = configuration();
  expect(flags(controllerManager.extraArgs)["cloud-provider"]).toBe("external");
  expect(kubeletFlags("worker")["cloud-provider"]).toBe("external");
  expect(flags(apiServer.extraArgs)).not.toHaveProperty("cloud-provider");
  expect(told("init", { addons: { cloudController: "none" } }).text).not.toContain("cloud-provider");
});

test("every file that the API server's flags name is written and mounted, on machines that join too", () => {
  const spec = { kubernetes: { audit: {}, oidc: { issuerURL: "https://id.example.com", clientID: "k8s", ca: "PEM" } } };
  const { extraArgs, extraVolumes } = configuration(spec).apiServer;
  const named = flags(extraArgs);

  for (const flag of ["encryption-provider-config", "audit-policy-file", "oidc-ca-file"]) {
    expect(told("controlPlane", spec).read(`${named[flag]}`)).not.toBe("");
  }
  for (const path of Object.values(named).filter((value) => value.startsWith("/"))) {
    expect(extraVolumes.some(({ mountPath }: { mountPath: string }) => path.startsWith(`${mountPath}/`))).toBe(true);
  }
});

test("the file's flag replaces Davit's instead of repeating it", () => {
  const own = { "shutdown-delay-duration": "1s" };
  const { extraArgs } = configuration({ kubernetes: { apiServer: { extraArgs: own } } }).apiServer;
  expect(extraArgs.filter(({ name }: { name: string }) => name in own)).toMatchObject([{ value: "1s" }]);
});

test("the node's address is its first port's, with the IPv6 one only when pods have IPv6", () => {
  const machine = { addresses: ["192.0.2.11", "2001:db8::11"] };
  const dualStack = { kubernetes: { podCIDRs: ["10.244.0.0/16", "fd00:1::/56"] } };

  expect(kubeletFlags("worker", {}, machine)["node-ip"]).toBe("192.0.2.11");
  expect(kubeletFlags("worker", dualStack, machine)["node-ip"]).toBe("192.0.2.11,2001:db8::11");
  expect(told("controlPlane", { endpoint: { port: 443 } }, machine).kubeadm()[0].controlPlane).toEqual({
    localAPIEndpoint: { advertiseAddress: "192.0.2.11", bindPort: 443 },
  });
});

test("a kubelet is given only the labels that it may set", () => {
  const allowed = [
    "tier",
    "example.com/a",
    "notkubernetes.io/a",
    "node.kubernetes.io/pool",
    "x.kubelet.kubernetes.io/a",
  ];
  const refused = ["node-role.kubernetes.io/worker", "node-restriction.kubernetes.io/a", "k8s.io/a", "kubernetes.io/a"];
  const labels = Object.fromEntries([...allowed, ...refused].map((key) => [key, "1"]));

  expect(kubeletFlags("worker", { machineDefaults: { labels } })["node-labels"]).toBe(
    allowed.map((key) => `${key}=1`).join(","),
  );
});

test("pods keep off the control plane, unless there are no workers or the file says otherwise", () => {
  const taint = { key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" };
  expect(registration("init").taints).toEqual([taint]);
  expect(registration("init", { workers: [] }).taints).toEqual([]);
  expect(registration("controlPlane", { controlPlane: { taints: [] } }).taints).toEqual([]);
  expect(registration("worker").taints).toEqual([]);
});

test("a pool's kubelet settings come before its patches, which keep their order", () => {
  const patches = Array.from({ length: 11 }, (_, index) => ({
    target: "kubeletconfiguration" as const,
    patch: `{"maxPods":${index}}`,
  }));
  const { files } = told("worker", {
    kubernetes: { signedKubeletCertificates: true },
    workers: [{ name: "big", kubelet: { config: { maxPods: 200 } }, patches }],
  });
  const applied = files.filter(({ path }) => path.includes("/patches/")).sort((a, b) => (a.path < b.path ? -1 : 1));

  expect(applied.map(({ content }) => content)).toEqual([
    '{"serverTLSBootstrap":true,"maxPods":200}',
    ...patches.map(({ patch }) => patch),
  ]);
});

test("with a registry, every image comes from it", () => {
  const { spec } = clusterFacts({ endpoint: { type: "vip" }, kubernetes: { registry: "mirror.example.com/k8s/" } });
  const { all } = coreImages(spec, "v1.34.3");

  expect(all).toHaveLength(8);
  for (const image of all) expect(image).toMatch(/^mirror\.example\.com\/k8s\/[a-z]/);
});

test("a minor newer than the table has no CoreDNS image, instead of an older one's", () => {
  expect(coreImages(clusterFacts().spec, "v1.99.0")).toMatchObject({
    kubeProxy: "registry.k8s.io/kube-proxy:v1.99.0",
    coreDNS: undefined,
  });
});

test.each(["init", "controlPlane", "worker"] as const)(
  "%s skips kubeadm's check of cgroups only on request",
  (kind) => {
    const ignored = (version: string, config = {}) =>
      registration(kind, { kubernetes: { version }, machineDefaults: { kubelet: { config } } }).ignorePreflightErrors;
    expect(ignored("v1.35.6", { failCgroupV1: false })).toContain("SystemVerification");
    expect(ignored("v1.35.6")).not.toContain("SystemVerification");
    expect(ignored("v1.34.3", { failCgroupV1: false })).not.toContain("SystemVerification");
  },
);
