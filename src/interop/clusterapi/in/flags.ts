import { fromJinja } from "../jinja.ts";
import { Carried, type Field } from "./field.ts";

export type CarriedFlags = Map<string, Carried<string>>;

/** `extraArgs` is a mapping in v1beta1 and a list in v1beta2. Several fields may give flags, if they agree. */
export function readFlags(...fields: Field[]): CarriedFlags {
  const flags: CarriedFlags = new Map();
  const pairs = fields.flatMap((field): [string, Field, Field][] => [
    ...field.entries().map(([name, value]): [string, Field, Field] => [name, value, value]),
    ...field.items().map((item): [string, Field, Field] => [item.at("name").text() ?? "", item.at("value"), item]),
  ]);
  for (const [name, field, origin] of pairs) {
    const value = field.text() ?? "";
    if ((flags.get(name)?.value ?? value) !== value) {
      origin.refuse("Davit gives a flag one value, on all machines of a pool.", `gives ${name} a second value`);
    }
    flags.set(name, new Carried(value, origin));
  }
  return flags;
}

/** Removes a flag that Davit sets itself, and gives it. */
export function take(flags: CarriedFlags, name: string): Carried<string> | undefined {
  const flag = flags.get(name);
  flags.delete(name);
  return flag;
}

/** Whether the flags leave the cloud to an external controller, the only kind that there still is. */
export function takeCloudProvider(flags: CarriedFlags): boolean {
  const flag = take(flags, "cloud-provider");
  if (flag?.value && flag.value !== "external") {
    flag.origin.refuse("Kubernetes has no cloud provider built in any more. Use external.", `is "${flag.value}"`);
  }
  return flag?.value === "external";
}

export function extraArgsOf(flags: CarriedFlags): Record<string, unknown> {
  const entries = [...flags].map(([name, { value, origin }]) => {
    const { text, template, foreign } = fromJinja(value);
    if (template || foreign.length > 0) origin.refuse("Davit fills no placeholders in flags.", "uses Jinja");
    return [name, origin.gives(text)];
  });
  return Object.fromEntries(entries);
}
