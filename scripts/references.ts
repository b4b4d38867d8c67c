// The files that are generated from the code, by path.
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { CODE_SECTIONS, type CodeSection } from "../src/base/codes/table.ts";
import { examplesOf, pathOf, treeOf } from "../src/cli/define.ts";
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
- The exit code is 0 for success and 1 for failure. \`plan --check\` gives 2 when there are changes.
- A command that changes a cluster shows its plan and asks. With no terminal and no \`--yes\` it writes nothing, and fails if there are changes.
- A plan folds a long series of alike changes into a few rows. \`--json\` and \`--html\` list each.
- A machine may be named without the cluster in front: \`general-1\` for \`dev-general-1\`.
- Ctrl-C stops a command cleanly, and a second one ends it at once. Either way, the same command goes on from there.
- Where a cluster's name will do, a bare word never stands for another cluster: write ./NAME for a folder.
- With \`--json\`, stdout is one document. It always has \`problems: [{ severity, code, message, hint, file?, line? }]\`. \`plan\` adds \`changes: [{ action, kind, name }]\`; \`apply\` and \`status\` add \`endpoint: { privateIP, floatingIP, portID, url }\` and \`machines: [{ name, pool, id, state }]\`.
- \`--sandbox\` keeps its cloud and its clusters' keys in \`.sandbox\` inside the state folder. It ignores the file's \`cloud\` and downloads nothing: Calico and Flannel are stand-ins, unless you give \`--artifacts\`.`;

const VARIABLES = [
  ["`DAVIT_STATE`", "As `--state`. Default: `$XDG_STATE_HOME/davit`, or `~/.local/state/davit`"],
  ["`DAVIT_STATE_CONTEXT`", "The kubeconfig's context for a store in Kubernetes, instead of the current one"],
  ["`DAVIT_STATE_KEY`, `DAVIT_STATE_KEY_FILE`", "The age key of a store in Swift or S3"],
  ["`AWS_*`", "The [settings](stores.md#s3) of a store in S3"],
  ["`DAVIT_ACTOR`", "Who is behind this run, for `davit history`"],
  ["`DAVIT_ARTIFACTS`", "As `--artifacts`. Without it, downloads are cached in `$XDG_CACHE_HOME/davit`"],
  ["`OS_*`", "[Credentials](credentials.md)"],
  ["`NO_COLOR`, `FORCE_COLOR`", "Colour off, or on even when piped"],
];

function commands(): string {
  const program = createProgram(new Run({ env: {}, stdout: {}, version: "VERSION" } as Host));
  // One that only groups others has no flags, and nothing to describe.
  const runnable = treeOf(program).filter(
    (command) => command.parent && command.summary() && (command.commands.length === 0 || command.options.length > 0),
  );
  const link = (command: CommandUnknownOpts): string =>
    `[${code(pathOf(command).slice(6))}](#${pathOf(command).replaceAll(" ", "-")})`;
  return paragraphs(
    ["# Commands"],
    NOTICE,
    table(
      ["Command", "Does"],
      runnable.map((command) => cells(link(command), command.summary())),
    ),
    ["## Conventions"],
    [CONVENTIONS],
    ["## Flags of every command"],
    inputsOf(program),
    table(["Variable", "Meaning"], VARIABLES),
    ...runnable.flatMap((command) => [
      [`## ${pathOf(command)}`],
      [code(`${pathOf(command)} ${command.usage()}`)],
      [command.description()],
      inputsOf(command),
      ["```sh", ...examplesOf(command), "```"],
    ]),
  );
}

