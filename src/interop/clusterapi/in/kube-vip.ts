import { attempt } from "../../../base/attempt.ts";
import { plainValue } from "../../../base/yaml.ts";
import { listAt, textAt } from "../../data.ts";
import type { Field } from "./field.ts";

export interface KubeVIP {
  file: Field;
  /** What the pod announces, unless that is a name or left to a script. */
  address?: string;
}

/** The kube-vip static pod among the control plane's files. */
export function findKubeVIP(config: Field): KubeVIP | undefined {
  for (const file of config.at("files").items()) {
    if (!textAt(file.value, "path").startsWith("/etc/kubernetes/manifests/")) continue;
    const pod = readPod(textAt(file.value, "content"), textAt(file.value, "encoding"));
    const container = listAt(pod, "spec", "containers").find((each) => textAt(each, "image").includes("kube-vip"));
    if (!container) continue;
    const setting = (...names: string[]): string =>
      textAt(
        listAt(container, "env").find((each) => names.includes(textAt(each, "name"))),
        "value",
      );
    if (setting("svc_enable") === "true") {
      const hint = "Deploy kube-vip for Services through addons.manifests.";
      file.warn(
        "service-vips-unsupported",
        "Davit's kube-vip holds only the API's address, and none for Services.",
        hint,
      );
    }
    return { file, address: /^\d+(\.\d+){3}$/.exec(setting("address", "vip_address"))?.[0] };
  }
  return undefined;
}

/** Undefined for some other file, which is carried over as it is. */
function readPod(content: string, encoding: string): unknown {
  const text = encoding === "base64" ? Buffer.from(content, "base64").toString() : content;
  return attempt(() => plainValue(text, "A file"));
}

/** Davit writes its own pod, so the user's goes, with the one-liners that switch it to super-admin.conf and back. */
export function dropKubeVIP({ file }: KubeVIP, config: Field): void {
  file.ignore("Davit runs its own kube-vip or keepalived on that address.");
  const commands = ["preKubeadmCommands", "postKubeadmCommands"].flatMap((key) => config.at(key).items());
  for (const command of commands) {
    const text = textAt(command.value).trim();
    if (text.includes(textAt(file.value, "path")) && text.includes("super-admin") && !text.includes("\n")) {
      command.ignore("Davit's kube-vip does not need this workaround.");
    }
  }
}
