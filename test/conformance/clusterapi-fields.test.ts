// Sets each field of the upstream CRDs in turn, and sees what the import makes of it.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { DavitError, type FieldPath, type Problem } from "../../src/base/problems.ts";
import { convert } from "../../src/interop/clusterapi/in/convert.ts";
import { GROUPS } from "../../src/interop/clusterapi/names.ts";
import { expandTopology } from "../../src/interop/clusterapi/topology/expand.ts";
import { overlay } from "../../src/interop/data.ts";
import { dataFolder, manifestsWith } from "../support/interop.ts";

interface Schema {
  type?: string;
  enum?: unknown[];
  required?: string[];
  properties?: Record<string, Schema>;
  items?: Schema;
  additionalProperties?: Schema;
}

/** These have their effect in finding an object, or can only say what Davit does anyway. */
const SELF_EVIDENT =
  /Ref\.(apiVersion|apiGroup|namespace)$|(rolloutStrategy|rollout\.strategy)\.type$|classNamespace$|controlPlane\.\w+Check\.enabled?$/;

/** Where a value would otherwise mean nothing, or be refused for its neighbour's sake. */
const LIKELY: Record<string, unknown[]> = {
  allowAllInClusterTraffic: [false],
  remoteManagedGroups: [["worker"]],
  type: ["Ready"],
  clusterName: ["shop"],
  status: ["False"],
  timeout: ["7m"],
  nodeStartupTimeout: ["7m"],
  nodeDrainTimeout: ["7m"],
};

function samples(schema: Schema, key: unknown): unknown[] {
  if (schema.enum) return schema.enum.toReversed();
  const likely = LIKELY[String(key)] ?? [];
  if (schema.properties) {
    return [
      Object.fromEntries(
        (schema.required ?? []).map((name) => [name, samples(schema.properties?.[name] ?? {}, name)[0]]),
      ),
    ];
  }
  if (schema.items) return [...likely, ...samples(schema.items, "").map((item) => [item])];
  if (schema.type === "object") return samples(schema.additionalProperties ?? {}, "").map((value) => ({ key: value }));
  if (schema.type === "boolean") return [...likely, true, false];
  return schema.type === "string" ? [...likely, "one", "two"] : [3, 5];
}

interface Leaf {
  path: FieldPath;
  values: unknown[];
  /** A value that holds the leaf, and beside it only what the schema requires. */
  wrap(leaf: unknown): unknown;
}

function* leaves(schema: Schema, path: FieldPath): Iterable<Leaf> {
  if (schema.items?.properties) {
    for (const leaf of leaves(schema.items, [...path, 0])) yield { ...leaf, wrap: (value) => [leaf.wrap(value)] };
  } else if (!schema.properties) yield { path, values: samples(schema, path.at(-1)), wrap: (value) => value };
  for (const [key, child] of Object.entries(schema.properties ?? {})) {
    for (const leaf of leaves(child, [...path, key])) {
      yield { ...leaf, wrap: (value) => ({ ...(samples(schema, "")[0] as object), [key]: leaf.wrap(value) }) };
    }
  }
}

/** The same cluster as a topology, a class and its templates. */
function asClass([cluster, infrastructure, controlPlane, masters, , machine, bootstrap], version: string) {
  const wrapped = (object, spec = object.spec) => ({
    ...object,
    kind: `${object.kind}Template`,
    spec: { template: { spec } },
  });
  const templates = [wrapped(infrastructure), wrapped(controlPlane, {}), masters, machine, bootstrap];
  const refs = templates.map(({ apiVersion, kind, metadata }) => ({ templateRef: { apiVersion, kind, ...metadata } }));
  const machineHealthCheck = { maxUnhealthy: 1 };
  const spec = {
    infrastructure: refs[0],
    controlPlane: { ...refs[1], machineInfrastructure: refs[2] },
    workers: { machineDeployments: [{ class: "a", infrastructure: refs[3], bootstrap: refs[4], machineHealthCheck }] },
  };
  const named = version === "v1beta1" ? { class: "a" } : { classRef: { name: "a" } };
  const topology = { ...named, version: "v1.35.2", workers: { machineDeployments: [{ class: "a", name: "web" }] } };
  return [
    { ...cluster, spec: { topology } },
    { ...cluster, kind: "ClusterClass", metadata: { name: "a" }, spec },
    ...templates,
  ];
}

