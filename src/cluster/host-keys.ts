// A machine makes its own SSH host key. Davit learns it over a path that is already authenticated, and pins it in the
// server's metadata, where the whole team finds it and it ends with the server.

import type { Duplex } from "node:stream";
import { SECOND } from "../base/clock.ts";
import { failure } from "../base/problems.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { findHostPod } from "../kubernetes/host-pod.ts";
import { portForward } from "../kubernetes/port-forward.ts";
import { within } from "../net/deadline.ts";
import { readHostKey } from "../net/host-key.ts";
import { unreachableHost } from "../net/tunnel.ts";
import { OpenStackError } from "../openstack/errors.ts";
import { META } from "../resources/marker.ts";
import type { Instance } from "../resources/server.ts";
import { connectCluster } from "./connection.ts";
import type { Context } from "./context.ts";
import type { Observed } from "./observe.ts";

const TIMEOUT = 15 * SECOND;
/** An RSA key would not fit in metadata. */
const KEY = /(?:ssh-ed25519|ecdsa-sha2-nistp256) [\w+/=]+/g;

/** Opens a stream to a machine's sshd. */
export type ToMachine = (signal: AbortSignal) => Promise<Duplex>;

/** With `firstUse`, the way to take the machine's own word for its key, replacing any pin. */
export async function learnHostKey(
  context: Context,
  observed: Observed,
  server: Instance,
  firstUse?: ToMachine,
): Promise<string> {
  const pinned = server.metadata[META.hostKey]?.match(KEY)?.[0];
  if (pinned && !firstUse) return pinned;
  const key = firstUse
    ? await askMachine(context, server, firstUse)
    : ((await askConsole(context, server)) ?? (await askKubernetes(context, observed, server)));
  if (!key) {
    throw failure(
      "host-key-unknown",
      `Davit cannot read the SSH host key of ${server.name} from its console or through Kubernetes.`,
      {
        hint: "If the machine is still booting, wait. If you trust the network path, pass --accept-host-key to pin the key that the machine presents.",
      },
    );
  }
  // A login that may only read still gets a checked connection.
  await context.os.nova.servers.setMetadata(server.id, { [META.hostKey]: key }).catch(unlessRefused);
  return key;
}

/** cloud-init prints the keys at the first boot. Only the first such block counts, since later lines may quote anything. */
function hostKeyIn(log: string): string | undefined {
  const block = /-----BEGIN SSH HOST KEY KEYS-----(.*?)-----END SSH HOST KEY KEYS-----/s.exec(log)?.[1];
  return block?.match(KEY)?.sort().at(-1);
}

async function askConsole({ os }: Context, { id }: Instance): Promise<string | undefined> {
  return hostKeyIn((await os.nova.servers.consoleLog(id).catch(unlessRefused)) ?? "");
}

async function askKubernetes(context: Context, observed: Observed, { name }: Instance): Promise<string | undefined> {
  const kubernetes = await reachKubernetes(context, observed);
  const pod = kubernetes && (await findHostPod(kubernetes, name));
  if (!kubernetes || !pod) return undefined;
  return within(TIMEOUT, [context.signal], async (signal) =>
    readHostKey(await portForward(kubernetes, pod, 22, signal)),
  ).catch(() => void context.signal?.throwIfAborted());
}

/** A connection stays open until the run ends, so a run over many machines must not make one for each. */
async function reachKubernetes(context: Context, observed: Observed): Promise<Kubernetes | undefined> {
  const { api } = observed;
  const { kubernetes } = (api.state === "up" ? api.connection : await connectCluster(context, observed)) ?? {};
  return (await kubernetes?.probe())?.up ? kubernetes : undefined;
}

function askMachine({ signal }: Context, { name }: Instance, dial: ToMachine): Promise<string> {
  return within(TIMEOUT, [signal], async (stop) => readHostKey(await dial(stop))).catch(unreachableHost(name));
}

function unlessRefused(thrown: unknown): undefined {
  if (!(thrown instanceof OpenStackError)) throw thrown;
}
