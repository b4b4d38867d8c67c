import { expect, test } from "vitest";
import { z } from "zod";
import { clusterWith, errorsOf, manifestsWith, read } from "../../test/support/interop.ts";
import { fieldName } from "../base/problems.ts";
import { essentialsOf, sourceOf } from "../operator/intent.ts";
import { clusterSchema } from "./cluster.ts";
import { isGuard } from "./guards.ts";
import { schemasAt } from "./marks.ts";
import { fieldsOf } from "./shape.ts";

const file = (line) => `apiVersion: davit.dev/v1alpha1
kind: DavitCluster
metadata: { name: dev }
spec:
  kubernetes: { version: v1.35.2 }
  machineDefaults: { image: ubuntu, flavor: small }
  ${line}`;
const codes = async (attempt) => (await errorsOf(attempt)).map(({ code }) => code);

test.each([
  "controlPlane: { replicas: @ }",
  "workers: [{ name: a, replicas: @ }]",
  "workers: [{ name: a, autoscaling: @ }]",
  "workers: [{ name: a, autoscaling: { min: @, max: 3 } }]",
  "workers: [{ name: a }, @]",
  "workers: @",
  "protect: @",
  "cloud: @",
  "region: @",
  "endpoint: @",
  "endpoint: { allowedCIDRs: [@] }",
  "endpoint: { allowedCIDRs: [10.0.0.0/8, @] }",
  "endpoint: { allowedCIDRs: @ }",
  "network: { sshAllowedCIDRs: [@] }",
  "network: { rules: [{ protocol: tcp, remoteCIDRs: [@] }] }",
  "backup: { recipients: [@] }",
  "backup: { keep: @ }",
  "bastion: { host: a, user: b, hostKey: @ }",
  "addons: { manifests: [{ url: 'https://a.invalid', sha256: @ }] }",
  "operator: { deletionPolicy: @ }",
])("an empty variable in %s is an error, however it is written", async (line) => {
  for (const form of ["${X}", '"${X}"', "' ${X} '", "${X:-}", "${UNSET:=}", "${UNSET:-${X}}", "${BLANK}"]) {
    const problems = await errorsOf(read(file(line.replace("@", () => form)), { env: { X: "", BLANK: " " } }));
    expect(problems, form).toMatchObject([{ code: "variable-empty", line: 7 }]);
  }
});

test("so is one within a longer value, unless the file says that it may be empty", async () => {
  const env = { X: "" };
  expect(await codes(read(file("workers: [{ name: a, replicas: ${X}0 }]"), { env }))).toEqual(["variable-empty"]);
  expect((await read(file("cloud: one${X:-}"), { env })).cluster.spec.cloud).toBe("one");
});

test("so is one that a Flux Kustomization gives", async () => {
  const flux = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: { name: a }
spec: { postBuild: { substitute: { X: "" } } }`;
  for (const form of ["${X}", '${X:=""}'])
    expect(await codes(read(`${file(`protect: ${form}`)}\n---\n${flux}`))).toEqual(["variable-empty"]);
});

test("defaults, other fields and Cluster API's templates take an empty variable", async () => {
  const env = { X: "" };
  const { cluster } = await read(file("workers: [{ name: a, replicas: ${X:-3}, keypair: ${X} }]"), { env });
  expect(cluster.spec.workers).toEqual([{ name: "a", replicas: 3 }]);
  const infrastructure = { apiServerLoadBalancer: { allowedCIDRs: ["${X}"] } };
  const template = await read(manifestsWith({ deployment: { replicas: "${X}" }, infrastructure }), { env });
  expect(template.cluster.spec.workers[0].replicas).toBe(1);
});

test("every number, list of ranges and switch in the schema is a guard, but for these", () => {
  const counts = (path) =>
    schemasAt(clusterSchema, path).some((each) => each instanceof z.ZodNumber || each instanceof z.ZodBoolean);
  const open = fieldsOf(clusterSchema).filter((path) => (counts(path) || /CIDRs$/.test(path.at(-1))) && !isGuard(path));
  expect([...new Set(open.map((path) => path.at(-1)))].sort().join(" ")).toBe(
    "append clusterDNS configDrive default mtu podCIDRs port serviceCIDRs template templateCommands trunk",
  );
});

test("a list of guards with a blank item, as another tool's substitution leaves it, is refused", async () => {
  const [problem] = await errorsOf(read(file("endpoint: { allowedCIDRs: [null] }")));
  expect([problem.code, fieldName(problem.path)]).toEqual(["field-empty", "spec.endpoint.allowedCIDRs[0]"]);
});

test("a pool whose bounds are blank is refused, unless it has replicas", async () => {
  const withPool = (fields) => read(file(`workers: [{ name: a, ${fields} }]`));
  for (const blank of ["", "null", '""', "{ min: , max: }"]) {
    expect(await codes(withPool(`autoscaling: ${blank}`)), blank).toEqual(["field-empty"]);
    const { cluster } = await withPool(`replicas: 2, autoscaling: ${blank}`);
    expect(cluster.spec.workers).toEqual([{ name: "a", replicas: 2 }]);
  }
  expect(await codes(withPool("autoscaling: {}"))).toEqual(["field-missing", "field-missing"]);
});

test("the operator refuses a count or a switch that a template has left empty", () => {
  const object = (more) => ({ metadata: { name: "dev", namespace: "a" }, spec: { ...clusterWith().spec, ...more } });
  expect(() => sourceOf(object({ controlPlane: { replicas: "" } }), {}, 0)).toThrow("replicas is empty");
  expect(() => sourceOf(object({ workers: [null] }), {}, 0)).toThrow("workers[0] is empty");
  expect(() => essentialsOf(object({ protect: "" }))).toThrow("protect is empty");
  expect(essentialsOf(object({ region: "", controlPlane: { replicas: "" } })).region).toBeUndefined();
});
