// Whatever one of Davit's own parsers is given, it returns or throws a DavitError. Those of the cluster file, openrc,
// clouds.yaml, variable templates and records are fuzzed beside their other tests.
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseKubeObjects } from "../src/addons/catalog/manifests.ts";
import { DavitError } from "../src/base/problems.ts";
import { decodeText } from "../src/base/text.ts";
import { readConsole } from "../src/bootstrap/console.ts";
import { fromJinja } from "../src/interop/clusterapi/jinja.ts";
import { parseVariables } from "../src/interop/variables/file.ts";
import { matchingPrefixes } from "../src/interop/variables/glob.ts";
import { kubeconfigFromText } from "../src/kubernetes/kubeconfig.ts";
import { mergeKubeconfig } from "../src/kubernetes/kubeconfig-text.ts";
import { proxyFor } from "../src/net/proxy.ts";
import { splitCommands } from "../src/openstack/config/shell-words.ts";
import type { OpenStack } from "../src/openstack/connect.ts";
import { createAnchor, listAnchors, type Marker } from "../src/resources/anchor.ts";
import { marker, roleOf } from "../src/resources/marker.ts";

const RUNS = { numRuns: 5 * Number(process.env.DAVIT_TEST_RUNS ?? 40) };
const jumble = (...pieces: string[]) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 24, size: "max" });
const YAML = [
  ..."\n:-[]{},'\"#|? ",
  "\n  ",
  ": ",
  "- ",
  "&a ",
  "*a",
  "*b",
  "<<: ",
  "!!binary ",
  "null",
  "1",
  "\n---\n",
];

/** A valid text with a few of its parts replaced, which gets further into a parser than a jumble does. */
function damaged(valid: string, pieces: string[]) {
  const edit = fc.tuple(fc.nat(), fc.nat(3), fc.constantFrom("", ...pieces));
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => {
    const parts = valid.split(/\b|(?<=\n)/);
    for (const [at, count, piece] of edits) parts.splice(at % parts.length, count, piece);
    return parts.join("");
  });
}

async function expectClear(work: () => unknown) {
  try {
    await work();
  } catch (thrown) {
    if (!(thrown instanceof DavitError)) throw thrown;
    for (const { code, message, hint } of thrown.problems) expect(code && message && hint).toBeTruthy();
  }
}

const KUBECONFIG = `kind: Config
clusters:
- name: a
  cluster: {server: "https://a.test"}
users:
- name: a
  user: {token: t}
contexts:
- name: a
  context: {cluster: a, user: a, namespace: a}
current-context: a
`;
const LIST = "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: Secret\n  metadata: {name: a}\n";
const CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  A: b\n";
const yamlLike = (valid: string) => fc.oneof(jumble(...YAML), damaged(valid, YAML));

function unclosed(line: number): never {
  throw new DavitError([{ severity: "error", code: "unclosed", message: `Line ${line}.`, hint: "Close it." }]);
}

test.each<[string, fc.Arbitrary<string>, (text: string) => unknown]>([
  [
    "shell words",
    jumble(..."'\"`$\\(){}[]#;&|<>=~ \n\r\u2028a", "$'", "${a:-"),
    (text) => splitCommands(text, unclosed),
  ],
  ["assignments", jumble(..."'\"\\=#; \n\r\u2028", "A=", "export ", "$("), (text) => parseVariables(`A=${text}`, "f")],
  ["variables in YAML", yamlLike(CONFIG_MAP), (text) => parseVariables(text, "f")],
  ["shell patterns", jumble(..."*?[]^-\\a😀"), (text) => matchingPrefixes(text, [..."a-😀]"])],
  ["Jinja", jumble("{{", "}}", "{%", "%}", "raw", "endraw", "'", "-", " ", "\n", "v1.instance_id"), fromJinja],
  ["an add-on's manifests", yamlLike(LIST), (text) => parseKubeObjects(text, "f")],
  ["a kubeconfig", yamlLike(KUBECONFIG), (text) => kubeconfigFromText(text)],
  ["a kubeconfig to merge into", yamlLike(KUBECONFIG), (text) => mergeKubeconfig(text, KUBECONFIG)],
  [
    "no_proxy",
    jumble(..."*.,:/[]% ", "::", "1", "8", "999", "0x1", "10.0.0.1", "fe80::1%eth0.1,", "eth0"),
    (no_proxy) =>
      ["a.test", "10.0.0.1", "[fd00::1]"].map((host) => proxyFor(`https://${host}`, { https_proxy: "p", no_proxy })),
  ],
])("any text is read as %s, or refused clearly", async (_, texts, read) => {
  await fc.assert(
    fc.asyncProperty(texts, (text) => expectClear(() => read(text))),
    RUNS,
  );
});

