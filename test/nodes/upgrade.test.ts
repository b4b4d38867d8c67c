import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { merge } from "../support/cluster-file.ts";
import { commandLine, kubectlWith, OLDER_MINOR, olderImage, scratchFolder } from "../support/lab.ts";
import { startTraffic } from "../support/traffic.ts";

const NEW = process.env.LAB_KUBERNETES;

test.each([
  ["a load balancer", { type: "loadBalancer" }],
  ["a VIP", { type: "vip", vip: { holder: "keepalived" } }],
])(
  "behind %s, an upgrade that is killed halfway is finished by the next apply, and loses no write",
  async (title, endpoint) => {
    const folder = scratchFolder();
    const davit = commandLine(folder);
    const name = `up-${endpoint.type.toLowerCase()}`;
    const image = await olderImage(name);
    onTestFinished(() => davit.json("destroy", name, "--yes"), 600_000);

    const spec = { endpoint, controlPlane: { replicas: 3 }, workers: [{ name: "general", replicas: 2 }] };
    await davit.json(
      "apply",
      davit.file(name, merge(spec, { kubernetes: { version: OLDER_MINOR }, machineDefaults: { image } })),
      "--yes",
    );
    const kubeconfig = await davit.text("kubeconfig", name);
    const finishTraffic = await startTraffic(kubeconfig);

    const file = davit.file(name, spec);
    const first = davit.start("apply", file, "--yes");
    const exit = once(first, "exit");
    for await (const line of createInterface(first.stderr)) {
      if (process.env.DAVIT_TEST_VERBOSE) console.log(line);
      if (line.includes(`remove ${name}-control-plane-2 from etcd`)) first.kill("SIGKILL");
    }
    expect((await exit)[1]).toBe("SIGKILL");
    const { machines } = await davit.json("apply", file, "--yes");

    const { lost, ...figures } = await finishTraffic();
    console.log(`Upgrade behind ${title}:`, figures);
    expect(lost).toEqual([]);
    expect(machines.map(({ version, node }) => `${version} ${node}`)).toEqual(Array(5).fill(`v${NEW} Ready`));
    writeFileSync(join(folder, "kubeconfig"), kubeconfig);
    const kubectl = kubectlWith(join(folder, "kubeconfig"));
    expect(await kubectl("get", "nodes", "-o", "jsonpath={..kubeletVersion}")).toBe(Array(5).fill(`v${NEW}`).join(" "));
    const images = await kubectl(
      "get",
      "-n",
      "kube-system",
      "daemonset/kube-proxy",
      `pod/kube-apiserver-${machines[0].name}`,
      "-o",
      "jsonpath={..image}",
    );
    expect(new Set(images.split(" ").map((each) => each.split(":")[1]))).toEqual(new Set([`v${NEW}`]));
    expect((await davit.json("plan", file)).changes).toEqual([]);
  },
);
