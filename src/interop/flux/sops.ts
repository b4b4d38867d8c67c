// Writes Secrets as `sops --encrypt --age` does. Davit never decrypts them.

import { createCipheriv, createHash, randomBytes, scryptSync } from "node:crypto";
import { armor } from "age-encryption";
import type { Secret } from "../../base/secret.ts";
import { createEncrypter } from "../../store/age.ts";
import { isPlainMapping, type Mapping, textAt } from "../data.ts";
import { toYAML } from "../manifest.ts";

const CHECK = "davit.dev/check";

export interface Sealable {
  name: string;
  namespace: string;
  values: Record<string, Secret>;
}

interface Options {
  recipients: readonly string[];
  now: number;
  /** The file as it is in the repository. It is kept if it holds the same. */
  previous?: { text: string; data: unknown };
}

export async function sealSecret(secret: Sealable, { recipients, now, previous }: Options): Promise<string> {
  const stringData = Object.fromEntries(Object.entries(secret.values).map(([key, value]) => [key, value.reveal()]));
  const content = JSON.stringify([secret.name, secret.namespace, stringData, recipients]);
  const before = textAt(previous?.data, "metadata", "annotations", CHECK);
  if (previous && before === checkOf(content, before.split("-")[1] ?? "")) return previous.text;

  // Together first, so that an error says which of them is mistyped.
  await createEncrypter(recipients);
  const key = randomBytes(32);
  const annotations = { [CHECK]: checkOf(content, randomBytes(8).toString("hex")) };
  const head = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: secret.name, namespace: secret.namespace, annotations },
  };
  const lastmodified = new Date(now).toISOString().replace(/\.\d+/, "");
  const sops = {
    age: await Promise.all(recipients.map(async (recipient) => ({ recipient, enc: await wrap(key, recipient) }))),
    lastmodified,
    mac: encrypt(digest({ ...head, stringData }), key, lastmodified),
    encrypted_regex: "^(data|stringData)$",
    version: "3.13.1",
  };
  const sealed = Object.entries(stringData).map(([name, value]) => [
    name,
    value && encrypt(value, key, `stringData:${name}:`),
  ]);
  return toYAML([{ ...head, stringData: Object.fromEntries(sealed), sops }]);
}

export const isSealedByDavit = (text: string): boolean => text.includes(`${CHECK}: scrypt-`);

/** Tells a later export whether anything has changed. It is slow, and at 16 bits too short to confirm a guessed password. */
function checkOf(content: string, salt: string): string {
  return `scrypt-${salt}-${scryptSync(content, salt, 2).toString("hex")}`;
}

/** SOPS hashes every value in the order of the file, the plain ones too. */
function digest(document: Mapping): string {
  const leaves = (value: unknown): unknown[] =>
    isPlainMapping(value) ? Object.values(value).flatMap(leaves) : [value];
  return createHash("sha512").update(leaves(document).join("")).digest("hex").toUpperCase();
}

function encrypt(text: string, key: Buffer, place: string): string {
  const iv = randomBytes(32);
  const cipher = createCipheriv("aes-256-gcm", key, iv).setAAD(Buffer.from(place));
  const data = Buffer.concat([cipher.update(text), cipher.final()]);
  const [sealed, nonce, tag] = [data, iv, cipher.getAuthTag()].map((bytes) => bytes.toString("base64"));
  return `ENC[AES256_GCM,data:${sealed},iv:${nonce},tag:${tag},type:str]`;
}

async function wrap(key: Buffer, recipient: string): Promise<string> {
  return armor.encode(await (await createEncrypter([recipient])).encrypt(key));
}
