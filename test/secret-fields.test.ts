// A canary in each field that the schema marks as secret, and every command of the program.

import "./support/provider-program.ts";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateIdentity, identityToRecipient } from "age-encryption";
import { expect, test } from "vitest";
import { z } from "zod";
import { fieldName } from "../src/base/problems.ts";
import { commandPath, treeOf } from "../src/cli/define.ts";
import { createProgram } from "../src/cli/program.ts";
import { Run } from "../src/cli/run.ts";
import { valueAt } from "../src/interop/data.ts";
import { exportClusterAPI } from "../src/interop/export-clusterapi.ts";
import { exportFlux } from "../src/interop/flux/export.ts";
import { readCluster } from "../src/interop/read.ts";
import { clusterSchema } from "../src/spec/cluster.ts";
import { clusterFrom } from "../src/spec/load.ts";
import { schemasAt } from "../src/spec/marks.ts";
import { isSecretField, withholdSecrets } from "../src/spec/secrets.ts";
import { accepts, fieldsOf } from "../src/spec/shape.ts";
import { serveFiles } from "./support/addons.ts";
import { clusterText, newUser } from "./support/cli.ts";
import { harness } from "./support/harness.ts";
import { CLOUD, clusterWith, documentsIn, errorsOf, folderWith, read } from "./support/interop.ts";

const CANARY = "c4nary";
const MANIFEST = "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\n";
const sha256 = createHash("sha256").update(MANIFEST).digest("hex");
const recipient = await identityToRecipient(await generateIdentity());
/** As it is, and in base64 at each of its three alignments. */
const FORMS = [CANARY, ...[0, 1, 2].map((shift) => btoa(`${"x".repeat(shift)}${CANARY}`).slice(shift && shift + 1, 8))];
const leaks = (text) => FORMS.some((form) => text.includes(form));

/** In each marked field, the place for a scalar: the field itself, an item, or the entry of a map. */
const PLACES = fieldsOf(clusterSchema).flatMap((field) => {
  const takes = (path) => schemasAt(clusterSchema, path).some((each) => accepts(each, "https://a.invalid"));
  const candidates = [field, [...field, 0], [...field, "password"], [...field, "docker.io", 0]];
  const place = candidates.find((path) => isSecretField(path) && takes(path));
  return place ? [place] : [];
});

function put(parent, [step, ...rest], value) {
  if (step === undefined) return value;
  const child = put(parent?.[step], rest, value);
  return step === 0 ? [child] : { ...parent, [step]: child };
}

function planted(places, url, spec) {
  let file = JSON.parse(clusterText({ cloud: "sandbox", ...spec }));
  for (const path of places) {
    const address = `${path.at(-1) === "server" ? url.replace("http", "https") : url}/a.yaml`;
    file = put(file, path, path.at(-1) === "password" ? CANARY : address.replace("//", `//ops:${CANARY}@`));
    if (path[2] === "manifests" && path.length > 4) file = put(file, [...path.slice(0, 4), "sha256"], sha256);
  }
  return JSON.stringify(file);
}

async function watchedUser() {
  const user = newUser();
  const { sandbox, options } = await harness({ clock: user.clock });
  const { url } = await serveFiles({ "/a.yaml": MANIFEST });
  writeFileSync(join(options.artifacts, `${sha256.slice(0, 12)}-a.yaml`), MANIFEST);
  const env = {
    OS_CLIENT_CONFIG_FILE: user.file("clouds.yaml", sandbox.cloudsYaml),
    OS_CLOUD: "sandbox",
    DAVIT_STATE: options.state,
    DAVIT_ARTIFACTS: options.artifacts,
  };
  return {
    url,
    plant: (places, spec) => user.file("dev.yaml", planted(places, url, spec)),
    path: user.path,
    /** What the command prints, and what it writes to OUT. */
    async run(line) {
      const out = folderWith();
      const { code, stdout, stderr } = await user.davit(line.replace("OUT", out).split(" "), { env });
      const files = readdirSync(out, { recursive: true, encoding: "utf8" }).map((name) => join(out, name));
      const written = files.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path, "utf8"));
      // Ciphertext is random, and may hold a short form by chance.
      return { code, text: [stdout, stderr, ...written].join("\n").replace(/ENC\[.*|-BEGIN AGE[^-]*-+[^-]*/g, "") };
    },
  };
}

