import type { FieldPath } from "../../base/problems.ts";
import type { Spec } from "../cluster.ts";
import { milliseconds, minorOf } from "../units.ts";
import { type CheckProblems, refuse, repeats, type SpecCheck, warn } from "./check.ts";
import { ageRecipient, certificates } from "./keys.ts";

const OLDEST = 29;
const END_OF_LIFE: Record<number, string> = {
  29: "2025-02-28",
  30: "2025-07-15",
  31: "2025-11-11",
  32: "2026-02-28",
  33: "2026-06-28",
  34: "2026-10-27",
  35: "2027-02-28",
  36: "2027-06-28",
};

export function* supported(version: string, path: FieldPath, now = 0): CheckProblems {
  const minor = minorOf(version);
  const end = END_OF_LIFE[minor];
  if (minor < OLDEST) {
    yield refuse("version-too-old", path, `is ${version}, which is too old`, `Use Kubernetes 1.${OLDEST} or later.`);
  } else if (end && now > Date.parse(end)) {
    const complaint = `is ${version}, and Kubernetes 1.${minor} has been unmaintained since ${end}`;
    yield warn("version-unmaintained", path, complaint, "Move to a maintained release, one minor version at a time.");
  }
}

export function* flags(args: Record<string, string> | undefined, path: FieldPath): CheckProblems {
  for (const flag of Object.keys(args ?? {}).filter((each) => !/^[A-Za-z0-9][\w.-]*$/.test(each))) {
    const hint = 'Write the name without its dashes, and the value after a colon: "v: 2" for --v=2.';
    yield refuse("flag-invalid", [...path, flag], "is not the name of a flag", hint);
  }
}

function* components({ kubernetes }: Spec): CheckProblems {
  yield* flags(kubernetes.etcd.extraArgs, ["kubernetes", "etcd", "extraArgs"]);
  for (const name of ["apiServer", "controllerManager", "scheduler"] as const) {
    yield* flags(kubernetes[name].extraArgs, ["kubernetes", name, "extraArgs"]);
    for (const index of repeats(kubernetes[name].extraVolumes.map((volume) => volume.name))) {
      yield refuse(
        "entry-duplicated",
        ["kubernetes", name, "extraVolumes", index, "name"],
        "is used twice",
        "Rename one.",
      );
    }
  }
}

function* removedFlags({ kubernetes }: Spec): CheckProblems {
  for (const flag of ["cloud-provider", "cloud-config"]) {
    if (!(flag in kubernetes.apiServer.extraArgs) || minorOf(kubernetes.version) < 33) continue;
    const complaint = "stops the API server from starting: the flag was removed in Kubernetes 1.33";
    const hint = "Remove it. Davit sets the cloud provider where it is needed.";
    yield refuse("flag-removed", ["kubernetes", "apiServer", "extraArgs", flag], complaint, hint);
  }
}

function* proxyMode({ kubernetes }: Spec): CheckProblems {
  if (kubernetes.kubeProxy !== "nftables" || minorOf(kubernetes.version) >= 31) return;
  const complaint = "is nftables, which is switched off before Kubernetes 1.31";
  yield refuse("version-too-old", ["kubernetes", "kubeProxy"], complaint, "Use iptables, or a later Kubernetes.");
}

function* names({ kubernetes }: Spec): CheckProblems {
  for (const [index, name] of kubernetes.apiServer.certSANs.entries()) {
    if (/^(\*\.)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?$|^[0-9a-f.]*:[0-9a-f.]*:[0-9a-f:.]*$/i.test(name)) continue;
    const path = ["kubernetes", "apiServer", "certSANs", index];
    yield refuse("field-invalid", path, "is neither a DNS name nor an address", "Leave out the scheme and the port.");
  }
}

function* registry({ kubernetes }: Spec): CheckProblems {
  if (!kubernetes.registry || !/:\/\/|[\s@]/.test(kubernetes.registry)) return;
  const hint = "Give a host and perhaps a path, such as registry.example.com/mirror, without a scheme or a login.";
  yield refuse("field-invalid", ["kubernetes", "registry"], "is not a registry prefix", hint);
}

function* issuer({ kubernetes: { oidc } }: Spec): CheckProblems {
  if (oidc?.ca) yield* certificates(oidc.ca, ["kubernetes", "oidc", "ca"]);
}

function* recipients({ backup }: Spec): CheckProblems {
  for (const [index, key] of backup.recipients.entries()) yield* ageRecipient(key, ["backup", "recipients", index]);
}

function* intervals(spec: Spec): CheckProblems {
  const hint = "Give a longer time, such as 10m.";
  if (milliseconds(spec.health.joinTimeout) === 0)
    yield refuse("field-invalid", ["health", "joinTimeout"], "is zero", hint);
  if (milliseconds(spec.operator.interval) === 0)
    yield refuse("field-invalid", ["operator", "interval"], "is zero", hint);
  if (milliseconds(spec.backup.every ?? "1s") === 0)
    yield refuse("field-invalid", ["backup", "every"], "is zero", hint);
}

export const kubernetesChecks: SpecCheck[] = [
  (spec, now) => supported(spec.kubernetes.version, ["kubernetes", "version"], now),
  components,
  removedFlags,
  proxyMode,
  names,
  registry,
  issuer,
  recipients,
  intervals,
];
