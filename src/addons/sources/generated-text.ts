// Tells the random parts of a text from the rest, by comparing two renderings of it.
import { diffArrays } from "diff";

/** Text that is the same in each rendering, or the value that the first gave to a random part. */
export type Piece = string | { random: string };

const PEM = "-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----";
const BCRYPT = "\\$2[aby]\\$\\d\\d\\$[./A-Za-z0-9]{53}";
const TOKEN = new RegExp(`${PEM}|${BCRYPT}|[A-Za-z0-9]+|[^]`, "g");

export const isPEM = (text: string): boolean => text.startsWith("-----BEGIN ");
export const isBcrypt = (text: string): boolean => new RegExp(`^${BCRYPT}$`).test(text);

const tokensOf = (text: string): string[] => text.match(TOKEN) ?? [];

export function piecesOf(first: string, second: string): Piece[] {
  const changes = diffArrays(tokensOf(first), tokensOf(second));
  const pieces: Piece[] = [];
  for (const [index, { value, added, removed }] of changes.entries()) {
    const text = added ? "" : value.join("");
    const last = pieces.at(-1);
    // Random punctuation, as in base64, matches here and there by chance.
    const isBetween = index > 0 && index < changes.length - 1;
    if (!added && !removed && !(isBetween && !/\s|[A-Za-z0-9]{3}/.test(text))) pieces.push(text);
    else if (typeof last === "object") last.random += text;
    else pieces.push({ random: text });
  }
  const fixed = pieces.filter((piece) => typeof piece === "string").join("");
  return /\s|[A-Za-z0-9]{2}/.test(fixed) ? pieces : [{ random: first }];
}

/** What an earlier rendering has in the place of each random piece, by index. The rest of it may have changed since. */
export function valuesIn(earlier: string, pieces: readonly Piece[]): (string | undefined)[] {
  if (pieces.length === 1) return [earlier || undefined];
  return matchExactly(earlier, pieces) ?? matchByContext(earlier, pieces);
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
  for (const [at, { value, removed }] of changes.entries()) {
    const [index] = value;
    const next = changes[at + 1];
    if (removed && value.length === 1 && typeof index === "number" && next?.added) values[index] = next.value.join("");
  }
  return values;
}
