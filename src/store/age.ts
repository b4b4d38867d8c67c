// Encryption with age. The library is loaded on first use, since most commands never need it.
import type { Decrypter, Encrypter } from "age-encryption";
import { failure } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";

/** A private key, or the text of a file of them as `age-keygen` writes it. */
export type AgeIdentity = Secret | string;

function keysIn(identity: AgeIdentity): string[] {
  const lines = (identity instanceof Secret ? identity.reveal() : identity).split(/\r?\n/);
  return lines.flatMap((line) => (line.trim().startsWith("#") ? [] : line.toUpperCase().split(/\s+/))).filter(Boolean);
}

/** A file of keys, whose first encrypts and of which any decrypts. */
export function withEarlier(identity: Secret, earlier: Secret): Secret {
  return new Secret([...new Set([...keysIn(identity), ...keysIn(earlier)])].join("\n"));
}

/** The public key of an identity, or of the first in a file. */
export async function recipientOf(identity: AgeIdentity): Promise<string> {
  const { identityToRecipient } = await import("age-encryption");
  const keys = keysIn(identity);
  const [first] = await Promise.all(keys.map((key) => identityToRecipient(key))).catch(() => []);
  if (first) return first;
  // The library's error repeats the key, so it is not passed on.
  const what = keys[0]?.startsWith("AGE1") ? "a public key, where the private one is needed" : "not an age private key";
  throw failure("age-key-invalid", `The key is ${what}.`, {
    hint: 'Give the line that starts with "AGE-SECRET-KEY-", or the whole file that `age-keygen` wrote.',
  });
}

export async function createEncrypter(recipients: readonly string[]): Promise<Encrypter> {
  const { Encrypter } = await import("age-encryption");
  const encrypter = new Encrypter();
  const hint = 'Give public keys, which start with "age1". `age-keygen -y` prints them.';
  if (recipients.length === 0) throw failure("age-key-invalid", "There is no key to encrypt to.", { hint });
  for (const [index, recipient] of recipients.entries()) {
    try {
      encrypter.addRecipient(recipient.trim());
    } catch {
      throw failure("age-key-invalid", `Recipient ${index + 1} is not an age public key, or is mistyped.`, { hint });
    }
  }
  return encrypter;
}

export async function createDecrypter(identities: readonly AgeIdentity[]): Promise<Decrypter> {
  const { Decrypter } = await import("age-encryption");
  const decrypter = new Decrypter();
  for (const identity of identities) {
    await recipientOf(identity);
    for (const key of keysIn(identity)) decrypter.addIdentity(key);
  }
  return decrypter;
}

export async function createIdentity(): Promise<Secret> {
  const { generateX25519Identity } = await import("age-encryption");
  return new Secret(await generateX25519Identity());
}
