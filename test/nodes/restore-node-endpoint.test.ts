import { expect, test } from "vitest";
import { backup } from "../../src/lifecycle/backup.ts";
import { restore } from "../../src/lifecycle/restore.ts";
import { recipientOf } from "../../src/store/age.ts";
import { junkSnapshot, openWhole, sealWhole } from "../support/backups.ts";
import { eventually, labCluster } from "../support/lab.ts";

test("the endpoint's port goes back to the old machine if the snapshot does not restore, and stays on the new one if it does", async () => {
  const davit = labCluster("port", { endpoint: { type: "node" }, workers: [] });
  const { machines, endpoint } = await davit.apply();
  const kubectl = await davit.kubectl();
  const secrets = () => kubectl("get", "secrets", "-o", "name").catch(String);
  await kubectl("create", "secret", "generic", "before");
  const { data, identity } = await backup("port", davit.options);
  await kubectl("create", "secret", "generic", "since");

  const junk = { ...(await openWhole(data, [identity])), snapshot: junkSnapshot() };
  const from = await sealWhole(junk, [await recipientOf(identity)]);
  await expect(restore("port", { ...davit.options, from })).rejects.toMatchObject({
    problems: [{ message: expect.stringContaining("etcd cannot restore the snapshot") }, { code: "restore-undone" }],
  });
  await eventually(secrets).toBe("secret/before\nsecret/since");
  expect((await davit.status()).machines).toMatchObject([{ id: machines[0].id }]);

  const restored = await restore("port", davit.options);
  expect(restored).toMatchObject({ endpoint, machines: [{ node: "Ready" }] });
  expect(restored.machines[0].id).not.toBe(machines[0].id);
  expect(await secrets()).toBe("secret/before");
  expect((await davit.plan()).changes).toEqual([]);
});
