import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { Secret } from "../../src/base/secret.ts";
import { bindingObject, parcelObject, ticketObject } from "../../src/kubernetes/tickets.ts";
import { groupsOfToken, tokenObject } from "../../src/kubernetes/tokens.ts";
import { harness } from "../support/harness.ts";
import { program } from "../support/programs.ts";
import { driveProvider, ELASTIC, installOnRealAPI } from "../support/provider-drive.ts";

const RBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system";
const SECRETS = "/api/v1/namespaces/kube-system/secrets";

/** It only asks: every write is a dry run. */
async function expectConfined({ admin, connectAs, kubeconfig }) {
  const provider = await connectAs(kubeconfig);
  const may = (method, path, body = undefined) =>
    provider
      .request({
        method,
        path,
        body,
        query: method === "GET" ? {} : { dryRun: "All" },
        contentType: method === "PATCH" ? "application/merge-patch+json" : undefined,
      })
      .then(
        () => true,
        (thrown) => (thrown.status === 403 ? false : Promise.reject(thrown)),
      );
  const owner = (id) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "Role",
    name: `davit-join-${id}`,
    uid: "1",
  });
  const token = (id) => tokenObject(new Secret(`${id}.0123456789abcdef`), Date.now(), { delegated: true });
  const [ticket, binding] = [ticketObject("zaaaaa", ""), bindingObject("zaaaaa", owner("zaaaaa"))];
  const parcel = parcelObject("zaaaaa", Buffer.from("x"), owner("zaaaaa"));
  const [opensParcel, endsItself] = ticket.rules;
  const account = { name: parcel.metadata.name, annotations: { "kubernetes.io/service-account.name": "default" } };
  const otherGroup = { ...token("zaaaaa").data, "auth-extra-groups": btoa(groupsOfToken({})) };
  for (const name of ["dev-elastic-90", "dev-control-plane-1"])
    await admin.create("/api/v1/nodes", { metadata: { name } });

  await expect.poll(() => may("POST", SECRETS, token("aaaaaa")), { timeout: 10_000 }).toBe(false);
  const allowed = [
    ["POST", `${RBAC}/roles`, ticket],
    ["POST", `${RBAC}/rolebindings`, binding],
    ["POST", SECRETS, token("zaaaaa")],
    ["POST", SECRETS, parcel],
    ["DELETE", "/api/v1/nodes/dev-elastic-90"],
  ];
  const refused = [
    ["GET", SECRETS],
    ["GET", `${SECRETS}/davit-autoscaler-config`],
    ["PATCH", `${SECRETS}/davit-autoscaler-config`, {}],
    ["POST", SECRETS, { ...token("zaaaaa"), data: otherGroup }],
    ["POST", SECRETS, { metadata: account, type: "kubernetes.io/service-account-token" }],
    ["POST", `${RBAC}/roles`, ticketObject("aaaaaa", "")],
    ["POST", `${RBAC}/roles`, { ...ticket, rules: [{ ...opensParcel, resourceNames: ["davit-parcel-aaaaaa"] }] }],
    ["POST", `${RBAC}/roles`, { ...ticket, rules: [{ ...opensParcel, resourceNames: undefined }] }],
    ["POST", `${RBAC}/roles`, { ...ticket, rules: [{ ...opensParcel, verbs: ["patch"] }, endsItself] }],
    [
      "POST",
      `${RBAC}/rolebindings`,
      { ...binding, roleRef: { ...binding.roleRef, name: "system:controller:token-cleaner" } },
    ],
    [
      "POST",
      `${RBAC}/rolebindings`,
      { ...binding, roleRef: { ...binding.roleRef, kind: "ClusterRole", name: "cluster-admin" } },
    ],
    [
      "POST",
      `${RBAC}/rolebindings`,
      { ...binding, subjects: [{ ...binding.subjects[0], name: "davit:autoscaler-provider" }] },
    ],
    ["DELETE", `${RBAC}/roles/system:controller:token-cleaner`],
    ["PATCH", "/api/v1/nodes/dev-control-plane-1", { metadata: { labels: { a: "b" } } }],
    ["DELETE", "/api/v1/nodes/dev-control-plane-1"],
  ];
  for (const request of allowed) expect(await may(...request), JSON.stringify(request)).toBe(true);
  for (const request of refused) expect(await may(...request), JSON.stringify(request)).toBe(false);
  for (const name of ["dev-elastic-90", "dev-control-plane-1"]) await admin.remove(`/api/v1/nodes/${name}`);
}

