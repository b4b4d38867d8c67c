import { expect, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { Secret } from "../../src/base/secret.ts";
import { bindingObject, parcelObject, ticketObject } from "../../src/kubernetes/tickets.ts";
import { tokenObject } from "../../src/kubernetes/tokens.ts";
import { harness } from "../support/harness.ts";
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
  const token = (id) => tokenObject(new Secret(`${id}.0123456789abcdef`), Date.now(), {});
  const [ticket, binding] = [ticketObject("zaaaaa", ""), bindingObject("zaaaaa", owner("zaaaaa"))];
  const parcel = parcelObject("zaaaaa", Buffer.from("x"), owner("zaaaaa"));
  const [opensParcel, endsItself] = ticket.rules;
  const account = { name: parcel.metadata.name, annotations: { "kubernetes.io/service-account.name": "default" } };
  const otherGroup = { ...token("zaaaaa").data, "auth-extra-groups": btoa("system:bootstrappers:other") };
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

test("a real API server confines the provider, and grpcurl drives it against the sandbox", async () => {
  const davit = await harness({ clock: systemClock, spec: ELASTIC });
  await davit.apply({}, { until: "servers" });
  const installed = await installOnRealAPI(davit.file(), davit.options);

  await expectConfined(installed);
  await driveProvider({ installed, os: await davit.client(), name: "dev", folder: davit.folder, guarded: true });
});
