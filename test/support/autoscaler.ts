// The sandbox runs no pods, so these run the provider from the very Secrets that `apply` installed.
import "./provider-program.ts";
import { decodeSettings } from "../../src/addons/autoscaler/settings.ts";
import { Provider } from "../../src/autoscaler/provider.ts";
import { MINUTE, SECOND } from "../../src/base/clock.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { kubeconfigFromText } from "../../src/kubernetes/kubeconfig.ts";
import { kubeconfig } from "../../src/lifecycle/kubeconfig.ts";
import { connect } from "../../src/openstack/connect.ts";

export const GROUP = "a/m1.medium";
export const pool = (min, max, more = {}) => ({ workers: [{ name: "a", autoscaling: { min, max }, ...more }] });
export const named = (...numbers) => numbers.map((number) => `dev-a-${number}`);

/** The files of one of the add-on's Secrets, among the objects of a cluster. */
export function filesOf(secrets, part) {
  const { data } = secrets.find(({ metadata }) => metadata.name === `davit-autoscaler-${part}`);
  return Object.fromEntries(Object.entries(data).map(([name, value]) => [name, Buffer.from(value, "base64")]));
}

/** The provider of the harness's cluster `dev`, in this process, with its own two logins. The caller closes it. */
export async function openProvider(davit, { clock = davit.clock, signal = undefined, host = "dev" } = {}) {
  const admin = (await kubeconfig("dev", davit.options)).kubeconfig.reveal();
  return providerFrom(davit.sandbox.kubernetes.cluster(host).objects("Secret"), admin, { clock, signal });
}

/** Of the kubeconfig `admin` it takes only the way to the API. */
export async function providerFrom(secrets, admin, { clock, signal = undefined }) {
  const files = filesOf(secrets, "provider");
  const settings = decodeSettings((name) => String(files[name]));
  // From outside, the way to the API is the one that people take.
  const { server, route } = await kubeconfigFromText(admin);
  const access = { ...(await kubeconfigFromText(String(files.kubeconfig))), server, route };
  const kubernetes = connectKubernetes({ ...access, clock, signal });
  const os = await connect(settings.cloud, { clock, signal });
  const lines = [];
  const provider = new Provider({ settings, os, kubernetes, clock, signal, log: (line) => lines.push(line) });
  const { ledger } = provider;
  return {
    provider,
    ledger,
    lines,
    settings,
    grow: (group, delta) => provider.increase(ledger.group(group), delta),
    remove: (group, ...names) =>
      provider.remove(
        ledger.group(group),
        names.map((name) => ({ name, providerID: "" })),
      ),
    sizes: () => Object.fromEntries(ledger.offered.map((group) => [group.id, ledger.targetOf(group)])),
    /** Passes until it is at rest, or for so long. */
    async settle(atMost = 10 * MINUTE) {
      for (const end = clock.now() + atMost; clock.now() < end; ) {
        const pause = await provider.pass();
        if (pause > 30 * SECOND) return true;
        await clock.sleep(pause, signal);
      }
      return false;
    },
    async runFor(time) {
      for (const end = clock.now() + time; clock.now() < end; ) await clock.sleep(await provider.pass(), signal);
    },
    close: () => Promise.all([kubernetes.close(), os.close()]),
  };
}

/** All that the cloud and the cluster hold for the machines of a pool. */
export function holdings({ sandbox }, pool) {
  const cluster = sandbox.kubernetes.cluster("dev");
  const { servers, ports, volumes } = sandbox.inventory();
  const own = (all) => all.flatMap(({ name }) => (name?.startsWith(`dev-${pool}-`) ? name : [])).sort();
  const issued = [...cluster.objects("Role"), ...cluster.objects("Secret")].map(({ metadata }) => metadata.name);
  return {
    servers: own(servers),
    ports: own(ports),
    volumes: own(volumes),
    nodes: own(cluster.nodes.filter(({ ready }) => ready)),
    deadNodes: own(cluster.nodes.filter(({ ready }) => !ready)),
    tokens: issued.filter((name) => /^(davit-join|davit-parcel|bootstrap-token)-z/.test(name)),
  };
}

/** What `holdings` gives for exactly these machines, each whole. */
export function whole(names, { volumes = false } = {}) {
  const disks = volumes ? names.map((name) => `${name}.root`) : [];
  return { servers: names, ports: names, volumes: disks, nodes: names, deadNodes: [], tokens: [] };
}
