// The user's own files and commands. cloud-init's Jinja stays off, so nothing in them is touched unless they ask.
import { isUtf8 } from "node:buffer";
import { gunzipSync } from "node:zlib";
import { failure } from "../base/problems.ts";
import type { MachineFile } from "../spec/machine.ts";
import type { MachineFacts } from "./input.ts";
import { type NodeFile, secretIf } from "./text.ts";

const MAX_UNPACKED = 16 * 1024 * 1024;
const PLACEHOLDER = /\{\{-?\s*([\w."'[\]-]+?)\s*-?\}\}/g;
const SOURCE = /^(v1|ds\.meta_data|ds\.ec2_metadata)\./;

export function userFiles(machine: MachineFacts): NodeFile[] {
  return filesOf(machine).map((each) => {
    const bytes = each.template ? filled(decoded(each), machine) : decoded(each);
    return secretIf(each.contentFrom !== undefined, {
      path: each.path,
      permissions: (each.permissions ?? "0644").padStart(4, "0"),
      ...(isUtf8(bytes) ? { content: bytes.toString() } : { encoding: "b64", content: bytes.toString("base64") }),
      append: each.append,
      owner: each.owner,
      // cloud-init makes the users after it has written the files that are not deferred.
      defer: each.owner && !/^root(:root)?$/.test(each.owner) ? true : undefined,
    });
  });
}

/** The files in which the machine fills in `{{ instance_id }}`, which nobody knows before the server exists. */
export function templatePaths(machine: MachineFacts): string[] {
  return filesOf(machine).flatMap(({ template, path }) => (template ? [path] : []));
}

function filesOf({ pool }: MachineFacts): MachineFile[] {
  const template = pool.templateCommands;
  const script = (name: string, commands: string[] = []): MachineFile[] =>
    commands.length === 0
      ? []
      : [{ path: `/etc/davit/${name}`, content: `${commands.join("\n")}\n`, permissions: "0600", template }];
  return [
    ...script("preKubeadmCommands", pool.preKubeadmCommands),
    ...script("postKubeadmCommands", pool.postKubeadmCommands),
    ...(pool.files ?? []),
  ];
}

function decoded({ path, content = "", encoding }: MachineFile): Buffer {
  const bytes = Buffer.from(content, encoding ? "base64" : "utf8");
  try {
    return encoding === "gzip+base64" ? gunzipSync(bytes, { maxOutputLength: MAX_UNPACKED }) : bytes;
  } catch (cause) {
    throw failure("file-entry-invalid", `The content of ${path} is not gzip+base64 of at most 16 MiB.`, {
      hint: "Encode it with `gzip | base64`, or change its encoding.",
      cause,
    });
  }
}

/** Knows the spellings of Cluster API templates, such as `ds.meta_data["local_hostname"]`. Any other stays as it is. */
function filled(bytes: Buffer, { name, addresses }: MachineFacts): Buffer {
  const values = new Map([
    ["instance_id", "{{ instance_id }}"],
    ["uuid", "{{ instance_id }}"],
    ["local_hostname", name],
    ["hostname", name],
    ["name", name],
    ["local_ipv4", addresses[0]],
  ]);
  const text = bytes.toString("latin1").replace(PLACEHOLDER, (whole, expression: string) => {
    const path = expression.replace(/\[["']([\w-]+)["']\]/g, ".$1").replaceAll("-", "_");
    const known = SOURCE.test(path) || path === "instance_id" || path === "local_hostname";
    return (known && values.get(path.replace(SOURCE, ""))) || whole;
  });
  return Buffer.from(text, "latin1");
}
