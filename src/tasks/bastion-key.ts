// A bastion's first host key is in its user data. Over one connection with it, Davit reads the bastion's own, and pins that.

import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { DavitError, failure } from "../base/problems.ts";
import { bastionName } from "../blueprint/names.ts";
import { plainChange } from "../cluster/changes.ts";
import { listResources } from "../cluster/cloud-resources.ts";
import { bastionLabel } from "../cluster/connection.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Planner } from "../cluster/task.ts";
import { persist } from "../engine/writes.ts";
import { within } from "../net/deadline.ts";
import { reasonOf } from "../net/faults.ts";
import { Dialer } from "../net/route.ts";
import { META } from "../resources/marker.ts";
import { server } from "../resources/server.ts";

const READ_KEY = "cat /etc/ssh/ssh_host_ed25519_key.pub";
const BOOT = 10 * MINUTE;

export const pinBastionKey: Planner = ({ resolved, record, steps }, { cloud }) => {
  const { bastion } = resolved.spec;
  if (!bastion || bastion.host) return [];
  const name = bastionName(record.name);
  if (steps.some(({ kind, key }) => kind === server && key === name)) return [{ changes: [], run: pin }];
  const label = bastionLabel(cloud, record.name);
  if (!label || label === record.bastion?.label) return [];
  return [{ changes: [plainChange("update", "server", name, "bastion", { summary: "pins its host key" })], run: pin }];
};

async function pin(cluster: LockedCluster): Promise<void> {
  const { record } = cluster.desired;
  const cloud = await listResources(cluster.observed.cache);
  const label = bastionLabel(cloud, record.name);
  if (!label || label === record.bastion?.label) return;
  const hostKey = await askBastion(cluster);
  const live = cloud.servers.find(({ name }) => name === bastionName(record.name));
  const { nova } = cluster.context.os;
  if (live) await persist(cluster.engine, () => nova.servers.setMetadata(live.id, { [META.hostKey]: hostKey }));
  record.bastion = { label, hostKey };
  await cluster.saveRecord();
  // The connection that the plan was made with goes on, and knows only the key of then.
  const { api } = cluster.observed;
  const known = "connection" in api && api.connection.route.bastion;
  if (known) known.hostKey = hostKey;
}

async function askBastion(cluster: LockedCluster): Promise<string> {
  const { context } = cluster;
  const dialer = new Dialer((await cluster.connect()).route, context.options.http?.allowHost);
  let reason = "it has not generated its host key";
  async function attempt(): Promise<string | undefined> {
    try {
      const said = await within(30 * SECOND, [context.signal], () => dialer.runOnBastion(READ_KEY));
      return /^ssh-ed25519 [\w+/=]+/m.exec(said)?.[0];
    } catch (thrown) {
      context.signal?.throwIfAborted();
      if (thrown instanceof DavitError && thrown.code === "host-not-allowed") throw thrown;
      reason = reasonOf(thrown);
      return undefined;
    }
  }
  const hostKey = await context.timeline
    .span({ title: "await the bastion" }, () => poll(context, { every: SECOND, timeout: BOOT }, attempt))
    .finally(() => dialer.close());
  if (hostKey) return hostKey;
  throw failure("host-unreachable", `Davit cannot read the bastion's host key: ${reason.replace(/\.$/, "")}.`, {
    hint: "Check that spec.bastion.allowedCIDRs admits this machine, and read the bastion's console with `davit logs`.",
    path: ["spec", "bastion"],
  });
}
