import { createHash } from "node:crypto";
import { z } from "zod";
import { byId, discard, exceeds, quotasOf } from "../cloud.ts";
import { type Call, ok, type Reply, type Routes, refuse, unwrap } from "../http/api.ts";
import { listBody, paginate } from "../http/lists.ts";
import type { Flavor, Keypair } from "./records.ts";
import { minor, parse } from "./versions.ts";

const keypairSchema = z.strictObject({
  name: z.string().min(1).max(255),
  public_key: z.string(),
  type: z.literal("ssh").optional(),
});

export const keypairsOf = ({ state, token }: Call): Keypair[] =>
  state.keypairs.filter(({ user_id }) => user_id === token.user_id);

export function fingerprint(publicKey: string): string {
  const blob = Buffer.from(publicKey.split(" ")[1] ?? "", "base64");
  return createHash("md5")
    .update(blob)
    .digest("hex")
    .replace(/(..)(?!$)/g, "$1:");
}

const flavorOf = ({ state, params }: Call): Flavor =>
  byId(state.flavors, params.id) ?? refuse(404, `Flavor ${params.id} could not be found.`);

const keypairOf = (call: Call): Keypair =>
  keypairsOf(call).find(({ name }) => name === call.params.id) ??
  refuse(404, `Keypair ${call.params.id} not found for user ${call.token.user_id}`);

const flavorView = (call: Call, { extra_specs = {}, ...flavor }: Flavor): object => ({
  ...flavor,
  swap: minor(call) >= 75 ? 0 : "",
  "OS-FLV-EXT-DATA:ephemeral": 0,
  "OS-FLV-DISABLED:disabled": false,
  "os-flavor-access:is_public": true,
  ...(minor(call) >= 61 && { extra_specs }),
});

const listFlavors = (call: Call, view: (flavor: Flavor) => object): Reply =>
  ok(listBody("flavors", paginate(call, call.state.flavors), view));

/** What a server is made from: flavors, zones and keypairs. */
export const catalogRoutes: Routes = {
  "GET /v2.1/flavors": (call) => listFlavors(call, ({ id, name }) => ({ id, name })),
  "GET /v2.1/flavors/detail": (call) => listFlavors(call, (flavor) => flavorView(call, flavor)),
  "GET /v2.1/flavors/:id": (call) => ok({ flavor: flavorView(call, flavorOf(call)) }),
  "GET /v2.1/flavors/:id/os-extra_specs": (call) => ok({ extra_specs: flavorOf(call).extra_specs ?? {} }),

  "GET /v2.1/os-availability-zone"({ state, cloud }) {
    const zones = [...new Set(state.hosts.map(({ zone }) => zone))];
    return ok({
      availabilityZoneInfo: zones.map((zoneName) => ({
        zoneName,
        zoneState: { available: !cloud.profile.unavailableZones.includes(zoneName) },
        hosts: null,
      })),
    });
  },

  "GET /v2.1/os-keypairs"(call) {
    const all = keypairsOf(call)
      .map((keypair) => ({ id: keypair.name, keypair }))
      .sort((a, b) => (a.id < b.id ? -1 : 1));
    const page = minor(call) >= 35 ? paginate(call, all) : { items: all, limit: all.length, next: undefined };
    return ok(listBody("keypairs", page, ({ keypair: { user_id: _, ...keypair } }) => ({ keypair })));
  },
  "GET /v2.1/os-keypairs/:id": (call) => ok({ keypair: keypairOf(call) }),
  "POST /v2.1/os-keypairs"(call) {
    const { name, public_key } = parse(keypairSchema, unwrap(call.body, "keypair"));
    const others = keypairsOf(call);
    if (!(minor(call) >= 92 ? /^[\w @.-]+$/ : /^[\w -]+$/).test(name)) {
      refuse(400, "Keypair data is invalid: Keypair name contains unsafe characters");
    }
    if (!/^(ssh|ecdsa)-\S+ \S+/.test(public_key))
      refuse(400, "Keypair data is invalid: failed to generate fingerprint");
    if (others.some((other) => other.name === name)) refuse(409, `Key pair '${name}' already exists.`);
    if (exceeds(quotasOf(call.cloud, call.project).key_pairs, others.length + 1))
      refuse(403, "Quota exceeded, too many key pairs.");
    const keypair = { name, public_key, fingerprint: fingerprint(public_key), user_id: call.token.user_id };
    call.state.keypairs.push(keypair);
    return { status: minor(call) >= 2 ? 201 : 200, body: { keypair } };
  },
  "DELETE /v2.1/os-keypairs/:id"(call) {
    const keypair = keypairOf(call);
    discard(call.state.keypairs, (other) => other === keypair);
    return { status: minor(call) >= 2 ? 204 : 202 };
  },
};
