// A failure says what it is, and what to do.
import { expect, test } from "vitest";
import { DAY, MINUTE } from "../src/base/clock.ts";
import { list } from "../src/lifecycle/list.ts";
import { OpenStackError } from "../src/openstack/errors.ts";
import { pageOf } from "../src/report/html/page.ts";
import { statusText } from "../src/report/status.ts";
import { coloured, plain } from "../src/report/style.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";

test("a mistyped flag of the kubelet fails at once, and apply, status and the page quote the kubelet", async () => {
  const davit = await harness();
  davit.sandbox.kubernetes.rejectFlag("max-pod");
  const typo = { workers: [{ name: "general", replicas: 2, kubelet: { extraArgs: { "max-pod": "50" } } }] };
  const start = davit.clock.now();

  const failed = await failureOf(davit.apply(typo));
  expect(failed.message).toMatch(/dev-general-\d failed to join.*kubelet complains: .*unknown flag: --max-pod/s);
  expect(davit.clock.now() - start).toBeLessThan(2 * MINUTE);

  const status = await davit.status(typo);
  const [verdict, , what, remedy] = statusText(status, plain, davit.clock.now()).split("\n");
  expect(verdict).toBe("dev is not healthy.");
  expect(what).toMatch(/Each of dev-general-1.*dev-general-2 has not joined: kubelet says: .*--max-pod/);
  expect(remedy).toContain("Correct the file");
  expect(statusText(status, coloured, 0).split("\n")[2]).toContain("\x1b[31m");
  expect(pageOf(status, 0)).toMatch(
    /<main><section id="problems">.*?class="problem error".*?--max-pod.*?Correct the file/s,
  );
});

test("a console that cannot be read is not called empty", async () => {
  const davit = await harness();
  davit.sandbox.kubernetes.neverJoin({ name: "general" });
  const connection = await davit.client();
  connection.nova.servers.consoleLog = async () => {
    throw new OpenStackError({ code: "cloud-unavailable", message: "Nova answered 501.", hint: "" }, { status: 501 });
  };

  expect((await failureOf(davit.apply({}, { connection }))).message).toContain(
    "console cannot be read: Nova answered 501.",
  );
  const { machines } = await davit.status({}, { connection });
  expect(machines.flatMap(({ fault }) => fault ?? [])).toEqual([
    expect.stringContaining("cannot be read (Nova answered 501)"),
  ]);
});

test("while the API is down, status quotes the control plane's complaint", async () => {
  const davit = await harness({ spec: { workers: [] } });
  await davit.apply();
  davit.server("dev-control-plane-1").hidden.console = "davit: etcd complains: no space left on device\n";
  davit.sandbox.state.floatingIPs[0].port_id = null;

  expect((await davit.status()).machines[0].fault).toBe("does not work: etcd says: no space left on device");
});

test.each(["default", "old"])("status shows each machine's flavor, image and age on the %s cloud", async (profile) => {
  const davit = await harness({ profile, spec: { workers: [] } });
  await davit.apply();

  const text = statusText(await davit.status(), plain, davit.clock.now() + 3 * DAY);

  expect(text).toMatch(/^dev-control-plane-1 .* m1\.medium +ubuntu-24\.04 +3d$/m);
});

test("a destroy that was cut short is called that, until it is finished or an apply takes it back", async () => {
  const davit = await harness();
  await davit.apply();
  const cutAt = (nth) => davit.kill(nth, "after", (more) => davit.destroy({}, more));

  await cutAt(2);
  expect(codesOf(await davit.status())).toEqual(["cluster-half-destroyed"]);
  expect(summary(await davit.apply())).toEqual(["update anchor dev"]);
  expect((await davit.status()).healthy).toBe(true);

  await cutAt(12);
  davit.clock.advance(10 * MINUTE);
  const text = statusText(await davit.status(), plain, davit.clock.now());
  expect(text).toMatch(/^dev is half destroyed\.\n\n.*\n.*`davit destroy dev`/);
  expect(text).not.toMatch(/null|restore/);
  expect((await list(davit.options)).clusters).toMatchObject([{ halfDestroyed: true }]);
});
