// Drift and charts' generated values, with the real kubectl, Helm and kube-apiserver.
import { execFileSync } from "node:child_process";
import { createPrivateKey, X509Certificate } from "node:crypto";
import { compareSync } from "bcryptjs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { readInventory, writeInventory } from "../../src/addons/install/inventory.ts";
import { systemClock } from "../../src/base/clock.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { startSandbox } from "../../src/sandbox/sandbox.ts";
import { addonRig, logIn } from "../support/addons.ts";
import { startKubeAPIServer } from "../support/kube-apiserver.ts";
import { program } from "../support/programs.ts";

let api: Awaited<ReturnType<typeof startKubeAPIServer>>;
let kubernetes: ReturnType<typeof connectKubernetes>;
beforeAll(async () => {
  api = await startKubeAPIServer();
  kubernetes = connectKubernetes({ ...api.access, clock: systemClock });
});
afterAll(async () => {
  await kubernetes?.close();
  await api?.stop();
});

const kubectl = (...args) => execFileSync(program("kubectl"), ["--kubeconfig", api.kubeconfigFile, ...args]);
const listing = (...manifests) => ({ cni: "none", cloudController: "none", manifests });
const WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

async function open() {
  const sandbox = await startSandbox();
  onTestFinished(() => sandbox.close());
  await kubernetes.remove("/api/v1/namespaces/kube-system/configmaps/davit-addons");
  const env = { PATH: process.env.PATH, DAVIT_HELM: program("helm") };
  const rig = addonRig({ os: await logIn(sandbox, systemClock), kubernetes, clock: systemClock, env });
  return {
    ...rig,
    /** No pod runs, so the test vouches for their health. */
    async apply(addons) {
      await rig.install(addons);
      const inventory = await readInventory(kubernetes);
      for (const entry of inventory.addons) entry.healthy = true;
      await writeInventory(kubernetes, inventory);
    },
    rows: async (addons) =>
      (await rig.changes(addons))
        .flatMap(({ fields = [] }) => fields.map(({ field, from }) => `${field} ${from}`))
        .sort(),
  };
}

const webhook = (name, caBundle) => `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: ${name} }
webhooks:
  - name: check.shop.test
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    clientConfig: { service: { name: web, namespace: default }, caBundle: ${caBundle} }
`;

