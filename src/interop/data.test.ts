import { expect, test } from "vitest";
import { compact, mapStrings } from "./data.ts";

test("an instance of a class passes through as it is", () => {
  const own = new (class {
    text = "a";
  })();

  expect(compact({ own }).own).toBe(own);
  expect(mapStrings([own], () => "b")[0]).toBe(own);
});
