// What must hold after every run, however it ended.
import { gunzipSync } from "node:zlib";
import { expect } from "vitest";
import { DavitError } from "../../src/base/problems.ts";
import { unaccounted } from "./accounts.ts";

/** The kinds of change that may stand for the deletion of each kind of resource. */
const DELETED_AS = {
  networks: ["network"],
  subnets: ["subnet"],
  routers: ["router"],
  floatingIPs: ["floatingIP"],
  loadBalancers: ["loadBalancer"],
  volumes: ["volume", "machine"],
};

/** What a run is judged against. */
export function glance({ sandbox }) {
  const inventory = sandbox.inventory();
  const { servers, networks, ports, securityGroups } = inventory;
  const isGoing = ({ status, provisioning_status = status }) => /delet/i.test(provisioning_status ?? "");
  const ours = (all) => all.filter(({ description }) => description.startsWith("davit/"));
  return {
    all: Object.values(inventory).flat(),
    held: Object.keys(DELETED_AS).flatMap((kind) =>
      inventory[kind].filter((each) => !isGoing(each)).map(({ id, name }) => ({ kind, id, name })),
    ),
    servers: servers.filter(({ metadata, status }) => metadata["davit.v1.cluster"] && status !== "SOFT_DELETED"),
    networks: ours(networks).map(({ id }) => id),
    endpoints: ours(ports).flatMap(({ id, description }) => (description.endsWith("role=endpoint") ? id : [])),
    anchors: securityGroups.filter(({ description }) => /phase=(created|initialised)/.test(description)),
  };
}

/** `plans` were approved in the run. `calm` says that neither the file nor the cluster had changed before it. */
export function expectPromisesKept(davit, { before, plans, thrown, destroying, calm, neighbours }) {
  const { sandbox } = davit;
  const now = glance(davit);
  const writes = davit.writes();
  const sent = JSON.stringify(writes);
  // A deletion that a killed run asked for may end during this one.
  const lost = before.servers
    .filter(({ id }) => sent.includes(id) && !now.servers.some((each) => each.id === id))
    .map(({ name }) => name);
  const listed = plans.flatMap(({ changes }) =>
    changes.filter(({ destructive }) => destructive).map(({ name }) => name),
  );

  if (thrown && !(thrown instanceof DavitError)) throw thrown;
  expect(
    neighbours.filter((id) => sent.includes(id)),
    "writes that name what is not the cluster's",
  ).toEqual([]);
  if (plans.length === 0) expect(writes, "writes with no approved plan").toEqual([]);
  expect(
    lost.filter((name) => !listed.includes(name)),
    "servers deleted that no plan listed",
  ).toEqual([]);
  const removals = plans.flatMap(({ changes }) => changes).filter(({ action }) => /delete|replace/.test(action));
  const gone = before.held.filter(({ id }) =>
    writes.some(({ method, path }) => method === "DELETE" && path.includes(id)),
  );
  expect(
    gone.filter(({ kind }) => !removals.some((change) => DELETED_AS[kind].includes(change.kind))),
    "other deletions that no plan listed",
  ).toEqual([]);
  const known = new Map([...before.all, ...now.all].map((each) => [each.id, each]));
  const rows = plans.flatMap(({ changes }) => changes);
  expect(unaccounted(writes, rows, known).join("\n"), "writes that no row accounts for").toBe("");
  if (calm && !destroying) expect(lost, "servers deleted though nothing had changed").toEqual([]);
  if (!destroying && before.servers.length > 0 && before.networks.length === 1) {
    expect(now.networks, "the network").toEqual(expect.arrayContaining(before.networks));
    if (before.endpoints.length === 1) expect(now.endpoints, "the endpoint").toContain(before.endpoints[0]);
  }
  // Taken out, since what a destroy may do must not count against the run after it.
  const breaches = sandbox.kubernetes.breaches.splice(0).filter(({ kind }) => !destroying || kind !== "quorum-lost");
  expect(breaches, "lost quorums and second inits").toEqual([]);
  expect(now.anchors.length, "anchors").toBeLessThanOrEqual(1);
  const secrets = [
    "PRIVATE KEY",
    "sandbox-secret",
    ...sandbox.state.applicationCredentials.map(({ secret }) => secret),
  ];
  const secretsIn = (text) => secrets.filter((secret) => text.includes(secret));
  expect(secretsIn(JSON.stringify([plans, thrown?.problems])), "secrets in plans and errors").toEqual([]);
  for (const { name, hidden } of sandbox.state.servers.filter((each) => each.metadata["davit.v1.task"] === "join")) {
    expect(secretsIn(gunzipSync(Buffer.from(hidden.user_data, "base64")).toString()), `secrets in ${name}`).toEqual([]);
  }
}
