import { expect, test } from "vitest";
import { imagesOf, mirrored, withMirror } from "./images.ts";
import { inStages, parseKubeObjects } from "./manifests.ts";

const head = (kind: string, name = "a") => `apiVersion: v1\nkind: ${kind}\nmetadata: { name: ${name} }\n`;

test("documents and lists are unpacked, and empty ones left out", () => {
  const list = JSON.stringify({ kind: "List", items: [{ apiVersion: "v1", kind: "Pod", metadata: { name: "b" } }] });
  const objects = parseKubeObjects(
    `---\n# nothing\n---\n${head("Secret")}---\n${list}\n---\n${head("AllowList", "c")}`,
    "f",
  );
  expect(objects.map(({ metadata }) => metadata.name)).toEqual(["a", "b", "c"]);
});

test("values mean what they mean to kubectl", () => {
  const text = `${head("X")}base: &b { x: 1 }\nspec: { mode: 0644, flag: yes, day: 2024-01-02, time: 12:30, <<: *b }`;
  expect(parseKubeObjects(text, "f")[0]?.spec).toEqual({
    mode: 420,
    flag: true,
    day: "2024-01-02",
    time: "12:30",
    x: 1,
  });
});

test("every faulty document is reported with its line, and none is quoted", () => {
  const text = `kind: Secret\n---\n${head("Secret")}data: { key: @hunter2 }\n---\njust words\n`;
  const attempt = () => parseKubeObjects(text, "f.yaml");
  expect(attempt).toThrow(
    /f.yaml, line 1: the object has no apiVersion.\nf.yaml, line \d: not valid YAML.*\nf.yaml, line 8/,
  );
  expect(attempt).not.toThrow(/hunter2/);
});

test("namespaces and CRDs come first, and webhooks last", () => {
  const kinds = [
    "ValidatingWebhookConfiguration",
    "Deployment",
    "Secret",
    "Widget",
    "CustomResourceDefinition",
    "Namespace",
  ];
  expect(inStages(kinds, (kind) => kind)).toEqual([
    ["CustomResourceDefinition", "Namespace"],
    ["Secret"],
    ["Deployment", "Widget"],
    ["ValidatingWebhookConfiguration"],
  ]);
});

test.for([
  ["quay.io/calico/node:v3@sha256:ab", "m.test/k/calico/node:v3@sha256:ab"],
  ["registry.k8s.io/pause:3.10", "m.test/k/pause:3.10"],
  ["localhost:5000/app", "m.test/k/app"],
  ["nginx:1.27", "m.test/k/library/nginx:1.27"],
  ["docker.io/nginx", "m.test/k/library/nginx"],
  ["grafana/grafana", "m.test/k/grafana/grafana"],
  ["m.test/k/own", "m.test/k/own"],
] as const)("the mirror has %s as %s", ([image, expected]) => {
  expect(mirrored(image, "m.test/k/")).toBe(expected);
});

test("images are rewritten wherever a pod template is, in a copy", () => {
  const text = `${head("CronJob")}spec: { job: { initContainers: [{ image: a.io/x }], containers: [{ image: b.io/z }] } }`;
  const objects = parseKubeObjects(text, "f");
  expect(imagesOf(withMirror(objects, "m.test"))).toEqual(["m.test/x", "m.test/z"]);
  expect(imagesOf(objects)).toEqual(["a.io/x", "b.io/z"]);
});

test("a line indented with non-breaking spaces is refused, but a value may hold one", () => {
  const text = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n";
  expect(() => parseKubeObjects(`${text}\u00a0\u00a0namespace: b`, "f")).toThrow(
    "line 5: a key holds a non-breaking space",
  );
  expect(parseKubeObjects(`${text}stringData: { a: "1\u00a0km" }`, "f")).toHaveLength(1);
});