describe("drift", () => {
  const app = (name, image = "web:1") => `
apiVersion: apps/v1
kind: Deployment
metadata: { name: ${name}, creationTimestamp: null, annotations: {} }
spec:
  replicas: 2
  strategy: {}
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      hostNetwork: false
      nodeSelector: { disk: ssd }
      tolerations: []
      containers:
        - name: web
          image: ${image}
          args: [a, b]
          env: [{ name: EMPTY, value: "" }, { name: NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }]
          envFrom: [{ secretRef: { name: ${name} } }]
          ports: [{ containerPort: 53 }, { containerPort: 53, protocol: UDP }]
          resources: { requests: { cpu: 0.5, memory: 1024Mi }, limits: { cpu: 1 } }
---
{ apiVersion: v1, kind: Secret, metadata: { name: ${name} }, stringData: { password: "säkert" } }
---
{ apiVersion: v1, kind: Service, metadata: { name: ${name} }, spec: { clusterIP: "", ports: [{ port: 80 }] } }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: ${name} }
aggregationRule: { clusterRoleSelectors: [{ matchLabels: { to: web } }] }
rules: []
---${webhook(name, "Cg==")}`;
  const deployment = (name) => `/apis/apps/v1/namespaces/default/deployments/${name}`;
  const patchAs = (fieldManager, path, body) =>
    kubernetes.request({
      ...{ method: "PATCH", path, body, query: { fieldManager } },
      contentType: `application/${path.endsWith("/scale") ? "" : "strategic-"}merge-patch+json`,
    });

  test("is not made up from defaults, quantities or what controllers set, which an update leaves alone", async () => {
    const { apply, plan, write } = await open();
    const addons = listing(write("app.yaml", app("calm")));
    await apply(addons);
    expect(await plan(addons)).toEqual([]);

    const hook = (fields) => ({ webhooks: [{ name: "check.shop.test", ...fields }] });
    await patchAs("kube-controller-manager", `${deployment("calm")}/scale`, { spec: { replicas: 7 } });
    await patchAs("cainjector", `${WEBHOOKS}/calm`, hook({ clientConfig: { caBundle: btoa("injected") } }));
    await patchAs("pilot-discovery", `${WEBHOOKS}/calm`, hook({ failurePolicy: "Fail" }));
    await patchAs("clusterrole-aggregation-controller", "/apis/rbac.authorization.k8s.io/v1/clusterroles/calm", {
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
    });
    kubectl("rollout", "restart", "deployment/calm");
    kubectl("annotate", "service/calm", "note=mine");
    const requests = vi.spyOn(kubernetes, "request");
    expect(await plan(addons)).toEqual([]);
    // The inventory, and one list for each kind.
    expect(requests.mock.calls.map(([{ method }]) => method)).toEqual(Array(6).fill("GET"));
    requests.mockRestore();

    write("app.yaml", app("calm", "web:2"));
    await apply(addons);
    expect((await kubernetes.get(deployment("calm"))).spec).toMatchObject({
      replicas: 7,
      template: { spec: { containers: [{ image: "web:2" }] } },
    });
    expect((await kubernetes.get(`${WEBHOOKS}/calm`)).webhooks[0].clientConfig.caBundle).toBe(btoa("injected"));
    expect(await plan(addons)).toEqual([]);
  });

  test("is each field that kubectl changed, removed or added, and one apply puts all back", async () => {
    const { apply, plan, rows, write } = await open();
    const addons = listing(write("app.yaml", app("edited")));
    await apply(addons);
    const service = "/api/v1/namespaces/default/services/edited";
    const specs = async () => {
      const { replicas, template } = (await kubernetes.get(deployment("edited"))).spec;
      return [replicas, template.spec, (await kubernetes.get(service)).spec];
    };
    const before = await specs();

    kubectl("scale", "deployment/edited", "--replicas=0");
    kubectl("set", "env", "deployment/edited", "DEBUG=1", "NODE-");
    kubectl("set", "resources", "deployment/edited", "--requests=cpu=600m");
    const spec = { nodeSelector: { off: "yes" }, hostPID: true, containers: [{ name: "web", args: null }] };
    kubectl("patch", "deployment/edited", "-p", JSON.stringify({ spec: { template: { spec } } }));
    kubectl("patch", "service/edited", "-p", JSON.stringify({ spec: { type: "NodePort" } }));
    kubectl("patch", "secret/edited", "-p", JSON.stringify({ stringData: { password: "other", mine: "kept" } }));

    const pod = "Deployment default/edited spec.template.spec";
    expect(await rows(addons)).toEqual([
      "Deployment default/edited running",
      "Deployment default/edited spec.replicas edited",
      `${pod}.containers[web].args removed`,
      `${pod}.containers[web].env[DEBUG] added`,
      `${pod}.containers[web].env[NODE] removed`,
      `${pod}.containers[web].resources.requests.cpu edited`,
      `${pod}.hostPID added`,
      `${pod}.nodeSelector edited`,
      "Secret default/edited data.password edited",
      "Service default/edited spec.externalTrafficPolicy added",
      "Service default/edited spec.type added",
    ]);
    await apply(addons);
    expect(await specs()).toEqual(before);
    expect((await kubernetes.get("/api/v1/namespaces/default/secrets/edited")).data).toEqual({
      password: Buffer.from("säkert").toString("base64"),
      mine: btoa("kept"),
    });
    expect(await plan(addons)).toEqual([]);
  });
});

