import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { checkLoginReach } from "../src/addons/credentials/login.ts";
import { planAddons } from "../src/addons/plan.ts";
import { prepareAddons } from "../src/addons/prepare.ts";
import { fieldName } from "../src/base/problems.ts";
import { sha256 } from "../src/base/sha256.ts";
import { exportArtifacts } from "../src/lifecycle/exports.ts";
import { writeStandInArtifacts } from "../src/sandbox/artifacts.ts";
import { startSandbox } from "../src/sandbox/sandbox.ts";
import { configMap, logIn, scratchFolder, serveFiles, sourceOf } from "./support/addons.ts";
import { virtualClock } from "./support/clock.ts";

const BARE = { cni: "none", cloudController: "none" };
const TEXT = JSON.stringify(configMap("served"));

async function open({ profile = {}, cloud = "sandbox" } = {}) {
  const clock = virtualClock();
  const sandbox = await startSandbox({ clock, profile });
  onTestFinished(() => sandbox.close());
  const os = await logIn(sandbox, clock, cloud);
  const folder = scratchFolder();
  const env = { HOME: folder.directory, OS_CLIENT_CONFIG_FILE: folder.write("clouds.yaml", sandbox.cloudsYaml) };
  async function prepare(addons: object, { options = {}, ...spec } = {}) {
    const source = sourceOf(addons, { directory: folder.directory, ...spec });
    const { prepared, problems } = await prepareAddons({ source, os, options: { clock, ...options }, env });
    expect(sandbox.requests.filter(({ write }) => write)).toEqual([]);
    const errors = problems.filter(({ severity }) => severity === "error");
    return { prepared, problems, errors: errors.map(({ code, path = [] }) => `${fieldName(path.slice(2))} ${code}`) };
  }
  return { ...folder, prepare };
}

