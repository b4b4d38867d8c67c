import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { apply } from "../src/lifecycle/apply.ts";
import { destroy } from "../src/lifecycle/destroy.ts";
import { parseCluster } from "../src/spec/load.ts";
import { harness } from "./support/harness.ts";

test.each(readdirSync("examples").filter((name) => name.endsWith(".yaml")))(
  "examples/%s gives a cluster whose nodes are Ready",
  async (file) => {
    const { sandbox, options, before } = await harness();
    sandbox.kubernetes.declareHost({ host: "api.example.com", cluster: "external" });
    const source = parseCluster(readFileSync(`examples/${file}`, "utf8"), { file, directory: "examples" });

    const { machines } = await apply(source, options);

    expect(new Set(machines.map(({ node }) => node))).toEqual(new Set(["Ready"]));
    expect((await apply(source, options)).changes).toEqual([]);
    await destroy(source, options);
    expect(sandbox.inventory()).toEqual(before);
  },
);
