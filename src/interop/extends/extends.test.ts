import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { newUser } from "../../../test/support/cli.ts";
import { failureOf, summary } from "../../../test/support/cluster-file.ts";
import { harness } from "../../../test/support/harness.ts";
import { scratchFolder } from "../../../test/support/store-samples.ts";
import { fieldName } from "../../base/problems.ts";
import { apply } from "../../lifecycle/apply.ts";
import { plan } from "../../lifecycle/plan.ts";
import { clusterSchema } from "../../spec/cluster.ts";
import { parseCluster } from "../../spec/load.ts";
import { isPathField } from "../../spec/local-paths.ts";
import { descriptionAt, fieldsOf } from "../../spec/shape.ts";
import { readCluster } from "../read.ts";

const BASE = `apiVersion: davit.dev/v1alpha1
kind: DavitCluster
spec:
  kubernetes: { version: v1.36.4 }
  tags: [a, b]
  protect: true
  endpoint: { allowedCIDRs: [192.0.2.0/24] }
  machineDefaults:
    image: ubuntu-24.04
    flavor: m1.medium
    labels: { team: x, tier: 1.10 }
  workers:
    - { name: general, replicas: 2, flavor: m1.large }
    - { name: batch }
`;
const over = (spec = "{}", base = "base.yaml", name = "prod") =>
  `extends: ${base}\nmetadata: { name: ${name} }\nspec: ${spec}\n`;

