import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { errorsOf, folderWith, manifestsWith, read } from "../../test/support/interop.ts";
import { toYAML } from "./manifest.ts";
import { readCluster } from "./read.ts";

const davit = (more = "", name = "dev") => `apiVersion: davit.dev/v1alpha1
kind: DavitCluster
metadata: { name: ${name} }
spec:
  kubernetes: { version: v1.35.2 }
  machineDefaults: { image: ubuntu, flavor: small }
${more}`;
const template = toYAML(manifestsWith({ deployment: { replicas: "${count}" } })).replaceAll("shop", "${name}");
const kustomization = (name: string, postBuild: object, more: object = {}) =>
  toYAML([
    {
      apiVersion: "kustomize.toolkit.fluxcd.io/v1",
      kind: "Kustomization",
      metadata: { name },
      spec: { path: "./base", postBuild, ...more },
    },
  ]);
const commands = (...preKubeadmCommands: string[]) => ({ bootstrap: { template: { spec: { preKubeadmCommands } } } });

describe("a Davit file", () => {
  test("takes variables anywhere, also in brackets and braces", async () => {
    const text = davit(
      "  workers: [{ name: a, replicas: ${N:=2}, kubelet: { config: { maxPods: ${PODS}, a: '${N:=3}' } } }]",
      "${NAME}",
    );
    const { cluster } = await read(text, { vars: { NAME: "007" }, env: { PODS: "50" } });
    expect(cluster.metadata.name).toBe("007");
    expect(cluster.spec.workers[0]).toMatchObject({ replicas: 2, kubelet: { config: { maxPods: 50, a: "3" } } });
  });

  test("leaves the shell's variables in commands and files, and fills only those given by name", async () => {
    const script = "${HOME} $$ ${#a[@]} ${UNSET-x} $${HOME} ${SITE} $${SITE}";
    const text = davit(
      `  controlPlane:\n    preKubeadmCommands: ['${script}']\n    files: [{ path: /a, content: '${script}' }]`,
    );
    const { controlPlane } = (await read(text, { vars: { SITE: "north" }, env: { HOME: "/home/ops" } })).cluster.spec;
    const expected = "${HOME} $$ ${#a[@]} ${UNSET-x} $${HOME} north ${SITE}";
    expect([controlPlane.preKubeadmCommands?.[0], controlPlane.files?.[0]?.content]).toEqual([expected, expected]);
  });

  test("with a mistake at its head is explained as a cluster file", async () => {
    const [problem] = await errorsOf(
      read(davit().replace("davit.dev/v1alpha1", "v1").replace("DavitCluster", "davitcluster")),
    );
    expect(problem).toMatchObject({ line: 1, path: ["apiVersion"] });
  });
});

describe("variables", () => {
  test("that are missing are all listed, each once with its first line", async () => {
    const problems = await errorsOf(read(template));
    expect(problems.map(({ message, line }) => [message, line])).toEqual([
      ["The variable name has no value.", 4],
      ["The variable count has no value.", template.split("\n").findIndex((line) => line.includes("${count}")) + 1],
    ]);
  });

  test.each(["a\nprotect: true", "{ id: x }", "[a, b]", "a # b", "*alias", "a\n---\nkind: Cluster", "${other}"])(
    "cannot change the structure with %j",
    async (value) => {
      const manifests = manifestsWith({ masters: { template: { spec: { sshKeyName: "${key}" } } } });
      expect((await read(manifests, { vars: { key: value } })).cluster.spec.controlPlane.keypair).toBe(value);
    },
  );

  test("lose the quotes that they bring, as under Flux", async () => {
    const spec = { sshKeyName: "${q}${n}${q}", flavor: "small", serverGroup: { id: '${group:=""}' } };
    const { cluster } = await read(manifestsWith({ masters: { template: { spec } } }), { vars: { q: '"', n: "3" } });
    expect(cluster.spec).toMatchObject({ controlPlane: { keypair: "3" }, machineDefaults: { serverGroup: false } });
  });

  test("come from --var, then files, then a Kustomization, then the environment", async () => {
    const folder = folderWith({
      "base/cluster.yaml": toYAML(
        manifestsWith({ infrastructure: { tags: ["${a}", "${b}", "${c}", "${d}", "${e}", "${f}"] } }),
      ),
      "flux.yaml": kustomization("shop", {
        substitute: { a: "flux", b: "flux", c: "inline", f: "" },
        substituteFrom: [{ kind: "ConfigMap", name: "more" }],
      }),
      "more.yaml": 'kind: ConfigMap\nmetadata: { name: more }\ndata: { c: map, d: "m\\nap" }',
      "vars.env": "a=file1\nb=file2",
    });
    const env = { a: "x", b: "x", c: "x", d: "x", e: "env1", f: "env2" };
    const { cluster } = await readCluster([folder], { vars: { a: "flag" }, varFiles: [join(folder, "vars.env")], env });
    expect(cluster.spec.tags).toEqual(["flag", "file2", "inline", "map", "env1", "env2"]);
  });

  test("from the environment get a warning when they land in a template's script", async () => {
    const manifests = manifestsWith({ ...commands("cd ${HOME} $${PWD}"), deployment: { replicas: "${n:=1}" } });
    const { cluster, problems } = await read(manifests, { env: { HOME: "/home/ops" } });
    expect(cluster.spec.workers[0]?.preKubeadmCommands).toEqual(["cd /home/ops ${PWD}"]);
    expect(problems.map(({ code }) => code)).toContain("environment-in-script");
  });

  test("are not looked for in the scripts of rendered manifests", async () => {
    const { cluster } = await read(manifestsWith(commands("cd ${HOME}; kill $$")), { env: { HOME: "/home/ops" } });
    expect(cluster.spec.workers[0]?.preKubeadmCommands).toEqual(["cd ${HOME}; kill $$"]);
  });
});

