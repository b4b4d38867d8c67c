// `kubeadm join`, tried again and again.
import { hostPort } from "../../../base/addresses.ts";
import { memberServes } from "../etcd/members.ts";
import { canReach, fromMachine } from "../network/route.ts";
import { find } from "../objects.ts";
import { isReady, type Node } from "../shapes.ts";
import { type Cluster, clusterOf, type Machine, stir } from "../world.ts";
import { newKeyring, publishedBy } from "./keyring.ts";
import { register } from "./kubelet.ts";
import { discardParcel, fetchParcel, openParcel } from "./parcel.ts";
import { finish, type Step, say } from "./step.ts";
import { isLive } from "./tokens.ts";
import { takeTurn } from "./turn.ts";

const KUBELET = 10250;

/** Leaves the machine waiting if anything is in the way. */
export function tryJoin(step: Step): void {
  const lines = attempt(step);
  if (lines) say(step, ...lines);
}

/** What to print, if it came to nothing. */
function attempt(first: Step): string[] | undefined {
  const { world, machine, setup } = first;
  const { endpoint, token = "" } = setup;
  const outcome = fromMachine(first, machine, endpoint.host, endpoint.port);
  const server = typeof outcome === "object" && memberServes(world, outcome.machine) ? outcome.machine : undefined;
  const cluster = server && clusterOf(world, server);
  if (!cluster) return [`waiting for the API at https://${hostPort(endpoint.host, endpoint.port)}`];

  const step = { ...first, at: Math.max(first.at, cluster.time) };
  const unknown = [`waiting for the cluster to know the join token ${token.slice(0, 6)}`];
  if (!isLive(cluster, token, step.at)) return unknown;
  if (setup.awaitsParcel) {
    const parcel = fetchParcel(step, cluster);
    if (!parcel) return unknown;
    if (!openParcel(step, parcel)) return undefined;
  }
  if (machine.parcel) discardParcel(step, cluster);
  const signer = server.userData.node?.controlPlane?.ca?.hash ?? "";
  setup.keyring = newKeyring(machine, publishedBy(cluster), signer);
  const error = obstacle(step, cluster, server) ?? (setup.controlPlane ? takeTurn : joinAsWorker)(step, cluster);
  return error ? ["joining the cluster", `| error execution phase ${error}`] : undefined;
}

function obstacle(step: Step, cluster: Cluster, server: Machine): string | undefined {
  const { machine, setup } = step;
  const [address = ""] = machine.addresses;
  if (!publishedBy(cluster).some((hash) => setup.caHashes.includes(hash)))
    return "preflight: none of the public keys of the cluster's CA are pinned";
  if (!server.apiServer?.names.includes(setup.endpoint.host))
    return `preflight: the API server's certificate is not valid for ${setup.endpoint.host}`;
  if (isReady(find<Node>(cluster, "nodes", setup))) {
    return `kubelet-start: a Node with name "${setup.name}" and status "Ready" already exists in the cluster`;
  }
  if (canReach(step, server, machine, address, KUBELET)) return undefined;
  return `kubelet-start: the control plane cannot reach the kubelet at ${hostPort(address, KUBELET)}`;
}

function joinAsWorker(step: Step, cluster: Cluster): undefined {
  step.machine.cluster = cluster.id;
  stir(step.world, cluster, step.at);
  register(cluster, step.machine);
  say(step, "joining the cluster");
  finish(step);
}