/** A kubelet's request for its certificate, as Kubernetes' own code writes it. */
function kubeletRequest(folder, name, encryptionAlgorithm) {
  const place = join(folder, `${name}-${encryptionAlgorithm}`);
  const [apiVersion, localAPIEndpoint] = ["kubeadm.k8s.io/v1beta4", { advertiseAddress: "192.0.2.1" }];
  const documents = [
    { apiVersion, kind: "InitConfiguration", localAPIEndpoint, nodeRegistration: { name, criSocket: "unix:///none" } },
    { apiVersion, kind: "ClusterConfiguration", kubernetesVersion: "v1.34.3", encryptionAlgorithm },
  ];
  writeFileSync(`${place}.yaml`, documents.map((each) => JSON.stringify(each)).join("\n---\n"));
  const flags = ["--config", `${place}.yaml`, "--cert-dir", place, "--kubeconfig-dir", place];
  execFileSync(program("kubeadm"), ["certs", "generate-csr", ...flags], { stdio: "pipe" });
  return readFileSync(join(place, "kubelet.conf.csr"), "utf8");
}

function requestFor(subject, key = ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]) {
  const flags = ["-new", "-nodes", "-keyout", "/dev/null", "-subj", subject, "-newkey", ...key];
  return execFileSync("openssl", ["req", ...flags], { encoding: "utf8", stdio: "pipe" });
}

/** The provider's token may ask for the certificate of a worker, and for no other. */
async function expectJoinsConfined({ admin, withToken }, folder) {
  const path = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
  // As kubeadm binds it.
  await admin.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
    metadata: { name: "kubeadm:kubelet-bootstrap" },
    roleRef: { kind: "ClusterRole", name: "system:node-bootstrapper" },
    subjects: [{ kind: "Group", name: groupsOfToken({}) }],
  });
  async function asking(id, delegated) {
    const token = `${id}.0123456789abcdef`;
    await admin.create(SECRETS, tokenObject(new Secret(token), Date.now() + 600_000, { delegated }));
    const machine = await withToken(token);
    return (pem, signerName = "kubernetes.io/kube-apiserver-client-kubelet") => {
      const spec = { request: btoa(pem), signerName, usages: ["digital signature", "client auth"] };
      const body = { metadata: { name: "trial" }, spec };
      return machine.request({ method: "POST", path, query: { dryRun: "All" }, body }).then(
        () => "allowed",
        ({ message }) => (message.includes("only under the name of a worker") ? "refused" : message),
      );
    };
  }
  const [providers, anyones] = [await asking("zjoins", true), await asking("zusers", false)];
  const node = (name) => `/O=system:nodes/CN=system:node:${name}`;
  const [worker, controlPlane] = ["dev-elastic-1", "dev-control-plane-1"].map((name) =>
    kubeletRequest(folder, name, "ECDSA-P256"),
  );
  await expect.poll(() => anyones(controlPlane), { timeout: 10_000 }).toBe("allowed");
  await expect.poll(() => providers(controlPlane), { timeout: 10_000 }).toBe("refused");

  // Names of each length end the two encodings in each way.
  const numbered = ["1", "12", "123", "1234", "12345"].map((number) => requestFor(node(`dev-elastic-${number}`)));
  for (const pem of [worker, ...numbered, requestFor(node("dev-elastic-1"), ["rsa:2048"])])
    expect(await providers(pem), pem).toBe("allowed");
  const refused = [
    requestFor(node("dev-elastic-1x")),
    requestFor(node("other-dev-elastic-1")),
    requestFor(`${node("dev-elastic-1")}/CN=system:node:dev-control-plane-1`),
    requestFor(`/OU=system:node:dev-elastic-1${node("dev-control-plane-1")}`),
    worker.replace("END CERTIFICATE", "END NO") + controlPlane,
  ];
  for (const pem of refused) expect(await providers(pem), pem).toBe("refused");
  expect(await providers(worker, "kubernetes.io/kube-apiserver-client")).toBe("refused");
}

test("a real API server confines the provider, and grpcurl drives it against the sandbox", async () => {
  const davit = await harness({ clock: systemClock, spec: ELASTIC });
  await davit.apply({}, { until: "servers" });
  const installed = await installOnRealAPI(davit.file(), davit.options);

  await expectConfined(installed);
  await expectJoinsConfined(installed, davit.folder);
  await driveProvider({ installed, os: await davit.client(), name: "dev", folder: davit.folder, guarded: true });
});
