// The programs that read a machine's user data judge it.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { coreImages } from "../../src/bootstrap/kubeadm.ts";
import { toMachineYAML, variables } from "../../src/bootstrap/text.ts";
import { clusterFacts, type SpecInput, told } from "../support/bootstrap.ts";
import { program } from "../support/programs.ts";

const KINDS = ["init", "controlPlane", "worker", "restore"] as const;
const folder = mkdtempSync(join(tmpdir(), "davit-bootstrap-"));
afterAll(() => rmSync(folder, { recursive: true }));

function save(name: string, content: string) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

const run = (command: string, ...words: string[]) => execFileSync(command, words, { encoding: "utf8", stdio: "pipe" });
const kubeadm = (...words: string[]) => run(program("kubeadm"), ...words);

const everything = {
  endpoint: { type: "vip", port: 443, host: "api.example.com" },
  kubernetes: {
    podCIDRs: ["10.244.0.0/16", "fd00:1::/56"],
    serviceCIDRs: ["10.96.0.0/16", "fd00:2::/112"],
    registry: "mirror.example.com/k8s",
    kubeProxy: "nftables",
    audit: {},
    oidc: { issuerURL: "https://id.example.com", clientID: "no" },
    etcd: { extraArgs: { "quota-backend-bytes": "8589934592" } },
    scheduler: { extraVolumes: [{ name: "own", hostPath: "/a", mountPath: "/b" }] },
  },
  machineDefaults: { labels: { a: "yes" }, taints: [{ key: "a", value: "1", effect: "NoExecute" }] },
} satisfies SpecInput;

const specs: Record<string, SpecInput> = {
  "the defaults": {},
  "every setting": everything,
  "no kube-proxy": { kubernetes: { kubeProxy: "none" } },
};

test.each(Object.entries(specs).flatMap(([title, spec]) => KINDS.map((kind) => ({ title, spec, kind }))))(
  "kubeadm accepts the configuration of $kind with $title",
  ({ spec, kind }) => {
    const text = told(kind, spec, { addresses: ["192.0.2.11", "2001:db8::11"] }).read("/etc/davit/kubeadm.yaml");
    expect(kubeadm("config", "validate", "--config", save("kubeadm.yaml", text))).toBe("ok\n");
  },
);

test.each(KINDS)("kubeadm reads every field of the v1beta3 configuration of %s", (kind) => {
  const spec = { ...everything, kubernetes: { ...everything.kubernetes, version: "v1.30.9" } };
  // This kubeadm knows the older format, but not the older Kubernetes.
  const text = told(kind, spec).read("/etc/davit/kubeadm.yaml").replace("v1.30.9", "v1.34.3");
  const converted = kubeadm("config", "migrate", "--old-config", save("old.yaml", text));

  expect(text).toContain("kubeadm.k8s.io/v1beta3");
  expect(converted).toMatch(/name: node-ip\s+value: 192.0.2.11/);
});

test.each<SpecInput>([{}, { kubernetes: { registry: "mirror.example.com/k8s" } }])(
  "the list of images is kubeadm's own, for %j",
  (spec) => {
    const { read } = told("init", spec);
    for (const name of ["kubeadm.yaml", "images.yaml"]) {
      const listed = kubeadm("config", "images", "list", "--config", save(name, read(`/etc/davit/${name}`)));
      expect(listed.trim().split("\n")).toEqual(coreImages(clusterFacts(spec).spec, "v1.34.3").all);
    }
  },
);

test("kubeadm issues the cluster's certificates from Davit's authorities", () => {
  const { files, kubeadm: documents } = told("init", everything);
  for (const { path, content } of files) if (path.startsWith("/etc/kubernetes/pki/")) save(path, content);
  const pki = join(folder, "etc/kubernetes/pki");
  const [init, cluster] = documents();
  const config = save("certs.yaml", toMachineYAML(init, { ...cluster, certificatesDir: pki }));

  const said = kubeadm("init", "phase", "certs", "all", "--config", config);

  expect(said.match(/Using (the )?existing/g)).toHaveLength(4);
  expect(said).toMatch(/apiserver serving cert is signed for DNS names \[api.example.com .*192.0.2.10/);
  expect(readFileSync(join(pki, "etcd/peer.crt"), "utf8")).toContain("CERTIFICATE");
});

const tricky = fc.constantFrom(
  "'",
  '"',
  "\\",
  "\n",
  "$(false)",
  "`",
  "*",
  " ",
  "yes",
  "~",
  "1_0",
  "\x85",
  "\u2028",
  "😀",
);
const texts = fc.array(fc.oneof(tricky, fc.string({ unit: "binary" }))).map((parts) => parts.join(""));

test("any text is one word to bash", () => {
  const words = fc.sample(texts, 500).map((text) => text.replaceAll("\0", ""));
  const script = save("words.sh", `${variables({ WORDS: words })}printf '%s\\0' "\${WORDS[@]}"`);
  expect(run("bash", script).split("\0").slice(0, -1)).toEqual(words);
});

test("any text is the same string to Kubernetes' YAML 1.1 reader", () => {
  const data = Object.fromEntries(fc.sample(texts, 500).map((text, index) => [`key${index}`, text]));
  const manifest = save(
    "map.yaml",
    toMachineYAML({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data }),
  );
  const read = run(program("kubectl"), "label", "--local", "-f", manifest, "a=b", "-o", "json");
  expect(JSON.parse(read).data).toEqual(data);
});
