import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { splitGenerated, valuesIn } from "./generated-text.ts";

let count = 0;
/** The same in each run. */
const bytes = () => createHash("sha256").update(String(count++)).digest();
const RANDOM = {
  word: () => bytes().toString("hex").slice(0, 16),
  base64: () => bytes().toString("base64"),
  uuid: () =>
    bytes()
      .toString("hex")
      .replace(/(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5"),
  ascii: () => String.fromCharCode(...bytes().map((byte) => 32 + (byte % 95))),
};

/** What an update makes of an earlier text, given a way to render the new one. */
function carried(earlier, render) {
  const pieces = splitGenerated(render(), [render(), render(), render()]);
  const values = valuesIn(earlier, pieces);
  return pieces.map((piece, index) => (typeof piece === "string" ? piece : (values[index] ?? piece.random))).join("");
}

test.for(Object.entries(RANDOM))("a random %s on its own is always kept whole", ([_, random]) => {
  for (let round = 0; round < 3000; round++) {
    const earlier = random();
    expect(carried(earlier, random)).toBe(earlier);
  }
});

test.for(Object.entries(RANDOM))("a random %s is kept in a text whose other parts change", ([_, random]) => {
  const texts = [
    (user, secret) => `postgres://${user}:${secret}@db.test/shop`,
    (user, secret) => `user = ${user}\npassword = ${secret}\n${user === "ann" ? "debug = true\n" : ""}`,
    (user, secret) => `{"secret":"${secret}","user":"${user}"}`,
    (user, secret) => `s3://${secret}/${user}/key`,
  ];
  for (let round = 0; round < 1000; round++) {
    for (const text of texts) {
      const kept = random();
      expect(carried(text("ann", kept), () => text("bob", random()))).toBe(text("bob", kept));
    }
  }
});
