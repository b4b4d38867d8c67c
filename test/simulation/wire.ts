// Stands in for HTTP and TLS, which are three quarters of the cost of a life and are tested elsewhere. Requests still
// pass the sandbox's faults, routes and security groups, and a cluster still judges the caller's certificate.
import { X509Certificate } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { KubernetesError, refusal, unreachable } from "../../src/kubernetes/errors.ts";
import { Rejection } from "../../src/sandbox/kubernetes/api/status.ts";
import { Line } from "../../src/sandbox/kubernetes/line.ts";
import { changeProgram } from "../../src/sandbox/kubernetes/machines/change.ts";
import { fromCaller } from "../../src/sandbox/kubernetes/network/route.ts";
import { callerOf, certificatesIn } from "../../src/sandbox/kubernetes/tls.ts";

/** The sandbox of the life under way, and how to fail that life. */
export const wire = { sandbox: undefined, abandon: undefined };

/** Many times the requests of any command that waits out all its deadlines. */
const ENDLESS = 20_000;

const callers = new Map();
const cut = () => Object.assign(new Error("other side closed"), { code: "UND_ERR_SOCKET" });

/** Requests that are under way together overtake each other, as on a network. */
async function travel(signal) {
  do await setImmediate();
  while (Math.random() < 0.3);
  signal?.throwIfAborted();
}

async function exchange({ method, url, headers = {}, body = "", signal }, serve) {
  if (wire.sandbox.requests.length > ENDLESS) {
    const last = wire.sandbox.requests.slice(-8).map((each) => `${each.method} ${each.path} ${each.status}`);
    wire.abandon(new Error(`The run does not end:\n${last.join("\n")}`));
    await new Promise(() => {});
  }
  await travel(signal);
  const bytes = Buffer.from(body);
  const all = { ...headers, "content-length": String(bytes.length) };
  const reply = await serve({
    method,
    path: url.pathname,
    query: url.searchParams,
    headers: all,
    bytes,
    text: `${body}`,
  });
  await travel(signal);
  if (!reply) throw cut();
  return { status: reply.status, headers: reply.headers ?? {}, body: Buffer.from(reply.body ?? "") };
}

function trusts(ca, { machine, service }) {
  const { awaitsParcel, receiver, controlPlane, keyring } = machine.userData.node;
  if (awaitsParcel) return new X509Certificate(receiver.identity).verify(new X509Certificate(ca).publicKey);
  const signer = service === "api" ? (keyring?.serving ?? controlPlane.ca) : (keyring?.etcd ?? controlPlane.etcdCA);
  return ca.includes(certificatesIn(signer.certificate)[0]);
}

function clientsOf({ machine, service }) {
  const { awaitsParcel, receiver, controlPlane } = machine.userData.node;
  return awaitsParcel ? receiver.authority : controlPlane[service === "api" ? "ca" : "etcdCA"].certificate;
}

function lineTo(landing, { ca, certificate }) {
  if (!trusts(ca, landing)) {
    throw new KubernetesError("kubernetes-certificate-untrusted", "The certificate is not this cluster's.", {
      hint: "",
    });
  }
  const key = certificate + clientsOf(landing);
  if (!callers.has(key)) callers.set(key, callerOf(new X509Certificate(certificate), clientsOf(landing)));
  return new Line(wire.sandbox.kubernetes.wiring, landing, callers.get(key));
}

function dial(access) {
  const { hostname, port } = new URL(access.server);
  const landing = fromCaller(wire.sandbox.kubernetes.wiring(), hostname, Number(port));
  if (typeof landing === "string") throw new NotConnected(landing);
  return lineTo(landing, access);
}

const ask = (line, request) =>
  exchange(request, (sent) => wire.sandbox.front.serveGuest(sent, () => line.answer(sent)));

class CloudTransport {
  send(outgoing, signal) {
    return exchange({ ...outgoing, signal }, (sent) => wire.sandbox.front.serveCloud(sent, outgoing.url.origin));
  }

  async close() {}
}

class NotConnected extends Error {}

class KubernetesTransport {
  constructor(access) {
    this.access = access;
  }

  async send({ path, ...request }) {
    this.line ??= dial(this.access);
    const { status, body } = await ask(this.line, { ...request, url: new URL(path, this.access.server) });
    return { statusCode: status, body: [body] };
  }

  refresh() {
    this.line = undefined;
  }

  async close() {}
}

class GatewayConnection {
  closed = false;

  constructor(k, node, credentials) {
    Object.assign(this, { k, node, credentials });
  }

  async use(_timeout, work) {
    const call = async (method, body) => JSON.parse(await this.#post(method, body));
    const stream = async (method) => [await this.#post(method)];
    const metrics = async () => [await this.#send("GET", "/metrics")];
    return work({ call, stream, metrics }).catch((thrown) => {
      this.close();
      throw thrown;
    });
  }

  close() {
    this.closed = true;
  }

  #post(method, fields = {}) {
    return this.#send("POST", `/v3/${method}`, JSON.stringify(fields));
  }

  async #send(method, path, sent = "") {
    this.line ??= this.#forward();
    const url = new URL(`https://localhost${path}`);
    const request = { method, url, body: sent, signal: this.k.signal };
    const { status, body } = await ask(this.line, request);
    if (status !== 200)
      throw new Error(`${body}`.startsWith("{") ? JSON.parse(body).message : `etcd answered ${status}`);
    return body;
  }

  #forward() {
    const path = `/api/v1/namespaces/kube-system/pods/etcd-${this.node}/portforward?ports=2379`;
    try {
      const target = dial(this.k.transport.access).forward(path, "v4.channel.k8s.io");
      if (!target?.landing) throw cut();
      return lineTo(target.landing, this.credentials);
    } catch (thrown) {
      if (thrown instanceof NotConnected) throw unreachable(this.k.server, thrown);
      if (thrown instanceof Rejection)
        throw refusal("GET", path, thrown.reply.status, JSON.stringify(thrown.reply.body));
      throw thrown;
    }
  }
}

/** Stands in for SSH too, and goes through the node's kube-proxy. */
class MachineShell {
  constructor(context, observe, server) {
    Object.assign(this, { context, observe, server });
  }

  async run(commands) {
    const { kubernetes } = this.observe().api.connection;
    // It imports a module that this file replaces, so at the top each would wait for the other.
    const { findHostPod } = await import("../../src/kubernetes/host-pod.ts");
    const pod = await findHostPod(kubernetes, this.server.name, { patience: 0 }).catch(asPlainError);
    const target = await (async () =>
      dial(kubernetes.transport.access).forward(`${pod}/portforward?ports=22`, "v4.channel.k8s.io"))().catch(
      asPlainError,
    );
    if (!target?.landing) throw cut();
    const serve = ({ method, path, text }, answer) =>
      exchange({ method, url: new URL(`https://localhost${path}`), body: text, signal: this.context.signal }, (sent) =>
        wire.sandbox.front.serveGuest(sent, answer),
      );
    const execute = changeProgram({ serve }, wire.sandbox.kubernetes.wiring, target.landing.machine);
    const outputs = [];
    for (const each of commands) outputs.push(await execute(each.command ?? each, async () => each.input));
    return outputs;
  }
}

const asPlainError = (thrown) => Promise.reject(new Error(thrown.message));

/** What replaces each of the modules that hold sockets. */
export const cloudTransport = { CloudTransport };
export const kubernetesTransport = { Transport: KubernetesTransport, NotConnected, secureContextOf: (given) => given };
export const machineShell = { MachineShell };
export const etcdGateway = { GatewayConnection };
