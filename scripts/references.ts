// The files that are generated from the code, by path.
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { CODE_SECTIONS, type CodeSection } from "../src/base/codes/table.ts";
import { commandPath, treeOf } from "../src/cli/define.ts";
import type { Host } from "../src/cli/host.ts";
import { createProgram } from "../src/cli/program.ts";
import { Run } from "../src/cli/run.ts";
import { paragraphs } from "../src/report/style.ts";
import { jsonSchema, wholeFileSchema } from "../src/spec/json-schema.ts";

const NOTICE = ["<!-- Written by `npm run generate`. Change the code, not this file. -->"];

export function references(): Record<string, string> {
  return {
    "docs/reference/commands.md": `${commands()}\n`,
    "docs/reference/cluster-file.md": `${clusterFile()}\n`,
    "docs/reference/troubleshooting.md": `${troubleshooting()}\n`,
    "schema/davit.schema.json": `${JSON.stringify(jsonSchema(), null, 2)}\n`,
  };
}

const code = (text: string): string => `\`${text}\``;
const cells = (...row: string[]): string[] => row.map((cell) => cell.replaceAll("|", "\\|"));

/** Padded as the formatter would. */
function table(head: string[], rows: string[][]): string[] {
  const widths = head.map((_, index) => Math.max(...[head, ...rows].map((row) => row[index]?.length ?? 0)));
  const rule = widths.map((width) => "-".repeat(width));
  return [head, rule, ...rows].map(
    (row) => `| ${row.map((cell, index) => cell.padEnd(widths[index] ?? 0)).join(" | ")} |`,
  );
}

const CONVENTIONS = `- Data goes to stdout. Progress, questions, warnings and errors go to stderr.
- The exit code is 0 for success and 1 for failure. \`--check\` exits with 2 for changes or faults, and so does \`davit check\`.
- A command that changes a cluster shows its plan and asks. Without a terminal, it needs \`--yes\`.
- Ctrl-C stops a command cleanly, and a second Ctrl-C stops it at once. Run the command again to resume.
- \`<file>\` is a cluster file, Cluster API manifests, a folder, or \`-\` for stdin. \`<cluster>\` may also be a name, so write \`./NAME\` for a folder.
- A machine's name may omit the cluster: \`general-1\` for \`dev-general-1\`.
- With \`--json\`, stdout is one document with \`problems: [{ severity, code, message, hint, file?, line? }]\`. \`plan\` adds \`hash\` and \`changes: [{ action, kind, name }]\`. \`apply\` and \`status\` add \`endpoint: { privateIP, floatingIP, portID, url }\` and \`machines: [{ name, pool, id, state }]\`. \`status\` adds \`healthy\`, and each machine's \`fault\` and \`remedy\`. \`ssh\` and \`tunnel\` add their command's \`stdout\` and \`exitCode\`.
- \`--until prerequisites\` creates everything except machines, \`servers\` ends when they are ACTIVE, and \`ready\` is the default.
- \`--sandbox\` keeps its cloud and keys in \`.sandbox\` inside the store's folder. It ignores the file's \`cloud\`, and downloads nothing.`;

const VARIABLES = [
  ["`DAVIT_STATE`, `DAVIT_ARTIFACTS`", "Defaults for `--state` and `--artifacts`"],
  ["`DAVIT_STATE_CONTEXT`", "The kubeconfig context of a store in Kubernetes"],
  ["`DAVIT_STATE_KEY`, `DAVIT_STATE_KEY_FILE`", "The age key of a store in Swift or S3"],
  ["`DAVIT_ACTOR`", "The person to name in `davit history`"],
  ["`DAVIT_HELM`", "The path of Helm"],
  ["`OS_*`, `AWS_*`", "[OpenStack credentials](credentials.md), and [S3 settings](stores.md#s3)"],
  ["`XDG_CACHE_HOME`", "Where downloads are cached, under `davit`"],
  ["`NO_COLOR`, `FORCE_COLOR`", "Turn colour off or on"],
];

function commands(): string {
  const program = createProgram(new Run({ env: {}, stdout: {}, version: "VERSION" } as Host));
  // One that only groups others has no flags, and nothing to describe.
  const runnable = treeOf(program).filter(
    (command) => command.parent && command.summary() && (command.commands.length === 0 || command.options.length > 0),
  );
  const nameOf = (command: CommandUnknownOpts): string => commandPath(command).replace("davit ", "");
  const usageOf = (command: CommandUnknownOpts): string =>
    code(`${nameOf(command)}${command.usage().replace(/^\[options\]( \[command\]$)?/, "")}`);
  const users = new Map<string, string[]>();
  for (const command of runnable) {
    for (const flag of flagsOf(command)) users.set(flag, [...(users.get(flag) ?? []), code(nameOf(command))]);
  }
  const isShared = (flag: string): boolean => (users.get(flag)?.length ?? 0) > 1;
  const list = (flags: string[]): string[] => flags.map((flag) => `- ${flag}`);
  return paragraphs(
    ["# Commands"],
    NOTICE,
    ["`davit COMMAND --help` has details and examples."],
    table(
      ["Command", "Purpose"],
      runnable.map((command) => cells(usageOf(command), command.summary())),
    ),
    ["## Conventions"],
    [CONVENTIONS],
    table(["Variable", "Meaning"], VARIABLES),
    ["## Flags of every command"],
    list(flagsOf(program)),
    ["## Flags of several commands"],
    list([...users].flatMap(([flag, names]) => (isShared(flag) ? `${flag}. For ${names.join(", ")}` : []))),
    ...runnable.flatMap((command) => {
      const own = flagsOf(command).filter((flag) => !isShared(flag));
      return own.length > 0 ? [[`## ${commandPath(command)}`], list(own)] : [];
    }),
  );
}

