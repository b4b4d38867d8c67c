import { type Fleet, isAlive, type MemberHealth, votes } from "./fleet.ts";

export type QuorumVerdict = { safe: true } | { safe: false; reason: string };

const SAFE: QuorumVerdict = { safe: true };
const unsafe = (reason: string): QuorumVerdict => ({ safe: false, reason });

function voters({ machines, foreignMembers }: Fleet, without?: string): MemberHealth[] {
  const ours = machines.flatMap(({ name, member }) => (member && name !== without ? [member] : []));
  return [...ours, ...foreignMembers].filter((member) => votes({ member }));
}

const healthyAmong = (members: MemberHealth[]): number => members.filter(isAlive).length;

export function checkRemoval(fleet: Fleet, name: string): QuorumVerdict {
  const [now, remaining] = [voters(fleet), voters(fleet, name)];
  if (remaining.length === now.length) return SAFE;
  if (remaining.length === 0) return unsafe("it is the last member of etcd");
  if (healthyAmong(now) <= now.length / 2)
    return unsafe(`etcd has only ${healthyAmong(now)} of ${now.length} members healthy`);
  const healthy = healthyAmong(remaining);
  return healthy > remaining.length / 2
    ? SAFE
    : unsafe(`etcd would have ${healthy} of ${remaining.length} members healthy`);
}

/** kubeadm refuses to join beside an unhealthy member, and a larger etcd needs a larger quorum. */
export function checkAddition(fleet: Fleet): QuorumVerdict {
  const members = voters(fleet);
  const healthy = healthyAmong(members);
  return healthy > 0 && healthy === members.length
    ? SAFE
    : unsafe(`etcd has only ${healthy} of ${members.length} members healthy`);
}

/** The only member has no quorum to keep: the cluster pauses while it restarts. */
export function checkRestart(fleet: Fleet, name: string): QuorumVerdict {
  const [all, others] = [voters(fleet), voters(fleet, name)];
  const healthy = healthyAmong(others);
  return others.length === 0 || healthy > all.length / 2
    ? SAFE
    : unsafe(`etcd would have ${healthy} of ${all.length} members healthy meanwhile`);
}
