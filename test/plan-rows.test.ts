// Two edits at once must not hide each other.
import { expect, test } from "vitest";
import { planDestroy } from "../src/lifecycle/destroy.ts";
import { repair, replace } from "../src/lifecycle/repair.ts";
import { folderStore } from "../src/store/folder.ts";
import { failureOf, summary } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";

const BARE = { workers: [], addons: { cni: "none", cloudController: "none" } };
const [OFFICE, VPN] = ["198.51.100.0/24", "192.0.2.0/24"];
const fieldsOf = ({ changes }, kind) =>
  changes.filter((each) => each.kind === kind).flatMap(({ fields = [] }) => fields);
const opening = (range) => expect.objectContaining({ to: expect.stringContaining(range) });

test("a range that is opened shows beside a new member, a new bastion and a failed balancer", async () => {
  const davit = await harness({ spec: { ...BARE, endpoint: { allowedCIDRs: [OFFICE, "192.0.2.200/32"] } } });
  await davit.apply();
  const endpoint = { allowedCIDRs: [OFFICE, "192.0.2.200/32", VPN] };

  for (const edit of [{ controlPlane: { replicas: 3 } }, { kubernetes: { version: "v1.35.1" } }]) {
    expect(fieldsOf(await davit.plan({ endpoint, ...edit }), "loadBalancer")).toEqual([
      opening(VPN),
      { field: "members", from: expect.any(String), to: expect.stringContaining("(new dev-control-plane-2):6443") },
    ]);
  }
  const withBastion = await davit.plan({ bastion: { flavor: "m1.small" }, network: { sshAllowedCIDRs: [VPN] } });
  expect(fieldsOf(withBastion, "securityRules")).toEqual(
    expect.arrayContaining([opening(VPN), opening("dev-bastion")]),
  );
  davit.sandbox.state.loadBalancers[0].provisioning_status = "ERROR";
  expect(fieldsOf(await davit.plan({ endpoint }), "loadBalancer")).toEqual([opening(VPN)]);
});

test("a setting that lives only in the record is a row too", async () => {
  const davit = await harness({ spec: BARE });
  await davit.apply({}, { until: "prerequisites" });

  const outcome = await davit.apply({ backup: { keep: 1 } }, { until: "prerequisites" });

  expect(fieldsOf(outcome, "record")).toEqual([{ field: "backup.keep", from: expect.any(String), to: "1" }]);
  await davit.expectSettled({ backup: { keep: 1 } }, { until: "prerequisites" });
});

test("the quota table's After is what the project then uses", async () => {
  const davit = await harness({ spec: { ...BARE, machineDefaults: { rootVolume: { size: 20 } } } });
  const network = { nodePortAllowedCIDRs: [OFFICE, VPN] };
  await davit.apply({
    network,
    workers: [{ name: "old", replicas: 2, flavor: "m1.large", volumes: [{ name: "data", size: 5 }] }],
  });

  const { quota } = await davit.apply({ network: { sshAllowedCIDRs: [VPN] }, workers: [{ name: "new", replicas: 1 }] });

  const os = await davit.client();
  const used = { Nova: await os.nova.limits(), Cinder: await os.cinder.limits(), Neutron: await os.neutron.quota() };
  expect(quota.map(({ resource }) => resource)).toEqual(
    expect.arrayContaining(["cores", "gigabytes", "port", "security_group_rule"]),
  );
  expect(quota.map(({ resource, after }) => [resource, after])).toEqual(
    quota.map(({ service, resource }) => [resource, used[service][resource].used]),
  );
});

test("observing and planning write nothing, even where a kubelet waits for its certificate", async () => {
  const davit = await harness({
    spec: { kubernetes: { signedKubeletCertificates: true }, health: { joinTimeout: "1m" } },
  });
  const refusal = davit.sandbox.faults.fail({ path: "/approval", times: Infinity }, { status: 403 });
  await failureOf(davit.apply());
  refusal.remove();
  const grown = { workers: [{ name: "general", replicas: 3 }] };
  const state = { ...folderStore(davit.options.state), write: expect.unreachable, remove: expect.unreachable };
  const declining = { ...davit.options, state, approve: () => false };
  davit.sandbox.requests.length = 0;

  expect(summary(await davit.plan(grown, declining))).toContain("create kubeletCertificate dev-control-plane-1");
  await davit.apply(grown, declining);
  await davit.status(grown, declining);
  await repair("dev", declining);
  await replace("dev", ["general"], declining);
  await planDestroy("dev", declining);
  await davit.destroy(grown, declining);

  expect(davit.writes()).toEqual([]);
});
