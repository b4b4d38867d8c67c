import { existsSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import "../../test/support/cheap-keys.ts";
import { clusterSource } from "../../test/support/cluster-file.ts";
import { apply } from "../lifecycle/apply.ts";
import { destroy } from "../lifecycle/destroy.ts";
import { status } from "../lifecycle/status.ts";
import { startSandbox } from "./index.ts";

const SPEC = { kubernetes: { version: "v1.36.4" }, machineDefaults: { image: "ubuntu-24.04", flavor: "m1.medium" } };

test.each([{}, { endpoint: { floatingIP: false }, bastion: {} }])(
  "a production file and environment reach only the sandbox (%j)",
  async (more) => {
    vi.stubEnv("OS_AUTH_URL", "http://127.0.0.1:1");
    vi.stubEnv("DAVIT_STATE", "swift://production");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { options, faults, resources, close } = await startSandbox();
    onTestFinished(close);
    const source = clusterSource("prod", { ...SPEC, cloud: "production", ...more });
    const before = resources();
    const lost = faults.loseReply({ method: "POST", path: "/servers" });

    const [{ name }] = (await apply(source, options)).machines.filter(({ node }) => node === "Ready");
    faults.setNotReady(name);
    await options.clock.sleep(60_000);

    expect(lost.hits).toBe(1);
    expect(resources().servers).toContain(name);
    expect((await status(source, options)).machines).toContainEqual(expect.objectContaining({ node: "NotReady" }));
    expect(options.http.allowHost("management.example.com")).toBe(false);
    await destroy(source, options);
    expect(resources()).toEqual(before);
    await close();
    expect(existsSync(options.state)).toBe(false);
  },
);

test("a profile that does not exist is refused", async () => {
  await expect(startSandbox({ profile: "onv" })).rejects.toThrow("only default");
});