/** Converts the usual manifests with one kind's spec extended. Line 1 is the leaf and its parents. */
function attempt(kind: string, version: string, base: Record<string, object>, spec: unknown, path: FieldPath) {
  const objects = path[1] === "topology" ? asClass(manifestsWith({}, version), version) : manifestsWith(base, version);
  const target = objects.findLast((each) => each.kind === kind);
  const manifests = objects.map((data) => {
    const isOnPath = (asked: FieldPath) =>
      asked.length > 1 && asked.every((step, index) => index >= path.length || step === path[index]);
    return {
      file: data === target ? "target" : "other",
      data: data === target ? merged(data, { spec }, path) : data,
      lineOf: (asked: FieldPath) => (isOnPath(asked) ? 1 : 2),
      written: () => undefined,
      isQuoted: () => false,
    };
  });
  const concern = (problems: readonly Problem[]) =>
    problems.filter(({ file, line }) => file === "target" && line === 1);
  try {
    const expanded = expandTopology(manifests[0] as (typeof manifests)[0], manifests);
    const { data, problems } = convert(expanded.root, expanded.manifests, {});
    return { result: JSON.stringify(data), problems: concern([...expanded.problems, ...problems]) };
  } catch (thrown) {
    if (!(thrown instanceof DavitError)) throw thrown;
    return { result: "", problems: concern(thrown.problems) };
  }
}

/** The usual values win over the required samples, but not on the way to the leaf. */
function merged(usual: unknown, extra: unknown, [step, ...rest]: FieldPath): unknown {
  if (step === undefined || usual === undefined) return extra;
  const inner = merged(Reflect.get(Object(usual), step), Reflect.get(Object(extra), step), rest);
  if (typeof step === "number") return [inner];
  return { ...(overlay(extra, usual) as object), [step]: inner };
}

const BASES: Record<string, object>[] = [
  {},
  { infrastructure: { managedSubnets: null, network: { filter: { tags: ["a"] } } } },
];

function fateOf(kind: string, version: string, { path, values, wrap }: Leaf) {
  const fates = BASES.slice(0, kind === "OpenStackCluster" ? 2 : 1).map((base) => {
    const attempts = [...values, undefined].map((value) => attempt(kind, version, base, wrap(value), path));
    const reported = attempts.slice(0, -1).flatMap(({ problems }) => problems);
    if (reported.some(({ code }) => code === "field-unknown")) return "unknown";
    if (new Set(attempts.map(({ result }) => result).filter(Boolean)).size > 1) return "carried";
    if (reported.some(({ severity }) => severity === "error")) return "refused";
    return reported.length > 0 || SELF_EVIDENT.test(path.join(".")) ? "no effect" : "silent";
  });
  return ["unknown", "silent", "carried", "refused"].find((fate) => fates.includes(fate as never)) ?? "no effect";
}

const crds = ["capi", "capo-v0.14.7", "capo-main"].flatMap((release) => {
  const folder = join(dataFolder(), "crds", release);
  return readdirSync(folder)
    .filter((file) => Object.keys(GROUPS).some((kind) => file.endsWith(`_${kind.toLowerCase()}s.yaml`)))
    .map((file) => parse(readFileSync(join(folder, file), "utf8")).spec)
    .flatMap(({ names, versions }) =>
      versions.map((each: { name: string; schema: { openAPIV3Schema: Schema } }) => [
        names.kind,
        each.name,
        release,
        each.schema.openAPIV3Schema.properties?.spec,
      ]),
    );
}) as [string, string, string, Schema][];

test("the CRDs cover every kind in both versions", () => {
  expect(new Set(crds.map(([kind, version]) => kind + version)).size).toBe(2 * Object.keys(GROUPS).length);
});

test.each(crds)(
  "every field of %s %s (%s) is carried over, reported as having no effect, or refused",
  (kind, version, _, schema) => {
    const fates = [...leaves(schema, ["spec"])].map((leaf) => [leaf.path.join("."), fateOf(kind, version, leaf)]);
    expect(fates.filter(([, fate]) => fate === "unknown" || fate === "silent").map((each) => each.join(": "))).toEqual(
      [],
    );
    expect(fates.map(([, fate]) => fate)).toContain("carried");
  },
);
