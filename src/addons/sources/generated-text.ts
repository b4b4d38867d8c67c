// Tells the random parts of a text from the rest, by comparing renderings of it.
import { diffArrays } from "diff";

/** Text that is the same in each rendering, or the value that the first gave to a random part. */
export type Piece = string | { random: string };

const PEM = "-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----";
const BCRYPT = "\\$2[aby]\\$\\d\\d\\$[./A-Za-z0-9]{53}";
const UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
const TOKEN = new RegExp(`${PEM}|${BCRYPT}|${UUID}|[A-Za-z0-9]+|[^]`, "g");

export const isPEM = (text: string): boolean => text.startsWith("-----BEGIN ");
export const isBcrypt = (text: string): boolean => new RegExp(`^${BCRYPT}$`).test(text);

const tokensOf = (text: string): string[] => text.match(TOKEN) ?? [];

export function splitGenerated(first: string, others: readonly string[]): Piece[] {
  const masks = others.map((other) => randomMask(first, other));
  const mask = Array.from({ length: first.length }, (_, at) => (masks.some((each) => each[at] === "r") ? "r" : "-"))
    .join("")
    // Random punctuation, as in base64, matches here and there by chance.
    .replace(/(?<=r)-{1,4}(?=r)/g, (gap, at) =>
      first.slice(at, at + gap.length).includes("\n") ? gap : "r".repeat(gap.length),
    );
  const pieces = [...mask.matchAll(/r+|-+/g)].map(({ 0: run, index }): Piece => {
    const text = first.slice(index, index + run.length);
    return run.startsWith("r") ? { random: text } : text;
  });
  const fixed = pieces.filter((piece) => typeof piece === "string").join("");
  return /[\nA-Za-z0-9]/.test(fixed) ? pieces : [{ random: first }];
}

/** An `r` for each character of `first` that is random, and a dash for each other. */
function randomMask(first: string, other: string): string {
  const mark = (text: string, isRandom: boolean): string => (isRandom ? "r" : "-").repeat(text.length);
  // Most random values have a fixed length, and then nothing needs aligning.
  if (first.length === other.length && !first.includes("-----BEGIN ")) {
    return first.replace(TOKEN, (token, at) => mark(token, !other.startsWith(token, at)));
  }
  const changes = diffArrays(tokensOf(first), tokensOf(other)).filter(({ added }) => !added);
  return changes.map(({ value, removed }) => mark(value.join(""), removed)).join("");
}

/** Whether a random part might begin or end with what two renderings had in common by chance. */
export function isUncertain(pieces: readonly Piece[]): boolean {
  return pieces.length > 1 && pieces.some((piece) => typeof piece === "object" && !isPEM(piece.random));
}

/** What an earlier rendering has in the place of each random piece, by index. The rest of it may have changed since. */
export function valuesIn(earlier: string, pieces: readonly Piece[]): (string | undefined)[] {
  if (pieces.length === 1) return [earlier || undefined];
  const exact = matchExactly(earlier, pieces);
  if (exact) return exact;
  const aligned = matchByContext(earlier, pieces);
  return pieces.map((_, index) => matchByLine(earlier, pieces, index) ?? aligned[index]);
}

/** Finds a value by its length, and by the start or the end of its line, where no other line has that. */
function matchByLine(earlier: string, pieces: readonly Piece[], index: number): string | undefined {
  const [before, piece, after] = [pieces[index - 1] ?? "", pieces[index], pieces[index + 1] ?? ""];
  if (typeof before !== "string" || typeof piece !== "object" || typeof after !== "string") return undefined;
  const start = /\n?[^\n]*$/.exec(index <= 1 ? `\n${before}` : before)?.[0] ?? "";
  const end = /^[^\n]*\n?/.exec(index >= pieces.length - 2 ? `${after}\n` : after)?.[0] ?? "";
  const text = `\n${earlier}\n`;
  const findOnce = (part: string): number =>
    /\w/.test(part) && text.split(part).length === 2 ? text.indexOf(part) : Number.NaN;
  const { length } = piece.random;
  const at = [findOnce(start) + start.length, findOnce(end) - length].find(
    (each) =>
      text[each - 1] === start.at(-1) &&
      text[each + length] === end[0] &&
      isAlike(text.slice(each, each + length), piece.random),
  );
  return at === undefined ? undefined : text.slice(at, at + length);
}

/** A value runs over no separator, unless the random one holds such characters itself. */
function isAlike(value: string, random: string): boolean {
  return !isPEM(random) && !(/[^\w+/=-]/.test(random) ? /\n/ : /[^\w+/=-]/).test(value);
}

function matchExactly(earlier: string, pieces: readonly Piece[]): (string | undefined)[] | undefined {
  let rest = earlier;
  const values = pieces.map((piece) => {
    const expected = typeof piece === "string" ? piece : piece.random;
    const length = typeof piece === "object" && isPEM(expected) ? (tokensOf(rest)[0]?.length ?? 0) : expected.length;
    const value = rest.slice(0, length);
    rest = rest.slice(length);
    return value;
  });
  const fits = pieces.every((piece, index) => typeof piece === "object" || piece === values[index]);
  return fits && rest === "" ? values : undefined;
}

/** A random piece is found where the tokens on both of its sides still are. */
function matchByContext(earlier: string, pieces: readonly Piece[]): (string | undefined)[] {
  const tokens = pieces.flatMap<string | number>((piece, index) =>
    typeof piece === "string" ? tokensOf(piece) : index,
  );
  const changes = diffArrays(tokens, tokensOf(earlier));
  const values: (string | undefined)[] = [];
  let offset = 0;
  for (const [at, { value, removed }] of changes.entries()) {
    const [index] = value;
    const next = changes[at + 1];
    if (removed && value.length === 1 && typeof index === "number" && next?.added) {
      values[index] = inFull(earlier.slice(offset), pieces.slice(index)) ?? next.value.join("");
    }
    if (!removed) offset += value.join("").length;
  }
  return values;
}

/** A value may hold the very character that follows it, so its length tells better where it ends. */
function inFull(text: string, [piece, after = ""]: readonly Piece[]): string | undefined {
  if (typeof piece !== "object" || typeof after !== "string") return undefined;
  const value = text.slice(0, piece.random.length);
  return isAlike(value, piece.random) && text[value.length] === after[0] ? value : undefined;
}
