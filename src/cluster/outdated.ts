// The old and new values of the fields in which a machine differs from the file: each flag and key, and a diff for text.
// No secret is among them. Pure.

import { hash, X509Certificate } from "node:crypto";
import { structuredPatch } from "diff";
import { attempt } from "../base/attempt.ts";
import { isMapping } from "../base/data.ts";
import { redact } from "../base/redact.ts";
import { HIDDEN } from "../base/secret.ts";
import { canonicalText, meaningOf, parseSSHKey } from "../blueprint/meaning.ts";
import { withoutSecrets } from "../blueprint/shape.ts";
import type { Setting } from "./drift.ts";
import { isLiteral } from "./literal-texts.ts";
import type { ObservedMachine } from "./machines.ts";
import type { Observed } from "./observe.ts";
import type { FieldChange } from "./results.ts";

const UNKNOWN = "(unknown)";
const MOST_DIFF_LINES = 60;
const LONGEST_LINE = 1000;

/** Places are spelt as in blueprint/meaning.ts. */
const TEXTS = /^(files\[\]\.content|patches\[\]\.patch|audit\.policy|(pre|post)KubeadmCommands)$/;
const REFS = /^(image|flavor|networks\[\]\.(network|subnet))$/;
/** Lists whose items are long, and come and go one by one. */
const ONE_BY_ONE = ["sshAuthorizedKeys", "trustedCAs"];

/** One value within a field. */
interface Leaf {
  label: string;
  place: string;
  value: unknown;
  /** The same without its secrets. */
  open: unknown;
}

type Files = Pick<Observed, "source" | "record">;

const described = new WeakMap<Setting, FieldChange[]>();

export function outdatedFields({ machine, settings }: ObservedMachine, files: Files): FieldChange[] {
  const edits = settings.filter(({ field }) => machine.outdated.includes(field));
  return edits.flatMap((each) => describeEdit(each, files));
}

/** Machines that are alike share a `Setting`, which is described once. */
export function describeEdit(setting: Setting, files: Files): FieldChange[] {
  const { field, had, wanted } = setting;
  if (!described.has(setting)) {
    const changes = had ? compare(field, had.value, wanted, files) : fromUnknown(field, wanted, files);
    described.set(setting, changes.length > 0 ? changes : [{ field }]);
  }
  return described.get(setting) ?? [];
}

function fromUnknown(field: string, wanted: unknown, files: Files): FieldChange[] {
  const changes = compare(field, undefined, wanted, files).filter(({ to }) => to !== undefined);
  return changes.map((each) => ({ ...each, from: UNKNOWN }));
}

function compare(field: string, had: unknown, wanted: unknown, files: Files): FieldChange[] {
  const [before, after] = [leavesOf(field, had), leavesOf(field, wanted)];
  return [...new Map([...before, ...after])].flatMap(([key, { label, place }]): FieldChange[] => {
    const [old, now] = [before.get(key), after.get(key)];
    if (meant(place, old?.value) === meant(place, now?.value)) return [];
    const [from, to] = [old && show(old), now && show(now)];
    const isSecret = [old, now].some((each) => each && each.open !== each.value && each.open === HIDDEN);
    if (TEXTS.test(place) && !isSecret) return [textChange(label, old?.value, now?.value, files)];
    const shown = (text?: string): string | undefined => (text && TEXTS.test(place) ? HIDDEN : text);
    return [
      {
        field: label,
        from: shown(from),
        to: shown(from) === shown(to) ? `${shown(to)}, with another secret` : shown(to),
      },
    ];
  });
}

function meant(place: string, value: unknown): string | undefined {
  return value === false ? "false" : canonicalText(meaningOf(place, value));
}

function leavesOf(field: string, value: unknown): Map<string, Leaf> {
  const whole = { label: field, place: field, value, open: withoutSecrets(field, value) };
  if (!ONE_BY_ONE.includes(field)) return new Map(flatten(whole).map((leaf) => [leaf.label, leaf]));
  const items = ((value ?? []) as string[]).map((item) => ({
    label: field,
    place: `${field}[]`,
    value: item,
    open: item,
  }));
  return new Map(items.map((leaf) => [meant(leaf.place, leaf.value) ?? "", leaf]));
}

