// Who gets in.
import { X509Certificate } from "node:crypto";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { DAY } from "../src/base/clock.ts";
import { exportCloudConf } from "../src/lifecycle/exports.ts";
import { kubeconfig } from "../src/lifecycle/kubeconfig.ts";
import { replace } from "../src/lifecycle/repair.ts";
import { withSSHAccess } from "../src/lifecycle/ssh.ts";
import { codesOf, failureOf } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";

const EARLY = { until: "prerequisites" };
const OFFICE = "192.0.2.0/24";
const bastion = { flavor: "m1.small" };

/** Who may reach a port of the machines in a group. */
function callers({ sandbox }, group, port) {
  const { securityGroups: groups, securityGroupRules } = sandbox.inventory();
  const own = groups.find(({ name }) => name === `dev-${group}`);
  const rules = securityGroupRules.filter((rule) => rule.security_group_id === own.id);
  const admitting = rules.filter(
    (rule) => rule.protocol === "tcp" && rule.port_range_min <= port && port <= rule.port_range_max,
  );
  return admitting
    .map((rule) => rule.remote_ip_prefix ?? groups.find(({ id }) => id === rule.remote_group_id).name)
    .sort();
}

test("a bastion admits those whom the API admits, unless it has a list of its own", async () => {
  const davit = await harness({ spec: { endpoint: { allowedCIDRs: [OFFICE] } } });

  await davit.apply({ bastion }, EARLY);
  expect(callers(davit, "bastion", 22)).toEqual([OFFICE]);

  await davit.apply({ bastion: { ...bastion, allowedCIDRs: ["198.51.100.7/32"] } }, EARLY);
  expect(callers(davit, "bastion", 22)).toEqual(["198.51.100.7/32"]);
});

test.each([
  [{}, [/API \(TCP 6443\) is open to .* external network public/]],
  [{ bastion, endpoint: { floatingIP: false } }, [/SSH \(TCP 22\) is open to .* external network public/]],
  [
    { bastion, network: { existing: "provider" } },
    [/API .* network provider, other projects/, /SSH .* network provider/],
  ],
  [
    { endpoint: { type: "external", host: "api.example.org" } },
    [/API .* api.example.org or the control-plane machines/],
  ],
  [{ bastion, endpoint: { allowedCIDRs: [OFFICE] } }, []],
])("the plan says who can reach each open port of %j", async (spec, said) => {
  const { problems } = await (await harness()).plan(spec, EARLY);

  const open = problems.filter(({ code }) => code.endsWith("-open"));
  expect(open.map(({ message }) => message)).toEqual(said.map((text) => expect.stringMatching(text)));
});

test("on a network with other projects, NodePorts are closed to them, and the controller opens those of its balancers", async () => {
  const davit = await harness({ spec: { network: { existing: "provider" } } });
  davit.sandbox.kubernetes.settings.insideNetwork = true;

  await davit.apply();

  expect(callers(davit, "workers", 31000)).toEqual(["dev-control-plane", "dev-workers"]);
  expect(callers(davit, "workers", 10256)).toEqual([]);
  const secret = davit.sandbox.kubernetes
    .cluster("dev")
    .objects("Secret")
    .find(({ metadata }) => metadata.name === "cloud-config");
  const installed = Buffer.from(secret.data["cloud.conf"], "base64").toString();
  for (const text of [installed, (await exportCloudConf("dev", davit.options)).cloudConf.reveal()])
    expect(text).toMatch(/manage-security-groups ?= ?"?true/);
});

test("a kubeconfig names the OpenStack user, and one that cannot be taken back must be asked for", async () => {
  const davit = await harness();
  await davit.apply({}, EARLY);
  async function subjectOf(options) {
    const [{ user }] = parse((await kubeconfig("dev", { ...davit.options, ...options })).kubeconfig.reveal()).users;
    return new X509Certificate(Buffer.from(user["client-certificate-data"], "base64")).subject;
  }

  expect(await subjectOf({})).toBe(`O=kubeadm:cluster-admins\nCN=openstack:${(await davit.client()).user.name}`);
  expect(await subjectOf({ user: "ci", ttl: 31 * DAY })).toBe("CN=ci");
  for (const excess of [{ groups: ["system:masters"] }, { ttl: 3650 * DAY }]) {
    expect(await failureOf(subjectOf(excess))).toMatchObject({ code: "certificate-irrevocable" });
    expect(await subjectOf({ ...excess, user: "rescue", irrevocable: true })).toContain("CN=rescue");
  }
});

test("a machine's host key is learnt from its console and pinned, and none is made up", async () => {
  const davit = await harness({ spec: { workers: [], network: { sshAllowedCIDRs: [OFFICE] } } });
  await davit.apply({}, { until: "servers" });
  const os = await davit.client();
  const hostKeyWith = async (log) => {
    os.nova.servers.consoleLog = async () => log;
    return withSSHAccess("dev", "control-plane-1", { ...davit.options, connection: os }, ({ hostKey }) => hostKey);
  };
  const printed = (key) =>
    `-----BEGIN SSH HOST KEY KEYS-----\r\necdsa-sha2-nistp256 AAAAE2 root@a\r\n${key} root@a\r\nssh-rsa AAAAB3 root@a\r\n-----END SSH HOST KEY KEYS-----\r\n`;

  expect(await failureOf(hostKeyWith("ssh-ed25519 AAAAstray"))).toMatchObject({ code: "host-key-unknown" });
  expect(await hostKeyWith(printed("ssh-ed25519 AAAAfirst") + printed("ssh-ed25519 AAAAlater"))).toBe(
    "ssh-ed25519 AAAAfirst",
  );
  expect(await hostKeyWith(printed("ssh-ed25519 AAAAother"))).toBe("ssh-ed25519 AAAAfirst");
});

test("the API server checks the kubelets' certificates as soon as all of them are signed", async () => {
  const davit = await harness({ spec: { workers: [], addons: { cni: "none", cloudController: "none" } } });
  const signed = { kubernetes: { signedKubeletCertificates: true } };
  const configMaps = () => JSON.stringify(davit.sandbox.kubernetes.cluster("dev").objects("ConfigMap"));
  await davit.apply();

  await davit.apply(signed);
  expect(configMaps()).not.toContain("kubelet-certificate-authority");
  expect(codesOf(await davit.plan(signed))).toContain("kubelets-unverified");

  await replace("dev", ["control-plane"], davit.options);
  expect(configMaps()).toContain("kubelet-certificate-authority");
  expect(codesOf(await davit.plan(signed))).not.toContain("kubelets-unverified");
});
