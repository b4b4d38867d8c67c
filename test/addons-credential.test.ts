// What the cluster's cloud credential may do, and whose it is. test/lab/credential.test.ts tries it on real services.
import { describe, expect, onTestFinished, test } from "vitest";
import { readInventory, writeInventory } from "../src/addons/install/inventory.ts";
import { removeAddons } from "../src/addons/remove.ts";
import { Secret } from "../src/base/secret.ts";
import { connect } from "../src/openstack/connect.ts";
import { openAddons } from "./support/addon-cluster.ts";
import { logIn } from "./support/addons.ts";

const ORDINARY = ["member", "reader", "load-balancer_member"];
const SECRET = "/api/v1/namespaces/kube-system/secrets/cloud-config";
const rotate = { options: { rotateCredential: true } };
const given = (credential) => ({ cloudConfig: { credential } });
const rolesOf = ({ roles }) => roles.map(({ name }) => name);
const warnings = (problems) => problems.filter(({ severity }) => severity === "warning").map(({ code }) => code);

async function open(profile = {}) {
  const rig = await openAddons({ profile });
  return { ...rig, as: async (cloud) => ({ os: await logIn(rig.sandbox, rig.clock, cloud) }) };
}

describe("the credential that Davit makes", () => {
  test("has only the roles and the calls that the controller and CSI need, though an administrator makes it", async () => {
    const { apply, minted, record, os, clock, sandbox } = await open({ roles: ["admin", "heat_owner", ...ORDINARY] });
    expect(warnings(await apply({ cinderCSI: true }))).toEqual([]);
    expect(minted().map(rolesOf)).toEqual([ORDINARY]);

    const { id, secret } = record.credentials[0];
    const cluster = await connect({ ...os.config, auth: { type: "applicationCredential", id, secret } }, { clock });
    onTestFinished(() => cluster.close());
    expect(await cluster.nova.servers.list()).toHaveLength(2);
    await expect(cluster.nova.servers.delete(sandbox.state.servers[0].id)).rejects.toMatchObject({ status: 401 });
    await expect(cluster.service("image").request({ path: "/images" })).rejects.toMatchObject({ status: 401 });
  });

  test("is refused before any write to an administrator who lacks Octavia's role, unless the file lists roles", async () => {
    const { plan, apply, minted } = await open({ roles: ["admin", "member"] });
    await expect(plan({})).rejects.toMatchObject({
      code: "role-not-held",
      message: expect.stringContaining("needs the role load-balancer_member"),
    });
    expect(warnings(await apply(given({ roles: ["member"] })))).toEqual(["cluster-credential-insufficient"]);
    expect(minted().map(rolesOf)).toEqual([["member"]]);
  });

  test("is planned for, and kept, by a login whose access rules keep it from Keystone", async () => {
    const { open: prepare, plan, apply, minted, os, clock } = await open({ base: "ovn" });
    const access_rules = ["compute", "network", "load-balancer"].map((service) => ({
      service,
      method: "GET",
      path: "/**",
    }));
    const { id, secret } = await os.keystone.applicationCredentials(os.user.id).create({ name: "reads", access_rules });
    const ruled = await connect({ ...os.config, auth: { type: "applicationCredential", id, secret } }, { clock });
    onTestFinished(() => ruled.close());

    expect((await prepare({}, { os: ruled })).problems).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining("the login's access rules do not allow it") }),
    );
    await apply({});
    expect(await plan({}, { os: ruled })).toEqual([]);
    expect(minted().map(rolesOf)).toEqual([["member", "reader"]]);
  });

  test("goes without access rules where a service would refuse it for them, or the file says so", async () => {
    const { apply, plan, minted } = await open({ withoutServiceType: ["network"] });
    expect(await apply({})).toContainEqual(
      expect.objectContaining({ code: "cluster-credential-unrestricted", message: expect.stringContaining("Neutron") }),
    );
    expect(minted().map(({ access_rules }) => access_rules)).toEqual([undefined]);
    expect(await plan({})).toEqual([]);
    expect(warnings(await apply(given({ accessRules: false }), rotate))).toEqual([]);
  });

  test("replaces one with the role admin that the file does not ask for", async () => {
    const { apply, changes, plan, minted } = await open({ roles: ["admin", ...ORDINARY] });
    await apply(given({ roles: ["admin"] }));
    expect(await plan(given({ roles: ["admin"] }))).toEqual([]);
    expect((await changes({}))[0]).toMatchObject({
      action: "create",
      reason: expect.stringContaining("administrator"),
    });
    await apply({});
    expect(minted().map(rolesOf)).toEqual([ORDINARY]);
    expect(await plan({})).toEqual([]);
  });

  test("is made again by a colleague once it no longer logs in", async () => {
    const { apply, minted, os, as } = await open();
    await apply({});
    await os.keystone.applicationCredentials(os.user.id).delete(minted()[0].id);
    const colleague = await as("sandbox-colleague");
    expect(warnings(await apply({}, colleague))).toEqual([]);
    expect(minted()).toMatchObject([{ user_id: colleague.os.user.id }]);
  });

  test("is reported after a colleague's rotation for as long as it logs in, and its owner's apply deletes it", async () => {
    const { apply, plan, open: prepare, minted, record, os, as } = await open();
    const colleague = await as("sandbox-colleague");
    const reported = async () => warnings((await prepare({}, colleague)).problems);
    await apply({});
    expect(warnings(await apply({}, { ...colleague, ...rotate }))).toEqual(["cluster-credential-left"]);
    expect(await reported()).toEqual(["cluster-credential-left"]);
    expect(await plan({}, colleague)).toEqual([]);
    await apply({});
    expect(minted()).toHaveLength(1);
    expect(await reported()).toEqual([]);

    await apply({}, rotate);
    const destroy = () => removeAddons({ os, ...record, record, options: {}, env: {} });
    expect(warnings(await destroy())).toEqual(["cluster-credential-left"]);
    await colleague.os.keystone.applicationCredentials(colleague.os.user.id).delete(minted()[0].id);
    expect([await reported(), await destroy()]).toEqual([[], []]);
  });
});

