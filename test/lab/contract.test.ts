import { test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { loadCloudConfig } from "../../src/openstack/config.ts";
import { connect } from "../../src/openstack/connect.ts";
import { contract, expectEveryServiceToAnswer } from "../contract/suite.ts";
import { OVN } from "../support/lab.ts";

const configOf = (cloud?: string) => loadCloudConfig({ cloud });

contract("real OpenStack", async () => ({ config: await configOf(), clock: systemClock, image: "blank-image" }), {
  ovn: OVN,
});

test.for(["lab-appcred", "lab-tls"])("every service answers a login as %s", async (cloud) => {
  await expectEveryServiceToAnswer(await configOf(cloud));
});

test("without its CA, Keystone's certificate is refused with word of how to supply one", async ({ expect }) => {
  const config = { ...(await configOf("lab-tls")), tls: { verify: true } };
  await expect(connect(config)).rejects.toMatchObject({
    code: "certificate-untrusted",
    problems: [{ hint: expect.stringContaining("cacert") }],
  });
});
