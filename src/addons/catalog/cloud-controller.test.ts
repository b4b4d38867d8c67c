import { expect, test } from "vitest";
import { specOf } from "../../../test/support/addons.ts";
import { cinderCSIObjects } from "./cinder-csi.ts";
import { cloudControllerObjects } from "./cloud-controller.ts";
import { hostedDeployment } from "./hosted.ts";
import { imagesOf } from "./images.ts";
import { cloudClusterName } from "./names.ts";

const input = (addons = {}, kubernetes = {}, clusterName = "demo-1") => ({
  spec: specOf(addons, { kubernetes }),
  clusterName,
  abilities: { sharedZones: true },
});
const podOf = (objects, kind = "DaemonSet") => objects.find((each) => each.kind === kind).spec.template.spec;

test("two clusters of one name give their controllers and CSI drivers different names", () => {
  const names = ["aa11", "bb22"].map((id) => cloudClusterName("prod", id));
  expect(names).toEqual(["prod-aa11", "prod-bb22"]);
  for (const name of names) {
    expect(podOf(cloudControllerObjects(input({}, {}, name))).containers[0].args).toContain(`--cluster-name=${name}`);
    expect(podOf(cinderCSIObjects(input({}, {}, name)), "Deployment").containers[0].args).toContain(
      `--cluster=${name}`,
    );
  }
});

test("a long name with dots still makes a namespace's name", () => {
  expect(`davit-${cloudClusterName("a.b".repeat(33), "7c9e6679-7425-40de-944b-e07fc1f90ae7")}`).toMatch(
    /^[a-z0-9-]{1,63}$/,
  );
});

test("the image follows the minor and never the patch, and the file may say otherwise", () => {
  const image = (...args) => imagesOf(cloudControllerObjects(input(...args)))[0];
  expect(image({}, { version: "v1.31.9" })).toBe(
    "registry.k8s.io/provider-os/openstack-cloud-controller-manager:v1.31.4",
  );
  expect(image({ controller: { versions: { "1.34": "v1.34.7" } } }, { registry: "m.test/k" })).toBe(
    "m.test/k/provider-os/openstack-cloud-controller-manager:v1.34.7",
  );
  expect(image({ controller: { image: "own.test/ccm:1" } }, { registry: "m.test" })).toBe("own.test/ccm:1");
});

test("in the cluster, the controller needs neither a pod network nor cluster DNS, and may read no Secret", () => {
  const objects = cloudControllerObjects(input());
  expect(podOf(objects)).toMatchObject({
    hostNetwork: true,
    dnsPolicy: "Default",
    tolerations: [{ operator: "Exists" }],
  });
  expect(JSON.stringify(objects.map(({ rules }) => rules))).not.toMatch(/secrets|\*/);
});

test("the hosted controller is one pod with its own kubeconfig and no token of the management cluster", () => {
  const deployment = hostedDeployment(input({ controller: { resources: { limits: { memory: "1Gi" } } } }));
  expect(deployment).toMatchObject({
    metadata: { name: "openstack-cloud-controller-manager", namespace: "davit-demo-1" },
    spec: { replicas: 1, template: { spec: { automountServiceAccountToken: false } } },
  });
  expect(podOf([deployment], "Deployment").containers).toMatchObject([
    {
      args: expect.arrayContaining([
        "--kubeconfig=/etc/kubernetes/kubeconfig/kubeconfig",
        "--cloud-config=/etc/config/cloud.conf",
        "--cloud-provider=openstack",
      ]),
      resources: { requests: { cpu: "100m", memory: "100Mi" }, limits: { cpu: "500m", memory: "1Gi" } },
      volumeMounts: [{ readOnly: true }, { readOnly: true }],
    },
  ]);
});

test("the hosted controller can resolve through the cluster's DNS, over a VPN", () => {
  const files = { ca: { file: "ca" }, cert: { file: "crt" }, key: { file: "key" } };
  const hosted = {
    clusterDNS: true,
    openVPN: { image: "vpn.test/openvpn:2", host: "gate.test", protocol: "tcp", ...files },
  };
  const deployment = hostedDeployment(
    input({ controller: { hosted } }, { serviceCIDRs: ["10.100.8.0/22"], registry: "m.test" }),
  );
  const pod = podOf([deployment], "Deployment");
  expect(pod).toMatchObject({ dnsPolicy: "None", dnsConfig: { nameservers: ["10.100.8.10"] } });
  expect(pod.containers[1].image).toBe("m.test/openvpn:2");
  expect(pod.containers[1].args.join(" ")).toContain("--remote gate.test 1194 tcp-client --remote-cert-tls server");
});

test("from 1.32, Cinder CSI mounts the credential on no worker", () => {
  const secrets = (version) => podOf(cinderCSIObjects(input({}, { version }))).volumes.filter(({ secret }) => secret);
  expect(secrets("v1.32.1")).toEqual([]);
  expect(secrets("v1.31.4")).toHaveLength(1);
});

test.each([
  ["v1.31.4", true, "csi-provisioner --feature-gates=Topology=true"],
  ["v1.31.4", false, "csi-provisioner --feature-gates=Topology=false"],
  ["v1.32.1", true, "cinder-csi-plugin --with-topology=true"],
  ["v1.32.1", false, "cinder-csi-plugin --with-topology=false"],
])("on %s, volumes are asked for in their node's zone only if Cinder has it: %s", (version, sharedZones, expected) => {
  const objects = cinderCSIObjects({ ...input({}, { version }), abilities: { sharedZones } });
  const flags = podOf(objects, "Deployment").containers.flatMap(({ name, args }) =>
    args.map((arg) => `${name} ${arg}`),
  );
  expect(flags.filter((flag) => /topology/i.test(flag))).toEqual([expected]);
});

test("the StorageClass is the default one, and binds once a pod has a zone", () => {
  expect(cinderCSIObjects(input({ storageClass: { type: "ssd" } })).at(-1)).toMatchObject({
    metadata: { name: "cinder", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
    parameters: { type: "ssd" },
    volumeBindingMode: "WaitForFirstConsumer",
  });
});
