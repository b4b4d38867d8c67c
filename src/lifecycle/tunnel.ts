import { randomBytes, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import type { Duplex } from "node:stream";
import { fileURLToPath } from "node:url";
import { hostPort } from "../base/addresses.ts";
import { HOUR, SECOND } from "../base/clock.ts";
import { DavitError, failure, type Problem } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { issueClientCertificate } from "../bootstrap/certificates.ts";
import { type ExecPlugin, renderExecCredential, renderKubeconfig } from "../bootstrap/kubeconfig.ts";
import { bundleOf, clientAuthority } from "../bootstrap/trust.ts";
import { connectCluster, endpointOf } from "../cluster/connection.ts";
import { type Context, type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys, observeApplied } from "../cluster/existing.ts";
import { within } from "../net/deadline.ts";
import { reasonOf } from "../net/faults.ts";
import { openProxy } from "../net/loopback-proxy.ts";
import { Dialer, hostAndPort } from "../net/route.ts";
import { listenOnLoopback } from "../net/tunnel.ts";
import { endpointMissing, type KubeconfigOptions, subjectOf } from "./kubeconfig.ts";

export interface TunnelOptions extends KubeconfigOptions {
  /** Of the proxy. Default: any free one. */
  port?: number;
  /** Hears of each connection that could not be carried. */
  onFault(problem: Problem): void;
}

export interface OpenTunnel {
  proxyURL: string;
  server: string;
  /** It holds no key, and opens nothing once the tunnel has ended. */
  kubeconfig: Secret;
}

const TIMEOUT = 30 * SECOND;

/** Serves a proxy on loopback that leads to a cluster's API by Davit's own route, until `work` ends. */
export function withTunnel<Result>(
  target: Target,
  options: TunnelOptions,
  work: (tunnel: OpenTunnel) => Promise<Result>,
): Promise<Result> {
  return withContext(target, options, async (context) => {
    const { name, clock } = context;
    const subject = subjectOf(context, { ...options, ttl: options.ttl ?? HOUR });
    const observed = await observeApplied(context, await identifyWithKeys(context));
    const { url: server } = endpointOf(observed.cloud, observed.record);
    const connection = await connectCluster(context, observed);
    if (!server || !connection) throw endpointMissing(name);

    const dialer = new Dialer(connection.route, options.http?.allowHost);
    context.defer(() => dialer.close());
    const far = hostAndPort(new URL(connection.server));
    const dial = (): Promise<Duplex> =>
      within(TIMEOUT, [context.signal], (stop) => dialer.dial(far.host, far.port, stop));
    // kubectl could only report a bad gateway, so try the way first.
    (await dial().catch((cause) => Promise.reject(asFailure(name, cause)))).destroy();

    const { host, port } = hostAndPort(new URL(server));
    const dialOrTell = (): Promise<Duplex> =>
      dial().catch((cause) => {
        for (const each of asFailure(name, cause).problems) options.onFault({ ...each, severity: "warning" });
        throw cause;
      });
    const proxy = await openProxy(hostPort(host, port), dialOrTell, options.port);
    context.defer(proxy.close);

    const { keys } = observed.record;
    const credentials = await serveCredentials(context, async () =>
      renderExecCredential(await issueClientCertificate(clientAuthority(keys), subject, clock)),
    );
    const proxyURL = `http://127.0.0.1:${proxy.localPort}`;
    const user = options.user ?? "admin";
    const kubeconfig = renderKubeconfig({ name, server, ca: bundleOf(keys), user, credentials, proxyURL });
    return work({ proxyURL, server, kubeconfig });
  });
}

function asFailure(name: string, cause: unknown): DavitError {
  if (cause instanceof DavitError) return cause;
  return failure("kubernetes-unreachable", `The tunnel cannot reach the API of ${name}: ${reasonOf(cause)}.`, {
    hint: `\`davit status ${name}\` shows whether the bastion and the control plane run.`,
    cause,
  });
}

/** The build puts a copy of that folder beside the bundle. */
const PLUGIN = new URL("programs/tunnel-credential.cjs", import.meta.url);

/**
 * Hands certificates to the holder of a random URL, so that no key is ever on disk, even after a kill, and a tunnel
 * outlasts its certificates. The URL goes in the plugin's environment, since other users can read its arguments.
 */
async function serveCredentials(context: Context, issue: () => Promise<Secret>): Promise<ExecPlugin> {
  const path = Buffer.from(`/${randomBytes(32).toString("hex")}`);
  const server = createServer(({ url = "" }, reply) => {
    const asked = Buffer.from(url);
    if (asked.length !== path.length || !timingSafeEqual(asked, path)) return void reply.writeHead(404).end();
    issue().then(
      (credential) => reply.end(credential.reveal()),
      () => reply.destroy(),
    );
  });
  const { localPort, close } = await listenOnLoopback(server);
  context.defer(close);
  return {
    command: process.execPath,
    args: [fileURLToPath(PLUGIN)],
    env: [{ name: "DAVIT_TUNNEL", value: `http://127.0.0.1:${localPort}${path}` }],
    interactiveMode: "Never",
    installHint: "This kubeconfig works only while its `davit tunnel` runs.",
  };
}