test("every URL in the schema is marked, but for the issuer's, which is public", () => {
  const isURL = (path) => schemasAt(clusterSchema, path).some((each) => each instanceof z.ZodURL);
  const unmarked = fieldsOf(clusterSchema).filter((path) => isURL(path) && !isSecretField(path));
  expect(unmarked.map(fieldName)).toEqual(["spec.kubernetes.oidc.issuerURL"]);
  expect(PLACES.map(fieldName)).toEqual(
    expect.arrayContaining([
      "spec.workers[0].proxy.https",
      "spec.addons.cloudConfig.global.password",
      "spec.addons.manifests[0].values.password",
    ]),
  );
});

test("no reading of the file shows the canary of any field", async () => {
  const user = await watchedUser();
  const isPool = (path) => ["machineDefaults", "controlPlane", "workers"].includes(path[1]);
  // The add-ons' fields exclude one another, and a refusal would hide what the others leak.
  for (const places of [PLACES.filter(isPool), ...PLACES.filter((path) => !isPool(path)).map((path) => [path])]) {
    const file = user.plant(places);
    const name = fieldName(places[0]);
    expect(leaks((await user.run(`import ${file} --with-secrets`)).text), name).toBe(true);
    const lines = [
      "validate @ --json",
      "import @ --json",
      "export clusterapi @",
      "export artifacts @",
      "plan @ --json",
    ];
    for (const more of ["", " --layout osm", " --target operator"]) lines.push(`export flux @ --out OUT${more}`);
    for (const line of lines) {
      const { text } = await user.run(line.replace("@", file));
      expect(text, `${name}: ${line}`).not.toContain("internal-error");
      expect(leaks(text), `${name}: ${line}`).toBe(false);
    }
  }
});

test("no command shows a canary of a cluster that runs", async () => {
  const user = await watchedUser();
  const canRun = (path) => path[2] !== "manifests" || path.at(-1) === "url";
  const file = user.plant(
    PLACES.filter((path) => canRun(path) && (path[2] !== "cloudConfig" || path[3] === "global")),
    { workers: [{ name: "general", autoscaling: { min: 1, max: 2 } }] },
  );
  const WORDS = {
    pool: "general",
    count: "2",
    cluster: "dev",
    file,
    machine: "dev-general-1",
    "machine-or-pool": "general",
    store: user.path("keys"),
    shell: "bash",
  };
  const FLAGS = { "--yes": "", "--html": "OUT/a.html", "--age-recipient": recipient };
  /** These run until they are stopped, exist to print the cluster's credentials, or act on a cluster that has no file yet. */
  const skipped = /^davit (adopt|sandbox|tunnel|credential|operator( run)?$|complete$|export cloud-conf)/;
  const last = ["davit state move", "davit destroy", "davit backups purge"];
  const order = (command) => (command.name() === "apply" ? -2 : last.indexOf(commandPath(command)));
  const commands = treeOf(createProgram(new Run({ env: {}, stdout: {}, stderr: {}, version: "0" })))
    .filter((command) => command.commands.length === 0 && !skipped.test(commandPath(command)))
    .sort((a, b) => order(a) - order(b));

  const failed = [];
  for (const command of commands) {
    const name = commandPath(command).replace("davit ", "");
    const words = command.registeredArguments.map((each) => (each.required ? WORDS[each.name()] : ""));
    const flags = command.options.flatMap(({ long, mandatory }) => {
      if (mandatory) return [long, "OUT"];
      return long in FLAGS ? [long, FLAGS[long]] : [];
    });
    const moved = `--state ${WORDS.store}`;
    const more = {
      apply: file,
      bundle: "--out OUT/a.tar.gz",
      init: "OUT/new.yaml --name other",
      destroy: moved,
      "backups purge": moved,
    }[name];
    const { code, text } = await user.run([name, ...words, ...flags, more, "--debug --json"].filter(Boolean).join(" "));
    expect(leaks(text), name).toBe(false);
    if (code !== 0) failed.push(`${name} ${/"severity":\s*"error",\s*"code":\s*"(.*?)"/.exec(text)?.[1]}`);
  }
  // The sandbox's machines have no SSH.
  expect(failed.filter((each) => !each.startsWith("ssh"))).toEqual([]);
  expect(leaks((await user.run(`export clusterapi ${file} --with-secrets`)).text)).toBe(true);
});

