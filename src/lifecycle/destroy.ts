import { removeAddons } from "../addons/remove.ts";
import { DavitError } from "../base/problems.ts";
import { type Context, type Target, withContext } from "../cluster/context.ts";
import { type Identity, identify, markerOf } from "../cluster/identity.ts";
import { assertFree, Lease } from "../cluster/lease.ts";
import type { DestroyOptions } from "../cluster/options.ts";
import type { Outcome, Plan } from "../cluster/results.ts";
import { deleteAll } from "../engine/delete.ts";
import { type Found, straysOf, survey } from "../engine/diff.ts";
import { deleteAnchor } from "../resources/anchor.ts";
import { floatingIP } from "../resources/floating-ip.ts";
import { KINDS } from "../resources/kinds.ts";
import { loadBalancer } from "../resources/load-balancer.ts";
import type { CloudKind, Scope } from "../resources/scope.ts";
import { server } from "../resources/server.ts";
import { removeRecord } from "../store/records.ts";
import { assessTeardown, type Teardown } from "./assess/teardown.ts";
import { askApproval, assertWithin, passed } from "./execute/approval.ts";
import { engineOf } from "./execute/run.ts";
import { removeUnusedKeys } from "./execute/unused-keys.ts";

/** The slow kinds go side by side. */
const FIRST: CloudKind[] = [server, loadBalancer, floatingIP];
const FORGIVING = { forgiving: true };

/** What `destroy` would delete. It writes nothing. */
export function planDestroy(target: Target, options: DestroyOptions = {}): Promise<Plan> {
  return withContext(target, options, async (context) => {
    const { plan } = await assessTeardown(context, await identify(context, FORGIVING), options);
    return plan;
  });
}

/** Deletes all that is the cluster's, and puts back what it borrowed. It needs neither the store nor Kubernetes. */
export function destroy(target: Target, options: DestroyOptions = {}): Promise<Outcome> {
  return withContext(target, options, async (context) => {
    const { os, store, env, name, timeline } = context;
    const identity = await identify(context, FORGIVING);
    const { anchor, record, claims } = identity;
    let lease: Lease | undefined;
    const assess = async (whose: Identity): Promise<Teardown> =>
      passed(await assessTeardown(context, whose, options, async () => lease?.keep()));
    let teardown = await assess(identity);
    const { plan } = teardown;
    for (const each of anchor ? [anchor] : claims) assertFree(context, each);
    const answer = plan.changes.length > 0 ? await askApproval(context, plan) : "no";
    if (answer === "no") return { ...plan, applied: false, timeline: [] };

    lease = await leaseFor(context, identity, plan);
    if (lease && (answer === "slow" || lease.contested)) {
      teardown = await assess(await identify(context, FORGIVING));
      // What the cluster's own controllers have made since is as much part of it.
      const changes = teardown.plan.changes.filter(({ kind }) => !kind.startsWith("service"));
      assertWithin({ ...teardown.plan, changes }, plan);
    }

    await removeUnusedKeys(context, record?.id);
    const problems = [...plan.problems];
    if (lease) {
      // First, since a hosted controller outlives the servers and would go on making balancers.
      problems.push(...(await removeAddons({ os, name, id: teardown.cache.context.id, record, options, env })));
      await tearDown(context, teardown, lease);
      await timeline.span({ title: `delete anchor ${name}` }, () => lease.dissolve());
    }
    if (record) await removeRecord(store, record.id).catch((thrown) => onlyKeysLeft(name, thrown));
    return { ...plan, problems, applied: true, timeline: timeline.spans };
  });
}

function onlyKeysLeft(name: string, thrown: unknown): never {
  if (!(thrown instanceof DavitError)) throw thrown;
  const outcome = `The cluster ${name} is gone from the cloud, but its keys are still in the store.`;
  const problems = thrown.problems.map((each) => ({ ...each, message: `${outcome} ${each.message}` }));
  throw new DavitError(problems, { cause: thrown });
}

/** None is needed when only a record or an abandoned claim is left. A cluster that has lost its anchor gets a new one. */
async function leaseFor(
  context: Context,
  { anchor, record, claims }: Identity,
  plan: Plan,
): Promise<Lease | undefined> {
  for (const claim of claims) await deleteAnchor(context.os, claim);
  if (anchor) return Lease.take(context, anchor);
  const hasResources = plan.changes.some(({ purpose }) => purpose !== "cluster");
  return record && hasResources ? Lease.found(context, markerOf(record, "created")) : undefined;
}

async function tearDown(context: Context, { cache, kinds }: Teardown, lease: Lease): Promise<void> {
  const engine = { ...engineOf(context, cache, lease, () => true), kinds };
  const remaining = async (): Promise<Found<Scope>[]> => straysOf([], await survey(cache, kinds));
  // The controllers make things until the moment their servers die.
  const made = kinds.filter((kind) => !KINDS.includes(kind));
  const first = (await remaining()).filter(({ kind }) => FIRST.includes(kind));
  // Nothing follows before all are gone, so one shared poll at a time is enough.
  await deleteAll(engine, first, server.name);
  await Promise.all(made.map((kind) => cache.poll(kind)));
  await deleteAll(engine, await remaining());
  // A create that a killed run had sent may have landed after we listed.
  if (!lease.contested) return;
  await Promise.all(kinds.map((kind) => cache.poll(kind)));
  await deleteAll(engine, await remaining());
}