function flagsOf(command: CommandUnknownOpts): string[] {
  return command.options.map(({ flags, argChoices, description, defaultValue }) => {
    const usage = argChoices ? flags.replace(/<.*>/, argChoices.join("|")) : flags;
    return `${code(usage)}: ${description}${typeof defaultValue === "string" ? ` (default: ${defaultValue})` : ""}`;
  });
}

interface Node {
  type?: string | string[];
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Node[];
  items?: Node;
  properties?: Record<string, Node>;
  required?: string[];
}

/** The forms that a field may take, without the null and "" that every optional one may be. */
function formsOf(node: Node): Node[] {
  return node.anyOf ? node.anyOf.flatMap(formsOf) : node.enum?.includes(null) ? [] : [node];
}

const isRef = (node: Node): boolean =>
  formsOf(node).some(({ properties = {} }) => "tags" in properties && "id" in properties);

const isSource = (node: Node): boolean =>
  formsOf(node).some(({ properties = {} }) => "file" in properties && "env" in properties);

function typeOf(node: Node): string {
  const names = formsOf(node).flatMap((form) => {
    if (form.enum || "const" in form) return (form.enum ?? [form.const]).map((value) => code(String(value)));
    if (isRef(node)) return "ref";
    if (isSource(node)) return "source";
    if (form.items) return typeOf(form.items).includes(", ") ? `(${typeOf(form.items)})[]` : `${typeOf(form.items)}[]`;
    return form.type === "object" && !form.properties ? "map" : (form.type ?? "any");
  });
  return [...new Set(names)].join(", ");
}

/** A row for each field below `node`, but for those in `omitted`. A shape that is in `seen` is named, not listed again. */
function fieldsOf(node: Node, prefix: string, omitted: object = {}, seen = new Map<string, string>()): string[][] {
  if (isRef(node) || isSource(node)) return [];
  return formsOf(node).flatMap(({ items, properties = {}, required = [] }) => {
    if (items) return fieldsOf(items, prefix.replace(/\.$/, "[]."), omitted, seen);
    return Object.entries(properties).flatMap(([key, field]) => {
      if (key in omitted) return [];
      const name = code(prefix + key);
      const shown = JSON.stringify(field.default)?.replace(/^"|"$|^(\{\}|\[\])$/g, "");
      const fallback = required.includes(key) ? "required" : shown ? code(shown) : "";
      const shape = JSON.stringify(fieldsOf(field, ""));
      const twin = seen.get(shape);
      if (twin) return [cells(name, `as ${twin}`, fallback, field.description ?? "")];
      if (shape !== "[]") seen.set(shape, name);
      return [
        cells(name, typeOf(field), fallback, field.description ?? ""),
        ...fieldsOf(field, `${prefix}${key}.`, {}, seen),
      ];
    });
  });
}

const CLUSTER_FILE = `\`davit init\` writes a cluster file, and its JSON Schema for editors. \`davit validate\` checks one. An unknown key is an error.
An empty string or null means unset. The file may use [variables and \`extends\`](variables.md).

- A _ref_ is a name, an id, or a filter such as \`{ tags: [a] }\`. It must match exactly one resource.
- A _source_ is \`{ file: PATH }\`, \`{ env: NAME }\` or, under the operator, \`{ secret: { name, key } }\`.
- Paths are relative to the cluster file.
- For an editor, save \`davit schema\` as \`davit.schema.json\`, and start the file with \`# yaml-language-server: $schema=./davit.schema.json\`.`;

function clusterFile(): string {
  const root = wholeFileSchema() as Node;
  const spec = root.properties?.spec ?? {};
  const machine = formsOf(spec.properties?.machineDefaults ?? {})[0]?.properties;
  const head = ["Field", "Type", "Default", "Meaning"];
  const large = Object.entries(spec.properties ?? {}).filter(([, field]) => fieldsOf(field, "").length > 1);
  return paragraphs(
    ["# The cluster file"],
    NOTICE,
    [CLUSTER_FILE],
    table(head, [...fieldsOf(root, "", { spec }), ...fieldsOf(spec, "spec.", Object.fromEntries(large))]),
    ...large.flatMap(([key, field]) => {
      const isPool = key === "controlPlane" || key === "workers";
      const lead = `${field.description}${isPool ? " Also takes every key of `machineDefaults`." : ""}`;
      return [[`## spec.${key}`], [lead], table(head, fieldsOf(field, "", isPool ? machine : {}))];
    }),
  );
}

const TROUBLESHOOTING = `Every error, warning and note prints a code in brackets, and a hint that says what to do. With \`--json\`, these are
\`problems[].code\` and \`problems[].hint\`. Fix the cause, and run the same command again.

\`--debug\` logs each request to the cloud. A refusal quotes its request id, which the cloud's operator can look up. For a broken cluster, start with [diagnose and repair](../tasks/repair.md).`;

function troubleshooting(): string {
  const sections = CODE_SECTIONS.flatMap(({ title, intro, rows }: CodeSection) => [
    [`## ${title}`],
    intro ? [intro] : [],
    table(
      ["Code", "Meaning"],
      rows.map(({ codes, cause }) => cells(codes.map(code).join(", "), cause)),
    ),
  ]);
  return paragraphs(["# Error codes"], NOTICE, [TROUBLESHOOTING], ...sections);
}
