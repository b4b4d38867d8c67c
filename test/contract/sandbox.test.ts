import { cloudConfigFromText } from "../../src/openstack/config.ts";
import { startSandbox } from "../../src/sandbox/sandbox.ts";
import { virtualClock } from "../support/clock.ts";
import { contract } from "./suite.ts";

for (const [profile, pageSize] of [
  ["default", 1000],
  ["default", 2],
  ["ovn", 2],
]) {
  contract(
    `the ${profile} sandbox, with ${pageSize} to a page`,
    async () => {
      const clock = virtualClock();
      const sandbox = await startSandbox({ clock, profile, pageSize });
      const config = cloudConfigFromText({ cloudsYaml: sandbox.cloudsYaml, cloud: "sandbox" });
      return { config, clock, image: "ubuntu-24.04", close: () => sandbox.close() };
    },
    { ovn: profile === "ovn" },
  );
}
