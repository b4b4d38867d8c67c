import fc from "fast-check";
import { expect, test } from "vitest";
import { specOf } from "../../../test/support/addons.ts";
import { Secret } from "../../base/secret.ts";
import type { Auth } from "../../openstack/config.ts";
import { type CloudConfInput, cloudConf, cloudConfigSecret, nodeCloudConf } from "./cloud-conf.ts";
import { cloudControllerSupport } from "./clouds.ts";

/** Reads the file by the rules of the controller's parser, and refuses what that would. */
function read(text: string) {
  const sections: Record<string, Record<string, string>> = {};
  let section: Record<string, string> = {};
  for (const line of text.replaceAll("\r", "").split("\n").filter(Boolean)) {
    const [, name] = /^\[(\w+)\]$/.exec(line) ?? [];
    const [, key, quoted, bare] = /^([a-z0-9-]+) = (?:"((?:[^"\\]|\\[\\"nt])*)"|(true|false))$/s.exec(line) ?? [];
    if (name) section = sections[name] = {};
    else if (!key) throw new Error(`The controller would not read: ${line}`);
    else section[key] = bare ?? quoted?.replace(/\\(.)/g, (_, c) => ({ n: "\n", t: "\t" })[c] ?? c) ?? "";
  }
  return sections;
}

const login = (password: string): Auth => ({
  type: "password",
  user: { name: "ada", domain: { name: "People" } },
  password: new Secret(password),
  project: { name: "shop", domain: { id: "default" } },
});

function input({ addons = {}, cloud = {}, ...rest } = {}): CloudConfInput {
  return {
    spec: specOf(addons),
    cloud: {
      authURL: "https://keystone.test/v3",
      auth: login("x"),
      region: "One",
      interface: "public",
      tls: { verify: true },
      ...cloud,
    },
    abilities: { loadBalancerProvider: "amphora", sharedZones: true },
    network: { subnets: [{ id: "s4", cidr: "10.6.0.0/24" }], externalNetworkID: "ext" },
    ...rest,
  };
}
const conf = (changes = {}) => read(cloudConf(input(changes)).reveal());

test("any password comes back unchanged from cloud.conf", () => {
  const base = input();
  const awkward = fc.constantFrom(..."$#;\"'\\ \t\n=[]nt\u2028é😀");
  const password = fc
    .oneof(fc.string({ unit: awkward }), fc.string({ unit: "binary" }))
    .filter((text) => !/[\r\0]/.test(text));
  fc.assert(
    fc.property(password, (text) => {
      const file = cloudConf({ ...base, cloud: { ...base.cloud, auth: login(text) } }).reveal();
      expect(read(file).Global?.password).toBe(text);
    }),
    { numRuns: 1000, examples: [[` $ # ; " ' \\ `]] },
  );
});

test("a password that the file cannot carry is refused without being shown", () => {
  const attempt = () => conf({ cloud: { auth: login("hunter\r2") } });
  expect(attempt).toThrow(/password for cloud.conf holds a character/);
  expect(attempt).not.toThrow(/hunter/);
});

test("a password comes with its user's and its project's domains, under the keys that the controller reads", () => {
  expect(conf().Global).toEqual({
    "auth-url": "https://keystone.test/v3",
    region: "One",
    "os-endpoint-type": "public",
    username: "ada",
    "user-domain-name": "People",
    password: "x",
    "tenant-name": "shop",
    "tenant-domain-id": "default",
  });
});

test("an application credential comes with no user, password or project", () => {
  const { Global = {} } = conf({
    cloud: { auth: { type: "applicationCredential", id: "1", secret: new Secret("s") } },
  });
  expect(Object.keys(Global).slice(3)).toEqual(["application-credential-id", "application-credential-secret"]);
});

test("a private CA and a client certificate travel in the Secret, where cloud.conf looks for them", () => {
  const cloud = { tls: { verify: true, cacert: "CA", cert: "CERT", key: new Secret("KEY") } };
  const data = cloudConfigSecret(input({ cloud })).data as Record<string, string>;
  const { Global = {} } = conf({ cloud });
  const mounted = (key: string) => atob(data[Global[key]?.replace("/etc/config/", "") ?? ""] ?? "");
  expect(["ca-file", "cert-file", "key-file"].map(mounted)).toEqual(["CA", "CERT", "KEY"]);
});

test("balancers follow the cloud's provider and the cluster's network", () => {
  expect(conf().LoadBalancer).toMatchObject({
    "lb-provider": "amphora",
    "subnet-id": "s4",
    "floating-network-id": "ext",
  });
  expect(conf({ abilities: { loadBalancerProvider: "ovn" } }).LoadBalancer).toMatchObject({
    "lb-method": "SOURCE_IP_PORT",
    "manage-security-groups": "true",
  });
  expect(conf({ network: { subnets: [] } }).LoadBalancer?.["internal-lb"]).toBe("true");
  expect(conf({ abilities: {} }).LoadBalancer?.enabled).toBe("false");
});

test.for(["iam.eu-de.otc.t-systems.com", "iam.eu-nl.otc.t-systems.com:443", "iam-pub.eu-ch2.sc.otc.t-systems.com"])(
  "on %s balancers and their security groups are off, unless the file turns them on",
  (host) => {
    const cloud = { authURL: `https://${host}/v3` };
    expect(conf({ cloud }).LoadBalancer).toEqual({ enabled: "false", "manage-security-groups": "false" });
    expect(conf({ cloud, addons: { cloudConfig: { loadBalancer: { enabled: true } } } }).LoadBalancer?.enabled).toBe(
      "true",
    );
    expect(cloudControllerSupport(cloud.authURL, "v1.34.3")).toMatchObject({
      supported: false,
      nodes: true,
      reason: expect.stringContaining("Open Telekom Cloud"),
    });
  },
);

test("the controller is supported on other clouds, for the versions that have a release", () => {
  const lookalike = "https://iam.eu-de.otc.t-systems.com.example.org/v3";
  expect(cloudControllerSupport(lookalike, "v1.34.3").supported).toBe(true);
  expect(cloudControllerSupport(lookalike, "v1.40.0")).toMatchObject({
    nodes: false,
    reason: expect.stringContaining("1.40"),
  });
  expect(cloudControllerSupport(lookalike, "v1.40.0", { "1.40": "v1.40.0" }).supported).toBe(true);
});

test("volumes ignore zones where Cinder's are not Nova's, and the nodes' part has no credential", () => {
  const changes = { addons: { cinderCSI: true }, abilities: { sharedZones: false } };
  expect(conf({ addons: { cinderCSI: true } }).BlockStorage?.["ignore-volume-az"]).toBe("false");
  expect(read(nodeCloudConf(input(changes)))).toEqual({
    BlockStorage: { "ignore-volume-az": "true", "rescan-on-resize": "true" },
  });
});
