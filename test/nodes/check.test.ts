// One cluster, from an image with no Kubernetes and no container in it, which `davit check` then tries.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { check } from "../../src/lifecycle/check.ts";
import { merge } from "../support/cluster-file.ts";
import { REGISTRY, registryCA } from "../support/images.ts";
import {
  byHand,
  commandLine,
  eventually,
  LAB,
  labCluster,
  projectListing,
  run,
  scratchFolder,
} from "../support/lab.ts";
import { makeStock, serveRepositories } from "../support/packages.ts";

/** Goes over the cluster's spec, to try upstream's add-ons: see lab/README.md. */
const OVERRIDES = parse(process.env.DAVIT_TEST_SPEC ?? "{}");
const HAS_OWN_CNI = !OVERRIDES.addons?.cni;

const specWith = (repositories) => ({
  kubernetes: { registry: REGISTRY },
  endpoint: { type: "node" },
  network: { rules: [{ protocol: "tcp", ports: "80", roles: ["controlPlane"] }] },
  machineDefaults: {
    preKubeadmCommands: [...makeStock(`${repositories}/forky`), "rm -rf /var/lib/containerd/*"],
    packages: { repository: `${repositories}/kubernetes` },
    trustedCAs: [registryCA()],
    registryMirrors: { "docker.io": [`https://${REGISTRY}`] },
  },
  workers: [{ name: "general", replicas: 1, taints: [{ key: "dedicated", effect: "NoExecute" }] }],
});

const failuresOf = ({ checks }) => checks.filter(({ result }) => result === "failed");
const passesOf = ({ checks }) => checks.filter(({ result }) => result === "passed").map(({ name }) => name);

test("a stock image pulls every image from the registry, and `davit check` passes, or fails with the cause", async () => {
  const before = await projectListing();
  const repositories = serveRepositories(scratchFolder());
  onTestFinished(repositories.close);
  const davit = labCluster("proven", merge(specWith(repositories.url), OVERRIDES));
  const { machines, endpoint } = await davit.apply();
  const kubectl = await davit.kubectl();
  const onEach = (script) => Promise.all(machines.map(({ id }) => run(LAB, ["shell", id, "bash", "-ec", script])));
  const tryIt = (more = {}) => check("proven", { ...davit.options, ...more });
  const leftovers = () =>
    kubectl("get", "namespaces,storageclasses", "-o", "name").then((all) => all.match(/davit-check.*/g));

  expect(await kubectl("get", "nodes", "-o", "wide")).toMatch(/(containerd:\/\/2\..*){2}/s);
  const pulled = (await onEach("ctr -n k8s.io images list -q")).join("\n").split("\n");
  expect(pulled).toContain(`${REGISTRY}/kube-apiserver:v${process.env.LAB_KUBERNETES}`);
  expect(pulled.filter((image) => !image.startsWith(REGISTRY) && !image.startsWith("sha256:"))).toEqual([]);

  // After a kill, two at once. One pulls through the mirror, and the other has a balancer and a volume.
  const killed = commandLine(davit.folder).start("check", "proven");
  await eventually(() => kubectl("get", "pods", "-A", "-l", "davit.dev/check-pod")).toContain("check-2");
  killed.kill("SIGKILL");
  await once(killed, "close");
  expect(await leftovers()).toHaveLength(1);
  const stop = await standInForTheCloud(kubectl, davit.folder, endpoint);
  const [plain, full] = await Promise.all([
    commandLine(davit.folder).json("check", "proven", "--image", "busybox:lab"),
    tryIt({ loadBalancer: true, volume: true }),
  ]).finally(stop);
  expect([failuresOf(plain), failuresOf(full), plain.problems, full.problems]).toEqual([[], [], [], []]);
  expect(passesOf(plain)).toEqual(
    expect.arrayContaining(["pods", "logs", "exec", "podNetwork", "mtu", "service", "dns"]),
  );
  expect(passesOf(full)).toEqual([...passesOf(plain), "loadBalancer", "volume"]);
  expect(await leftovers()).toBeNull();

  expect(failuresOf(await tryIt({ image: `${REGISTRY}/missing:1`, timeout: 10_000 }))).toMatchObject([
    { name: "pods", code: "check-image-unavailable" },
  ]);

  const { neutron } = await byHand();
  const groups = (await neutron.securityGroups.list()).filter(({ name }) => name.startsWith("proven-"));
  for (const { id, protocol, port_range_min: port } of groups.flatMap((group) => group.security_group_rules))
    if (protocol === "udp" && [4789, 8472].includes(port)) await neutron.securityGroupRules.delete(id);
  await eventually(async () => failuresOf(await tryIt())).toMatchObject([
    { name: "podNetwork", code: "check-port-closed", cause: expect.stringMatching(/does not admit UDP (8472|4789)/) },
  ]);
  await davit.apply();

  if (HAS_OWN_CNI) {
    // As when a CNI takes the smaller network for one of 1500. The nodes' own TCP is spared.
    await onEach(`
      clamp='tcp flags & syn == syn tcp option maxseg size set 1300'
      nft "table ip lab { chain arriving { type filter hook prerouting priority mangle; iifname eth0 $clamp; }; }"
      nft "table ip lab { chain leaving { type filter hook postrouting priority mangle; oifname eth0 $clamp; }; }"
      ip link set eth0 mtu 1500
      ip link set lab-vxlan mtu 1450
      ip link set cni0 mtu 1450
      sed -i s/1350/1450/ /etc/cni/net.d/10-lab.conflist`);
    expect(failuresOf(await tryIt())).toMatchObject([
      { name: "mtu", code: "check-mtu-too-large", detail: expect.stringContaining("not those of 1450 bytes") },
    ]);
  }

  expect(await leftovers()).toBeNull();
  await davit.destroy(undefined, { backup: false });
  expect(await projectListing()).toEqual(before);
});

