import type { Ref } from "../../../spec/fields.ts";
import { isUUID } from "../names.ts";
import type { Carried, Field } from "./field.ts";

/** An `{ id }` or a `{ filter }` as a ref, in its shortest form that means the same. */
export function refOf(field: Field): Carried<Ref> | undefined {
  const id = field.at("id").text();
  if (id) {
    field.at("filter").ignore("Davit uses the id instead.");
    return field.at("id").gives(isUUID(id) ? id : { id });
  }
  const name = field.at("filter.name").text();
  const tags = textsOf(field.at("filter.tags"));
  if (tags.length > 0) return field.at("filter").gives({ name, tags });
  return field.at("filter.name").gives(name && isUUID(name) ? { name } : name);
}

/** v1beta1 has `flavor` and `flavorID`, and v1beta2 an object. */
export function flavorOf(machine: Field): Carried<Ref> | undefined {
  const flavor = machine.at("flavor");
  const id = machine.at("flavorID").text();
  if (id) {
    flavor.ignore("flavorID decides.");
    return machine.at("flavorID").gives(isUUID(id) ? id : { id });
  }
  return typeof flavor.value === "object" ? refOf(flavor) : flavor.gives(flavor.text());
}

function textsOf(field: Field): string[] {
  return field.scalars().flatMap((item) => item.text() ?? []);
}

/** Whether two refs plainly name different things. A name and an id cannot be compared without the cloud. */
export function differ(a: Ref, b: Ref): boolean {
  return typeof a === "string" && typeof b === "string" && isUUID(a) === isUUID(b) && a !== b;
}
