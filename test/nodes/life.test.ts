// The smallest cluster on which the machines' programs remove a member of etcd and receive a snapshot.

import { expect, test } from "vitest";
import { backup } from "../../src/lifecycle/backup.ts";
import { repair } from "../../src/lifecycle/repair.ts";
import { restore } from "../../src/lifecycle/restore.ts";
import { byHand, eventually, labCluster, OLDER_MINOR, olderImage } from "../support/lab.ts";

const running = ({ machines }) => machines.map(({ version, node }) => `${version} ${node}`);
const UPGRADED = Array(2).fill(`v${process.env.LAB_KUBERNETES} Ready`);

test("a cluster is upgraded, repaired and restored", async () => {
  const image = await olderImage("life");
  const davit = labCluster("life", { workers: [{ name: "general" }] });
  await davit.apply({ kubernetes: { version: OLDER_MINOR }, machineDefaults: { image } });
  const kubectl = await davit.kubectl();
  await kubectl("create", "secret", "generic", "before");

  const upgraded = await davit.apply();
  expect(running(upgraded)).toEqual(UPGRADED);
  expect(upgraded.machines[0].etcd).toBe("leader");

  const os = await byHand();
  const lost = upgraded.machines[1].id;
  await os.nova.servers.delete(lost);
  await eventually(() => os.nova.servers.get(lost)).toBeUndefined();
  const repaired = await repair("life", davit.options);
  expect(running(repaired)).toEqual(UPGRADED);

  const coreDNS = () => kubectl("get", "-n", "kube-system", "deployment/coredns", "-o", "jsonpath={.spec.template}");
  const template = await coreDNS();
  await backup("life", davit.options);
  await kubectl("create", "secret", "generic", "after");
  const restored = await restore("life", davit.options);
  expect(running(restored)).toEqual(UPGRADED);
  expect(restored.machines[1].id).toBe(repaired.machines[1].id);
  expect(await kubectl("get", "secrets", "-o", "name")).toBe("secret/before");
  expect(await coreDNS(), "CoreDNS as the snapshot has it").toBe(template);
  expect((await davit.plan()).changes).toEqual([]);
});
