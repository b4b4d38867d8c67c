// Follows `extends` from a cluster file down to the last of its bases.
import { realpath } from "node:fs/promises";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { DavitError, failure, hasErrors } from "../../base/problems.ts";
import { readText } from "../../base/text.ts";
import { printable } from "../../spec/explain.ts";
import { isPlainMapping, valueAt } from "../data.ts";
import { parseManifests, STDIN } from "../inputs.ts";
import { isDavit, kindOf, type Manifest, positionIn } from "../manifest.ts";
import { fill, type Variables, variableProblems } from "../variables/fill.ts";

const MOST_BASES = 10;

export interface Base {
  manifest: Manifest;
  /** The other documents of its file. */
  others: Manifest[];
  realPath: string;
}

/** The folder that a file's relative paths start from. */
export const folderOf = ({ file }: Manifest): string => (file === STDIN ? "." : dirname(file));

/** The same for every name of one file. */
export const readRealPath = (file: string): Promise<string> => realpath(file).catch(() => resolve(file));

/** The nearest first. */
export async function readBases(root: Manifest, variables: Variables): Promise<Base[]> {
  const bases: Base[] = [];
  const seen = [await readRealPath(root.file)];
  for (let current = root; valueAt(current.data, "extends") !== undefined; ) {
    const file = baseFileOf(current, variables);
    const realPath = await readRealPath(file);
    const chain = [root.file, ...bases.map(({ manifest }) => manifest.file), file].join(" → ");
    if (seen.includes(realPath)) {
      throw refusal(
        current,
        `These files extend each other in a circle: ${chain}.`,
        "Remove one of the `extends` lines.",
      );
    }
    if (bases.length === MOST_BASES) {
      throw refusal(current, `A file may have up to ${MOST_BASES} bases: ${chain}.`, "Merge some of the files.");
    }
    const base = { ...(await readBase(file, current)), realPath };
    bases.push(base);
    seen.push(realPath);
    current = base.manifest;
  }
  return bases;
}

function baseFileOf(manifest: Manifest, variables: Variables): string {
  const filled = fill({ ...manifest, data: { extends: valueAt(manifest.data, "extends") } }, variables, "careful");
  const problems = variableProblems([filled], variables);
  if (hasErrors(problems)) throw new DavitError(problems);
  const path = valueAt(filled.data, "extends");
  if (typeof path !== "string" || !path.trim() || path.includes("://")) {
    const hint = "Write `extends: base.yaml`. A base may itself extend another file.";
    throw refusal(manifest, "extends must be the path of one local file.", hint);
  }
  return isAbsolute(path) ? path : join(folderOf(manifest), path);
}

async function readBase(file: string, above: Manifest): Promise<Omit<Base, "realPath">> {
  const text = await readText(file).catch((thrown) => {
    if (!(thrown instanceof DavitError) || thrown.code !== "file-not-found") throw thrown;
    const hint = "Correct the path in extends. It is relative to the file that contains it.";
    throw failure("file-not-found", `There is no file ${printable(file)}.`, { hint, ...positionIn(above, "extends") });
  });
  const documents = parseManifests(text, file);
  const [manifest, second] = documents.filter((each) => isDavit(each) || (!kindOf(each) && isPlainMapping(each.data)));
  if (manifest && !second) return { manifest, others: documents.filter((each) => each !== manifest) };
  const message = `${file} holds ${second ? "more than one cluster" : "no part of a cluster file"}.`;
  throw refusal(above, message, "A base is one document, with any of the fields of a cluster file.");
}

function refusal(manifest: Manifest, message: string, hint: string): DavitError {
  return failure("extends-invalid", message, { hint, ...positionIn(manifest, "extends") });
}
