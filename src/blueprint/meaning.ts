// One spelling for each meaning of a machine's settings, so that an edit which means the same changes nothing.
// Servers carry hashes of these spellings, so a rule here may never change its result. shape.test.ts holds them still.
import { parse } from "yaml";
import { singleAddress } from "../base/addresses.ts";
import { attempt } from "../base/attempt.ts";
import { isMapping } from "../base/data.ts";

/** Rules go by place: the keys from the field down, with dots between them, and `[]` for an item of a list. */
type Rules<Rule> = [place: RegExp, rule: Rule][];

const REFS = /^(image|flavor|securityGroups\[\]|networks\[\]\.(network|subnet))$/;
const SETS =
  /^(sshAuthorizedKeys|securityGroups|(networks\[\]\.)?allowedAddressPairs|trustedCAs|proxy\.noProxy|apiServer\.certSANs|\w+\.extraVolumes)$/;

/** Lists in which only the items that share this key have an order. */
const GROUPED: Record<string, string> = { files: "path", patches: "target" };

/** What it says when it is left out. */
const DEFAULTS: Rules<unknown[]> = [
  [/^files\[\]\.permissions$/, ["0644"]],
  [/^files\[\]\.owner$/, ["root:root"]],
  [/^(files\[\]\.(append|template)|networks\[\]\.trunk|\w+\.extraVolumes\[\]\.readOnly)$/, [false]],
  [/^networks\[\]\.vnicType$/, ["normal"]],
];

const TEXTS: Rules<(text: string) => string> = [
  [/^sshAuthorizedKeys\[\]$/, withoutComment],
  [/allowedAddressPairs\[\]$/, singleAddress],
  [/^(trustedCAs\[\]|oidc\.ca|packages\.key)$/, (pem) => pem.trim().replace(/[ \t\r]*\n/g, "\n")],
  [/^(proxy\.https?|packages\.repository|registryMirrors\..+\[\])$/, (url) => url.replace(/^([^?@]*?)\/+$/, "$1")],
  [/^files\[\]\.permissions$/, (octal) => octal.padStart(4, "0")],
  [/^(patches\[\]\.patch|audit\.policy)$/, asJSON],
  [/^kubelet\.config\.\w+Reserved\.cpu$/, millicores],
  [/\.extraArgs\.(feature-gates|(en|dis)able-admission-plugins)$/, sortedByName],
  [/^(\w+\.extraArgs|kubelet\.config)\./, inBaseUnits],
];

export function meaningOf(place: string, value: unknown): unknown {
  if (typeof value === "string") return ruleFor(TEXTS, place)?.(value) ?? value;
  if (Array.isArray(value)) return meaningOfList(place, value);
  if (!isMapping(value)) return value;
  if (REFS.test(place)) return meaningOfRef(value);
  const entries = Object.entries(value).map(([key, each]) => [key, meaningOf(`${place}.${key}`, each)] as const);
  return Object.fromEntries(entries.filter(([key, each]) => !ruleFor(DEFAULTS, `${place}.${key}`)?.includes(each)));
}

/** As JSON, with keys in order and without what is empty. */
export function canonicalText(value: unknown): string | undefined {
  return value === false ? undefined : JSON.stringify(canonical(value));
}

function canonical(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.length > 0 ? value.map(canonical) : undefined;
  const entries = Object.entries(value)
    .map(([key, each]) => [key, canonical(each)] as const)
    .filter(([, each]) => each !== undefined);
  return entries.length > 0 ? Object.fromEntries(sortedBy(entries, ([key]) => key)) : undefined;
}

function ruleFor<Rule>(rules: Rules<Rule>, place: string): Rule | undefined {
  return rules.find(([pattern]) => pattern.test(place))?.[1];
}

function meaningOfList(place: string, list: unknown[]): unknown[] {
  const items = list.map((each) => meaningOf(`${place}[]`, each));
  const key = GROUPED[place];
  if (key) return sortedBy(items, (each) => String(Object(each)[key]));
  if (!SETS.test(place)) return items;
  const distinct = new Map(items.map((each) => [canonicalText(each) ?? "", each]));
  return sortedBy([...distinct], ([text]) => text).map(([, each]) => each);
}

function meaningOfRef({ name, id, tags }: Record<string, unknown>): unknown {
  if (Array.isArray(tags)) return { name, id, tags: [...new Set(tags)].sort() };
  return name && id ? { name, id } : (name ?? id);
}

/** Stable, and the same in every locale. */
function sortedBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[] {
  return items.toSorted((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b)));
}

/** A line of authorized_keys. An option may quote anything, even a key. */
export function parseSSHKey(
  line: string,
): { options: string; type: string; body: string; comment: string } | undefined {
  const key = /^(?:((?:[^\s"]|"(?:[^"\\]|\\.)*")+)\s+)??((?:sk-)?(?:ssh|ecdsa)-[\w@.-]+)\s+(AAAA\S*)\s*(.*)$/;
  const [, options = "", type, body = "", comment = ""] = key.exec(line.trim()) ?? [];
  return type ? { options, type, body, comment } : undefined;
}

function withoutComment(line: string): string {
  const key = parseSSHKey(line);
  return key ? `${key.options} ${key.type} ${key.body}`.trim() : line;
}

/** Kubernetes reads YAML 1.1. Here what is empty counts: in a patch it removes things. */
function asJSON(yaml: string): string {
  const inOrder = (_: string, value: unknown): unknown =>
    isMapping(value) ? Object.fromEntries(sortedBy(Object.entries(value), ([key]) => key)) : value;
  return attempt(() => JSON.stringify(parse(yaml, { version: "1.1", logLevel: "error" }), inOrder)) ?? yaml;
}

function sortedByName(list: string): string {
  return sortedBy(list.split(","), (each) => each.replace(/=.*/, "")).join(",");
}

function millicores(cpus: string): string {
  return /^\d+(\.\d{1,3})?$/.test(cpus) ? `${Math.round(Number(cpus) * 1000)}m` : cpus;
}

const MILLISECONDS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Go's durations, such as 1m30s, and Kubernetes' binary quantities, such as 1Gi. */
function inBaseUnits(text: string): string {
  const [, amount, prefix = ""] = /^(\d+(?:\.\d+)?)([KMGT])i$/.exec(text) ?? [];
  if (amount) return String(Number(amount) * 1024 ** ("KMGT".indexOf(prefix) + 1));
  if (!/^(\d+(\.\d+)?(ms|s|m|h))+$/.test(text)) return text;
  const parts = [...text.matchAll(/([\d.]+)(ms|s|m|h)/g)];
  return `${parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (MILLISECONDS[unit] ?? 0), 0)}ms`;
}
