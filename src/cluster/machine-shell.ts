// Runs commands on a machine, by whichever way leads to its sshd.
import { addAbortSignal, type Duplex } from "node:stream";
import { MINUTE, SECOND } from "../base/clock.ts";
import { DavitError } from "../base/problems.ts";
import { coreImages } from "../bootstrap/kubeadm.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { findHostPod, pausePath, startPausePod } from "../kubernetes/host-pod.ts";
import { portForward } from "../kubernetes/port-forward.ts";
import { within } from "../net/deadline.ts";
import { reasonOf } from "../net/faults.ts";
import { Dialer } from "../net/route.ts";
import { runCommands, type ShellCommand } from "../net/ssh-command.ts";
import type { Instance } from "../resources/server.ts";
import { findRoute } from "./connection.ts";
import type { Context } from "./context.ts";
import { learnHostKey } from "./host-keys.ts";
import { firstAddresses } from "./machines.ts";
import type { Observed } from "./observe.ts";

const TIMEOUT = MINUTE;
const DIAL_TIMEOUT = 15 * SECOND;
const WAYS = ["Through Kubernetes", "By SSH"] as const;

type Way = (typeof WAYS)[number];

/** The kubelet needs no open port, and the network needs no kubelet. Each call is a login of its own. */
export class MachineShell {
  readonly #context: Context;
  readonly #observe: () => Observed;
  readonly #server: Instance;
  readonly #sendsSecrets: boolean;
  #way: Way | undefined;
  #hostKey: string | undefined;
  #pod: string | undefined;

  /** An API server may take any kubelet's word for who it is, so with `sendsSecrets` the host key is checked there too. */
  constructor(context: Context, observe: () => Observed, server: Instance, { sendsSecrets = false } = {}) {
    this.#context = context;
    this.#observe = observe;
    this.#server = server;
    this.#sendsSecrets = sendsSecrets;
  }

  /** It keeps to the first way that worked, so a later success shows that this way works still. */
  async run(commands: readonly ShellCommand[]): Promise<string[]> {
    const reasons: string[] = [];
    for (const way of this.#way ? [this.#way] : WAYS) {
      try {
        const outputs = await within(TIMEOUT, [this.#context.signal], (signal) => this.#runBy(way, commands, signal));
        this.#way = way;
        return outputs;
      } catch (thrown) {
        this.#context.signal?.throwIfAborted();
        if (thrown instanceof DavitError && thrown.code === "lease-lost") throw thrown;
        reasons.push(`${way}: ${reasonOf(thrown).replace(/\.$/, "")}.`);
      }
    }
    throw new Error(reasons.join(" "));
  }

  /** A stream to its sshd. It is destroyed when the signal aborts. */
  async throughKubelet(signal: AbortSignal): Promise<Duplex> {
    const { api } = this.#observe();
    if (api.state !== "up") throw new Error("its API does not answer");
    const { kubernetes } = api.connection;
    const known = this.#pod;
    this.#pod = undefined;
    const pod = known ?? (await this.#findPod(kubernetes));
    const stream = await portForward(kubernetes, pod, 22, signal);
    this.#pod = pod;
    return stream;
  }

  async #findPod(kubernetes: Kubernetes): Promise<string> {
    const { name } = this.#server;
    // Once it has been reached, the caller does the waiting.
    const found = await findHostPod(kubernetes, name, this.#way && { patience: 0, timeout: 5 * SECOND });
    if (!found || found === pausePath(name))
      this.#context.defer(() => kubernetes.remove(pausePath(name), { patience: 0 }).catch(() => {}));
    if (found) return found;
    const { spec } = this.#observe().record.cluster;
    const pause = coreImages(spec, spec.kubernetes.version).all.find((image) => image.includes("/pause:"));
    return startPausePod(kubernetes, name, pause ?? "registry.k8s.io/pause:3.10");
  }

  async #runBy(way: Way, commands: readonly ShellCommand[], signal: AbortSignal): Promise<string[]> {
    const stream = await (way === "By SSH" ? this.#overNetwork(signal) : this.throughKubelet(signal));
    try {
      const observed = this.#observe();
      if (way === "By SSH" || this.#sendsSecrets)
        this.#hostKey ??= await learnHostKey(this.#context, observed, this.#server);
      const login = { user: "davit", privateKey: observed.record.keys.ssh.private, hostKey: this.#hostKey };
      return await runCommands(stream, login, commands);
    } finally {
      stream.destroy();
    }
  }

  async #overNetwork(signal: AbortSignal): Promise<Duplex> {
    const [observed, server] = [this.#observe(), this.#server];
    const { record, cloud } = observed;
    const { bastion, network } = record.cluster.spec;
    if (!bastion && network.sshAllowedCIDRs.length === 0)
      throw new Error("there is no bastion, and no network.sshAllowedCIDRs");
    const [address] = firstAddresses(
      { server, ports: cloud.ports.filter((port) => port.device_id === server.id) },
      cloud,
    );
    const route = address && (await findRoute(this.#context, observed, `https://${address}`));
    if (!address || !route) throw new Error("it or the bastion has no address");
    const dialer = new Dialer(route, this.#context.options.http?.allowHost);
    try {
      const stream = await within(DIAL_TIMEOUT, [signal], (stop) => dialer.dial(address, 22, stop));
      // Its errors are read once the login begins.
      stream.on("error", () => {}).once("close", () => dialer.close());
      return addAbortSignal(signal, stream);
    } catch (thrown) {
      dialer.close();
      throw thrown;
    }
  }
}
