// The small types that the schema is made of. The loader has already turned "3" into 3 and dropped what is not set.

import ipaddr from "ipaddr.js";
import { z } from "zod";
import { canonicalRange } from "../base/addresses.ts";
import { secret } from "./marks.ts";

export const text = z.string().min(1);

// Addresses and ranges take the spelling that Neutron gives them, so that they compare as text.
const NOT_ADDRESS = { error: "must be an IP address", abort: true };
const NOT_RANGE = { error: "must be a range such as 10.0.0.0/24, or 10.0.0.5/32 for one address", abort: true };
// Parsers disagree about an IPv6 address that ends in a dotted one.
const NO_DOTS = /^[^.]*$/;
export const ipv4 = z.ipv4("must be an IPv4 address");
export const address = z.union(
  [
    z.ipv4(NOT_ADDRESS),
    z
      .ipv6(NOT_ADDRESS)
      .regex(NO_DOTS, NOT_ADDRESS)
      .overwrite((value) => ipaddr.parse(value).toString()),
  ],
  NOT_ADDRESS,
);
export const cidr = z
  .union([z.cidrv4(NOT_RANGE), z.cidrv6(NOT_RANGE).regex(NO_DOTS, NOT_RANGE)], NOT_RANGE)
  .check((context) => {
    if (context.issues.length > 0) return;
    const [written = ""] = context.value.split("/");
    const canonical = canonicalRange(context.value);
    if (canonical.startsWith(`${ipaddr.parse(written)}/`)) {
      context.value = canonical;
      return;
    }
    const hint = `Write ${canonical} for the whole range, or ${written}/${written.includes(":") ? 128 : 32} for one address.`;
    const message = "must start at the first address of its range";
    context.issues.push({ code: "custom", input: context.value, message, params: { hint } });
  });
export const addressOrRange = z.union([address, cidr], "must be an IP address, or a range such as 10.0.0.0/24");

export const port = z.int().min(1).max(65535);
/** Any URL may carry a password. */
export const url = secret(z.url({ protocol: /^https?$/, error: "must be a URL that starts with http:// or https://" }));
export const duration = z.string().regex(/^(\d{1,6}[smhd]){1,4}$/, "must be a duration such as 90s, 10m or 1h30m");
export const absolutePath = z.string().regex(/^\/[^\0\n]+$/, "must be an absolute path");
export const permissions = z.string().regex(/^0?[0-7]{3}$/, 'must be octal, such as "0644"');
export const strings = z.record(text, z.string()).default({});
export const list = <Item extends z.ZodType>(item: Item): z.ZodDefault<z.ZodArray<Item>> => z.array(item).default([]);

export const name = z
  .string()
  .max(100)
  .regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, "must be lower-case letters and digits, with dashes or dots between them");

export const version = z
  .string("must be a full version such as v1.34.3")
  .regex(/^v?1\.(0|[1-9]\d{0,2})\.(0|[1-9]\d{0,2})$/, "must be a full version such as v1.34.3")
  .overwrite((value) => (value.startsWith("v") ? value : `v${value}`));

/** A number of machines, or a share of the pool. */
export const amount = z.union(
  [z.int().min(0), z.string().regex(/^\d{1,3}%$/, "must be a number or a percentage")],
  "must be a number or a percentage",
);

/** A name, an id or a filter, which must match exactly one thing in the cloud. */
export const ref = z.union(
  [
    text,
    z
      .strictObject({
        name: text.optional().describe("Its exact name."),
        id: text.optional().describe("Its id."),
        tags: z.array(text).min(1).optional().describe("Tags that the resource must all have."),
      })
      .refine((filter) => Object.keys(filter).length > 0, "needs a name, an id or tags"),
  ],
  "must be a name, an id or a filter such as { tags: [a] }",
);
export type Ref = z.output<typeof ref>;

/** Text that has no place in the cluster file. */
export const contentFrom = z.strictObject({
  file: text.optional().describe("A local file, relative to the cluster file."),
  env: text.optional().describe("An environment variable."),
  secret: z
    .strictObject({ name: text.describe("A Secret in the same namespace."), key: text.describe("One of its keys.") })
    .optional()
    .describe("Under the operator: a Secret's key."),
});
