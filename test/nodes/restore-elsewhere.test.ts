import { expect, test } from "vitest";
import { backup } from "../../src/lifecycle/backup.ts";
import { restore } from "../../src/lifecycle/restore.ts";
import { codesOf } from "../support/cluster-file.ts";
import { byHand, labCluster } from "../support/lab.ts";

test("a cluster that is gone comes back in another project from its backup alone", async () => {
  const original = labCluster("nomad", { endpoint: { type: "node" }, workers: [] });
  await original.apply();
  await (await original.kubectl())("create", "secret", "generic", "kept", "--from-literal", "said=hello");
  const { data, identity } = await backup("nomad", original.options);
  await original.destroy({}, { backup: false });

  const moved = labCluster("nomad");
  moved.options.cloud = (await byHand("lab-other")).config;
  const from = { from: data, identities: [identity.reveal()], originalIsGone: true };
  const outcome = await restore("nomad", { ...moved.options, ...from });

  expect(codesOf(outcome)).toContain("restored-elsewhere");
  expect(outcome.machines).toMatchObject([{ node: "Ready" }]);
  expect(atob(await (await moved.kubectl())("get", "secret", "kept", "-o", "jsonpath={.data.said}"))).toBe("hello");
});
