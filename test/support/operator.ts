// The built operator as its own process, against a real API server and under the rights that it ships with.
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { build } from "esbuild";
import { systemClock } from "../../src/base/clock.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { clustersPath } from "../../src/operator/names.ts";
import { writeStandInArtifacts } from "../../src/sandbox/artifacts.ts";
import { startSandbox } from "../../src/sandbox/sandbox.ts";
import { startKubeAPIServer } from "./kube-apiserver.ts";
import { freePort } from "./ports.ts";
import { program } from "./programs.ts";

const ACCOUNT = "system:serviceaccount:davit-system:davit-operator";
const AUDIT = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "Metadata", users: [ACCOUNT] }],
};

/** For a mount namespace of its own, where an empty folder hides what this machine has in that place. */
const MOUNT_ACCOUNT = `mount -t tmpfs tmpfs /var/run
mkdir -p /var/run/secrets/kubernetes.io
ln -s "$0" /var/run/secrets/kubernetes.io/serviceaccount
exec "$@"`;

/** The sandbox is on loopback, and is the proxy for its clusters' addresses, which are judged but never dialled. */
export const FOR_SANDBOX = ["--allow-host=127.0.0.1", "--allow-host=0.0.0.0/0", "--requests-per-second=10000"];

/** Asks until the answer is truthy. */
export async function until(ask, what = String(ask), minutes = 2) {
  for (const deadline = Date.now() + minutes * 60_000; Date.now() < deadline; await setTimeout(200)) {
    const answer = await ask();
    if (answer) return answer;
  }
  throw new Error(`Waited in vain for ${typeof what === "string" ? what : await what()}`);
}

export function clusterObject(namespace, name, spec = {}) {
  const small = {
    cloud: "sandbox",
    credentialsRef: { name: "cloud" },
    kubernetes: { version: "v1.34.3" },
    machineDefaults: { image: "ubuntu-24.04", flavor: "m1.medium" },
    workers: [{ name: "general", replicas: 1 }],
  };
  return {
    apiVersion: "davit.dev/v1alpha1",
    kind: "DavitCluster",
    metadata: { namespace, name },
    spec: { ...small, ...spec },
  };
}

