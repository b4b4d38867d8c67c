import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { clusterAPIHarness } from "./support/adoption.ts";
import { keys } from "./support/bootstrap.ts";
import { codesOf, newUser } from "./support/cli.ts";
import { listObjects, NAMESPACE } from "./support/cluster-api.ts";

test("adopt asks first, shows no key, and goes there and back and to the end", async () => {
  const user = newUser();
  const { sandbox, options, theirs } = await clusterAPIHarness({}, { clock: user.clock });
  const env = {
    OS_CLIENT_CONFIG_FILE: user.file("clouds.yaml", sandbox.cloudsYaml),
    OS_CLOUD: "sandbox",
    DAVIT_STATE: options.state,
  };
  const kubeconfig = user.file("management", theirs.kubeconfig);
  const file = user.path("dev.davit.yaml");
  const adopt = (name, ...more) =>
    user.json(["adopt", name, "--management-kubeconfig", kubeconfig, "--namespace", NAMESPACE, ...more], { env });
  const before = await listObjects(theirs.api);

  expect(codesOf(await user.json(["adopt", "dev"], { env }))).toEqual(["management-kubeconfig-missing"]);
  expect(codesOf(await adopt("dve", "--yes", "--file", file))).toEqual(["object-not-found"]);
  expect(codesOf(await adopt("dev", "--file", file))).toEqual(["approval-missing"]);
  expect(await listObjects(theirs.api)).toEqual(before);

  const adopted = await adopt("dev", "--yes", "--file", file, "--debug");
  expect(adopted).toMatchObject({ code: 0, applied: true });
  const key = keys.ca.private.reveal();
  for (const form of [key.split("\n")[1], btoa(key)])
    expect(JSON.stringify(adopted) + readFileSync(file, "utf8")).not.toContain(form);
  expect(await user.json(["status", file], { env })).toMatchObject({ code: 0, healthy: true });
  expect(await adopt("dev", "--yes", "--undo")).toMatchObject({ code: 0, applied: true });
  expect(await listObjects(theirs.api)).toEqual(before);

  expect(await adopt("dev", "--yes", "--file", file)).toMatchObject({ code: 0, applied: true });
  expect(await adopt("dev", "--yes", "--finish")).toMatchObject({ code: 0, applied: true });
  expect(JSON.stringify(await listObjects(theirs.api))).not.toContain("KubeadmControlPlane");
});