const PASSWORD = `${CANARY}: "a" #b \${c} $$ \\`;
const PROXY = `http://ops:${CANARY}@proxy.invalid`;
const cluster = clusterWith({
  machineDefaults: { proxy: { http: PROXY }, preKubeadmCommands: ["echo ${HOME} $$"] },
  addons: { cni: "cilium", cilium: { values: { a: { token: PASSWORD } } } },
});
const VALUES = { DAVIT_SECRET_MACHINEDEFAULTS_PROXY_HTTP: PROXY, DAVIT_SECRET_ADDONS_CILIUM_VALUES_A_TOKEN: PASSWORD };
const secretsIn = ({ spec }) => [
  spec.machineDefaults.proxy?.http ?? spec.controlPlane.proxy.http,
  spec.addons.cilium.values.a.token,
];
const codes = async (attempt) => [...new Set((await errorsOf(attempt)).map(({ code }) => code))];

test("what stands in for a secret is never applied, and its variable brings the secret back", async () => {
  const user = newUser();
  const file = user.file(
    "dev.yaml",
    JSON.stringify(cluster).replace("${c}", () => "$${c}"),
  );
  const { cluster: printed } = await user.json(["validate", file]);
  const { yaml } = await user.json(["import", file]);
  const { text } = exportClusterAPI(cluster);

  expect(await codes((async () => clusterFrom(printed))())).toEqual(["secret-withheld"]);
  expect(await codes(read(yaml))).toEqual(["variable-missing"]);
  expect(await codes(read(text))).toEqual(["secret-withheld"]);
  for (const input of [JSON.stringify(printed), yaml, text])
    expect(secretsIn((await read(input, { env: VALUES })).cluster)).toEqual([PROXY, PASSWORD]);
});

test.each(["clusterapi", "operator"])("Flux gets the secrets for %s from the encrypted Secret", async (target) => {
  const { files } = await exportFlux(cluster, { target, credentials: CLOUD, recipients: [recipient] });
  const documents = [...files.values()].flatMap(documentsIn);
  const secret = documents.find((each) => each.sops && Object.keys(VALUES).every((key) => key in each.stringData));
  const users = documents.filter(({ kind, spec }) => kind === "Kustomization" && spec?.path);
  for (const { spec } of users) {
    const text = [...files].flatMap(([path, each]) => (path.startsWith(`${spec.path.slice(2)}/`) ? each : [])).join();
    if (text.includes(":=*DAVIT_SECRET"))
      expect(valueAt(spec, "postBuild", "substituteFrom", 0, "name")).toBe(secret.metadata.name);
  }
  expect([...files.values()].join()).toContain("token: ${DAVIT_SECRET_ADDONS_CILIUM_VALUES_A_TOKEN:=*");

  const folder = folderWith(Object.fromEntries(files));
  expect(await codes(readCluster([folder], { env: {} }))).toEqual(["secret-withheld"]);
  const back = (await readCluster([folder], { env: VALUES })).cluster;
  expect(secretsIn(back)).toEqual([PROXY, PASSWORD]);
  expect(JSON.stringify(back)).toContain("echo ${HOME} $$");
  expect(await codes(exportFlux(cluster, { target, existing: files }))).toEqual(["secret-not-exported"]);
});

test("a mistake in a secret field, or kubectl's copy of the object, does not show the secret", async () => {
  for (const spec of [
    { machineDefaults: { proxy: { http: CANARY } } },
    { addons: { cloudConfig: { global: { password: `\${ ${CANARY}` } } } },
  ])
    expect(leaks(JSON.stringify(await errorsOf(read(clusterText(spec)))))).toBe(false);
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": CANARY };
  expect(leaks(JSON.stringify(clusterWith({}, { annotations })))).toBe(false);
});

test("a chart's secrets are known by more than the word password", () => {
  const values = {
    s3: { secretAccessKey: CANARY, bucket: "plain" },
    cookieSecret: CANARY,
    encryptionKey: CANARY,
    tls: { key: `-----BEGIN EC PRIVATE KEY-----\n${CANARY}` },
    env: [
      { name: "DB_PASSWORD", value: CANARY },
      { name: "MODE", value: "plain" },
    ],
    existingSecret: "plain",
  };

  const text = JSON.stringify(withholdSecrets(clusterWith({ addons: { cni: "cilium", cilium: { values } } })).cluster);

  expect([text.includes(CANARY), text.match(/"plain"/g).length]).toEqual([false, 3]);
});

test("any query in a URL that machines get is taken for a token", () => {
  const machineDefaults = {
    image: "a",
    flavor: "b",
    registryMirrors: { "docker.io": [`https://mirror.invalid/?t=${CANARY}`] },
  };
  expect(leaks(JSON.stringify(withholdSecrets(clusterWith({ machineDefaults })).cluster))).toBe(false);
});