/** With `cheapKeys`, the clusters of one process share their RSA key. */
export async function startManagement({ cheapKeys = false } = {}) {
  // Inside the repository, so that the bundle finds its packages.
  mkdirSync("node_modules/.cache", { recursive: true });
  const folder = mkdtempSync(resolve("node_modules/.cache/operator-"));
  const write = (name, text) => {
    writeFileSync(join(folder, name), text, { mode: 0o600 });
    return join(folder, name);
  };
  const [server] = await Promise.all([
    startKubeAPIServer({
      "audit-policy-file": write("audit.json", JSON.stringify(AUDIT)),
      "audit-log-path": join(folder, "audit.log"),
      "audit-log-maxsize": "2000",
    }),
    build({
      entryPoints: ["src/cli/davit.ts"],
      outdir: folder,
      outExtension: { ".js": ".mjs" },
      bundle: true,
      splitting: true,
      format: "esm",
      platform: "node",
      packages: "external",
      inject: cheapKeys ? ["test/support/cheap-keys.ts"] : [],
      define: { DAVIT_VERSION: '"test"' },
    }),
  ]);
  cpSync("src/bootstrap/programs", join(folder, "programs"), { recursive: true });
  const api = connectKubernetes({ ...server.access, clock: systemClock });
  const replicas = [];
  const run = async (file, args, env = {}) =>
    (
      await promisify(execFile)(file, args, {
        env: { ...process.env, KUBECONFIG: server.kubeconfigFile, ...env },
        maxBuffer: 2 ** 26,
      })
    ).stdout.trim();
  const davit = (args, env = {}) => run(process.execPath, [join(folder, "davit.mjs"), ...args], env);
  const kubectl = (...args) => run(program("kubectl"), ["--cache-dir", join(folder, "kubectl"), ...args]);
  const pathOf = (namespace, name) => `${clustersPath(namespace)}/${name}`;
  const get = (namespace, name) => api.get(pathOf(namespace, name));

  async function install(...flags) {
    const output = await kubectl(
      "apply",
      "--warnings-as-errors",
      "-f",
      write("install.yaml", await davit(["operator", "manifests", ...flags])),
    );
    await until(() => api.get(clustersPath()));
    return output;
  }

  async function tokenOf(namespace) {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/davit-operator/token`;
    return (await api.create(path, { spec: { expirationSeconds: 7200 } })).status.token;
  }

  async function startReplica(flags = [], env = {}) {
    const KUBECONFIG = write(`${randomUUID()}.conf`, server.kubeconfigFor({ token: await tokenOf("davit-system") }));
    return start([], ["operator", ...flags], { ...env, KUBECONFIG });
  }

  /** As a kubelet starts the Deployment's container: its arguments, and its account in files at the usual place. */
  async function startPod(namespace, env = {}) {
    const { spec } = await api.get(`/apis/apps/v1/namespaces/${namespace}/deployments/davit-operator`);
    const account = mkdtempSync(join(folder, "account-"));
    const setToken = (token) => renameSync(write("token", token), join(account, "token"));
    setToken(await tokenOf(namespace));
    writeFileSync(join(account, "ca.crt"), server.access.ca);
    writeFileSync(join(account, "namespace"), namespace);
    const { hostname, port } = new URL(server.access.server);
    const replica = await start(
      ["unshare", "--mount", "sh", "-ec", MOUNT_ACCOUNT, account],
      spec.template.spec.containers[0].args,
      {
        ...env,
        KUBECONFIG: undefined,
        HOME: account,
        KUBERNETES_SERVICE_HOST: hostname,
        KUBERNETES_SERVICE_PORT: port,
      },
    );
    return Object.assign(replica, { setToken });
  }

  async function start(wrapper, args, env) {
    const port = await freePort();
    const [file, ...rest] = [...wrapper, process.execPath, join(folder, "davit.mjs"), ...args];
    const child = spawn(file, [...rest, `--listen=127.0.0.1:${port}`], {
      env: { ...process.env, ...env },
      stdio: ["ignore", "ignore", "pipe"],
    });
    const ended = once(child, "close");
    // On a busy machine, a connection that is kept may time out just as it is used again.
    const page = (path) =>
      fetch(`http://127.0.0.1:${port}${path}`, {
        headers: { connection: "close" },
        signal: AbortSignal.timeout(60_000),
      });
    const replica = {
      pid: child.pid,
      log: "",
      page,
      /** The sum of the samples whose lines start so. */
      async metric(start) {
        const lines = (await (await page("/metrics")).text()).split("\n").filter((line) => line.startsWith(start));
        return lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
      },
      /** Gives its exit code. */
      async stop(signal = "SIGTERM") {
        child.kill(signal);
        return (await ended)[0];
      },
    };
    child.stderr.on("data", (chunk) => {
      replica.log += chunk;
      if (process.env.DAVIT_TEST_VERBOSE) process.stderr.write(chunk);
    });
    replicas.push(replica);
    await until(
      async () => (await page("/readyz").catch(() => undefined))?.ok,
      () => `the operator: ${replica.log}`,
    );
    return replica;
  }

  return {
    server,
    api,
    folder,
    write,
    davit,
    kubectl,
    install,
    startReplica,
    startPod,
    tokenOf,
    get,
    create: (object) => api.create(clustersPath(object.metadata.namespace), object),
    change: (namespace, name, patch) => api.patch(pathOf(namespace, name), patch),
    remove: (namespace, name) => api.remove(pathOf(namespace, name)),
    /** Asks for a pass now. */
    nudge: (namespace, name) =>
      api.patch(pathOf(namespace, name), { metadata: { annotations: { nudged: `${performance.now()}` } } }),
    gone: (namespace, name) =>
      until(
        async () => !(await get(namespace, name)),
        async () => `the end of ${JSON.stringify((await get(namespace, name))?.status)}`,
      ),
    secrets: async (namespace) =>
      (await api.list(`/api/v1/namespaces/${namespace}/secrets`)).map(({ metadata }) => metadata.name),
    events: (namespace) => api.list(`/api/v1/namespaces/${namespace}/events`),

    /** A namespace with the Secret `cloud`. */
    async tenant(namespace, cloudsYaml, more = {}) {
      await api.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
      await api.apply({
        apiVersion: "v1",
        kind: "Secret",
        metadata: { namespace, name: "cloud" },
        stringData: { "clouds.yaml": cloudsYaml, ...more },
      });
    },

    /** The status, once it gives this reason for the present spec. */
    reaches(namespace, name, reason, test = (_status) => true) {
      const ask = async () => {
        const { metadata, status } = await get(namespace, name);
        return (
          status?.observedGeneration === metadata.generation &&
          status.conditions[0].reason === reason &&
          test(status) &&
          status
        );
      };
      return until(ask, async () => `${reason}: ${JSON.stringify((await get(namespace, name)).status)}`);
    },

    /** What the operator has asked of the API server, apart from the election. */
    audit() {
      const entries = readFileSync(join(folder, "audit.log"), "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line));
      return entries
        .filter(({ objectRef }) => objectRef?.resource !== "leases")
        .map(({ verb, requestURI, responseStatus }) => ({
          verb,
          path: requestURI,
          status: responseStatus?.code,
          write: !["get", "list", "watch"].includes(verb),
        }));
    },

    async close() {
      await Promise.all(replicas.map((replica) => replica.stop("SIGKILL")));
      await api.close();
      await server.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** A sandbox whose clusters come up at once, and the variables that an operator needs for it. */
export async function startFleetSandbox(folder, options = {}) {
  const sandbox = await startSandbox(options);
  for (const key of Object.keys(sandbox.quotas)) sandbox.quotas[key] = 10_000_000;
  Object.assign(sandbox.kubernetes.settings.delays, {
    boot: 50,
    init: 50,
    join: 50,
    retry: 100,
    round: 50,
    notReady: 200,
  });
  const DAVIT_ARTIFACTS = join(folder, "artifacts");
  await writeStandInArtifacts(DAVIT_ARTIFACTS);
  return { sandbox, env: { DAVIT_ARTIFACTS } };
}
