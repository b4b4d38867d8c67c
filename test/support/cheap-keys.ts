// An RSA key costs as much CPU as a quarter of a sandbox cluster, so the clusters of one test file share theirs.
import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";
import { promisify } from "node:util";

const original = crypto.generateKeyPair;
const generate = promisify(original);
const made = new Map();

/** For a test that needs a second key. */
export const sharedKey = { number: 0 };

function shared(type, options) {
  if (type !== "rsa") return generate(type, options);
  const key = JSON.stringify([options, sharedKey.number]);
  if (!made.has(key)) made.set(key, generate(type, options));
  return made.get(key);
}

crypto.generateKeyPair = Object.assign((...args) => original(...args), { [promisify.custom]: shared });
syncBuiltinESMExports();
