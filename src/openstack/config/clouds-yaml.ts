import { type Document, isCollection, isNode, LineCounter, type Node, visit } from "yaml";
import { listed } from "../../base/listed.ts";
import { type DavitError, failure } from "../../base/problems.ts";
import { didYouMean } from "../../base/suggest.ts";
import { documentsOf, UNCOUNTED } from "../../base/yaml.ts";
import { type CloudSettings, normalKey, type SelectedCloud, toSettings } from "./settings.ts";

const MAX_LENGTH = 2 ** 18;

type Mapping = ReadonlyMap<unknown, unknown>;

export interface CloudsFile {
  file: string;
  root: Mapping;
}

export interface CloudFiles {
  clouds: CloudsFile;
  secure?: CloudsFile;
  profiles?: CloudsFile;
}

/** Every scalar stays the text that was written: a password 0123 or a project id 1e5 is not a number. */
export function parseClouds(text: string, file: string): CloudsFile {
  if (text.length > MAX_LENGTH) throw broken(file, "it is larger than 256 KiB");
  if (text.trimStart().startsWith("```")) throw broken(file, "it is wrapped in a Markdown fence (```)");
  const lineCounter = new LineCounter();
  const options = { schema: "failsafe", merge: true, uniqueKeys: true, lineCounter };
  const documents = documentsOf(withPlainBlanks(text), file, { ...options, customTags: ["null"] });

  // The parser's own messages quote the text, which may be a password. A tag is a password that starts with "!".
  const flaw = documents.flatMap(({ errors, warnings }) => [...errors, ...warnings.filter(isTag)])[0];
  const why = flaw?.code === "DUPLICATE_KEY" ? "a key is repeated" : flaw?.code.toLowerCase().replaceAll("_", " ");
  if (flaw && why) throw broken(file, why, lineCounter.linePos(flaw.pos[0]).line);
  const bare = documents.map(unquotedSecret).find((offset) => offset !== undefined);
  if (bare !== undefined) throw broken(file, "a secret lacks its quotes", lineCounter.linePos(bare).line);
  let roots: unknown[];
  try {
    roots = documents.map((document) => document.toJS({ mapAsMap: true, ...UNCOUNTED })).filter(Boolean);
  } catch {
    throw broken(file, "an alias (*name) has no anchor");
  }
  if (roots.length > 1) throw broken(file, "it holds several documents");
  if (roots[0] && !(roots[0] instanceof Map)) throw broken(file, "it is not a mapping");
  return { file, root: mapping(roots[0]) };
}

/** Where a secret such as `[x]` or `&x y` stands: unquoted it is other YAML, and would be misread without a word. */
function unquotedSecret(document: Document): number | undefined {
  const secrets: Node[] = [];
  const aliased = new Set<string | undefined>([undefined]);
  visit(document, {
    Alias: (_, { source }) => void aliased.add(source),
    Pair(_, { key, value }, parents) {
      // At the second level, `password` would be the name of a cloud.
      const isSecret = parents.length > 4 && /^(password|application.credential.secret)$/i.test(String(key));
      if (isSecret && isNode(value)) secrets.push(value);
    },
  });
  return secrets.find((node) => isCollection(node) || !aliased.has(node.anchor))?.range?.[0];
}

function isTag({ code }: { code: string }): boolean {
  return code === "TAG_RESOLVE_FAILED";
}

/** Text pasted from a web page has non-breaking spaces for indentation and after the colon. */
function withPlainBlanks(text: string): string {
  return text.replace(/^[ \u00a0]*(?:-[ \u00a0]+)?(?:[\w.-]+:[ \u00a0]+)?/gm, (lead) => lead.replaceAll("\u00a0", " "));
}

function broken(file: string, why: string, line?: number): DavitError {
  return failure("credentials-invalid", `${file} cannot be read as YAML: ${why}${line ? ` on line ${line}` : ""}.`, {
    hint: "Indent with spaces, and put quotes around a value that has punctuation, such as a password.",
    file,
    line,
  });
}

