/** What a rotation can be told to change. */
export const KEY_NAMES = [
  "authorities",
  "service-account",
  "encryption",
  "ssh",
  "token-seed",
  "backup",
  "cloud-credential",
] as const;

export type KeyName = (typeof KEY_NAMES)[number];
