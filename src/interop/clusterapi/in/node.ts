import { isDeepStrictEqual } from "node:util";
import { type Mapping, textAt } from "../../data.ts";
import { fromJinja } from "../jinja.ts";
import { CLUSTER_LABEL, INSTALL_COMMAND, INSTALL_FILES, isPropagatedLabel } from "../names.ts";
import type { Field } from "./field.ts";
import { readFiles, scriptOf } from "./files.ts";
import { type CarriedFlags, extraArgsOf, readFlags, take, takeCloudProvider } from "./flags.ts";

interface Sources {
  /** A KubeadmConfig's spec. */
  config: Field;
  /** Its `nodeRegistration`s that apply. */
  registrations: Field[];
  /** The template of the Machines, whose labels and taints reach the Nodes. */
  template: Field;
}

/** A pool's settings for what happens on its machines, and whether their kubelets expect a cloud controller. */
export function readNode({ config, registrations, template }: Sources): { draft: Mapping; external: boolean } {
  for (const registration of registrations) checkRegistration(registration);
  const flags = readFlags(...registrations.map((each) => each.at("kubeletExtraArgs")));
  const external = takeCloudProvider(flags);
  takeIdentity(flags);
  const labels = { ...takeLabels(flags), ...machineLabels(template.at("metadata.labels")) };
  dropInstallSteps(config);
  const { files, patches, kubeletConfig } = readFiles(config);
  const draft = {
    sshAuthorizedKeys: config.at("users").items().flatMap(keysOf),
    labels,
    taints: taintsOf(registrations, template.at("taints", "spec.taints")),
    files,
    ...commandsOf(config),
    kubelet: { extraArgs: extraArgsOf(flags), config: kubeletConfig },
    patches,
  };
  return { draft, external };
}

/** An export brings Davit's own, which Davit runs anyway. */
function dropInstallSteps(config: Field): void {
  const command = config
    .at("preKubeadmCommands")
    .items()
    .find(({ value }) => value === INSTALL_COMMAND);
  if (!command) return;
  const files = config
    .at("files")
    .items()
    .filter(({ value }) => INSTALL_FILES.test(textAt(value, "path")));
  for (const field of [command, ...files]) field.settled = true;
}

function checkRegistration(registration: Field): void {
  const name = registration.at("name");
  if (fromJinja(textAt(name.value)).text === "{{ local_hostname }}") name.text();
  const socket = registration.at("criSocket");
  if (socket.text()?.endsWith("/run/containerd/containerd.sock") === false) {
    socket.refuse("Davit's machines run containerd. Remove the field.");
  }
}

function takeIdentity(flags: CarriedFlags): void {
  const id = take(flags, "provider-id");
  if (id && !/^openstack:\/\/\/['"]?\{\{ instance_id \}\}['"]?$/.test(fromJinja(id.value).text)) {
    id.origin.ignore("Each Node's provider id is openstack:/// and its server's id.");
  }
  if (flags.get("node-ip")?.value.includes("{{")) {
    take(flags, "node-ip")?.origin.ignore("Davit gives the kubelet the address of the machine's first port.");
  }
}

function takeLabels(flags: CarriedFlags): Mapping {
  const flag = take(flags, "node-labels");
  const pairs = (flag?.value ?? "").split(",").filter((pair) => pair.trim());
  return Object.fromEntries(
    pairs.map((pair) => {
      const [key = "", ...value] = pair.split("=");
      return [key.trim(), flag?.origin.gives(value.join("=").trim())];
    }),
  );
}

function machineLabels(labels: Field): Mapping {
  const entries = labels.entries();
  const idle = entries.filter(([key]) => !isPropagatedLabel(key) && key !== CLUSTER_LABEL).map(([key]) => key);
  if (idle.length > 0) {
    labels.note(
      "field-ignored",
      `These labels of Machines have no effect: ${idle.join(", ")}.`,
      "Cluster API does not copy them to Nodes.",
    );
  }
  labels.settled = entries.length > 0;
  const kept = entries.filter(([key]) => isPropagatedLabel(key));
  return Object.fromEntries(kept.map(([key, field]) => [key, field.gives(field.text() ?? "")]));
}

function taintsOf(registrations: Field[], ofMachines: Field): unknown[] | undefined {
  const [given, other] = registrations.map((each) => each.at("taints")).filter(({ value }) => Array.isArray(value));
  if (given && other) {
    if (isDeepStrictEqual(given.value, other.value)) other.settled = true;
    else (other.isSet ? other : given).refuse("Give the same taints at init and at join.", "differs between machines");
  }
  if (!given && !ofMachines.isSet) return undefined;
  // Without a list of its own, kubeadm adds its taint to those of the control plane's Machines.
  const kubeadm =
    !given && registrations.length > 1 ? [{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }] : [];
  const taints = [...(given?.items() ?? []), ...ofMachines.items()];
  return [
    ...kubeadm,
    ...taints.map((each) => ({ key: each.at("key"), value: each.at("value"), effect: each.at("effect") })),
  ];
}

function commandsOf(config: Field): Mapping {
  let templateCommands: true | undefined;
  const read = (key: string): unknown[] =>
    config
      .at(key)
      .items()
      .filter((command) => !command.settled)
      .map((command) => {
        const { text, template } = scriptOf(command);
        if (template) templateCommands = true;
        return command.gives(text);
      });
  return {
    preKubeadmCommands: read("preKubeadmCommands"),
    postKubeadmCommands: read("postKubeadmCommands"),
    templateCommands,
  };
}

/** The image's default user may do anything, so only the keys of a user who may too can go to it. */
function keysOf(user: Field): Field[] {
  const name = user.at("name").text();
  if (name !== "root" && !/NOPASSWD:\s*ALL\s*$/.test(user.at("sudo").text() ?? "")) {
    user.refuse("Create the user with preKubeadmCommands.", "is a user without full sudo rights");
    return [];
  }
  user.warn(
    "user-ignored",
    `The user ${name} is not created: its keys go to the image's default user.`,
    "Log in as that user.",
  );
  return user.at("sshAuthorizedKeys").scalars();
}