describe("a user's own password", () => {
  test("does not go into the cluster for one 403", async () => {
    const { apply, sandbox, names } = await open();
    sandbox.faults.fail({ method: "GET", path: "application_credentials" }, { status: 403 });
    await expect(apply({})).rejects.toMatchObject({ code: "cluster-credential-refused" });
    expect(names("Secret")).not.toContain("cloud-config");
  });

  test("stays under a colleague while it works, unless they rotate", async () => {
    const { apply, plan, cloudConf, sandbox, as } = await open();
    const [file, colleague] = [given({ useLogin: true }), await as("sandbox-colleague")];
    await apply(file);
    expect(await plan(file, colleague)).toEqual([]);
    await apply(file, { ...colleague, ...rotate });
    expect(cloudConf()).toContain('username = "colleague"');

    sandbox.state.users.find(({ name }) => name === "colleague").password = "changed";
    await apply(file);
    expect(cloudConf()).toContain('username = "demo"');
  });

  test("that 0.1.0 gave a cluster unasked stays, whoever applies", async () => {
    const { apply, plan, cloudConf, kubernetes, sandbox, os, record, as } = await open({
      applicationCredentials: false,
    });
    const password = 'a "b"\\n\n[c]\t';
    sandbox.state.users.find(({ name }) => name === "demo").password = password;
    const owner = { ...os, config: { ...os.config, auth: { ...os.config.auth, password: new Secret(password) } } };
    await apply(given({ useLogin: true }), { os: owner });
    await writeInventory(kubernetes, { ...(await readInventory(kubernetes)), login: undefined });
    record.cluster.spec.addons.cloudConfig.credential.useLogin = false;
    const [before, colleague] = [cloudConf().split("\n\n")[0], await as("sandbox-colleague")];

    expect(await plan({}, colleague)).toEqual([]);
    expect(warnings(await apply({ cinderCSI: true }, colleague))).toEqual(["cluster-credential-chosen"]);
    expect(cloudConf().split("\n\n")[0]).toBe(before);
  });
});

test("a service credential is needed only at first use, or for a change", async () => {
  const { apply, plan, cloudConf, write, env, sandbox, kubernetes } = await open();
  const file = given({ cloud: "service" });
  const hold = (entry) => {
    env.OS_CLIENT_CONFIG_FILE = write("clouds.yaml", sandbox.cloudsYaml.replace(`${entry}:`, "service:"));
  };
  hold("nothing");
  await expect(plan(file)).rejects.toMatchObject({ code: "cloud-not-found" });
  hold("sandbox-colleague");
  await apply(file);

  hold("nothing");
  expect(await plan(file)).toEqual([]);
  await apply({ ...file, cinderCSI: true });
  expect(cloudConf()).toMatch(/username = "colleague".*BlockStorage/s);
  await expect(plan(given({ cloud: "servise" }))).rejects.toMatchObject({ code: "cloud-not-found" });

  const original = cloudConf();
  const edit = (text) => kubernetes.patch(SECRET, { data: { "cloud.conf": btoa(text) } });
  await edit(original.replace("create-monitor = true", "create-monitor = false"));
  await apply({ ...file, cinderCSI: true });
  expect(cloudConf()).toBe(original);
  await edit(original.replace('"colleague"', '"demo"'));
  await expect(plan(file)).rejects.toMatchObject({ code: "cluster-credential-missing" });

  hold("sandbox-appcred");
  await apply(file);
  expect(cloudConf()).toContain("application-credential-id");
});
