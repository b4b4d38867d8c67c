import { expect, test } from "vitest";
import { endApproval, requireApproval } from "./approval.ts";

function heldObject() {
  const metadata = { name: "a", namespace: "n", uid: "u", generation: 1, annotations: {} };
  const object = { metadata, status: {}, setStatus: (fields) => Object.assign(object.status, fields) };
  /** A call for the plan that ends these machines. */
  const ending =
    (...names) =>
    () =>
      requireApproval(object, {
        changes: names.map((name) => ({ kind: "machine", name, destructive: true })),
      });
  function approve(ask) {
    expect(ask).toThrow("would replace or delete");
    metadata.annotations = { "davit.dev/approve": object.status.plan.hash };
  }
  return { object, metadata, ending, approve };
}

test("an approval covers what is left of its plan, and nothing beyond", () => {
  const { ending, approve } = heldObject();
  expect(ending()).not.toThrow();
  approve(ending("a", "b"));
  expect(ending("a", "b")).not.toThrow();
  expect(ending("b")).not.toThrow();
  expect(ending("b", "c")).toThrow("would replace or delete machine b");
});

test("a rollout keeps its approval while the repair that it waits for gets its own", () => {
  const { ending, approve } = heldObject();
  const [rollout, repair] = [ending("a", "b"), ending("c")];
  approve(rollout);
  rollout();
  approve(repair);
  expect(rollout).not.toThrow();
  expect(repair).not.toThrow();
});

test.each([
  ["a later spec", { generation: 2 }],
  ["an annotation that is taken off", { annotations: {} }],
])("%s ends an approval, even of the same losses", (_, change) => {
  const { metadata, ending, approve } = heldObject();
  approve(ending("a"));
  ending("a")();
  Object.assign(metadata, change);
  expect(ending("a")).toThrow("would replace or delete machine a");
});

test("an annotation that stays behind does not approve the same loss again", () => {
  const { object, ending, approve } = heldObject();
  approve(ending("a"));
  ending("a")();
  endApproval(object);
  expect(ending("a")).toThrow("would replace or delete machine a");
});
