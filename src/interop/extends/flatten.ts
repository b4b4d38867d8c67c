// A cluster file and its bases, as the one file that would say the same.

import { isAbsolute, posix, relative, sep } from "node:path";
import { startsWith } from "../../base/data.ts";
import type { FieldPath, Problem } from "../../base/problems.ts";
import { API_VERSION, KIND } from "../../spec/cluster.ts";
import { isPathField } from "../../spec/local-paths.ts";
import { mapScalars } from "../../spec/marks.ts";
import { withheldAs } from "../../spec/secrets.ts";
import type { ClusterSource } from "../../spec/source.ts";
import { isPlainMapping, textAt } from "../data.ts";
import { type Manifest, positionIn } from "../manifest.ts";
import { emptiedGuards, type Filled, fill, type Rules, type Variables } from "../variables/fill.ts";
import { folderOf } from "./bases.ts";
import { type FieldOrigin, mergeLayers } from "./merge.ts";

export interface Flattened extends Filled {
  locate: ClusterSource["locate"];
}

/** Fills in each file's variables, and merges the files. `bases` has the nearest first. */
export function flatten(root: Manifest, bases: readonly Manifest[], variables: Variables, rules: Rules): Flattened {
  const fillLayer = (layer: Manifest): Filled => fill(layer, variables, rules, { collections: true });
  const top = fillLayer(root);
  const below = bases.map((base) => rebased(fillLayer(base), folderOf(root)));
  const { data, originOf, problems, overridden } = mergeLayers(top, below);
  const layers = [top, ...below].map((layer) => withoutOverridden(layer, overridden));
  const missing = layers.flatMap((layer) => layer.missing);
  const emptied = layers.flatMap(emptiedGuards);
  return {
    ...top,
    data:
      bases.length > 0 && isPlainMapping(data)
        ? { apiVersion: API_VERSION, kind: KIND, ...data, extends: undefined }
        : data,
    // A pool whose name is still a variable matches none, which is no second mistake.
    problems: [...layers.flatMap((layer) => layer.problems), ...emptied, ...(missing.length > 0 ? [] : problems)],
    missing,
    locate(field): Pick<Problem, "file" | "line"> {
      const { layer, path } = originOf(field);
      return positionIn(layer, ...path);
    },
    written(field) {
      const { layer, path } = originOf(field);
      return layer.written(path);
    },
  };
}

/** A variable needs no value in a field that a later file replaces. */
function withoutOverridden(layer: Filled, overridden: readonly FieldOrigin[]): Filled {
  const own = overridden.filter((each) => each.layer === layer);
  const counts = ({ path }: { path: FieldPath }): boolean => !own.some((each) => startsWith(path, each.path));
  return { ...layer, missing: layer.missing.filter(counts), emptied: layer.emptied.filter(counts) };
}

/** With its relative paths starting from another folder. */
function rebased(base: Filled, folder: string): Filled {
  const way = relative(folder, folderOf(base)).replaceAll(sep, "/");
  if (!way) return base;
  const data = mapScalars(base.data, (value, path) => {
    const text = typeof value === "number" ? (base.written(path) ?? String(value)) : value;
    const isInRepo = path.at(-1) === "chart" && textAt(base.data, ...path.slice(0, -1), "repo").trim() !== "";
    return isPathField(path) && isRelative(text) && !isInRepo ? posix.join(way, text) : value;
  });
  return { ...base, data };
}

function isRelative(value: unknown): value is string {
  if (typeof value !== "string" || !value.trim()) return false;
  return !isAbsolute(value) && !value.startsWith("~/") && !value.includes("://") && !withheldAs(value);
}
