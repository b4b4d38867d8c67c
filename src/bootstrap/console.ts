import { stripVTControlCharacters } from "node:util";
import { redact } from "../base/redact.ts";
import { type Complaint, complaintsIn, isReport } from "./complaints.ts";

const MAX_LINES = 12;
const MAX_WIDTH = 640;
/** A login prompt or a timestamp may stand before it. */
const OURS = /(?:^|[\s\]])davit: (.*)$/;
const TROUBLE =
  /Kernel panic|Out of memory|No space left|emergency mode|No bootable device|Boot failed|\[ERROR|error execution phase|Failed (to run module|loading yaml)|DataSourceNone|No (instance )?datasource|No active metadata service|Giving up on waiting for the metadata/i;

/** What a machine's console says of its bootstrap: how the latest try stands, and the lines worth quoting. */
export function readConsole(log: string): {
  failed: boolean;
  done: boolean;
  waiting: boolean;
  complaints: Complaint[];
  lines: string[];
} {
  const all = log
    .split(/[\r\n]+/)
    .map(clean)
    .filter(Boolean);
  const said = all.map((line) => OURS.exec(line)?.[1]);
  const start = said.lastIndexOf("starting");
  const latest = said.slice(Math.max(start, 0)).filter((line) => line !== undefined);
  const complaints = complaintsIn(latest);
  const telling = all.flatMap((line, index) => {
    if (index < start || isReport(said[index] ?? "")) return [];
    if (said[index] !== undefined) return [`davit: ${said[index]}`];
    return TROUBLE.test(line) ? [line] : [];
  });
  // A machine that retries says the same again and again.
  const distinct = [...new Set(telling.reverse())].reverse();
  // Last, so that no retry pushes them out.
  distinct.push(...complaints.toReversed().map(({ program, text }) => `davit: ${program} complains: ${text}`));
  return {
    failed: latest.some((line) => line.startsWith("failed: ")) || complaints.some(({ hopeless }) => hopeless),
    done: latest.includes("done"),
    waiting: latest.findLast((line) => line && !isReport(line))?.startsWith("waiting for ") ?? false,
    complaints,
    lines: (distinct.length > 0 ? distinct : all).slice(-MAX_LINES).map((line) => line.slice(0, MAX_WIDTH)),
  };
}

function clean(line: string): string {
  const plain = stripVTControlCharacters(line).replaceAll("\t", " ");
  return redact(plain.replace(/[\p{Cc}\p{Cf}]/gu, "")).trim();
}
