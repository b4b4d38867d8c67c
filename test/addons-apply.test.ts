// The add-ons within a whole apply and destroy.
import { expect, onTestFinished, test } from "vitest";
import { apply } from "../src/lifecycle/apply.ts";
import { destroy } from "../src/lifecycle/destroy.ts";
import { exportCloudConf, exportCloudController } from "../src/lifecycle/exports.ts";
import { status } from "../src/lifecycle/status.ts";
import { cloudConfigFromText } from "../src/openstack/config.ts";
import { writeStandInArtifacts } from "../src/sandbox/artifacts.ts";
import { startSandbox } from "../src/sandbox/sandbox.ts";
import { scratchFolder, sourceOf } from "./support/addons.ts";
import { virtualClock } from "./support/clock.ts";

async function open() {
  const clock = virtualClock();
  const sandbox = await startSandbox({ clock });
  onTestFinished(() => sandbox.close());
  const { directory, write } = scratchFolder();
  await writeStandInArtifacts(directory);
  const cloud = cloudConfigFromText({ cloudsYaml: sandbox.cloudsYaml, cloud: "sandbox" });
  const options = { cloud, clock, env: {}, state: `${directory}/state`, artifacts: directory };
  const minted = () => sandbox.state.applicationCredentials.filter(({ name }) => name.startsWith("davit-"));
  return { sandbox, options, minted, directory, write };
}

test("a cluster gets its add-ons and a credential, which status names, rotation replaces and destroy deletes", async () => {
  const { sandbox, options, minted } = await open();
  const before = sandbox.inventory();
  const source = sourceOf({ cinderCSI: true });
  await apply(source, options);
  expect(await status("demo", options)).toMatchObject({
    healthy: true,
    credentialOwner: "demo",
    addons: { length: 4 },
  });
  expect((await apply(source, options)).applied).toBe(false);

  const [first] = minted();
  await apply(source, { ...options, rotateCredential: true });
  expect(minted()).toHaveLength(1);
  expect(minted()[0]?.id).not.toBe(first?.id);

  const secret = sandbox.kubernetes
    .cluster("demo")
    .objects("Secret")
    .find(({ metadata }) => metadata.name === "cloud-config");
  expect((await exportCloudConf("demo", options)).cloudConf.reveal()).toBe(atob(Object(secret).data["cloud.conf"]));
  expect((await exportCloudController(source, options)).manifest.reveal()).not.toContain("kind: Secret");

  await destroy(source, options);
  expect(sandbox.inventory()).toEqual(before);
});

test("status reports the credential that a colleague's rotation left, until it no longer logs in", async () => {
  const { sandbox, options, minted } = await open();
  const cloud = cloudConfigFromText({ cloudsYaml: sandbox.cloudsYaml, cloud: "sandbox-colleague" });
  const reported = async () => (await status("demo", { ...options, cloud })).problems.map(({ code }) => code);
  await apply(sourceOf(), options);
  await apply(sourceOf(), { ...options, cloud, rotateCredential: true });
  expect(await reported()).toContain("cluster-credential-left");

  minted()[0].secret = "revoked";
  expect(await reported()).not.toContain("cluster-credential-left");
});

test("a manifest that cannot be read stops the apply before its first write", async () => {
  const { sandbox, options, directory } = await open();
  await expect(apply(sourceOf({ manifests: ["absent.yaml"] }, { directory }), options)).rejects.toMatchObject({
    code: "file-not-found",
  });
  expect(sandbox.requests.filter(({ write }) => write)).toEqual([]);
});

test("a CNI that does not start is what the apply reports, and the next one finishes with the same machines", async () => {
  const { sandbox, options } = await open();
  const fault = sandbox.kubernetes.breakWorkload("calico-node", { reason: "Failed", message: "pull access denied" });
  const source = sourceOf({}, { health: { joinTimeout: "1m" } });
  await expect(apply(source, options)).rejects.toThrow(/add-on calico.*pull access denied/s);
  const servers = sandbox.state.servers.map(({ id }) => id);

  fault.remove();
  await apply(source, options);
  expect(sandbox.state.servers.map(({ id }) => id)).toEqual(servers);
  expect((await status("demo", options)).healthy).toBe(true);
});