function flatten(leaf: Leaf): Leaf[] {
  const { label, place, value, open } = leaf;
  if (value === undefined) return [];
  if (isMapping(value) && !REFS.test(place)) {
    return Object.keys(value)
      .filter((key) => key !== "contentFrom")
      .flatMap((key) => {
        const inner = place.endsWith(".extraArgs")
          ? `${label.replace(/\.extraArgs$/, "")} --${key}`
          : `${label}.${key}`;
        return flatten({ label: inner, place: `${place}.${key}`, value: value[key], open: Object(open)[key] });
      });
  }
  if (!Array.isArray(value) || !value.some(isMapping) || place === "securityGroups") return [leaf];
  const counts = new Map<string, number>();
  return value.flatMap((item, index) => {
    const name = String(item?.path ?? item?.target ?? item?.name ?? index);
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    const inner = {
      label: `${label}[${name}${count > 1 ? ` #${count}` : ""}]`,
      place: `${place}[]`,
      value: item,
      open: Object(open)[index],
    };
    // The label has the item's name already.
    return flatten(inner).filter((each) => each.value !== name || !/\.(path|target|name)$/.test(each.place));
  });
}

function show({ label, place, open }: Leaf): string | undefined {
  if (place === "sshAuthorizedKeys[]") return showSSHKey(String(open));
  if (/^(trustedCAs\[\]|oidc\.ca)$/.test(place)) return showCertificates(String(open));
  if (place === "packages.key") return `a key with the SHA-256 ${hash("sha256", String(open)).slice(0, 16)}`;
  const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  if (Array.isArray(open) && open.length === 0) return undefined;
  return shownValue(label, Array.isArray(open) ? open.map(asText).join(", ") : asText(open));
}

/** No schema marks a flag or a key such as `password`, so its name must tell. */
export function shownValue(name: string, value: string | undefined): string | undefined {
  if (!value) return value;
  const isSecret = redact(`${name}=value`) !== `${name}=value`;
  return isSecret ? HIDDEN : value.includes("://***@") ? value : redact(value);
}

/** As ssh-keygen -l names it. */
function showSSHKey(line: string): string {
  const { options = "", type = "", body = line, comment = "" } = parseSSHKey(line) ?? {};
  const fingerprint = hash("sha256", Buffer.from(body, "base64"), "base64").replace(/=+$/, "");
  return redact(`${options} ${type} SHA256:${fingerprint} ${comment}`.trim());
}

function showCertificates(pem: string): string {
  const named = (each: string): string => {
    const certificate = attempt(() => new X509Certificate(each));
    const fingerprint = hash("sha256", certificate?.raw ?? each).slice(0, 16);
    return `${certificate?.subject?.replaceAll("\n", ", ") ?? "a certificate"} (SHA-256 ${fingerprint})`;
  };
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? [pem]).map(named).join("; ");
}

/** A list of commands is one text. */
function textChange(field: string, had: unknown, wanted: unknown, files: Files): FieldChange {
  const [before = [], after = []] = [had, wanted].map((each) => [each ?? []].flat().map(String));
  if (field !== "audit.policy" && ![...before, ...after].every((text) => isLiteral(text, files))) return { field };
  const [from = "", to = ""] = [before, after].map((texts) =>
    redact(texts.map((text) => `${text.replace(/\n$/, "")}\n`).join("")),
  );
  const patch = structuredPatch("", "", from, to, "", "", { context: 2, maxEditLength: 2000 });
  const lines = (patch?.hunks ?? []).flatMap((hunk) => [
    `@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`,
    ...hunk.lines,
  ]);
  const more = lines.length > MOST_DIFF_LINES ? [`... and ${lines.length - MOST_DIFF_LINES} more lines`] : [];
  return lines.length > 0
    ? { field, diff: [...lines.slice(0, MOST_DIFF_LINES).map(clipped), ...more].join("\n") }
    : { field };
}

function clipped(text: string): string {
  return text.length > LONGEST_LINE ? `${text.slice(0, LONGEST_LINE)}...` : text;
}