test("any bytes are decoded as text, or refused clearly", async () => {
  const bytes = fc.array(fc.constantFrom(0, 10, 13, 65, 0x80, 0xd8, 0xdc, 0xef, 0xbb, 0xbf, 0xfe, 0xff));
  await fc.assert(
    fc.asyncProperty(bytes, (each) =>
      expectClear(() => expect(decodeText(Uint8Array.from(each), "f")).not.toMatch(/[\r\0]/)),
    ),
  );
});

test("any console gives a few short lines, and none with a join token", () => {
  const token = "abcdef.0123456789abcdef";
  const log = jumble(
    "davit: ",
    "starting",
    "done",
    "failed: ",
    "\n",
    "\r",
    "\x1b[",
    "Kernel panic",
    ` ${token} `,
    "x".repeat(200),
  );
  fc.assert(
    fc.property(fc.array(log, { maxLength: 8 }), (parts) => {
      const { lines } = readConsole(parts.join("\n"));
      expect(lines.length).toBeLessThanOrEqual(12);
      expect(lines.filter((line) => line.length > 640 || line.includes(token))).toEqual([]);
    }),
  );
});

/** A cloud with one security group, which has this description or the one that it is created with. */
function cloudWith(description = "") {
  const group = { id: "1", name: "davit-anchor-a", description };
  const securityGroups = { list: async () => [group], create: async (given: object) => Object.assign(group, given) };
  return { project: { id: "p" }, neutron: { securityGroups } } as unknown as OpenStack;
}

test("an anchor's marker reads back as it was written", async () => {
  const word = fc.stringMatching(/^[0-9a-f]{1,32}$/);
  const holder = jumble(..."a@=/.é", "until=1", "protect=true").filter(Boolean);
  const markers = fc.record<Marker>({
    id: word,
    ca: word,
    phase: fc.constantFrom("claimed", "created", "initialised"),
    protect: fc.boolean(),
    lease: fc.option(fc.record({ holder, expires: fc.nat().map((seconds) => seconds * 1000) }), { nil: undefined }),
  });
  await fc.assert(
    fc.asyncProperty(markers, async (written) => {
      expect(await createAnchor(cloudWith(), "a", written)).toMatchObject({ ...written });
      expect(roleOf({ description: marker(written.id, written.phase) })).toBe(written.phase);
    }),
  );
});

test("an edited marker is passed over, refused clearly, or read with nothing missing", async () => {
  const valid = "davit/v1 id=a1 ca=b2 phase=created protect=true holder=me until=5";
  const whole = { id: expect.any(String), ca: expect.any(String), phase: "created" };
  await fc.assert(
    fc.asyncProperty(damaged(valid, [..." =\n-x", "v2", "1e9"]), (description) =>
      expectClear(async () => {
        for (const anchor of await listAnchors(cloudWith(description))) {
          expect(anchor).toMatchObject({ ...whole, protect: true });
          expect(anchor.lease?.expires).not.toBeNaN();
        }
      }),
    ),
    RUNS,
  );
});
