// The program that changes a running machine. Its files and kubeadm's part take effect; scripts are not run.
import { SECOND } from "../../../base/clock.ts";
import type { GuestHost } from "../../guests.ts";
import { hasQuorum, isQuorate } from "../etcd/members.ts";
import type { Wiring } from "../network/route.ts";
import { dig } from "../shapes.ts";
import type { Execute } from "../sshd.ts";
import { type ChangeInPlace, clusterOf, isUp, type Machine, stir, type World } from "../world.ts";
import { apiServerFor } from "./control-plane.ts";
import { flagsIn } from "./join-failures.ts";
import { takeKeys } from "./keyring.ts";
import { register } from "./kubelet.ts";
import { documentsIn, filesOf, kubeletArgsOf } from "./user-data.ts";

interface Request {
  files?: { path: string; content: string; encoding?: string }[];
  remove?: string[];
  kubeadm?: { config: string; components: string[] };
  script?: string;
  restart?: string[];
  sshAuthorizedKeys?: string[];
  packages?: string;
  confirmWithin: number;
}

const DAVITS_KEYS = "/home/davit/.ssh/authorized_keys";
/** Where a ClusterConfiguration has each pod's flags. */
const SECTIONS: Record<string, string[]> = {
  etcd: ["etcd", "local"],
  "kube-apiserver": ["apiServer"],
  "kube-controller-manager": ["controllerManager"],
  "kube-scheduler": ["scheduler"],
};

/** Each verb is logged as a request to /machines/NAME/change/VERB, so that faults and kills can meet it. */
export function changeProgram(host: GuestHost, catchUp: () => Wiring, machine: Machine): Execute {
  return async (command, input) => {
    if (!machine.userData.node) return authorize(machine, command);
    if (/^sudo -n sh .*\/var\/lib\/davit\/change;/.test(command)) return input().then(() => "");
    const [, verb, id = ""] = /^sudo -n python3 .*\/change\.py (start|wait|confirm|undo) (\w+)/.exec(command) ?? [];
    if (!verb) return undefined;
    const text = verb === "start" ? await input() : "";
    const path = `/machines/${machine.name}/change/${verb}`;
    const method = verb === "wait" ? "GET" : "POST";
    const request = { method, path, query: new URLSearchParams(), headers: {}, text, bytes: Buffer.from(text) };
    const reply = await host.serve(request, () => ({
      status: 200,
      body: answer(catchUp().world, machine, verb, id, text),
    }));
    if (reply?.status !== 200) throw new Error("The connection is cut.");
    return String(reply.body);
  };
}

/** All that Davit changes on a bastion. */
function authorize({ userData: { ssh } }: Machine, command: string): string | undefined {
  const text = /^cd \.ssh .* printf %s '([^']*)' >new .* mv new authorized_keys /.exec(command)?.[1];
  if (!ssh || !text) return undefined;
  const own = text
    .trim()
    .split("\n")
    .map((key) => ({ user: "davit", key }));
  ssh.authorized = [...own, ...ssh.authorized.filter(({ user }) => !user)];
  return text;
}

function answer(world: World, machine: Machine, verb: string, id: string, input: string): object {
  runChange(world, machine);
  const known = machine.change?.id === id ? machine.change : undefined;
  if (verb === "start" && !known) {
    if (!isPending(machine.change)) start(world, machine, id, JSON.parse(input));
    else undo(world, machine, "it was called off");
  } else if (verb === "undo" && isPending(known)) undo(world, machine, "it was called off");
  else if (verb === "confirm" && known?.state === "waiting")
    Object.assign(known, { state: "confirmed", before: undefined });
  const { change } = machine;
  return change?.id === id ? { state: change.state, complaint: change.complaint } : { state: "busy" };
}

const isPending = (change?: ChangeInPlace): change is ChangeInPlace =>
  change?.state === "running" || change?.state === "waiting";

export function runChanges(world: World): void {
  for (const machine of Object.values(world.machines)) runChange(world, machine);
}

