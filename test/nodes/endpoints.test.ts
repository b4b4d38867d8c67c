import { expect, onTestFinished, test } from "vitest";
import { byHand, commandLine, eventually, LAB, labCluster, OVN, run } from "../support/lab.ts";
import { routedNetwork } from "../support/routed-network.ts";
import { expectSpentOnNodes } from "../support/user-data.ts";

const allReady = (count) => Array(count).fill(expect.objectContaining({ node: "Ready" }));

// Without a floating IP the endpoint is private, so that cluster is also the one behind a bastion.
test.each([
  ["with a floating IP", { endpoint: { floatingIP: true } }],
  ["with none, behind a bastion", { endpoint: { floatingIP: false }, bastion: { flavor: "m1.small" } }],
])("keepalived holds a port reserved by hand %s, and survives the loss of its holder", async (_, spec) => {
  const os = await byHand();
  const { network, reserve, remove } = await routedNetwork(os, "reserved");
  onTestFinished(remove, 300_000);
  const port = await reserve("10.9.0.100");
  const davit = labCluster("held", {
    ...spec,
    network: { existing: network.id },
    endpoint: { type: "vip", vip: { holder: "keepalived" }, existingPort: "10.9.0.100", ...spec.endpoint },
    controlPlane: { replicas: 3 },
  });

  const { endpoint, machines, bastion } = await davit.apply();

  expect(machines).toEqual(allReady(3));
  expect(endpoint).toMatchObject({ privateIP: "10.9.0.100", portID: port.id });
  expect((await os.neutron.floatingIPs.list({ port_id: port.id })).length).toBe(spec.endpoint.floatingIP ? 1 : 0);
  if (spec.bastion) expect(await overSSH(davit, "control-plane-2", "hostname")).toBe("held-control-plane-2");
  await expectSpentOnNodes("held", davit.options, bastion ? [...machines, bastion] : machines);

  const addresses = await Promise.all(machines.map(({ id }) => run(LAB, ["shell", id, "ip", "-4", "address"])));
  const holders = machines.filter((_, index) => addresses[index].includes("10.9.0.100/"));
  expect(holders).toHaveLength(1);
  await os.nova.servers.delete(holders[0].id);
  const etcdStates = async () =>
    (await davit.status()).machines
      .filter(({ id }) => id)
      .map(({ etcd }) => etcd)
      .sort();
  await eventually(etcdStates).toEqual(["leader", "member"]);

  await davit.destroy();
  expect(await os.neutron.ports.get(port.id)).toEqual({ ...port, revision_number: expect.any(Number) });
});

test("a provider network, with no router and no floating IP, takes an amphora, or else a node's own address", async () => {
  const davit = labCluster("flat", { network: { existing: "provider" }, workers: [{ name: "general" }] });
  const foreseen = (await davit.plan()).problems.some(({ code }) => code === "router-missing");
  expect(foreseen).toBe(OVN);

  const outcome = await davit.apply(OVN ? { endpoint: { type: "node" } } : {});

  expect(outcome).toMatchObject({ router: null, endpoint: { floatingIP: null }, machines: allReady(2) });
  expect(await (await davit.kubectl())("get", "--raw", "/readyz")).toBe("ok");
});

function overSSH(davit, machine, command) {
  return commandLine(davit.folder).text("ssh", "held", machine, "--", command);
}
