import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { piecesOf, valuesIn } from "./generated-text.ts";

const ascii = () => String.fromCharCode(...Array.from({ length: 24 }, () => randomInt(32, 127)));
const RANDOM = {
  word: () => randomBytes(8).toString("hex"),
  base64: () => randomBytes(32).toString("base64"),
  uuid: () => randomUUID(),
};

function carried(earlier, first, second) {
  const pieces = piecesOf(first, second);
  const values = valuesIn(earlier, pieces);
  return pieces.map((piece, index) => (typeof piece === "string" ? piece : (values[index] ?? piece.random))).join("");
}

test.for(Object.entries({ ...RANDOM, ascii }))("a random %s on its own is always kept whole", ([_, random]) => {
  for (let round = 0; round < 3000; round++) {
    const earlier = random();
    expect(carried(earlier, random(), random())).toBe(earlier);
  }
});

test.for(Object.entries(RANDOM))("a random %s is kept in a text whose other parts change", ([_, random]) => {
  const texts = [
    (user, secret) => `postgres://${user}:${secret}@db.test/shop`,
    (user, secret) => `user = ${user}\npassword = ${secret}\n${user === "ann" ? "debug = true\n" : ""}`,
    (user, secret) => JSON.stringify({ secret, user }),
  ];
  for (let round = 0; round < 1000; round++) {
    for (const text of texts) {
      const kept = random();
      expect(carried(text("ann", kept), text("bob", random()), text("bob", random()))).toBe(text("bob", kept));
    }
  }
});
