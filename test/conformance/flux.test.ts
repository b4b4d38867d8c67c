// Exports, as the real kube-apiserver, kustomize, flux and sops see them.
import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { generateIdentity, identityToRecipient } from "age-encryption";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { textAt } from "../../src/interop/data.ts";
import { exportClusterAPI } from "../../src/interop/export-clusterapi.ts";
import type { FluxOptions } from "../../src/interop/flux/job.ts";
import { writeFlux } from "../../src/interop/flux/write.ts";
import { parseManifests } from "../../src/interop/inputs.ts";
import { toYAML } from "../../src/interop/manifest.ts";
import { expand } from "../../src/interop/variables/expand.ts";
import { fill } from "../../src/interop/variables/fill.ts";
import type { Cluster } from "../../src/spec/cluster.ts";
import { exportableCluster, meaningOf } from "../support/arbitrary-cluster.ts";
import { CLOUD, clusterWith, dataFolder, documentsIn, folderWith, PASSWORD, read } from "../support/interop.ts";
import { type KubeAPIServer, startKubeAPIServer } from "../support/kube-apiserver.ts";
import { program } from "../support/programs.ts";

const runs = Number(process.env.DAVIT_TEST_RUNS ?? 40);
const identity = await generateIdentity();
const sealed = { credentials: CLOUD, recipients: [await identityToRecipient(identity)] };

function run(name: Parameters<typeof program>[0], args: string[], input?: string, env: object = {}) {
  return execFileSync(program(name), args, {
    input,
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 1 << 26,
    env: { ...env },
  });
}

const plainClusters = [
  clusterWith(),
  clusterWith(
    { endpoint: { type: "vip" }, controlPlane: { replicas: 3 }, addons: { cni: "cilium", cinderCSI: true } },
    { namespace: "team-a" },
  ),
  clusterWith({
    endpoint: { type: "node" },
    network: { externalNetwork: false },
    workers: [],
    addons: { cni: "flannel" },
  }),
];
const clusters = [...plainClusters, ...fc.sample(exportableCluster, { numRuns: runs / 2, seed: 1 })];

/** Writes a repository and builds each of its Kustomizations as Flux would, with the decrypted Secret's variables. */
async function build(cluster: Cluster, options: FluxOptions) {
  const root = folderWith();
  const { written } = await writeFlux(root, cluster, { ...sealed, ...options });
  const sealedFile = join(root, `secrets/${cluster.metadata.name}/credentials.sops.yaml`);
  const [secret] = documentsIn(run("sops", ["--decrypt", sealedFile], "", { SOPS_AGE_KEY: identity }));
  const folders = written.filter((path) => path.endsWith("/kustomization.yaml")).map(dirname);
  const built = new Map(folders.map((folder) => [`./${folder}`, run("kustomize", ["build", join(root, folder)])]));
  const management = [...built]
    .filter(([path]) => path.startsWith("./management/"))
    .flatMap(([, text]) => documentsIn(text));

  const parts = management
    .filter(({ kind, spec }) => kind === "Kustomization" && !spec.decryption)
    .map((kustomization) => {
      const { path, postBuild } = kustomization.spec;
      expect(built.has(path)).toBe(true);
      const substitute = { ...(postBuild?.substituteFrom && secret.stringData), ...postBuild?.substitute };
      // Without a cluster, the command reads no substituteFrom.
      const inline = { ...kustomization, spec: { ...kustomization.spec, postBuild: postBuild && { substitute } } };
      const file = join(folderWith({ "k.yaml": toYAML([inline]) }), "k.yaml");
      const { name, namespace } = kustomization.metadata;
      const flags = [
        "-n",
        namespace,
        "--path",
        join(root, path),
        "--kustomization-file",
        file,
        "--dry-run",
        "--strict-substitute",
      ];
      const objects = documentsIn(run("flux", ["build", "kustomization", name, ...flags]));
      const variables = { given: new Map<string, string>(Object.entries(substitute)), env: {} };
      const ours = parseManifests(built.get(path) ?? "", path).map(
        (each) => (postBuild ? fill(each, variables, "template") : each).data,
      );
      return { name, objects, ours };
    });
  return { secret, management, parts };
}

const byName = (objects: unknown[]) =>
  Object.fromEntries(objects.map((each) => [`${textAt(each, "kind")} ${textAt(each, "metadata", "name")}`, each]));

