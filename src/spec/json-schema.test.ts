import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { fieldName } from "../base/problems.ts";
import { clusterSchema } from "./cluster.ts";
import { jsonSchema } from "./json-schema.ts";
import { descriptionAt, fieldsOf } from "./shape.ts";

const editor = new Ajv({ strict: false, validateFormats: false }).compile(JSON.parse(JSON.stringify(jsonSchema())));
const passes = (fields) =>
  editor({
    apiVersion: "davit.dev/v1alpha1",
    kind: "DavitCluster",
    metadata: { name: "dev" },
    spec: { kubernetes: { version: "1.34.3" }, ...fields },
  });

test("an editor accepts a file without its defaults, and fields that are not set", () => {
  expect(passes({})).toBe(true);
  expect(passes({ region: "", endpoint: { host: null, type: "vip" }, workers: [{ name: "a" }] })).toBe(true);
});

test("an editor marks unknown keys and values", () => {
  expect(passes({ regoin: "one" })).toBe(false);
  expect(passes({ endpoint: { type: "balancer" } })).toBe(false);
});

test("an editor asks for required fields only in a file that stands alone", () => {
  const spec = { workers: [{ name: "a", rootVolume: { type: "ssd" } }] };

  expect(passes(spec)).toBe(false);
  expect(passes({ kubernetes: {} })).toBe(false);
  expect(passes({ workers: [{ name: "a", remove: true }] })).toBe(false);
  expect(editor({ spec })).toBe(true);
  expect(editor({ extends: "base.yaml", metadata: { name: "prod" }, spec })).toBe(true);
});

test("an editor knows what a file may remove from its base, and still marks mistakes", () => {
  const over = (spec) => editor({ extends: "base.yaml", spec });

  expect(over({ bastion: null, machineDefaults: { labels: { a: null } } })).toBe(true);
  expect(over({ workers: [{ name: "a", remove: true }] })).toBe(true);
  expect(over({ workers: [{ replicas: 1 }] })).toBe(false);
  expect(over({ controlPlane: { files: [{ content: "no path" }] } })).toBe(false);
  expect(over({ regoin: "one" })).toBe(false);
});

test("every field outside the add-ons has a description", () => {
  const bare = fieldsOf(clusterSchema).filter((path) => path[1] !== "addons" && !descriptionAt(clusterSchema, path));
  expect(bare.map(fieldName)).toEqual([]);
});
