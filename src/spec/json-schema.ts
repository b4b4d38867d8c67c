import { z } from "zod";
import { clusterSchema, KIND } from "./cluster.ts";

type Node = z.core.JSONSchema.JSONSchema;

const EXTENDS = {
  type: "string",
  minLength: 1,
  description: "A base file to merge this file into, relative to this file.",
};
const REMOVE = { const: true, description: "With extends: remove the base's pool of this name." };

/** A cluster file that stands alone, as people write it. Checks across fields are beyond it. */
export function wholeFileSchema(): Record<string, unknown> {
  return { title: KIND, ...(allowUnset(generate()) as object) };
}

/** For editors. A file that extends another, or a base with no name, may leave out what is required. */
export function jsonSchema(): Record<string, unknown> {
  const whole = generate();
  const part = allowUnset(partial(whole)) as Node;
  return {
    title: KIND,
    ...part,
    properties: { extends: EXTENDS, ...part.properties },
    if: {
      required: ["metadata"],
      properties: { metadata: { required: ["name"] } },
      not: { required: ["extends"] },
    },
    // biome-ignore lint/suspicious/noThenProperty: JSON Schema's keyword
    then: requirements(whole),
  };
}

function generate(): Node {
  return z.toJSONSchema(clusterSchema, {
    io: "input",
    target: "draft-7",
    override({ jsonSchema: node }) {
      if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
    },
  });
}

function mapFields(node: Node, change: (field: Node, key: string) => Node): Record<string, Node> {
  return Object.fromEntries(
    Object.entries(node.properties ?? {}).map(([key, field]) => [key, change(field as Node, key)]),
  );
}

/** With nothing required in the mappings that merge. A list is replaced whole, so its items stay as they are. */
function partial(node: Node, key = ""): Node {
  if (key === "workers") {
    const pool = partial(node.items as Node);
    return { ...node, items: { ...pool, properties: { ...pool.properties, remove: REMOVE }, required: ["name"] } };
  }
  if (node.anyOf) return { ...node, anyOf: node.anyOf.map((form) => partial(form)) };
  // A key of a map is removed with null.
  if (typeof node.additionalProperties === "object") {
    return { ...node, additionalProperties: { anyOf: [node.additionalProperties, { type: "null" }] } };
  }
  const { required, ...rest } = node;
  return node.properties ? { ...rest, properties: mapFields(node, partial) } : node;
}

/** What `partial` leaves out, and nothing else. */
function requirements(node: Node, key = ""): Node {
  if (key === "workers") return { items: { ...requirements(node.items as Node), not: { required: ["remove"] } } };
  const mapping = node.anyOf?.find((form) => form.properties) ?? node;
  const fields = Object.entries(mapFields(mapping, requirements)).filter(([, each]) => Object.keys(each).length > 0);
  return {
    ...(mapping.required && { required: mapping.required }),
    ...(fields.length > 0 && { properties: Object.fromEntries(fields) }),
  };
}

/** Wraps each optional field so that null and "" pass, as they do in Davit. */
function allowUnset(node: unknown): unknown {
  if (Array.isArray(node)) return node.map(allowUnset);
  if (typeof node !== "object" || node === null) return node;
  const { properties, ...rest } = node as Node;
  const copy = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, allowUnset(value)]));
  if (!properties) return copy;
  const fields = Object.entries(properties).map(([key, field]) => {
    const schema = allowUnset(field) as Record<string, unknown>;
    if (rest.required?.includes(key)) return [key, schema];
    const { description, default: fallback, ...forms } = schema;
    return [key, { description, default: fallback, anyOf: [forms, { enum: [null, ""] }] }];
  });
  return { ...copy, properties: Object.fromEntries(fields) };
}