describe("a chart's generated values", () => {
  const TEMPLATE = `
{{- $old := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
{{- $password := .Values.password | default (dig "data" "password" "" $old | b64dec) | default (randAlphaNum 16) }}
{{- $ca := genCA "shop" 365 }}
{{- $cert := genSignedCert "web" nil (list .Values.host) 365 $ca }}
apiVersion: v1
kind: Secret
metadata: { name: {{ .Release.Name }} }
data:
  password: {{ $password | b64enc }}
  symbols: {{ randAscii 24 | b64enc }}
  url: {{ printf "postgres://%s:%s@%s/db?key=%s" .Values.user $password .Values.host (randBytes 30) | b64enc }}
  tls.crt: {{ $cert.Cert | b64enc }}
  tls.key: {{ $cert.Key | b64enc }}
stringData:
  generated: {{ htpasswd "app" $password | quote }}
  given: {{ htpasswd "admin" .Values.admin | quote }}
  config: |
    user = {{ .Values.user }}
    id = {{ uuidv4 }}
{{- if .Values.copy }}
---
{ apiVersion: v1, kind: Secret, metadata: { name: {{ .Release.Name }}-copy }, stringData: { password: {{ $password | quote }}, hash: {{ bcrypt $password | quote }} } }
{{- end }}
---${webhook("{{ .Release.Name }}", "{{ $ca.Cert | b64enc }}")}`;

  async function openChart(name) {
    const rig = await open();
    rig.write("shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    rig.write("shop/values.yaml", "{ user: ann, host: db.test, admin: first }\n");
    rig.write("shop/templates/all.yaml", TEMPLATE);
    const addons = (values = {}) => listing({ chart: "shop", name, values });
    const read = async (secret = name) => {
      const { data } = await kubernetes.get(`/api/v1/namespaces/default/secrets/${secret}`);
      const { caBundle } = (await kubernetes.get(`${WEBHOOKS}/${name}`)).webhooks[0].clientConfig;
      return Object.fromEntries(Object.entries({ ...data, caBundle }).map(([key, value]) => [key, atob(value)]));
    };
    await rig.apply(addons());
    return { ...rig, addons, read, first: await read() };
  }

  function expectChain({ "tls.crt": pem, "tls.key": key, caBundle }, host) {
    const certificate = new X509Certificate(pem);
    expect(certificate.checkHost(host)).toBe(host);
    expect(certificate.checkPrivateKey(createPrivateKey(key))).toBe(true);
    expect(certificate.verify(new X509Certificate(caBundle).publicKey)).toBe(true);
  }

  test("outlive an update, while what the user changed changes", async () => {
    const { apply, plan, addons, read, first } = await openChart("kept");
    expect(await plan(addons())).toEqual([]);

    await apply(addons({ user: "bob", admin: "second", copy: true }));
    const second = await read();
    expect(second).toEqual({
      ...first,
      url: first.url.replace("//ann:", "//bob:"),
      config: first.config.replace("= ann", "= bob"),
      given: expect.any(String),
    });
    expect(compareSync("second", second.given.replace("admin:", ""))).toBe(true);
    const copy = await read("kept-copy");
    expect([copy.password, compareSync(first.password, copy.hash)]).toEqual([first.password, true]);

    await apply(addons({ host: "other.test", password: "chosen" }));
    const third = await read();
    expect(third).toMatchObject({ password: "chosen", symbols: first.symbols });
    expect(third.url).toBe(`postgres://ann:chosen@other.test/db?key=${first.url.split("?key=")[1]}`);
    expect(compareSync("chosen", third.generated.replace("app:", ""))).toBe(true);
    expectChain(third, "other.test");
  });

  test("outlive a fix of drift and a lost inventory, and one that is deleted is made again to match", async () => {
    const { apply, rows, addons, read, first } = await openChart("fixed");
    const edit = { stringData: { config: first.config.replace("= ann", "= eve") } };
    kubectl("patch", "secret/fixed", "-p", JSON.stringify(edit));
    expect(await rows(addons())).toEqual(["Secret default/fixed data.config edited"]);
    await apply(addons());
    expect(await read()).toEqual(first);

    kubectl("delete", "-n", "kube-system", "configmap/davit-addons");
    await apply(addons());
    expect(await read()).toEqual({ ...first, given: expect.any(String) });

    kubectl("delete", "secret/fixed");
    await apply(addons());
    expectChain(await read(), "db.test");
  });
});