/** Davit leaves a value's type to the schema, and takes null for an empty string. */
const asText = (value: unknown) =>
  JSON.parse(
    JSON.stringify(value, (_, item) => (item !== null && typeof item === "object" ? item : String(item ?? ""))),
  );

describe.each([
  ["v1beta1", "capo-v0.14.7"],
  ["v1beta2", "capo-main"],
] as const)("with %s and the CRDs of %s", (apiVersion, release) => {
  let server: KubeAPIServer;
  const kubectl = (args: string[], input?: string) =>
    run(
      "kubectl",
      ["--kubeconfig", server.kubeconfigFile, "--cache-dir", dirname(server.kubeconfigFile), ...args],
      input,
    );
  const accepted = (objects: unknown[]) =>
    kubectl(
      ["apply", "--server-side", "--dry-run=server", "--validate=strict", "-o", "name", "-f", "-"],
      toYAML(objects),
    )
      .trim()
      .split("\n").length;

  beforeAll(async () => {
    server = await startKubeAPIServer();
    const files = ["capi", "flux", release].flatMap((each) => {
      const folder = join(dataFolder(), "crds", each);
      return readdirSync(folder).map((file) => join(folder, file));
    });
    kubectl(["create", "-f", "-"], files.map((file) => readFileSync(file, "utf8")).join("\n---\n"));
    kubectl(["wait", "--for=condition=Established", "--timeout=5m", "crd", "--all"]);
    for (const name of ["team-a", "flux-system", "managed-resources"]) kubectl(["create", "namespace", name]);
  });
  afterAll(() => server?.stop());

  test("the API server refuses a field that the CRDs lack", () => {
    const [cluster] = documentsIn(exportClusterAPI(clusterWith(), { apiVersion }).text);
    expect(() => accepted([{ ...cluster, spec: { ...cluster.spec, colour: "red" } }])).toThrow(/colour/);
  });

  test("the API server accepts every Cluster API export", () => {
    const objects = clusters.flatMap((cluster) =>
      documentsIn(exportClusterAPI(cluster, { apiVersion, credentials: CLOUD }).text),
    );
    expect(accepted(objects)).toBe(objects.length);
  });

  test("every folder of a Flux export builds, flux fills it as Davit does, and the API server accepts the result", async () => {
    for (const [index, cluster] of clusters.slice(0, plainClusters.length + runs / 20).entries()) {
      const layout = (index + Number(apiVersion === "v1beta2")) % 2 ? "osm" : "davit";
      const { secret, management, parts } = await build(cluster, { apiVersion, layout });
      for (const { objects, ours } of parts) expect(asText(byName(objects))).toMatchObject(asText(byName(ours)));

      const all = [secret, ...management, ...parts.flatMap(({ objects }) => objects)];
      expect(accepted(all)).toBe(all.length);
      const back = await read(parts.find(({ name }) => name === cluster.metadata.name)?.objects.map(exempt) ?? []);
      expect(meaningOf(back.cluster).pools).toEqual(meaningOf(cluster).pools);
    }
  });
});

/** What flux has filled is not to be filled again. */
function exempt(object: { metadata: { labels?: object } }) {
  return {
    ...object,
    metadata: { ...object.metadata, labels: { "kustomize.toolkit.fluxcd.io/substitute": "disabled" } },
  };
}

test.each(["davit", "osm"] as const)(
  "a password reaches clouds.yaml and cloud.conf unharmed in the %s layout",
  async (layout) => {
    const { parts } = await build(clusterWith(), { layout });
    const secrets = parts.flatMap(({ objects }) => objects).filter(({ kind }) => kind === "Secret");
    const content = (key: string) =>
      secrets
        .map(({ data, stringData }) => stringData?.[key] ?? Buffer.from(data[key] ?? "", "base64").toString())
        .join("");
    expect(documentsIn(content("clouds.yaml"))[0].clouds.one.auth.password).toBe(PASSWORD);
    expect(JSON.parse(/^password ?= ?(.*)$/m.exec(content("cloud.conf"))?.[1] ?? "")).toBe(PASSWORD);
  },
);

test("a repository for the operator builds, and its Secret decrypts to a clouds.yaml", async () => {
  const { secret, parts } = await build(clusterWith(), { target: "operator" });
  expect(documentsIn(secret.stringData["clouds.yaml"])[0].clouds.one.auth.password).toBe(PASSWORD);
  expect(parts.flatMap(({ objects }) => objects)).toMatchObject([
    { kind: "DavitCluster", spec: { credentialsRef: { name: secret.metadata.name } } },
  ]);
});

