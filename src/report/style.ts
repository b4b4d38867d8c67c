import { stripVTControlCharacters, styleText } from "node:util";
import { oneLine } from "./printable.ts";

export type Colour = "bold" | "dim" | "red" | "green" | "yellow" | "magenta" | "cyan";
export type Paint = (colour: Colour, text: string) => string;

export const plain: Paint = (_, text) => text;
export const coloured: Paint = (colour, text) => text && styleText(colour, text, { validateStream: false });

const widthOf = (cell: string): number => stripVTControlCharacters(cell).length;

/** One line for each row, with the columns lined up. A cell past `widest` pushes only its own row. */
export function columns(rows: readonly (readonly string[])[], widest = Infinity): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [index, width] of row.map(widthOf).entries()) {
      if (width <= widest) widths[index] = Math.max(widths[index] ?? 0, width);
    }
  }
  const padded = (cell: string, index: number): string =>
    cell + " ".repeat(Math.max(0, (widths[index] ?? 0) - widthOf(cell)));
  return rows.map((row) => oneLine(row.map(padded).join("  ")).trimEnd());
}

export function table(head: readonly string[], rows: readonly (readonly string[])[], paint: Paint): string[] {
  return columns([head.map((cell) => paint("dim", cell)), ...rows]);
}

export function indented(lines: readonly string[], width = 2): string[] {
  return lines.flatMap((line) => line.split("\n")).map((line) => line && " ".repeat(width) + line);
}

/** Joins groups of lines, with a blank line between those that have any. */
export function paragraphs(...groups: readonly (readonly string[])[]): string {
  return groups
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}