function runChange(world: World, machine: Machine): void {
  const { change } = machine;
  if (!isPending(change)) return;
  if (!isUp(machine)) undo(world, machine, "the machine or the change was restarted");
  if (change.state === "running" && change.until <= world.at) {
    if (change.complaint) undo(world, machine, change.complaint);
    else Object.assign(change, { state: "waiting", until: change.until + change.confirmWithin * SECOND });
  }
  if (change.state === "waiting" && change.until <= world.at)
    undo(world, machine, `Davit did not get through to confirm it within ${change.confirmWithin} s`);
}

function start(world: World, machine: Machine, id: string, request: Request): void {
  const { userData, apiServer, files } = machine;
  const restarts = [...(request.kubeadm?.components ?? []), ...(request.restart ?? [])];
  machine.change = {
    id,
    state: "running",
    until: world.at + (restarts.length > 0 ? world.settings.delays.join : 0),
    confirmWithin: request.confirmWithin,
    restarts,
    complaint: complaintOf(world, request),
    before: structuredClone({ userData, apiServer, files }),
  };
  watchQuorum(world, machine);
  if (!machine.change.complaint) takeEffect(world, machine, request);
  announce(world, machine);
}

function takeEffect(world: World, machine: Machine, request: Request): void {
  const { ssh, node: setup } = machine.userData;
  if (!ssh || !setup) return;
  const kept = Object.entries(machine.files ?? {}).filter(([path]) => !request.remove?.includes(path));
  const written = filesOf({ write_files: request.files });
  machine.files = Object.fromEntries([...kept, ...written]);
  const cluster = clusterOf(world, machine);
  if (cluster) takeKeys(cluster, machine, written, request.script);
  const own = written.get(DAVITS_KEYS)?.split("\n").filter(Boolean);
  const theirs = request.sshAuthorizedKeys;
  ssh.authorized = [
    ...(own?.map((key) => ({ user: "davit", key })) ?? ssh.authorized.filter(({ user }) => user)),
    ...(theirs?.map((key) => ({ key })) ?? ssh.authorized.filter(({ user }) => !user)),
  ];
  setup.version = /^VERSION='(.*)'$/m.exec(request.packages ?? "")?.[1] ?? setup.version;
  const { config = "", components = [] } = request.kubeadm ?? {};
  const { InitConfiguration, ClusterConfiguration } = documentsIn(config);
  if (components.includes("kubelet")) setup.kubeletArgs = kubeletArgsOf(InitConfiguration);
  if (components.includes("kube-apiserver")) machine.apiServer = apiServerFor({ machine, setup }, ClusterConfiguration);
}

function complaintOf(world: World, { kubeadm }: Request): string | undefined {
  const { InitConfiguration, ClusterConfiguration } = documentsIn(kubeadm?.config ?? "");
  for (const name of kubeadm?.components ?? []) {
    const flags =
      name === "kubelet"
        ? Object.keys(kubeletArgsOf(InitConfiguration))
        : flagsIn(dig(ClusterConfiguration, ...(SECTIONS[name] ?? []), "extraArgs"));
    const typo = world.unknownFlags?.find((flag) => flags.includes(flag.name));
    if (typo) return `${name} does not start, and says: Error: unknown flag: --${typo.name}`;
  }
  return undefined;
}

function undo(world: World, machine: Machine, complaint: string): void {
  Object.assign(machine, { apiServer: undefined, files: undefined }, machine.change?.before);
  Object.assign(machine.change ?? {}, { state: "undone", complaint, before: undefined });
  announce(world, machine);
}

function announce(world: World, machine: Machine): void {
  const cluster = clusterOf(world, machine);
  if (!cluster || !isUp(machine)) return;
  stir(world, cluster, world.at);
  register(cluster, machine);
}

/** A member whose change is not confirmed may restart at any moment, to undo it. */
function watchQuorum(world: World, machine: Machine): void {
  const cluster = machine.userData.node?.controlPlane && clusterOf(world, machine);
  if (!cluster || cluster.etcd.members.length === 1 || !hasQuorum(world, cluster)) return;
  const steady = Object.entries(world.machines).filter(
    ([, { change }]) => !(isPending(change) && change.restarts.includes("etcd")),
  );
  if (isQuorate({ ...world, machines: Object.fromEntries(steady) }, cluster.etcd.members)) return;
  const message = `etcd lost its quorum when the member on ${machine.name} was restarted.`;
  world.breaches.push({ kind: "quorum-lost", cluster: cluster.name, at: world.at, message });
}
