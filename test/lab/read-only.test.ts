import { expect, onTestFinished, test } from "vitest";
import { summary } from "../support/cluster-file.ts";
import { byHand, labCluster, OVN } from "../support/lab.ts";

test("a login that may only read, with no store, gets the plan that a writer gets", async () => {
  const os = await byHand();
  const credentials = os.keystone.applicationCredentials(os.user.id);
  const services = ["identity", "compute", "network", "load-balancer", "image", "block-storage", "volumev3"];
  const access_rules = services.map((service) => ({ service, method: "GET", path: "/**" }));
  const { id, secret } = await credentials.create({ name: "only-reads", access_rules });
  onTestFinished(() => credentials.delete(id));
  const cloud = { ...os.config, auth: { type: "applicationCredential", id, secret } };
  const davit = labCluster("reviewed", { machineDefaults: { image: "blank-image" } });
  await davit.apply({}, { until: "servers" });
  const edit = { endpoint: { allowedCIDRs: ["192.0.2.0/24"] }, workers: [{ name: "general" }] };

  const seen = await davit.plan(edit, { until: "servers", readOnly: true, cloud, state: "swift://nowhere" });

  expect(summary(seen)).toEqual(
    expect.arrayContaining([
      OVN ? "update securityRules reviewed-control-plane" : "update loadBalancer reviewed-api",
      "create machine reviewed-general-1",
    ]),
  );
  expect(seen.changes).toEqual((await davit.plan(edit, { until: "servers" })).changes);
  await expect(davit.apply(edit, { until: "servers", cloud })).rejects.toMatchObject({
    problems: [{ severity: "error" }],
  });
});
