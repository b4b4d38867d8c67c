// Today's operator takes over what the operator of an earlier release left.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { clustersPath } from "../../src/operator/names.ts";
import { secretsStore } from "../../src/store/secrets.ts";
import { FOR_SANDBOX, startManagement, until } from "../support/operator.ts";
import { openRelease, RELEASE } from "../support/release.ts";

test("an object of 0.1.0 keeps its machines, and its keys and backup move out of its namespace", async () => {
  const { object, beside } = JSON.parse(readFileSync(join(RELEASE, "operator.json"), "utf8"));
  const m = await startManagement();
  onTestFinished(() => m.close());
  await m.install();
  await m.api.create("/api/v1/namespaces", { metadata: { name: "team" } });
  // The API server gives each object a new uid.
  const { uid } = (await m.create(object)).metadata;
  await m.api.patch(`${clustersPath("team")}/edge/status`, { status: object.status });
  for (const each of JSON.parse(JSON.stringify(beside).replaceAll(object.metadata.uid, uid)))
    await m.api.create(`/api/v1/namespaces/team/${each.kind.toLowerCase()}s`, each);
  const { id, lastBackup, machines, endpoint } = object.status;
  const backup = await secretsStore(m.api, "team").read(id, lastBackup.entry);
  expect(backup.length).toBeGreaterThan(0);

  const { start, folder, close, original } = await openRelease({ realTime: true });
  const KUBECONFIG = m.write("operator.conf", m.server.kubeconfigFor({ token: await m.tokenOf("davit-system") }));
  const env = { KUBECONFIG, DAVIT_ARTIFACTS: join(folder, "artifacts") };
  const operator = start(["operator", "--debug", "--lease-duration=2m", ...FOR_SANDBOX], { env });
  onTestFinished(operator.stop);
  await until(() => operator.seen.stderr.includes('"result":'));
  operator.stop();
  const log = (await operator.ended).stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

  const said = log.flatMap(({ reason, result }) => reason ?? result ?? []);
  expect([said[0], said.at(-1)]).toEqual(["KeysMoved", "success"]);
  const { status } = await m.get("team", "edge");
  expect(status).toMatchObject({ id, lastBackup, machines, endpoint, conditions: [{ type: "Ready", status: "True" }] });
  // Only the hash of the file from a Secret is written again, under a key.
  const keyed = ({ name, metadata, updated: _, ...server }) => {
    const files = name.startsWith("edge-") && metadata["davit.v1.shape.files"];
    return {
      ...server,
      metadata: { ...metadata, ...(files && { "davit.v1.shape.files": expect.stringContaining(".") }) },
    };
  };
  const { servers } = await close();
  expect(servers).toMatchObject(original.servers.map(keyed));
  // The operator has given it the timer, in place.
  expect(servers.find(({ name }) => name.startsWith("edge-control")).metadata["davit.v1.renewal"]).toBe("timer");
  expect(await m.secrets("team")).toEqual(["cloud", "edge-davit-login", "edge-kubeconfig", "motd"]);
  expect(await secretsStore(m.api, "davit-store-team").read(id, lastBackup.entry)).toEqual(backup);
});
