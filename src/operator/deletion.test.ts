import { expect, test } from "vitest";
import { isDeletedWithCRD } from "./deletion.ts";

const at = (hour) => `2027-01-01T0${hour}:00:00Z`;

test.each([
  ["is in place", { creationTimestamp: at(1) }, false],
  ["is being deleted", { creationTimestamp: at(1), deletionTimestamp: at(3) }, true],
  ["has gone", undefined, true],
  ["was installed again since", { creationTimestamp: at(4) }, true],
  ["was installed again within the second", { creationTimestamp: at(3) }, true],
])("a deleted object whose CRD %s", (_, crd, withCRD) => {
  expect(isDeletedWithCRD({ creationTimestamp: at(2), deletionTimestamp: at(3) }, crd)).toBe(withCRD);
});
