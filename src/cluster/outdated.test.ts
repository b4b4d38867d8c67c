import { expect, test } from "vitest";
import { shapeOf } from "../blueprint/shape.ts";
import { outdatedFields } from "./outdated.ts";

const made = { flavor: "small", image: { tags: ["a"] }, proxy: { http: "http://me:hunter2@proxy" } };
const wanted = { flavor: "large", image: "b", keypair: "mine", proxy: {} };

function fieldsWith(applied) {
  const machine = { pool: "general", outdated: Object.keys(wanted) };
  const standing = { server: { metadata: shapeOf("id", made) } };
  const [before, after] = [applied, wanted].map((pool) => [{ name: "general", ...pool }]);
  return outdatedFields({ machine, standing }, { clusterID: "id", applied: before, wanted: after });
}

test("a replacement shows old and new values, but none that may be secret", () => {
  expect(fieldsWith(made)).toEqual([
    { field: "image", from: '{"tags":["a"]}', to: "b" },
    { field: "flavor", from: "small", to: "large" },
    { field: "keypair", from: undefined, to: "mine" },
  ]);
});

test("after an interrupted rollout, a value that the machine never had is not shown as its old one", () => {
  expect(fieldsWith({ ...made, flavor: "medium" }).map(({ field }) => field)).toEqual(["image", "keypair"]);
});