function folderOf(files, folder = scratchFolder()) {
  for (const [name, text] of Object.entries({ "base.yaml": BASE, ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}
const read = (files, options = {}, path = "prod.yaml") => {
  const folder = folderOf(files);
  const varFiles = options.varFiles?.map((file) => join(folder, file));
  return readCluster([join(folder, path)], { env: {}, ...options, varFiles });
};
const specOf = async (...args) => (await read(...args)).cluster.spec;
const brief = ({ problems }) => problems.map(({ code, file, line }) => `${code} ${file?.split("/").at(-1)}:${line}`);
const refusal = async (...args) => brief(await failureOf(read(...args)));

describe("merging", () => {
  test("mappings merge, pools merge by name, and other lists are replaced", async () => {
    const spec = await specOf({
      "prod.yaml": over(`{ tags: [c], machineDefaults: { labels: { env: prod } },
        workers: [{ name: gpu }, { name: general, replicas: 5 }] }`),
    });

    expect(spec.tags).toEqual(["c"]);
    expect(spec.machineDefaults.labels).toEqual({ team: "x", tier: "1.10", env: "prod" });
    expect(spec.workers).toMatchObject([
      { name: "general", replicas: 5, flavor: "m1.large" },
      { name: "batch" },
      { name: "gpu" },
    ]);
  });

  test("null removes, and a key with nothing after it does not", async () => {
    const spec = await specOf({
      "prod.yaml": over(`
  tags: null
  protect:
  endpoint:
    allowedCIDRs: ""
  machineDefaults: { labels: { team: ~ } }
  workers: [{ name: general, remove: true }]`),
    });

    expect(spec).toMatchObject({ tags: [], protect: true, endpoint: { allowedCIDRs: ["192.0.2.0/24"] } });
    expect(spec.machineDefaults.labels).toEqual({ tier: "1.10" });
    expect(spec.workers.map(({ name }) => name)).toEqual(["batch"]);
  });

  test("a label with nothing after it is empty, as in a file that stands alone", async () => {
    const spec = await specOf({ "prod.yaml": over("{ machineDefaults: { labels: { team: , new: } } }") });

    expect(spec.machineDefaults.labels).toEqual({ team: "", tier: "1.10", new: "" });
  });

  test("a file may consist of extends alone", async () => {
    expect((await specOf({ "prod.yaml": "extends: full.yaml", "full.yaml": over() })).protect).toBe(true);
  });

  test("a null stays in a chart's values, and one that removes nothing elsewhere is warned of", async () => {
    const source = await read({
      "prod.yaml": over(`
  addons: { cni: cilium, cilium: { values: { hubble: null } } }
  machineDefaults: { labels: { teem: null } }`),
    });

    expect(source.cluster.spec.addons.cilium.values).toEqual({ hubble: null });
    expect(brief(source)).toEqual(["extends-removes-nothing prod.yaml:5"]);
  });

  test.each([
    ["[]", "extends-invalid"],
    ["[{ name: genral, remove: true }]", "extends-invalid"],
    ["[{ name: general, remove: false }]", "extends-invalid"],
    ["[{ name: general, remove: true, replicas: 3 }]", "extends-invalid"],
    ["[{ name: general }, { name: general }]", "entry-duplicated"],
    ["[{ replicas: 3 }]", "field-missing"],
  ])("workers: %s is refused", async (workers, code) => {
    expect(await refusal({ "prod.yaml": over(`{ workers: ${workers} }`) })).toEqual([`${code} prod.yaml:3`]);
  });

  test("each mistake has the file and line where it is written", async () => {
    const problems = await refusal({
      "base.yaml": BASE.replace("{ name: batch }", "{ name: batch, replicas: many }"),
      "middle.yaml": "extends: base.yaml\nspec:\n  workers: [{ name: general, remove: true }]\n  regoin: one\n",
      "prod.yaml": over("\n  workers:\n    - name: batch\n      maxSurge: lots", "middle.yaml"),
    });

    expect(problems).toEqual([
      "field-unknown middle.yaml:4",
      "field-invalid prod.yaml:6",
      "field-invalid base.yaml:14",
    ]);
  });
});

describe("the chain", () => {
  test.each([
    [{ "prod.yaml": over("{}", "bsae.yaml") }, "file-not-found prod.yaml:1"],
    [{ "prod.yaml": over("{}", "prod.yaml") }, "extends-invalid prod.yaml:1"],
    [{ "prod.yaml": over(), "base.yaml": "\nextends: ./prod.yaml" }, "extends-invalid base.yaml:2"],
    [{ "prod.yaml": over("{}", "") }, "extends-invalid prod.yaml:1"],
    [{ "prod.yaml": over("{}", "${NOTHING:-}") }, "extends-invalid prod.yaml:1"],
    [{ "prod.yaml": over("{}", "${BASE}") }, "variable-missing prod.yaml:1"],
    [{ "prod.yaml": over("{}", "[base.yaml]") }, "extends-invalid prod.yaml:1"],
    [{ "prod.yaml": over("{}", "https://example.com/base.yaml") }, "extends-invalid prod.yaml:1"],
    [{ "prod.yaml": over(), "base.yaml": "" }, "extends-invalid prod.yaml:1"],
    [{ "prod.yaml": over(), "base.yaml": `${BASE}---\n${BASE}` }, "extends-invalid prod.yaml:1"],
    [{ "prod.yaml": over(), "base.yaml": "spec:\n\ta: b" }, "syntax-invalid base.yaml:2"],
  ])("%j is refused", async (files, problem) => {
    expect(await refusal(files)).toEqual([problem]);
  });

  test("may have ten bases, and no circle through a link", async () => {
    const links = Array.from({ length: 10 }, (_, n) => [`${n}.yaml`, `extends: ${n === 9 ? "base" : n + 1}.yaml`]);
    const files = Object.fromEntries(links);
    expect((await specOf({ ...files, "prod.yaml": over("{}", "1.yaml") })).protect).toBe(true);
    expect(await refusal({ ...files, "prod.yaml": over("{}", "0.yaml") })).toEqual(["extends-invalid 9.yaml:1"]);

    const folder = folderOf({ "prod.yaml": over("{}", "link/prod.yaml") });
    symlinkSync(folder, join(folder, "link"));
    await expect(readCluster([join(folder, "prod.yaml")])).rejects.toThrow("in a circle");
  });

  test("starts from the working folder for standard input", async () => {
    const stdin = over("{}", relative(".", join(folderOf({}), "base.yaml")));

    expect((await readCluster(["-"], { stdin })).cluster.spec.tags).toEqual(["a", "b"]);
  });

  test("is not followed from text, whatever its folder", () => {
    const parse = () => parseCluster(over(), { directory: folderOf({}) });

    expect(parse).toThrow(expect.objectContaining({ code: "extends-not-allowed" }));
  });
});

describe("a folder", () => {
  const nameIn = async (files, name = undefined) => (await read(files, { name }, ".")).cluster.metadata.name;

  test("with a base beside one cluster stands for that cluster", async () => {
    expect(await nameIn({ "prod.yaml": over(), "tsconfig.json": '{ "extends": "none" }' })).toBe("prod");
  });

  test("needs a name to choose between clusters, of which one may extend another or be broken", async () => {
    const files = { "staging.yaml": over("{}", "base.yaml", "staging"), "prod.yaml": over("{}", "staging.yaml") };

    await expect(nameIn(files)).rejects.toThrow("several clusters: prod, staging");
    expect(await nameIn(files, "staging")).toBe("staging");
    expect(await nameIn({ ...files, "dev.yaml": over("{}", "gone.yaml", "dev") }, "prod")).toBe("prod");
  });
});

const HOST_KEY = `ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI${"A".repeat(43)}`;

describe("paths", () => {
  test("start from the file that names them", async () => {
    const { addons, bastion, workers, controlPlane } = await specOf(
      {
        "common/base.yaml": `extends: ../base.yaml
spec:
  bastion: { host: jump.example.com, user: me, hostKey: "${HOST_KEY}", privateKeyFile: keys/jump }
  controlPlane: { files: [{ path: /a, contentFrom: { file: /etc/motd } }] }
  workers: [{ name: batch, files: [{ path: /a, contentFrom: { file: motd } }] }]
  addons:
    manifests:
      - policies
      - { path: ../envs/own }
      - { chart: ./charts/a, values: { file: as-it-is } }
      - { chart: b, repo: "https://example.com", version: "1" }
      - https://example.com/a.yaml`,
        "envs/prod.yaml": over(
          "{ workers: [{ name: general, files: [{ path: /a, contentFrom: { file: motd } }] }] }",
          "../common/base.yaml",
        ),
      },
      {},
      "envs/prod.yaml",
    );

    expect(bastion.privateKeyFile).toBe("../common/keys/jump");
    expect([controlPlane, ...workers].map(({ files }) => files[0].contentFrom.file)).toEqual([
      "/etc/motd",
      "motd",
      "../common/motd",
    ]);
    expect(addons.manifests).toMatchObject([
      "../common/policies",
      { path: "../envs/own" },
      { chart: "../common/charts/a", values: { file: "as-it-is" } },
      { chart: "b" },
      "https://example.com/a.yaml",
    ]);
  });

  test("are known in every field that takes one", () => {
    const takesOne = (path) =>
      /^file$|File$/.test(path.at(-1)) || /\blocal (file|folder)/i.test(descriptionAt(clusterSchema, path) ?? "");
    const fields = fieldsOf(clusterSchema).filter(takesOne);

    expect(fields.length).toBeGreaterThan(8);
    expect(fields.filter((path) => !isPathField(path)).map(fieldName)).toEqual([]);
  });
});

describe("variables", () => {
  const base = { "base.yaml": BASE.replace("replicas: 2", 'replicas: "${N}"') };
  const replicas = (value) => over(`{ workers: [{ name: general, replicas: ${value} }] }`);

  test("that are empty are refused in a guard of any file", async () => {
    const vars = { N: "" };

    expect(await refusal({ ...base, "prod.yaml": over() }, { vars })).toEqual(["variable-empty base.yaml:13"]);
    expect(await refusal({ "prod.yaml": replicas('"${N}"') }, { vars })).toEqual(["variable-empty prod.yaml:3"]);
    const middle = { "middle.yaml": replicas('"${N}"'), "prod.yaml": over("{}", "middle.yaml") };
    expect(await refusal(middle, { vars })).toEqual(["variable-empty middle.yaml:3"]);
  });

  test("of a base are needed only where its field is used", async () => {
    expect(await refusal({ ...base, "prod.yaml": over() })).toEqual(["variable-missing base.yaml:13"]);
    expect((await specOf({ ...base, "prod.yaml": replicas(7) })).workers[0].replicas).toBe(7);
  });

  const USES = over(`
  tags: \${TAGS:-[x, y]}
  endpoint:
    allowedCIDRs: \${RANGES}
  machineDefaults:
    labels: \${LABELS:-}
    keypair: \${KEY:-}
    preKubeadmCommands: \${COMMANDS:-}`);

  test("may be lists and mappings, where text stays text", async () => {
    const spec = await specOf(
      { "prod.yaml": USES, "vars.yaml": "LABELS: { build: 2.10, note: null }\nRANGES: [10.9.0.0/16]" },
      { varFiles: ["vars.yaml"], vars: { RANGES: '["10.1.0.0/16"]', KEY: "[a]" }, env: { COMMANDS: '["echo ${A}"]' } },
    );

    expect(spec).toMatchObject({ tags: ["x", "y"], endpoint: { allowedCIDRs: ["10.1.0.0/16"] } });
    expect(spec.machineDefaults).toMatchObject({ keypair: "[a]", preKubeadmCommands: ["echo ${A}"] });
    expect(spec.machineDefaults.labels).toEqual({ team: "x", tier: "1.10", build: "2.10" });
  });

  test.each([
    ["", "variable-empty"],
    ['[""]', "variable-empty"],
    ["null", "field-invalid"],
    ["10.1.0.0/16,10.2.0.0/16", "field-invalid"],
    ["[10.1.0.0/16", "variable-invalid"],
  ])("a list of allowed ranges cannot be %j", async (RANGES, code) => {
    expect(await refusal({ "prod.yaml": USES }, { vars: { RANGES } })).toEqual([`${code} prod.yaml:6`]);
  });

  test("that are lists cannot be part of a text", async () => {
    const files = { "prod.yaml": over('{ region: "x-${A}" }') };

    expect(await refusal(files, { vars: { A: ["a"] } })).toEqual(["variable-invalid prod.yaml:3"]);
  });
});

test("validate prints one file that reads the same, with no secret of a base or a variable", async () => {
  const user = newUser();
  const base = `${BASE}  addons: { cni: cilium, cilium: { values: { db: { password: hunter2 } } } }\n`;
  const prod = over('{ addons: { cilium: { values: "${VALUES}" } } }');
  const file = join(folderOf({ "base.yaml": base, "prod.yaml": prod }, user.home), "prod.yaml");
  const vars = { VALUES: "{ token: hunter3 }" };

  const printed = await user.davit(["validate", file, "--print"], { env: vars });
  const json = await user.davit(["validate", file, "--json"], { env: vars });

  expect([printed.code, json.code]).toEqual([0, 0]);
  expect(JSON.stringify([printed, json])).not.toContain("hunter");
  const env = {
    DAVIT_SECRET_ADDONS_CILIUM_VALUES_DB_PASSWORD: "hunter2",
    DAVIT_SECRET_ADDONS_CILIUM_VALUES_TOKEN: "hunter3",
  };
  const again = await readCluster(["-"], { stdin: printed.stdout, env });
  expect(again.cluster).toEqual((await readCluster([file], { vars })).cluster);
});

test("splitting a cluster's file into a base and an overlay changes nothing", async () => {
  const { options, folder } = await harness();
  const defaults = (kubelet) => `machineDefaults: { image: ubuntu-24.04, flavor: m1.medium, kubelet: ${kubelet},
    files: [{ path: /etc/motd, contentFrom: { file: FILE } }] }`;
  const head = "apiVersion: davit.dev/v1alpha1\nkind: DavitCluster\nspec:\n  kubernetes: { version: v1.36.4 }\n";
  const both = defaults('{ extraArgs: { v: "2", max-pods: "50" }, config: { podPidsLimit: 9, maxOpenFiles: 9 } }');
  const half = defaults('{ extraArgs: { max-pods: "50" }, config: { maxOpenFiles: 9, registryBurst: 1 } }');
  const rest = '{ extraArgs: { v: "2" }, config: { podPidsLimit: 9, registryBurst: null } }';
  const files = {
    "common/motd": "Hello",
    "flat.yaml": `${head}  ${both.replace("FILE", "common/motd")}\n  workers: [{ name: a }, { name: b }]\nmetadata: { name: prod }`,
    "common/base.yaml": `${head}  ${half.replace("FILE", "motd")}\n  workers: [{ name: b }]`,
    "envs/prod.yaml": over(`{ machineDefaults: { kubelet: ${rest} }, workers: [{ name: a }] }`, "../common/base.yaml"),
  };
  folderOf(files, folder);
  await apply(await readCluster([join(folder, "flat.yaml")]), options);

  expect(summary(await plan(await readCluster([join(folder, "envs/prod.yaml")]), options))).toEqual([]);
});
