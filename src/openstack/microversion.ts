import { z } from "zod";
import { OpenStackError } from "./errors.ts";
import { text } from "./fields.ts";
import type { Service } from "./service.ts";

/** From 2.96, Nova 2024.1 to 2025.1 fail a whole listing over one server that lost a race for quota (bug 2095364). */
const NEWEST = 95;
const OLDEST = 1;

const version = z.object({ id: text, version: text, min_version: text });
const versions = z.union([
  z.object({ version }).transform((body) => [body.version]),
  z.object({ versions: z.array(version) }).transform((body) => body.versions),
]);

/** The N of "2.N". It is a whole number: 2.100 comes after 2.96. */
export function microversionMinor(microversion: string): number {
  return Number(/^2\.(\d+)$/.exec(microversion)?.[1] ?? OLDEST);
}

interface Minors {
  /** The newest that both sides speak. */
  spoken: number;
  /** The newest that Nova has, which tells its release. */
  offered: number;
}

/** They are never guessed: an older version would ignore filters. */
export async function negotiate(nova: Service): Promise<Minors> {
  // The document is at the version's own URL, without the project's id. Some gateways serve only the root's.
  const [, root = nova.url, segment = ""] = /^(.*)\/(v2(?:\.\d+)?)(?:\/[^/]+)?$/.exec(nova.url) ?? [];
  const ask = (url: string): Promise<z.output<typeof versions>> =>
    nova.with({ url: () => url }).json(versions, { path: "/", allow: [300] });
  const listed = await ask(`${root}/${segment}`).catch((thrown) => {
    const hidden =
      thrown instanceof OpenStackError &&
      ["reply-invalid", "request-forbidden", "request-refused"].includes(thrown.code);
    if (!hidden) throw thrown;
    return ask(root);
  });
  const found = listed.find(({ id }) => listed.length === 1 || id === segment);
  const offered = microversionMinor(found?.version ?? "");
  return { offered, spoken: Math.max(microversionMinor(found?.min_version ?? ""), Math.min(offered, NEWEST)) };
}

export function microversionHeaders(minor: number): Record<string, string> {
  if (minor === OLDEST) return {};
  // Nova reads the first header only from 2.27 on.
  return { "openstack-api-version": `compute 2.${minor}`, "x-openstack-nova-api-version": `2.${minor}` };
}