describe("downloads", () => {
  test("a pinned URL is fetched once, through redirects, and again if the cached copy is damaged", async () => {
    const { prepare, directory } = await open();
    const origin = await serveFiles({ "/real.yaml": TEXT });
    const front = await serveFiles({ "/app.yaml": new URL(`${origin.url}/real.yaml`) });
    const addons = { ...BARE, manifests: [{ url: `${front.url}/app.yaml`, sha256: sha256(TEXT) }] };

    await prepare(addons);
    const { prepared } = await prepare(addons);
    expect(prepared.manifests).toMatchObject([{ name: "app.yaml", objects: [configMap("served")] }]);
    expect(origin.asked).toHaveLength(1);

    writeFileSync(join(directory, ".cache/davit/artifacts", sha256(TEXT)), "damaged");
    expect((await prepare(addons)).prepared.manifests).toEqual(prepared.manifests);
  });

  test("every entry that is wrong is reported at once, by its place and without its token", async () => {
    const { prepare, write } = await open();
    const { url } = await serveFiles({ "/a.yaml": TEXT, "/busy.yaml": 503 });
    write("broken/a.yaml", "kind: Pod");
    const pin = "0".repeat(64);
    const manifests = [
      { url: `${url}/a.yaml?token=hunter2`, sha256: pin },
      { url: `${url}/busy.yaml?token=hunter2`, sha256: pin },
      `${url}/a.yaml?token=hunter2`,
      "absent.yaml",
      "broken",
      { path: "a", chart: "b" },
      { chart: "oci://charts.test/a" },
      { chart: "nowhere" },
    ];
    const { errors, problems } = await prepare({ ...BARE, manifests });
    expect(errors).toEqual([
      "manifests[0] checksum-mismatch",
      "manifests[1] download-failed",
      "manifests[2] url-not-pinned",
      "manifests[3] file-not-found",
      "manifests[4] manifest-invalid",
      "manifests[5] manifest-entry-invalid",
      "manifests[6] manifest-entry-invalid",
      "manifests[7] chart-not-found",
    ]);
    expect(JSON.stringify(problems)).not.toContain("hunter2");
  });

  test("a host that is not allowed is not asked, even by way of a redirect", async () => {
    const { prepare } = await open();
    const origin = await serveFiles({ "/a.yaml": TEXT });
    const front = await serveFiles({ "/a.yaml": new URL(`${origin.url.replace("127.0.0.1", "localhost")}/a.yaml`) });
    const options = { http: { allowHost: (host) => host === "127.0.0.1" } };
    const { problems } = await prepare(
      { ...BARE, manifests: [{ url: `${front.url}/a.yaml`, sha256: sha256(TEXT) }] },
      { options },
    );
    expect(problems[0]?.message).toContain("localhost is not an allowed host");
    expect(origin.asked).toEqual([]);
  });

  test("in the sandbox the CNI's download ends at the sandbox's proxy", async () => {
    const { prepare } = await open();
    const { errors, problems } = await prepare({ cloudController: "none" });
    expect(errors).toEqual(["cni download-failed"]);
    expect(problems[0]).toMatchObject({
      message: expect.stringMatching(/proxy/i),
      hint: expect.stringContaining("DAVIT_ARTIFACTS"),
    });
  });

  test("a folder stands in for every download, and can vouch only for what Davit pins", async () => {
    const { prepare, write, directory } = await open();
    const server = await serveFiles({ "/a.yaml": TEXT });
    const options = { artifacts: join(directory, "artifacts") };
    const addons = { cloudController: "none", manifests: [{ url: `${server.url}/a.yaml`, sha256: sha256(TEXT) }] };
    const file = `artifacts/${sha256(TEXT).slice(0, 12)}-a.yaml`;
    expect((await prepare(addons, { options })).errors).toEqual([
      "cni artifact-not-found",
      "manifests[0] artifact-not-found",
    ]);

    await writeStandInArtifacts(options.artifacts);
    write(file, TEXT);
    expect((await prepare(addons, { options })).problems).toMatchObject([
      { severity: "note", code: "artifact-replaced" },
    ]);

    write(file, "other");
    write("artifacts/SHA256SUMS", `${sha256("other")}  ${file.split("/")[1]}\n`);
    expect((await prepare(addons, { options })).errors).toEqual([
      "cni checksum-mismatch",
      "manifests[0] checksum-mismatch",
    ]);
    expect(server.asked).toEqual([]);
  });

  test("export artifacts has kubeadm's images for 1.37, and says what it lacks for a minor that it does not know", async () => {
    const exported = (version) =>
      exportArtifacts(sourceOf({ cni: "none", cloudController: "none" }, { kubernetes: { version } }), { env: {} });
    const [known, unknown] = [await exported("v1.37.2"), await exported("v1.99.0")];
    expect(known.images.map(({ image }) => image.replace("registry.k8s.io/", ""))).toEqual(
      expect.arrayContaining(["coredns/coredns:v1.14.6", "etcd:3.7.0-0", "pause:3.10.2"]),
    );
    expect([known.problems, unknown.problems]).toMatchObject([[], [{ code: "core-images-unknown" }]]);
  });

  test("export artifacts lists every file and image, with the mirror's name for it", async () => {
    const { directory } = scratchFolder();
    await writeStandInArtifacts(directory);
    const source = sourceOf({ cni: "flannel", cinderCSI: true }, { kubernetes: { registry: "m.test" } });
    const { files, images } = await exportArtifacts(source, { artifacts: directory, env: {} });
    expect(readdirSync(directory)).toContain(files[0]?.file);
    expect(images.filter(({ image, mirror }) => mirror !== image.replace(/^[^/]+/, "m.test"))).toEqual([]);
    for (const name of [
      "kube-apiserver",
      "etcd",
      "cloud-controller",
      "cinder-csi-plugin",
      "livenessprobe",
      "flannel",
    ]) {
      expect(images.filter(({ image }) => image.includes(name))).toHaveLength(1);
    }
  });
});

test("a cluster that came from no file reads nothing of this machine", async () => {
  const { prepare, write } = await open();
  const addons = {
    cni: "none",
    cloudController: "hosted",
    controller: { hosted: { kubeconfig: { env: "HOME" } } },
    cloudConfig: { credential: { cloud: "sandbox-appcred" } },
    manifests: [write("a.yaml", TEXT), { chart: "/" }],
  };
  const { errors } = await prepare(addons, { directory: undefined });
  expect(errors.map((each) => each.split(" ")[1])).toEqual(Array(4).fill("local-not-allowed"));
});