/** One entry, layered as openstacksdk does: its profile, clouds.yaml, secure.yaml, then the region's values. */
export function selectCloud(files: CloudFiles, cloud: string | undefined, region: string | undefined): SelectedCloud {
  const { file } = files.clouds;
  const sections = [files.clouds, files.secure].map((each) => mapping(child(each?.root, "clouds")));
  const name = chooseName([...new Set(sections.flatMap((section) => [...section.keys()].map(String)))], cloud, file);
  const own = sections.map((section) => mapping(section.get(name)));
  const layers = [profileOf(own, files, name), ...own];
  const base = merge(layers);

  const regions = regionsOf(layers);
  const region_name = region || base.region_name || (regions.size === 1 ? [...regions.keys()][0] : undefined);
  if (!region_name && regions.size > 1) {
    throw failure("region-ambiguous", `Cloud "${name}" has several regions: ${listed([...regions.keys()], 40)}.`, {
      hint: "Name one as spec.region in the cluster file, as `region_name` in clouds.yaml, or in OS_REGION_NAME.",
      file,
    });
  }
  if (region && regions.size > 0 && !regions.has(region) && region !== base.region_name) {
    const hint = didYouMean(region, [...regions.keys()]);
    throw failure("region-not-found", `Cloud "${name}" has no region "${region}".`, { hint, file });
  }
  const values = merge([mapping(regions.get(region_name ?? ""))]);
  return { name, source: file, settings: { ...base, ...values, region_name } };
}

function chooseName(names: readonly string[], wanted: string | undefined, file: string): string {
  const name = wanted || (names.length === 1 ? names[0] : undefined);
  if (name !== undefined && names.includes(name)) return name;
  if (names.length === 0) {
    const hint = "It needs the key `clouds:`, with one entry for each cloud indented below it.";
    throw failure("credentials-invalid", `${file} holds no cloud.`, { hint, file });
  }
  if (wanted) {
    throw failure("cloud-not-found", `There is no cloud "${wanted}" in ${file}.`, {
      hint: didYouMean(wanted, names),
      file,
    });
  }
  throw failure("cloud-ambiguous", `${file} holds several clouds: ${listed(names)}.`, {
    hint: "Name one as spec.cloud in the cluster file, with --cloud, or in OS_CLOUD.",
    file,
  });
}

function profileOf(own: readonly Mapping[], { clouds, profiles }: CloudFiles, name: string): Mapping {
  const { profile, auth_url } = merge(own);
  const found = mapping(child(profiles?.root, "public_clouds")).get(profile);
  if (found || !profile || auth_url) return mapping(found);
  throw failure(
    "profile-not-found",
    `Cloud "${name}" uses the profile "${profile}", which no clouds-public.yaml defines.`,
    {
      hint: "Add `auth_url` under the entry's `auth`. Davit has no built-in list of providers.",
      file: clouds.file,
    },
  );
}

/** Each listed region's name, with its own values if it has any. */
function regionsOf(layers: readonly Mapping[]): Map<string, unknown> {
  const regions = layers.map((layer) => child(layer, "regions")).findLast(Array.isArray) ?? [];
  return new Map(
    regions.map((each) => [String(each instanceof Map ? child(each, "name") : each).trim(), child(each, "values")]),
  );
}

/** The keys of `auth` count as the entry's own, and later layers win key by key. */
function merge(layers: readonly Mapping[]): CloudSettings {
  const flat = layers.flatMap((layer) => [layer, mapping(child(layer, "auth"))]);
  const scalars = (level: Mapping): [string, string][] =>
    [...level].flatMap(([key, given]) => {
      const value = Array.isArray(given) && String(key).endsWith("interface") ? given[0] : given;
      return typeof value === "string" ? [[String(key), value]] : [];
    });
  return Object.assign({}, ...flat.map((level) => toSettings(scalars(level))));
}

function child(parent: unknown, key: string): unknown {
  return [...mapping(parent)].find(([name]) => typeof name === "string" && normalKey(name) === key)?.[1];
}

function mapping(value: unknown): Mapping {
  return value instanceof Map ? value : new Map();
}
