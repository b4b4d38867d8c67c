// Keys and certificates that were pasted into the file. No message repeats them: one may be private.

import { X509Certificate } from "node:crypto";
import { attempt } from "../../base/attempt.ts";
import type { FieldPath } from "../../base/problems.ts";
import { type CheckProblems, refuse, warn } from "./check.ts";

const SSH_KEY = /(?:^|\s)((?:sk-)?(?:ssh|ecdsa)-[\w@.-]+)[ \t]+(AAAA[A-Za-z0-9+/]*={0,2})(?:\s|$)/;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[ \t\r]*\n[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----/g;

export function* sshKey(key: string, path: FieldPath): CheckProblems {
  const hint = 'Give the one line of a .pub file, such as "ssh-ed25519 AAAA...".';
  const [, type, body = ""] = SSH_KEY.exec(key) ?? [];
  if (key.includes("PRIVATE KEY")) yield refuse("ssh-key-invalid", path, "is a private key", hint);
  else if (!type) yield refuse("ssh-key-invalid", path, "is not an SSH public key", hint);
  else if (key.trim().includes("\n")) yield refuse("ssh-key-invalid", path, "has more than one line", hint);
  else if (!isWhole(Buffer.from(body, "base64"))) yield warn("ssh-key-invalid", path, "seems to be cut short", hint);
}

/** An SSH key is a row of fields, each after its length. */
function isWhole(key: Buffer): boolean {
  let offset = 0;
  let fields = 0;
  for (; offset + 4 <= key.length; fields++) offset += 4 + key.readUInt32BE(offset);
  return offset === key.length && fields >= 2;
}

export function* certificates(pem: string, path: FieldPath): CheckProblems {
  const hint = 'Give the text from -----BEGIN CERTIFICATE----- to its END line, in a block that starts with "|".';
  const found = pem.match(CERTIFICATE) ?? [];
  if (pem.includes("PRIVATE KEY")) yield refuse("certificate-invalid", path, "holds a private key", hint);
  else if (found.length === 0) yield refuse("certificate-invalid", path, "is not a certificate in PEM", hint);
  else if (!found.every((each) => attempt(() => new X509Certificate(each))))
    yield warn("certificate-invalid", path, "holds a damaged certificate", hint);
}

export function* ageRecipient(key: string, path: FieldPath): CheckProblems {
  if (/^age1[a-z0-9]{58,}$/.test(key)) return;
  const complaint = /AGE-SECRET-KEY/i.test(key) ? "is a private key" : "is not an age public key";
  yield refuse(
    "age-key-invalid",
    path,
    complaint,
    'Give the line that starts with "age1", which `age-keygen -y` prints.',
  );
}
