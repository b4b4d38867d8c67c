// The add-ons' part of an apply, on a running cluster of the sandbox.
import { onTestFinished } from "vitest";
import { DAY } from "../../src/base/clock.ts";
import { issueClientCertificate } from "../../src/bootstrap/certificates.ts";
import { renderKubeconfig } from "../../src/bootstrap/kubeconfig.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { writeStandInArtifacts } from "../../src/sandbox/artifacts.ts";
import { addonRig, logIn, scratchFolder } from "./addons.ts";
import { keys } from "./bootstrap.ts";
import { openCluster } from "./sandbox-cluster.ts";

export async function openAddons(settings = {}) {
  const cluster = await openCluster(settings);
  const { sandbox, clock } = cluster;
  const server = `https://${cluster.floatingIP}:6443`;
  const credentials = await issueClientCertificate(
    keys.ca,
    { user: "t", groups: ["system:masters"], ttl: 400 * DAY },
    clock,
  );
  const access = { server, ca: keys.ca.public, certificate: credentials.public, key: credentials.private };
  const kubernetes = connectKubernetes({ ...access, route: { proxy: sandbox.url }, clock });
  onTestFinished(() => kubernetes.close());
  const artifacts = scratchFolder().directory;
  await writeStandInArtifacts(artifacts);
  const os = await logIn(sandbox, clock);
  const rig = addonRig({ os, kubernetes, clock, options: { artifacts } });
  const objects = (kind: string) => cluster.view().objects(kind);
  return {
    ...{ ...rig, sandbox, clock, kubernetes, os, objects },
    names: (kind: string) => objects(kind).map(({ metadata }) => metadata.name),
    minted: () => sandbox.state.applicationCredentials.filter(({ name }) => name.startsWith("davit-")),
    cloudConf: () =>
      atob(objects("Secret").find(({ metadata }) => metadata.name === "cloud-config")?.data?.["cloud.conf"]),
    /** The cluster doubles as its own management cluster. */
    managementKubeconfig: renderKubeconfig({
      name: "m",
      user: "t",
      credentials,
      proxyURL: sandbox.url,
      ...access,
    }).reveal(),
    async writesOf(work: () => Promise<unknown>) {
      sandbox.requests.length = 0;
      await work();
      return sandbox.requests.filter(({ write }) => write).map(({ method, path }) => `${method} ${path}`);
    },
  };
}
