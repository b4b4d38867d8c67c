import type { Spec } from "../cluster.ts";
import { type CheckProblems, isSet, refuse, type SpecCheck } from "./check.ts";
import { sshKey } from "./keys.ts";

const FOR_SERVER = ["image", "flavor", "keypair", "sshAuthorizedKeys", "allowedCIDRs"] as const;
const FOR_HOST = ["user", "hostKey", "privateKeyFile"] as const;

function* existingHost({ bastion }: Spec): CheckProblems {
  if (!bastion?.host) return;
  const needed = "is needed with spec.bastion.host";
  if (!bastion.user) yield refuse("field-missing", ["bastion", "user"], needed, "Name the user to log in as.");
  if (!bastion.hostKey) {
    const hint = "Copy the line in /etc/ssh/ssh_host_ed25519_key.pub on that host.";
    yield refuse("field-missing", ["bastion", "hostKey"], needed, hint);
  }
  for (const key of FOR_SERVER.filter((each) => isSet(bastion[each]))) {
    const complaint = "is for a server that Davit makes, but spec.bastion.host is set";
    yield refuse("field-conflict", ["bastion", key], complaint, "Remove one of the two.");
  }
}

function* ownServer({ bastion }: Spec): CheckProblems {
  if (!bastion || bastion.host) return;
  for (const key of FOR_HOST.filter((each) => isSet(bastion[each]))) {
    const hint = "Set spec.bastion.host, or remove it to have Davit make a server.";
    yield refuse("field-conflict", ["bastion", key], "needs spec.bastion.host", hint);
  }
}

function* keys({ bastion }: Spec): CheckProblems {
  if (bastion?.hostKey) yield* sshKey(bastion.hostKey, ["bastion", "hostKey"]);
  for (const [index, key] of bastion?.sshAuthorizedKeys.entries() ?? []) {
    yield* sshKey(key, ["bastion", "sshAuthorizedKeys", index]);
  }
}

export const bastionChecks: SpecCheck[] = [existingHost, ownServer, keys];
