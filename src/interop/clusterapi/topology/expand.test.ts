import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { errorsOf, folderWith, manifestsWith, read } from "../../../../test/support/interop.ts";
import { readCluster } from "../../read.ts";

const CLUSTER = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: { name: shop, namespace: team }
spec:
  clusterNetwork: { pods: { cidrBlocks: [10.200.0.0/16] } }
  topology:
    classRef: { name: standard, namespace: classes }
    version: v1.35.2
    controlPlane:
      replicas: 3
      deletion: { nodeDrainTimeoutSeconds: 1800 }
      variables: { overrides: [{ name: disk, value: { size: 80 } }] }
    variables:
      - { name: flavor, value: medium }
      - name: allowed
        value: \${ALLOWED:=[]}
      - name: debug
        value: \${DEBUG:=false}
    workers:
      machineDeployments:
        - { class: plain-worker, name: web, replicas: 2 }
        - class: plain-worker
          name: batch
          failureDomain: az2
          metadata: { labels: { node-role.kubernetes.io/kind: batch } }
          rollout: { strategy: { rollingUpdate: { maxSurge: 3 } } }
          variables: { overrides: [{ name: flavor, value: large }] }
`;

const type = (group, kind) => `apiVersion: ${group}.cluster.x-k8s.io/v1beta1, kind: ${kind}Template`;
const INFRASTRUCTURE = type("infrastructure", "OpenStackCluster");
const MACHINE = type("infrastructure", "OpenStackMachine");
const CONTROL_PLANE = type("controlplane", "KubeadmControlPlane");
const BOOTSTRAP = type("bootstrap", "KubeadmConfig");
const template = (of, spec) =>
  `{ ${of}, metadata: { name: base, namespace: classes }, spec: { template: { spec: ${spec} } } }`;

const CLASS = `
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata: { name: standard, namespace: classes }
spec:
  infrastructure: { ref: { ${INFRASTRUCTURE}, name: base } }
  controlPlane:
    ref: { ${CONTROL_PLANE}, name: base }
    machineInfrastructure: { ref: { ${MACHINE}, name: base } }
    nodeDrainTimeout: 2h
  workers:
    machineDeployments:
      - class: plain-worker
        failureDomain: az1
        machineHealthCheck: { maxUnhealthy: 2 }
        template:
          metadata: { labels: { node-role.kubernetes.io/kind: plain } }
          bootstrap: { ref: { ${BOOTSTRAP}, name: base } }
          infrastructure: { ref: { ${MACHINE}, name: base } }
  variables:
    - { name: flavor, required: true, schema: { openAPIV3Schema: { type: string, enum: [medium, large] } } }
    - { name: allowed, schema: { openAPIV3Schema: { type: array, maxItems: 2, items: { type: string, format: cidr } } } }
    - { name: debug, schema: { openAPIV3Schema: { type: boolean } } }
    - name: disk
      schema:
        openAPIV3Schema:
          type: object
          default: {}
          properties:
            size: { type: integer, minimum: 20, default: 40 }
            type: { type: string, default: ssd, pattern: "^[a-z]+$" }
  patches:
    - name: machines
      definitions:
        - selector: { ${MACHINE}, matchResources: { controlPlane: true, machineDeploymentClass: { names: ["*-worker"] } } }
          jsonPatches:
            - { op: replace, path: /spec/template/spec/flavor, valueFrom: { variable: flavor } }
            - { op: remove, path: /spec/template/spec/sshKeyName }
            - op: add
              path: /spec/template/spec/rootVolume
              valueFrom:
                template: |
                  sizeGiB: {{ .disk.size }}
                  type: {{ .disk.type | lower }}
    - name: allowed
      enabledIf: "{{ gt (len .allowed) 0 }}"
      definitions:
        - selector: { ${INFRASTRUCTURE}, matchResources: { infrastructureCluster: true } }
          jsonPatches:
            - { op: add, path: /spec/template/spec/apiServerLoadBalancer/allowedCIDRs, valueFrom: { variable: allowed } }
    - name: commands
      enabledIf: "{{ if .debug }}yes{{ end }}"
      definitions:
        - selector: { ${BOOTSTRAP}, matchResources: { machineDeploymentClass: { names: [plain-*] } } }
          jsonPatches:
            - { op: add, path: /spec/template/spec/preKubeadmCommands/0, valueFrom: { variable: "builtin.cluster.network.pods[0]" } }
            - op: add
              path: /spec/template/spec/preKubeadmCommands/-
              valueFrom:
                template: "{{ with .builtin }}{{ .cluster.name }} {{ .machineDeployment.topologyName }} {{ .machineDeployment.version }}{{ end }}"
        - selector: { ${CONTROL_PLANE}, matchResources: { controlPlane: true } }
          jsonPatches:
            - { op: add, path: /spec/template/spec/replicas, value: 7 }
