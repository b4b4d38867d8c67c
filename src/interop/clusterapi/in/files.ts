import { posix } from "node:path";
import { gunzipSync } from "node:zlib";
import { attempt } from "../../../base/attempt.ts";
import { plainValue } from "../../../base/yaml.ts";
import { isPlainMapping, textAt } from "../../data.ts";
import { fromJinja } from "../jinja.ts";
import { KUBELET_CONFIG_PATCH } from "../names.ts";
import { flagOf } from "./draft.ts";
import type { Field } from "./field.ts";

const PATCH_NAME =
  /^(kube-apiserver|kube-controller-manager|kube-scheduler|etcd|kubeletconfiguration)[^+]*(?:\+(strategic|merge|json))?\.(?:yaml|json)$/;

/** A field's text with cloud-init's Jinja turned into Davit's two placeholders. Other Jinja is refused. */
export function scriptOf(field: Field): { text: string; template: boolean } {
  const { text, template, foreign } = fromJinja(field.text() ?? "");
  if (foreign.length > 0) {
    const hint =
      "Davit fills in {{ instance_id }} and {{ local_hostname }}. In a command, `cloud-init query` gives the rest.";
    field.refuse(hint, `uses the Jinja ${foreign[0]?.slice(0, 60)}`);
  }
  if (/\/run\/kubeadm\/kubeadm(-join-config)?\.yaml/.test(text)) {
    const message = "This uses Cluster API's kubeadm configuration in /run/kubeadm, which Davit does not write.";
    field.warn(
      "kubeadm-path-unsupported",
      message,
      "Remove it, and use the settings under kubernetes, kubelet or patches.",
    );
  }
  return { text, template };
}

/** A KubeadmConfig's files. Those that kubeadm would read as patches become Davit's patches. */
export function readFiles(config: Field): { files: unknown[]; patches: unknown[]; kubeletConfig?: unknown } {
  const folders = ["initConfiguration", "joinConfiguration"].map((key) => config.at(`${key}.patches.directory`));
  const result: ReturnType<typeof readFiles> = { files: [], patches: [] };
  const pathOf = (file: Field): string => textAt(file.value, "path");
  const inFolder = (file: Field, folder: Field): boolean =>
    posix.dirname(pathOf(file)) === folder.text()?.replace(/\/+$/, "");

  const all = config
    .at("files")
    .items()
    .filter((file) => !file.settled);
  const patches = all.filter((file) => folders.some((folder) => inFolder(file, folder)));
  for (const folder of folders.filter((each) => !patches.some((file) => inFolder(file, each)))) {
    folder.refuse(
      "Davit converts only patches that are listed under files. Put them there.",
      "holds none of the files",
    );
  }
  for (const file of patches.toSorted((a, b) => (pathOf(a) < pathOf(b) ? -1 : 1))) {
    const name = posix.basename(pathOf(file));
    const [, target, type = "strategic"] = PATCH_NAME.exec(name) ?? [];
    const patch = target && plainContent(file);
    if (!patch) {
      file.refuse(
        "Name it for a control-plane component or the kubelet, and give it a content.",
        "is not a usable patch",
      );
      continue;
    }
    file.settled = true;
    const settings = name === KUBELET_CONFIG_PATCH ? mappingIn(patch) : undefined;
    if (settings) result.kubeletConfig = file.gives(settings);
    else result.patches.push(file.gives({ target, type, patch }));
  }
  result.files = all.filter((file) => !patches.includes(file)).map(fileOf);
  return result;
}

function fileOf(file: Field): unknown {
  const [content, encoding, secret] = [file.at("content"), file.at("encoding"), file.at("contentFrom.secret")];
  if (encoding.text() === "gzip") encoding.refuse("Use gzip+base64.", "is gzip, which YAML cannot hold");
  if (file.at("contentFormat").text() === "Template") {
    file.at("contentFormat").refuse("Davit renders no Go templates. Write the content out.");
  }
  const { text, template } = scriptOf(content);
  return file.gives({
    path: file.at("path"),
    content: secret.isSet && !content.isSet ? undefined : content.gives(text),
    contentFrom: { secret: { name: secret.at("name"), key: secret.at("key") } },
    encoding,
    permissions: file.at("permissions"),
    owner: file.at("owner"),
    append: flagOf(file.at("append")),
    template: template || undefined,
  });
}

function plainContent(file: Field): string | undefined {
  const encoding = textAt(file.value, "encoding");
  if (!encoding) {
    const { text, template } = scriptOf(file.at("content"));
    return template ? undefined : text;
  }
  const bytes = Buffer.from(textAt(file.value, "content"), "base64");
  return attempt(() => (encoding === "base64" ? bytes : gunzipSync(bytes, { maxOutputLength: 1 << 20 })).toString());
}

function mappingIn(text: string): unknown {
  const value: unknown = attempt(() => plainValue(text, "A file"));
  return isPlainMapping(value) ? value : undefined;
}
