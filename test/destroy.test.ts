import { expect, test } from "vitest";
import { cloudClusterName } from "../src/addons/catalog/names.ts";
import { planDestroy } from "../src/lifecycle/destroy.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";
import { routedNetwork } from "./support/routed-network.ts";

const SERVERS = { until: "servers" };

/** What the cloud controller makes for a Service, and the CSI driver for a claim. */
async function actAsControllers(davit, os, name, subnetID) {
  const cluster = cloudClusterName(name, (await davit.status({ name })).id);
  const [external] = await os.neutron.networks.list({ name: "public" });
  const balancer = await os.octavia.loadBalancers.create({
    name: `kube_service_${cluster}_default_web`,
    vip_subnet_id: subnetID,
  });
  await os.neutron.floatingIPs.create({
    floating_network_id: external.id,
    port_id: balancer.vip_port_id,
    description: `Floating IP for Kubernetes external service default/web from cluster ${cluster}`,
  });
  const group = await os.neutron.securityGroups.create({
    name: "lb-sg-uid-default-web",
    description: `Security Group for default/web Service LoadBalancer in cluster ${cluster}`,
  });
  const [port] = await os.neutron.ports.list({ name: `${name}-general-1` });
  await os.neutron.ports.update(port.id, { security_groups: [...port.security_groups, group.id] });
  return os.cinder.volumes.create({
    name: `pvc-${name}`,
    size: 1,
    metadata: { "cinder.csi.openstack.org/cluster": cluster },
  });
}

test("destroy takes its Services' balancers with it, and leaves another cluster's on the same network", async () => {
  const davit = await harness({ spec: { network: { existing: "site" } } });
  const os = await davit.client();
  const { subnet } = await routedNetwork(os, "site");
  await davit.apply({ name: "prod-2" }, SERVERS);
  await actAsControllers(davit, os, "prod-2", subnet.id);
  davit.clock.advance(10_000);
  const before = davit.sandbox.inventory();
  await davit.apply({ name: "prod" }, SERVERS);
  await actAsControllers(davit, os, "prod", subnet.id);

  await davit.destroy({ name: "prod" }, { deleteVolumes: true });

  expect(davit.sandbox.inventory()).toEqual(before);
});

test("volumes that hold users' data are listed and kept", async () => {
  const davit = await harness({ spec: { machineDefaults: { rootVolume: { size: 20 } } } });
  const { network } = await davit.apply({}, SERVERS);
  const claim = await actAsControllers(davit, await davit.client(), "dev", network.subnets[0].id);

  const { problems } = await davit.destroy();

  expect(problems).toMatchObject([{ code: "volumes-kept", message: expect.stringContaining(claim.id) }]);
  expect(davit.sandbox.state.volumes.map(({ id }) => id)).toEqual([claim.id]);
  expect({ ...davit.sandbox.inventory(), volumes: [] }).toEqual({ ...davit.before, volumes: [] });
});

test("a protected cluster is refused until an apply has lifted that, whatever the file at hand says", async () => {
  const davit = await harness();
  await davit.apply({ protect: true }, SERVERS);
  expect(await failureOf(davit.destroy({}, { state: `${davit.folder}/lost` }))).toMatchObject({
    code: "cluster-protected",
  });
  expect(summary(await davit.apply({}, SERVERS))).toEqual(["update anchor dev"]);
  expect(await davit.destroy()).toMatchObject({ applied: true });
});

test("planning a destroy, declining it, and destroying what is not there all write nothing", async () => {
  const davit = await harness();
  expect(codesOf(await davit.destroy())).toEqual(["cluster-not-found"]);
  await davit.apply({}, SERVERS);
  davit.sandbox.requests.length = 0;
  expect(summary(await planDestroy("dev", davit.options))).toEqual(
    expect.arrayContaining(["delete machine dev-general-1", "delete network dev"]),
  );
  expect(await davit.destroy({}, { approve: () => false })).toMatchObject({ applied: false });
  expect(davit.writes()).toEqual([]);
});

test("a cluster whose anchor was deleted by hand is found through the store, and not made twice", async () => {
  const davit = await harness();
  await davit.apply();
  const { neutron } = await davit.client();
  const deleteAnchor = async () =>
    neutron.securityGroups.delete((await neutron.securityGroups.list({ name: "davit-anchor-dev" }))[0].id);
  await deleteAnchor();
  expect(summary(await davit.apply())).toEqual(["create anchor dev"]);
  await davit.expectSettled();
  await deleteAnchor();
  await davit.destroy();
  expect(davit.sandbox.inventory()).toEqual(davit.before);
});

test("a protected cluster stays so when someone has deleted its anchor", async () => {
  const davit = await harness();
  await davit.apply({ protect: true }, { until: "prerequisites" });
  const { neutron } = await davit.client();
  await neutron.securityGroups.delete((await neutron.securityGroups.list({ name: "davit-anchor-dev" }))[0].id);
  expect(await failureOf(davit.destroy())).toMatchObject({ code: "cluster-protected" });
});

test("floating IPs that their owner has moved on to something else stay there", async () => {
  const davit = await harness({ spec: { network: { existing: "site" } } });
  const os = await davit.client();
  const site = await routedNetwork(os, "site");
  const held = await site.hold();
  await davit.apply({ endpoint: { floatingIP: held.floating_ip_address } }, SERVERS);
  await actAsControllers(davit, os, "dev", site.subnet.id);
  const moved = [];
  for (const [index, { id }] of (await os.neutron.floatingIPs.list()).entries()) {
    const { id: port_id } = await site.reserve(`10.9.0.${200 + index}`);
    await os.neutron.floatingIPs.update(id, { port_id: null });
    await os.neutron.floatingIPs.update(id, { port_id });
    moved.push({ id, port_id, tags: [] });
  }
  await davit.destroy();
  expect(await os.neutron.floatingIPs.list()).toMatchObject([moved[0], moved[1]]);
});

test("a refusal to list load balancers is no sign that the cluster's is gone", async () => {
  const davit = await harness();
  await davit.apply({}, { until: "prerequisites" });
  davit.sandbox.faults.fail({ service: "load-balancer", times: Infinity }, { status: 403 });
  for (const command of [davit.plan, davit.destroy])
    expect(await failureOf(command())).toMatchObject({ code: "role-missing" });
});