---
${template(INFRASTRUCTURE, "{ identityRef: { name: login, cloudName: one }, managedSubnets: [{ cidr: 10.8.0.0/24 }], managedSecurityGroups: {}, apiServerLoadBalancer: { enabled: true } }")}
---
${template(CONTROL_PLANE, "{ kubeadmConfigSpec: {} }")}
---
${template(MACHINE, "{ flavor: none, sshKeyName: old, image: { imageRef: { name: node } } }")}
---
${template(BOOTSTRAP, "{ preKubeadmCommands: [own] }")}
---
{ apiVersion: openstack.k-orc.cloud/v1alpha1, kind: Image, metadata: { name: node }, spec: { resource: { name: "ubuntu-\${OS:=24.04}" } } }
`;

/** Each edit is a pair of texts, and goes to the file that has the first. */
function readEdited(edits = [], vars = {}) {
  const edited = (text) => edits.reduce((result, [from, to]) => result.replace(from, () => to), text);
  const folder = folderWith({ "cluster.yaml": edited(CLUSTER), "class.yaml": edited(CLASS) });
  return readCluster([join(folder, "cluster.yaml"), join(folder, "class.yaml")], { env: {}, vars });
}

const lineOf = ({ file, line }) => readFileSync(file, "utf8").split("\n")[line - 1];

test("a Cluster and its class give each pool its variables, overrides and settings", async () => {
  const { cluster, problems } = await readEdited();

  expect(cluster.metadata).toEqual({ name: "shop", namespace: "team" });
  expect(cluster.spec).toMatchObject({
    kubernetes: { version: "v1.35.2", podCIDRs: ["10.200.0.0/16"] },
    machineDefaults: { image: "ubuntu-24.04" },
    controlPlane: { replicas: 3, flavor: "medium", rootVolume: { size: 80, type: "ssd" } },
    workers: [
      {
        name: "web",
        replicas: 2,
        flavor: "medium",
        zones: ["az1"],
        rootVolume: { size: 40 },
        preKubeadmCommands: ["own"],
      },
      {
        name: "batch",
        flavor: "large",
        zones: ["az2"],
        maxSurge: 3,
        labels: { "node-role.kubernetes.io/kind": "batch" },
      },
    ],
    health: { drainTimeout: "30m", maxUnhealthy: 2 },
  });
  expect([cluster.spec.machineDefaults.keypair, cluster.spec.endpoint.allowedCIDRs]).toEqual([undefined, undefined]);
  expect(problems.map(({ code }) => code).sort()).toEqual(["cni-missing", "credentials-assumed"]);
});

test("a patch is applied only where it is enabled, sees the builtins, and cannot change the replicas", async () => {
  const { spec } = (await readEdited([], { DEBUG: "true", ALLOWED: "[192.0.2.0/24]" })).cluster;

  expect(spec.endpoint.allowedCIDRs).toEqual(["192.0.2.0/24"]);
  expect(spec.workers[1].preKubeadmCommands).toEqual(["10.200.0.0/16", "own", "shop batch v1.35.2"]);
  expect(spec.controlPlane.replicas).toBe(3);
});

test("the topology can turn a class's health check off, and an ORC Image may import one", async () => {
  const off = "healthCheck: { enabled: false }";
  const { spec } = (
    await readEdited([
      ["name: web,", `name: web, ${off},`],
      ["failureDomain: az2", off],
      [/resource: \{.*?" \}/, "import: { filter: { tags: [stable] } }"],
    ])
  ).cluster;

  expect(spec.health.maxUnhealthy).not.toBe(2);
  expect(spec.machineDefaults.image).toEqual({ tags: ["stable"] });
});

test.each([
  ["name: flavor, value: medium", "name: flavour, value: medium", "class-variable-invalid", /no variable "flavour"/],
  ["value: large", "value: huge", "class-variable-invalid", /one of "medium", "large"/],
  ["size: 80", "size: 8", "class-variable-invalid", /disk.size must be at least 20/],
  ["size: 80", "size: big", "class-variable-invalid", /type integer/],
  ["size: 80", "sise: 80", "class-variable-invalid", /no field "sise"/],
  ["size: 80", "type: SSD", "class-variable-invalid", /must match/],
  ["${ALLOWED:=[]}", "[192.0.2.1]", "class-variable-invalid", /allowed\[0\] must have the format cidr/],
  ["name: debug\n", "name: allowed \n", "class-variable-invalid", /given twice/],
  [
    "name: standard, namespace: classes }\n    v",
    "name: standart }\n    v",
    "object-not-found",
    /no ClusterClass "standart"/,
  ],
  ["class: plain-worker, name: web", "class: plain, name: web", "object-not-found", /no worker class "plain"/],
  ["replicas: 2 }", "replica: 2 }", "field-unknown", /machineDeployments\[0\].replica /],
  ["imageRef: { name: node }", "imageRef: { name: nod }", "field-unsupported", /ORC Image "nod"/],
  [
    "    machineDeployments:\n        - {",
    "    machinePools: [{ name: a }]\n      machineDeployments:\n        - {",
    "field-unsupported",
    /machinePools/,
  ],
  ["| lower }}", "| camelcase }}", "patch-unsupported", /"machines", Davit does not know the function "camelcase"/],
  [
    "  - name: allowed\n      enabledIf",
    "  - external: { generateExtension: a }\n      name: far\n      enabledIf",
    "patch-unsupported",
    /"far" is external/,
  ],
  ["{{ .disk.size }}", "{{ eq .disk.size 1 }}", "patch-failed", /float64/],
  ["spec/sshKeyName", "spec/sshKey", "patch-failed", /cannot remove .*sshKey,/],
  ["variable: flavor", "variable: flavor.name", "patch-failed", /flavor.name, which is not set/],
  [`selector: { ${CONTROL_PLANE}`, "selector: { apiVersion: v1, kind: Pod", "patch-failed", /matches none/],
  [
    "op: remove, path: /spec/template/spec/sshKeyName",
    "op: add, path: /spec/template/spec/trunk, value: true",
    "field-unsupported",
    /trunk/,
  ],
  ["version: v1.35.2", "version: latest", expect.any(String), /version/],
])("%j written as %j is refused at that line", async (from, to, code, why) => {
  const [problem] = await errorsOf(readEdited([[from, to]]));

  expect(problem).toMatchObject({ code, message: expect.stringMatching(why) });
  expect(lineOf(problem)).toContain(to.split("\n")[0]);
});

test("a variable that is needed is asked for, and what is not checked or not set is told", async () => {
  expect(await errorsOf(readEdited([["      - { name: flavor, value: medium }\n", ""]]))).toMatchObject([
    { message: "The class needs the variable flavor." },
  ]);
  const { problems } = await readEdited([
    ["type: boolean", "type: boolean, x-kubernetes-validations: [{ rule: self }]"],
    [".disk.type | lower", ".disk.kind"],
  ]);
  expect(problems.filter(({ severity }) => severity === "warning").map(({ message }) => message)).toEqual([
    expect.stringContaining("debug is not checked against its x-kubernetes-validations"),
    expect.stringContaining('writes "<no value>"'),
  ]);
});

test("a patch's shell text is left alone where nothing else has a variable", async () => {
  const { spec } = (
    await readEdited([
      ["${ALLOWED:=[]}", "[]"],
      ["${DEBUG:=false}", "true"],
      ["-${OS:=24.04}", ""],
      ["{{ with .builtin }}", "${HOME} {{ with .builtin }}"],
    ])
  ).cluster;

  expect(spec.workers[0].preKubeadmCommands.at(-1)).toBe("${HOME} shop web v1.35.2");
});

test("without its class, a Cluster that a controller has expanded is read from its objects", async () => {
  const { cluster, problems } = await read(
    manifestsWith({ cluster: { topology: { class: "a", version: "v1.35.2" } } }),
  );

  expect(cluster).toEqual((await read(manifestsWith())).cluster);
  expect(problems).toContainEqual(expect.objectContaining({ message: expect.stringContaining("spec.topology") }));
});
