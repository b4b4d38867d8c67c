import { expect, test } from "vitest";
import { harness } from "../../test/support/harness.ts";
import { NEWEST_MINOR } from "../bootstrap/images.ts";

const at = (minor) => ({ kubernetes: { version: `v1.${minor}.1` } });
const warnings = ({ problems }) => problems.filter(({ code }) => code === "core-images-unknown");

test("an upgrade past the table of images says that CoreDNS stays, and a settled cluster does not", async () => {
  const davit = await harness({ spec: { workers: [], addons: { cloudController: "none" } } });
  await davit.apply(at(NEWEST_MINOR));
  expect(warnings(await davit.plan(at(NEWEST_MINOR)))).toEqual([]);

  expect(warnings(await davit.plan(at(NEWEST_MINOR + 1)))).toHaveLength(1);

  await davit.apply(at(NEWEST_MINOR + 1));
  expect(warnings(await davit.plan(at(NEWEST_MINOR + 1)))).toEqual([]);
});