/** The lab has neither a cloud controller nor CSI. This gives a Service the endpoint's address, and a claim a node's /tmp. */
async function standInForTheCloud(kubectl, folder, { floatingIP, privateIP }) {
  const create = (object) => {
    writeFileSync(join(folder, "object.json"), JSON.stringify(object));
    return kubectl("apply", "-f", join(folder, "object.json"));
  };
  await create({
    apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass",
    metadata: { name: "lab", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
    provisioner: "lab.test/none",
    reclaimPolicy: "Retain",
    volumeBindingMode: "WaitForFirstConsumer",
  });

  async function tend({ kind, metadata: { name, namespace, uid, annotations }, spec, status }) {
    if (spec.type === "LoadBalancer" && !status.loadBalancer.ingress) {
      // The router translates the first to the second, which kube-proxy must know.
      const patch = JSON.stringify({ status: { loadBalancer: { ingress: [{ ip: floatingIP }, { ip: privateIP }] } } });
      await kubectl("patch", "service", name, "-n", namespace, "--subresource=status", "-p", patch);
    }
    if (annotations?.["volume.kubernetes.io/selected-node"] && !spec.volumeName) {
      const { storageClassName, accessModes, resources } = spec;
      const volume = {
        storageClassName,
        accessModes,
        capacity: resources.requests,
        claimRef: { name, namespace, uid },
      };
      await create({
        apiVersion: "v1",
        kind: "PersistentVolume",
        metadata: { name: "lab" },
        spec: { ...volume, hostPath: { path: "/tmp" } },
      });
    }
    if (kind === "PersistentVolume" && status.phase === "Released") await kubectl("delete", "pv", name);
  }

  let stopped = false;
  const running = eventually(async () => {
    for (const each of JSON.parse(await kubectl("get", "services,pvc,pv", "-A", "-o", "json")).items) await tend(each);
    return stopped;
  }, 10).toBe(true);
  // The assertion starts only once it is awaited.
  const ended = Promise.resolve(running);
  return () => {
    stopped = true;
    return ended;
  };
}
