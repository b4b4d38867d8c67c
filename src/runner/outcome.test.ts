import { expect, test } from "vitest";
import { mergeChanges } from "./outcome.ts";

const change = (action, name, more = {}) => ({
  action,
  kind: "machine",
  name,
  destructive: action === "delete" || action === "replace",
  ...more,
});

test("what both phases of a restore touch is listed once", () => {
  const first = [
    change("update", "api", { fields: [{ field: "member", to: "c" }] }),
    change("delete", "a", { reason: "it goes back" }),
    change("create", "c"),
  ];
  const second = [
    change("update", "api", { fields: [{ field: "member", to: "d" }] }),
    change("replace", "a", { reason: "its server is gone", summary: "by d" }),
    change("update", "c"),
  ];

  expect(mergeChanges(first, second)).toEqual([
    change("update", "api", { fields: [...first[0].fields, ...second[0].fields] }),
    change("replace", "a", { reason: "it goes back", summary: "by d" }),
    change("create", "c"),
  ]);
});

test("a later phase that deletes what an earlier one touched is listed too", () => {
  const changes = [change("update", "a"), change("delete", "a")];

  expect(mergeChanges([changes[0]], [changes[1]])).toEqual(changes);
});
