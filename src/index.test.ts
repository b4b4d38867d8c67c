import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import * as library from "./index.ts";

/** Programs rely on these, so none may go. */
const NAMES =
  `DavitError OpenStackError Secret adopt apply applyPlan backup check cloudConfigFromText cloudControllerSupport clusterFrom clusterFromData connect
  destroy finishAdoption history kubeconfig list listBackups loadCloudConfig logs moveState openStore parseCluster plan planDestroy purgeBackups readCluster repair replace
  restore rotate savePlan scale status undoAdoption`.split(/\s+/);

test("the library exports the names that it has promised, and the manual tells of each", () => {
  const manual = readFileSync("docs/reference/library.md", "utf8");

  expect(Object.keys(library).sort()).toEqual(NAMES);
  expect(NAMES.filter((name) => !manual.includes(name))).toEqual([]);
});
