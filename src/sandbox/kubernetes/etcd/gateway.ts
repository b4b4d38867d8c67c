// etcd's JSON gateway on one member. Numbers of 64 bits travel as strings, and fields that are zero are left out.
import { hostPort } from "../../../base/addresses.ts";
import type { GuestReply, GuestRequest } from "../../guests.ts";
import { type Cluster, type EtcdMember, stir, type World } from "../world.ts";
import { elect, hasQuorum, isQuorate, runs } from "./members.ts";
import { packSnapshot } from "./snapshot.ts";

interface Call {
  world: World;
  cluster: Cluster;
  self: EtcdMember;
  text: string;
}

const CHUNK = 32 * 1024;
/** gRPC's codes, each with the HTTP status that the gateway gives it. */
const FAILURES = { notFound: [5, 404], precondition: [9, 400], unavailable: [14, 503] } as const;

const CALLS: Record<string, (call: Call) => GuestReply> = {
  "GET /health": health,
  "GET /metrics": metrics,
  "POST /v3/cluster/member/list": (call) => ok(call, { members: call.cluster.etcd.members.map(describe) }),
  "POST /v3/cluster/member/remove": removeMember,
  "POST /v3/maintenance/alarm": (call) => ok(call, {}),
  "POST /v3/maintenance/snapshot": snapshot,
  "POST /v3/maintenance/status": status,
  "POST /v3/maintenance/transfer-leadership": transferLeadership,
};

export function answerEtcd(
  world: World,
  cluster: Cluster,
  self: EtcdMember,
  { method, path, text }: GuestRequest,
): GuestReply {
  return CALLS[`${method} ${path}`]?.({ world, cluster, self, text }) ?? { status: 404, body: "Not Found\n" };
}

function ok({ cluster: { etcd, revision }, self }: Call, fields: object): GuestReply {
  const header = { cluster_id: etcd.id, member_id: self.id, revision: String(revision), raft_term: String(etcd.term) };
  return { status: 200, body: { header, ...fields } };
}

function refuse(failure: keyof typeof FAILURES, why: string): GuestReply {
  const [code, status] = FAILURES[failure];
  return { status, body: { code, message: `etcdserver: ${why}` } };
}

function describe({ id, name, address, learner, started }: EtcdMember): object {
  const peerURLs = [`https://${hostPort(address, 2380)}`];
  // A member that has not started has neither a name nor an address for clients.
  return {
    ID: id,
    peerURLs,
    ...(learner && { isLearner: true }),
    ...((!learner || started) && { name, clientURLs: [`https://${hostPort(address, 2379)}`] }),
  };
}

/** Read from the text, since parsing would round an id that was sent as a number. */
function memberNamedBy({ cluster, text }: Call, field: string): EtcdMember | undefined {
  const wanted = new RegExp(`"${field}"\\s*:\\s*"?(\\d+)`).exec(text)?.[1];
  return cluster.etcd.members.find(({ id }) => id === wanted);
}

function health({ world, cluster }: Call): GuestReply {
  if (hasQuorum(world, cluster)) return { status: 200, body: { health: "true", reason: "" } };
  return { status: 503, body: { health: "false", reason: "RAFT NO LEADER" } };
}

function metrics({ world, cluster, self }: Call): GuestReply {
  const hex = ({ id }: EtcdMember): string => BigInt(id).toString(16);
  const peers = cluster.etcd.members.filter((member) => member !== self && (!member.learner || member.started));
  const lines = peers.map(
    (peer) => `etcd_network_active_peers{Local="${hex(self)}",Remote="${hex(peer)}"} ${Number(runs(world, peer))}\n`,
  );
  return { status: 200, body: lines.join("") };
}

function status(call: Call): GuestReply {
  const { etcd, revision } = call.cluster;
  const index = String(revision);
  return ok(call, {
    ...{ version: "3.6.5", dbSize: "2097152", raftIndex: index, raftAppliedIndex: index, raftTerm: String(etcd.term) },
    ...(etcd.leader ? { leader: etcd.leader } : { errors: ["etcdserver: no leader"] }),
  });
}

function removeMember(call: Call): GuestReply {
  const { world, cluster } = call;
  const leaving = memberNamedBy(call, "ID");
  if (!leaving) return refuse("notFound", "member not found");
  const staying = cluster.etcd.members.filter((member) => member !== leaving);
  if (!hasQuorum(world, cluster) || !isQuorate(world, staying)) return refuse("unavailable", "unhealthy cluster");
  cluster.etcd.members = staying;
  elect(world, cluster, world.at, `${leaving.name} was removed`);
  stir(world, cluster, world.at);
  return ok(call, { members: staying.map(describe) });
}

function transferLeadership(call: Call): GuestReply {
  const { etcd } = call.cluster;
  const heir = memberNamedBy(call, "targetID");
  if (etcd.leader !== call.self.id) return refuse("precondition", "not leader");
  if (!heir || heir.learner) return refuse("precondition", "bad leader transferee");
  if (!runs(call.world, heir)) return refuse("unavailable", "request timed out, leader transfer took too long");
  etcd.leader = heir.id;
  etcd.term++;
  return { status: 200, body: {} };
}

/** A line of JSON for each piece; the last piece is the hash. */
function snapshot({ cluster }: Call): GuestReply {
  const { pages, hash } = packSnapshot(cluster);
  const results: object[] = [];
  for (let start = 0; start < pages.length; start += CHUNK) {
    const remaining = pages.length - start - CHUNK;
    results.push({
      ...(remaining > 0 && { remaining_bytes: String(remaining) }),
      blob: pages.toString("base64", start, start + CHUNK),
    });
  }
  const lines = [...results, { blob: hash.toString("base64") }].map((result) => `${JSON.stringify({ result })}\n`);
  return { status: 200, body: lines.join(""), headers: { "content-type": "application/json" } };
}