describe("a repository", () => {
  const files = {
    "base/cluster.yaml": template,
    "clusters/a.yaml": kustomization("a", { substitute: { name: "north", count: "2" } }),
    "clusters/b.yaml": kustomization(
      "b",
      { substitute: { name: "south", count: "3" } },
      { patches: [{ patch: "[]" }] },
    ),
    "charts/template.yaml": "a: {{ .Values.a }}: {{",
  };

  test("with several clusters names them, and takes a choice", async () => {
    const folder = folderWith(files);
    expect((await errorsOf(readCluster([folder], { env: {} })))[0]?.message).toContain("north, south");
    const { cluster } = await readCluster([folder], { env: {}, name: "north" });
    expect(cluster.spec.workers[0]).toMatchObject({ name: "web", replicas: 2 });
    expect(await errorsOf(readCluster([folder], { env: {}, name: "south" }))).toMatchObject([
      { code: "kustomize-not-run" },
    ]);
  });

  test("is entered through one Kustomization, and problems lead to the manifest's line", async () => {
    const folder = folderWith(files);
    const { cluster, locate } = await readCluster([join(folder, "clusters/a.yaml")], { env: {} });
    const lineOf = (text: string) => template.split("\n").findIndex((line) => line.includes(text)) + 1;
    expect(cluster.metadata.name).toBe("north");
    expect(locate(["spec", "workers", 0, "replicas"])).toEqual({
      file: join(folder, "base/cluster.yaml"),
      line: lineOf("${count}"),
    });
    expect(locate(["spec", "machineDefaults", "flavor"]).line).toBe(lineOf("flavor:"));
    expect(locate(["spec", "network", "cidrs", 0]).line).toBe(lineOf("cidr:"));
  });
});

test("the List that kubectl prints is read like its items", async () => {
  const items = manifestsWith().map((each) => ({ ...each, status: { ready: true } }));
  const { cluster } = await read(JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  expect(cluster).toEqual((await read(manifestsWith())).cluster);
});

describe("Secrets among the manifests", () => {
  const secret = (name: string, content: object) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name },
    ...content,
  });

  test("give the credentials, dollars and all", async () => {
    const identity = secret("login", { stringData: { "clouds.yaml": "password: a$$b" }, data: { cacert: "UEVN" } });
    const { credentials } = await read(`${template}---\n${toYAML([identity])}`, { vars: { name: "a", count: "1" } });
    expect({ ...credentials, cloudsYaml: credentials?.cloudsYaml.reveal() }).toEqual({
      cloudsYaml: "password: a$$b",
      cacert: "PEM",
      cloud: "one",
    });
  });

  test.each([
    ["absent", []],
    ["left blank", [secret("login", { data: { "clouds.yaml": "${YAML}", cacert: "${CA}" } })]],
    ["encrypted", [secret("login", { stringData: { "clouds.yaml": "ENC[]" }, sops: {} })]],
  ])("give way to the local clouds.yaml when the identity is %s", async (_, secrets) => {
    const { cluster, credentials, problems } = await read([...manifestsWith(), ...secrets]);
    expect([cluster.spec.cloud, credentials]).toEqual(["one", undefined]);
    expect(problems.map(({ code }) => code)).toContain("credentials-assumed");
  });

  test("serve files without their content entering the cluster", async () => {
    const files = [{ path: "/key", contentFrom: { secret: { name: "keys", key: "a" } } }];
    const source = await read([
      ...manifestsWith({ bootstrap: { template: { spec: { files } } } }),
      secret("keys", { stringData: { a: "hunter2" } }),
    ]);
    expect(JSON.stringify(source)).not.toContain("hunter2");
    expect(await source.readSecret("keys", "a")).toBe("hunter2");
    await expect(source.readSecret("keys", "b")).rejects.toThrow(/No Secret/);
  });
});

test.for(["Machinedeployment", "MachineDeploymnet"])(
  "a pool of the kind %s is not dropped in silence",
  async (kind) => {
    const text = toYAML(manifestsWith()).replace("kind: MachineDeployment", `kind: ${kind}`);
    expect(await errorsOf(read(text))).toMatchObject([
      { code: "kind-unsupported", hint: 'Did you mean "MachineDeployment"?' },
    ]);
  },
);

test("a default that is used though the name is set in another case is warned of", async () => {
  const text = davit("  workers: [{ name: a, replicas: ${COUNT:=2} }]");
  const { problems } = await read(text, { vars: { count: "5" } });
  expect(problems).toContainEqual(expect.objectContaining({ code: "variable-name-mismatch", line: 7 }));
});