function inputsOf(command: CommandUnknownOpts): string[] {
  const help = command.createHelp();
  const rows = [
    ...command.registeredArguments.map((each) => cells(code(each.name()), help.argumentDescription(each))),
    ...command.options.map((each) => cells(code(each.flags), help.optionDescription(each))),
  ];
  return rows.length > 0 ? table(["Argument or flag", "Meaning"], rows) : [];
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

function typeOf(node: Node): string {
  const names = formsOf(node).flatMap((form) => {
    if (form.enum || "const" in form) return (form.enum ?? [form.const]).map((value) => code(String(value)));
    if (isRef(node)) return "ref";
    if (form.items)
      return typeOf(form.items).includes(", ") ? `list of (${typeOf(form.items)})` : `list of ${typeOf(form.items)}`;
    return form.type === "object" && !form.properties ? "map" : (form.type ?? "any");
  });
  return [...new Set(names)].join(", ");
}

/** A row for each field below `node`, except those that `inherited` describes already. */
function fieldsOf(node: Node, prefix: string, inherited: Node["properties"] = {}, deep = true): string[][] {
  if (isRef(node)) return [];
  return formsOf(node).flatMap(({ items, properties = {}, required = [] }) => {
    if (items) return fieldsOf(items, prefix.replace(/\.$/, "[]."), inherited);
    return Object.entries(properties).flatMap(([key, field]) => {
      if (key in inherited) return [];
      const shown = JSON.stringify(field.default)?.replace(/^"|"$|^(\{\}|\[\])$/g, "");
      const fallback = required.includes(key) ? "required" : shown ? code(shown) : "";
      const row = cells(code(prefix + key), typeOf(field), fallback, field.description ?? "");
      return [row, ...(deep ? fieldsOf(field, `${prefix}${key}.`) : [])];
    });
  });
}

function clusterFile(): string {
  const root = wholeFileSchema() as Node;
  const spec = root.properties?.spec ?? {};
  const machine = formsOf(spec.properties?.machineDefaults ?? {})[0]?.properties;
  const head = ["Field", "Type", "Default", "Meaning"];
  const sections = Object.entries(spec.properties ?? {}).flatMap(([key, field]) => {
    const isPool = key === "controlPlane" || key === "workers";
    const rows = fieldsOf(field, "", isPool ? machine : {});
    const lead = `${field.description}${isPool ? " Every key of `machineDefaults` may be given here too." : ""}`;
    return rows.length > 0 ? [[`## spec.${key}`], [lead], table(head, rows)] : [];
  });
  return paragraphs(
    ["# The cluster file"],
    NOTICE,
    [
      "`davit init` writes one, and `davit validate` checks one. A _ref_ is a name, an id, or a filter such as",
      "`{ tags: [a] }`, and must match exactly one thing. An empty string or null means not set. An unknown key is an error,",
      "and so is an [empty variable](cluster-api.md#empty-variables) in a field that guards or counts something.",
      "With `extends`, a file is [laid over another](../tasks/environments.md).",
    ],
    ["For completion in an editor, run `davit schema > davit.schema.json` and start the file with:"],
    ["```yaml", "# yaml-language-server: $schema=./davit.schema.json", "```"],
    table(head, fieldsOf(root, "", { spec })),
    ["## spec"],
    table(head, fieldsOf(spec, "", {}, false)),
    ...sections,
  );
}

const TROUBLESHOOTING = `Every error, warning and note has a code, which follows its message in brackets and is \`problems[].code\` under \`--json\`.
Search this page for it. The message's own hint is more exact than a row here.

A code names its subject, and then what is the matter with it. \`-missing\` means that something needed was not given,
\`-not-found\` that what was named does not exist, \`-ambiguous\` that several fit, and \`-assumed\` that Davit chose for you.

\`\`\`sh
davit status dev                  # each fault, with its likely cause
davit logs dev dev-general-1      # a machine's console
davit plan cluster.yaml --debug   # each request to the cloud, without secrets
\`\`\`

Once the cause is mended, run the same command again. It goes on from what it finds.`;

function troubleshooting(): string {
  const sections = CODE_SECTIONS.flatMap(({ title, intro, rows }: CodeSection) => [
    [`## ${title}`],
    intro ? [intro] : [],
    table(
      ["Code", "Cause", "Remedy"],
      rows.map(({ codes, cause, remedy }) => cells(codes.map(code).join(", "), cause, remedy)),
    ),
  ]);
  return paragraphs(["# Troubleshooting"], NOTICE, [TROUBLESHOOTING], ...sections);
}