test("a chart without Helm says how to get it", async () => {
  const { write } = scratchFolder();
  const source = sourceOf({ ...BARE, manifests: [{ chart: write("chart.tgz", "") }] }, { directory: "/" });
  await expect(exportArtifacts(source, { env: { DAVIT_HELM: "/nonexistent/helm" } })).rejects.toMatchObject({
    code: "helm-missing",
  });
});

test("what the cloud or Davit's table lacks is reported by field", async () => {
  const { prepare } = await open();
  const addons = {
    cni: "none",
    cinderCSI: true,
    storageClass: { type: "gold", zone: "az9" },
    cloudConfig: { loadBalancer: { "lb-provider": "f5" }, credential: { roles: ["admin"] } },
  };
  expect((await prepare(addons, { kubernetes: { version: "v1.45.0" } })).errors.sort()).toEqual([
    "cloudConfig.credential.roles role-not-held",
    "cloudConfig.loadBalancer.lb-provider provider-not-found",
    "storageClass.type volume-type-not-found",
    "storageClass.zone volume-zone-not-found",
    "version controller-release-unknown",
  ]);
});

test("a cloud without Octavia or Cinder gets no balancers, and no CSI", async () => {
  const { prepare } = await open({ profile: { base: "provider" } });
  const { problems, errors } = await prepare({ cni: "none", cinderCSI: true });
  expect(errors).toEqual(["cinderCSI service-missing"]);
  expect(problems.map(({ code }) => code)).toContain("service-balancers-unsupported");
});

describe("the plan says which credential the cluster gets", () => {
  test.for([
    [{}, {}, "note", /application credential belongs to demo/, true],
    [{ cloud: "sandbox-appcred" }, {}, "note", /own application credential, since a restricted/, false],
    [{}, { useLogin: true }, "note", /own password, since the file says so/, false],
    [{}, { cloud: "sandbox-colleague" }, "note", /service credential of colleague/, false],
  ] as const)("with %j and %j", async ([cloud, credential, severity, message, mints]) => {
    const { prepared, problems } = await (await open(cloud)).prepare({ cni: "none", cloudConfig: { credential } });
    expect(problems).toMatchObject([
      { severity, code: "cluster-credential-chosen", message: expect.stringMatching(message) },
    ]);
    expect((await planAddons(prepared, undefined)).some(({ kind }) => kind === "applicationCredential")).toBe(mints);
  });

  test.for([
    { profile: { applicationCredentials: false } },
    { profile: { roles: ["admin", "member"] }, cloud: "sandbox-appcred" },
  ])("and with %j refuses to give it a password or an administrator's login unasked", async (cloud) => {
    const { errors } = await (await open(cloud)).prepare({ cni: "none" });
    expect(errors).toEqual(["cloudConfig.credential cluster-credential-refused"]);
  });

  test("and refuses a service credential of another project", async () => {
    const { errors } = await (await open()).prepare({
      cni: "none",
      cloudConfig: { credential: { cloud: "sandbox-other" } },
    });
    expect(errors).toEqual(["cloudConfig.credential cluster-credential-mismatch"]);
  });
});

test("a CA or an address that only this machine knows is said not to reach the cluster", () => {
  const cloud = { authURL: "https://cloud.test/v3", tls: { verify: true }, endpointOverrides: {} };
  const env = { NODE_EXTRA_CA_CERTS: "ca.pem" };
  const said = (changes, env = {}) => checkLoginReach({ ...cloud, ...changes }, env).map(({ message }) => message);
  expect(said({}, env)).toEqual(["The cluster does not get the CAs in NODE_EXTRA_CA_CERTS."]);
  expect(said({ endpointOverrides: { "load-balancer": "https://a.test", image: "https://b.test" } })).toEqual([
    "The cluster does not get your own address, region or interface for load-balancer.",
  ]);
  expect(said({ services: { "block-storage": { region: "two" }, "object-store": { region: "two" } } })).toHaveLength(1);
  expect([said({}), said({ tls: { verify: true, cacert: "PEM" } }, env)]).toEqual([[], []]);
});
