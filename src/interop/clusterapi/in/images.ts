// A machine's image, which may be named through an Image of the OpenStack Resource Controller.

import { didYouMean } from "../../../base/suggest.ts";
import type { Ref } from "../../../spec/fields.ts";
import { nameOf } from "../../manifest.ts";
import type { Carried, Field } from "./field.ts";
import { refOf } from "./references.ts";

/** `images` are the ORC Images among the inputs. */
export function imageOf(machine: Field, images: readonly Field[]): Carried<Ref> | undefined {
  const reference = machine.at("image.imageRef");
  if (!reference.isSet) return refOf(machine.at("image"));
  if (refOf(machine.at("image")))
    return reference.refuse("Remove one of the two.", "is set together with an id or a filter");
  const name = reference.at("name").text() ?? "";
  const names = images.map(({ manifest }) => nameOf(manifest));
  const image = images[names.indexOf(name)];
  if (!image) {
    const hint =
      names.length > 0
        ? didYouMean(name, names)
        : "Add the file that holds it, or choose the image by filter.name or id.";
    return reference.refuse(hint, `names the ORC Image "${name}", which is not among the inputs`);
  }
  const imported = image.at("spec.import");
  if (imported.isSet) return refOf(imported) ?? imported.refuse("Choose it by id, name or tags.");
  image.at("spec.resource.content").ignore("Davit uploads no image, so it must be in Glance already.");
  const glanceName = image.at("spec.resource.name", "metadata.name");
  return glanceName.gives(glanceName.text());
}