describe("flux envsubst", () => {
  const env: Record<string, string> = { a: "foo.bar/baz.foo", b: "Ea B", n: "2", empty: "" };
  const ours = (text: string) => expand(text, (name) => env[name]);

  test("gives what Davit gives, for every form", () => {
    const name = fc.constantFrom("a", "b", "empty", "unset");
    const word = fc.string({ unit: fc.constantFrom("foo", "o", ".", "a", " ", "$x", "-"), minLength: 1, maxLength: 2 });
    const glob = fc.string({
      unit: fc.constantFrom("foo", "o", ".", "*", "?", "/", "[a-f]", "[^f]"),
      minLength: 1,
      maxLength: 3,
    });
    const joined = (...parts: fc.Arbitrary<unknown>[]) => fc.tuple(...parts).map((each) => each.join(""));
    const of = fc.constantFrom;
    const operation = fc.oneof(
      of("", "^", "^^", ",", ",,", ":${n}", "/.\\/x/y", "//\\//$$"),
      joined(of(":=", ":-", "=", ":?", ":+"), fc.oneof(word, of("", "${b}", "x${unset:=y}z", "$$"))),
      joined(of(":0", ":2", ":4", ":40"), of("", ":0", ":3", ":40")),
      joined(of("#", "##", "%", "%%"), glob),
      joined(of("/", "//", "/#", "/%"), word, of("/"), fc.oneof(word, of("", "${n}"))),
    );
    const line = joined(
      of("", "$", "$$", "$$$$", "x", "\\"),
      fc.oneof(joined(of("${"), name, operation, of("}")), joined(of("${#"), name, of("}"))),
      of("", "$", "$a", "}"),
    );
    const lines = fc.sample(line, { numRuns: 100 * runs, seed: 1 });
    const theirs = run("flux", ["envsubst"], `${lines.join("\n")}\n`, env).split("\n");
    expect(lines.map((text, index) => [text, ours(text), theirs[index]]).filter(([, a, b]) => a !== b)).toEqual([]);
  });

  test.each(["${a-b}", "${}", "${a", "${a/b}", "${a[0]}", "${ a}"])("refuses %s, as Davit does", (text) => {
    expect(spawnSync(program("flux"), ["envsubst"], { input: text, env }).status).toBe(1);
    expect(() => ours(text)).toThrow();
  });
});

test.each(["clusterapi", "operator"] as const)(
  "flux puts the file's secrets back from what sops decrypts, and stops without them, for %s",
  async (target) => {
    const token = 'a: "b" #c ${d} $$ \\ \n';
    const cluster = clusterWith({ addons: { cni: "cilium", cilium: { values: { token } } } });
    const root = folderWith();
    const { written } = await writeFlux(root, cluster, { ...sealed, target });
    const textOf = (path: string) => readFileSync(join(root, path), "utf8");
    const secret = written.find((path) => path.endsWith(".sops.yaml") && textOf(path).includes("DAVIT_SECRET")) ?? "";
    const [{ stringData }] = documentsIn(
      run("sops", ["--decrypt", join(root, secret)], "", { SOPS_AGE_KEY: identity }),
    );
    const user = documentsIn(textOf("management/clusters/dev/kustomizations.yaml")).find(
      ({ metadata }) => metadata.name === (target === "operator" ? "dev" : "dev-cni-release"),
    );
    const built = (values: object) => {
      const postBuild = { substitute: { other: "a", ...user.spec.postBuild.substitute, ...values } };
      const file = join(folderWith({ "k.yaml": toYAML([{ ...user, spec: { ...user.spec, postBuild } }]) }), "k.yaml");
      const flags = ["--path", join(root, user.spec.path), "--kustomization-file", file, "--dry-run"];
      return documentsIn(
        run("flux", ["build", "kustomization", user.metadata.name, "-n", user.metadata.namespace, ...flags]),
      );
    };
    expect(JSON.stringify(built(stringData))).toContain(`"token":${JSON.stringify(token)}`);
    expect(() => built({})).toThrow(/DAVIT_SECRET_ADDONS_CILIUM_VALUES_TOKEN/);
  },
);
