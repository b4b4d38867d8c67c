import { z } from "zod";
import { byId, discard } from "../cloud.ts";
import { ok, type Routes, refuse } from "../http/api.ts";
import { changeable } from "./collection.ts";
import { type Actor, add, find, type Kind, named, newRecord, parse, renamed, revise, uuid } from "./kind.ts";
import { ports } from "./ports.ts";
import type { Trunk } from "./records.ts";

const subPorts = z.array(
  z.strictObject({
    port_id: uuid,
    segmentation_type: z.literal("vlan"),
    segmentation_id: z.number().int().min(1).max(4094),
  }),
);
export const newTrunk = z.strictObject({
  ...named,
  port_id: uuid,
  admin_state_up: z.boolean().default(true),
  sub_ports: subPorts.default([]),
});
const updateSchema = z.strictObject({ ...renamed, admin_state_up: z.boolean() }).partial();

export const trunks: Kind<Trunk> = {
  key: "trunk",
  extension: "trunk",
  filters: ["name", "port_id", "status", "admin_state_up"],
  records: (state) => state.trunks,
  notFound: (id) => refuse(404, `Trunk ${id} could not be found.`, "TrunkNotFound"),

  create(actor, body) {
    const { sub_ports, ...fields } = parse(newTrunk, body);
    checkFree(actor, fields.port_id, "ParentPortInUse");
    const trunk: Trunk = { ...newRecord(actor), ...fields, status: "DOWN", sub_ports: [] };
    addSubPorts(actor, trunk, sub_ports);
    return add(actor.state.trunks, trunk);
  },

  update: ({ cloud }, trunk, body) => revise(cloud, trunk, parse(updateSchema, body)),

  remove(actor, trunk) {
    if (byId(actor.state.ports, trunk.port_id)?.device_id)
      refuse(409, `Trunk ${trunk.id} is currently in use.`, "TrunkInUse");
    removeSubPorts(actor, trunk, trunk.sub_ports);
    discard(actor.state.trunks, (other) => other === trunk);
  },
};

function checkFree(actor: Actor, id: string, type: string): void {
  const trunked = actor.state.trunks.some((trunk) => [trunk, ...trunk.sub_ports].some(({ port_id }) => port_id === id));
  if (find(actor, ports, id).device_id || trunked) {
    refuse(
      409,
      `Port ${id} is currently in use and is not eligible for use in a trunk.`,
      trunked ? "TrunkPortInUse" : type,
    );
  }
}

function addSubPorts(actor: Actor, trunk: Trunk, more: Trunk["sub_ports"]): void {
  const all = [...trunk.sub_ports, ...more];
  for (const { port_id } of more) checkFree(actor, port_id, "PortInUse");
  if (new Set(all.map((sub) => sub.segmentation_id)).size < all.length) {
    refuse(409, `A segmentation ID is already in use on trunk ${trunk.id}.`, "DuplicateSubPort");
  }
  for (const { port_id } of more)
    revise(actor.cloud, find(actor, ports, port_id), { device_id: trunk.id, device_owner: "trunk:subport" });
  trunk.sub_ports = all;
}

function removeSubPorts(actor: Actor, trunk: Trunk, leaving: { port_id: string }[]): void {
  const ids = leaving.map(({ port_id }) => port_id);
  const stranger = ids.find((id) => !trunk.sub_ports.some(({ port_id }) => port_id === id));
  if (stranger)
    refuse(404, `SubPort on trunk ${trunk.id} with port ${stranger} could not be found.`, "SubPortNotFound");
  for (const id of ids) revise(actor.cloud, find(actor, ports, id), { device_id: "", device_owner: "" });
  discard(trunk.sub_ports, ({ port_id }) => ids.includes(port_id));
}

export const subPortRoutes: Routes = {
  "GET /:id/get_subports": (call) => ok({ sub_ports: find(call, trunks, call.params.id).sub_ports }),
  "PUT /:id/add_subports"(call) {
    const trunk = changeable(call, trunks, "update");
    addSubPorts(call, trunk, parse(z.object({ sub_ports: subPorts }), call.body).sub_ports);
    return ok(trunk);
  },
  "PUT /:id/remove_subports"(call) {
    const trunk = changeable(call, trunks, "update");
    removeSubPorts(
      call,
      trunk,
      parse(z.object({ sub_ports: z.array(z.object({ port_id: uuid })) }), call.body).sub_ports,
    );
    return ok(trunk);
  },
};
