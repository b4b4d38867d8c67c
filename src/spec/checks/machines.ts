import type { FieldPath } from "../../base/problems.ts";
import type { MachineSettings } from "../machine.ts";
import { asFarAsPossible } from "../salvage.ts";
import { type CheckProblems, isSet, pools, refuse, repeats, type SpecCheck } from "./check.ts";
import { certificates, sshKey } from "./keys.ts";
import { flags } from "./kubernetes.ts";

type MachineCheck = (settings: MachineSettings, path: FieldPath) => CheckProblems;

const WORD = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const DOMAIN = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;
const WORD_HINT = "up to 63 letters and digits, with dashes, dots and underscores between them";

/** Labels and taints follow one grammar. */
function* keyAndValue(key: string, value: string | undefined, path: FieldPath): CheckProblems {
  const slash = key.lastIndexOf("/");
  const prefixed = slash < 0 || (slash <= 253 && DOMAIN.test(key.slice(0, slash)));
  if (!prefixed || !WORD.test(key.slice(slash + 1))) {
    const hint = `A key has ${WORD_HINT}, and may start with a domain such as example.com/.`;
    yield refuse("label-invalid", path, "has a key that Kubernetes does not accept", hint);
  }
  if (value && !WORD.test(value)) {
    yield refuse("label-invalid", path, "has a value that Kubernetes does not accept", `A value has ${WORD_HINT}.`);
  }
}

function* twice(values: readonly unknown[] | undefined, path: FieldPath, what: string): CheckProblems {
  for (const index of repeats(values ?? [])) {
    yield refuse(
      "entry-duplicated",
      [...path, index],
      `has the same ${what} as an earlier one`,
      "Change or remove one.",
    );
  }
}

function* labels({ labels: given = {} }: MachineSettings, path: FieldPath): CheckProblems {
  for (const [key, value] of Object.entries(given)) yield* keyAndValue(key, value, [...path, "labels", key]);
}

function* taints({ taints: given = [] }: MachineSettings, path: FieldPath): CheckProblems {
  for (const [index, { key, value }] of given.entries()) yield* keyAndValue(key, value, [...path, "taints", index]);
  const identities = given.map(({ key, effect }) => `${key}:${effect}`);
  yield* twice(identities, [...path, "taints"], "key and effect");
}

function* metadata({ metadata: given = {} }: MachineSettings, path: FieldPath): CheckProblems {
  for (const key of Object.keys(given).filter((each) => /^davit/i.test(each))) {
    const hint = 'Choose a key that does not start with "davit".';
    yield refuse("key-reserved", [...path, "metadata", key], "is reserved for Davit", hint);
  }
}

function* files({ files: given = [] }: MachineSettings, path: FieldPath): CheckProblems {
  for (const [index, { content, contentFrom, encoding }] of given.entries()) {
    const file = [...path, "files", index];
    if (isSet(content) === isSet(contentFrom)) {
      const complaint = isSet(content) ? "has both content and contentFrom" : "has neither content nor contentFrom";
      yield refuse("file-entry-invalid", file, complaint, 'Give exactly one. For an empty file, write content: "".');
    } else if (contentFrom && Object.values(contentFrom).filter(isSet).length !== 1) {
      yield refuse(
        "file-entry-invalid",
        [...file, "contentFrom"],
        "needs exactly one source",
        "Give file, env or secret.",
      );
    } else if (encoding && content && !/^[A-Za-z0-9+/]*={0,2}$/.test(content.replace(/\s/g, ""))) {
      yield refuse("file-entry-invalid", [...file, "content"], "is not base64", "Encode it, or remove encoding.");
    }
  }
}

function* volumes({ volumes: given = [] }: MachineSettings, path: FieldPath): CheckProblems {
  const names = given.map(({ name }) => name);
  const mounts = given.map(({ mountPath }, index) => mountPath?.replace(/\/$/, "") ?? index);
  yield* twice(names, [...path, "volumes"], "name");
  yield* twice(mounts, [...path, "volumes"], "mountPath");
}

function* networks({ networks: given = [] }: MachineSettings, path: FieldPath): CheckProblems {
  for (const [index, { portSecurity, allowedAddressPairs }] of given.entries()) {
    if (portSecurity !== false || !isSet(allowedAddressPairs)) continue;
    const hint = "Remove them: without port security, the port may use any address.";
    yield refuse("field-conflict", [...path, "networks", index, "allowedAddressPairs"], "needs port security", hint);
  }
}

function* authorizedKeys({ sshAuthorizedKeys = [] }: MachineSettings, path: FieldPath): CheckProblems {
  for (const [index, key] of sshAuthorizedKeys.entries()) yield* sshKey(key, [...path, "sshAuthorizedKeys", index]);
}

function* authorities({ trustedCAs = [] }: MachineSettings, path: FieldPath): CheckProblems {
  for (const [index, pem] of trustedCAs.entries()) yield* certificates(pem, [...path, "trustedCAs", index]);
}

function* mirrors({ registryMirrors = {} }: MachineSettings, path: FieldPath): CheckProblems {
  for (const host of Object.keys(registryMirrors).filter((each) => !/^\w[\w.-]*(:\d+)?$/.test(each))) {
    const hint = "Give the host alone, such as docker.io or registry.example.com:5000.";
    yield refuse("field-invalid", [...path, "registryMirrors", host], "is not the host of a registry", hint);
  }
}

const CHECKS: MachineCheck[] = [
  labels,
  taints,
  metadata,
  files,
  volumes,
  networks,
  authorizedKeys,
  authorities,
  mirrors,
  ({ zones }, path) => twice(zones, [...path, "zones"], "name"),
  ({ kubelet }, path) => flags(kubelet?.extraArgs, [...path, "kubelet", "extraArgs"]),
];

const checkAll: MachineCheck = (settings, path) =>
  CHECKS.flatMap((check) => asFarAsPossible(() => check(settings, path)));

export const machineChecks: SpecCheck[] = [
  function* (spec) {
    yield* checkAll(spec.machineDefaults, ["machineDefaults"]);
    for (const [settings, path] of pools(spec)) yield* checkAll(settings, path);
  },
];
