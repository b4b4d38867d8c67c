import { SECOND } from "../base/clock.ts";
import type { ProgressEvent, Span } from "../cluster/results.ts";
import { oneLine, printable } from "../report/printable.ts";
import { FEW, patternOf } from "../report/series.ts";
import type { Paint } from "../report/style.ts";
import { duration, stepTitle } from "../report/words.ts";
import type { Run } from "./run.ts";

const MOST_ROWS = 12;
const REMINDER = 30 * SECOND;

interface Step {
  title: string;
  start: number;
  waitsFor?: string;
  series: Series;
}

/** Steps that run side by side and differ only in a machine's number. On a terminal, many of them share one row. */
interface Series {
  title: string;
  start: number;
  size: number;
  running: number;
  failed: number;
}

/** Shows a run on stderr: on a terminal as a live list below what is done, and elsewhere as plain lines. */
class Progress {
  /** What has ended, for the page of a run that failed. */
  readonly spans: Span[] = [];
  readonly #run: Run;
  readonly #live: boolean;
  readonly #steps = new Map<string, Step>();
  readonly #series = new Map<string, Series>();
  #timer: NodeJS.Timeout | undefined;
  #drawn = 0;

  constructor(run: Run) {
    this.#run = run;
    this.#live = Boolean(run.host.stderr.isTTY) && run.host.env.TERM !== "dumb" && !run.flags.debug;
  }

  readonly onProgress = (event: ProgressEvent): void => {
    // A timer of the process, not of the clock: it only redraws, and nothing waits for it.
    this.#timer ??= setInterval(() => this.#refresh(), this.#live ? 200 : REMINDER).unref();
    if (event.type === "start") {
      const title = stepTitle(oneLine(printable(event.title)));
      this.#steps.set(event.id, { title, start: event.time, series: this.#join(title, event.time) });
      if (!this.#live) this.#run.say(`start   ${title}`);
      return;
    }
    const step = this.#steps.get(event.id);
    if (!step) return;
    if (event.type === "wait") {
      step.waitsFor = oneLine(printable(event.reason));
      if (!this.#live) this.#run.say(`wait    ${step.title}: ${step.waitsFor}`);
      return;
    }
    const { id, failed, time: end } = event;
    this.#steps.delete(id);
    this.spans.push({ id, title: step.title, start: step.start, end, failed, after: [] });
    const { series } = step;
    if (failed) series.failed++;
    if (--series.running === 0) this.#series.delete(series.title);
    const shared = this.#live && series.size > FEW;
    if (failed || !shared) this.#ended(step.title, duration(end - step.start), failed);
    if (shared && series.running === 0 && series.failed < series.size) {
      const share = series.failed > 0 ? `${series.size - series.failed} of ${series.size}` : series.size;
      this.#ended(`${series.title} (${share})`, duration(end - series.start), false);
    }
  };

  #join(step: string, start: number): Series {
    const title = patternOf(step);
    const series = this.#series.get(title) ?? { title, start, size: 0, running: 0, failed: 0 };
    this.#series.set(title, series);
    series.size++;
    series.running++;
    return series;
  }

  /** Takes the live list away. The next event brings it back. */
  pause(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#erase();
  }

  #ended(title: string, took: string, failed: boolean): void {
    // Ctrl-C ends every step at once, and none of them has failed.
    if (failed && this.#run.host.signal.aborted) return;
    const mark = (paint: Paint): string => (failed ? paint("red", "✗") : paint("green", "✓"));
    this.#erase();
    this.#run.show((paint) =>
      this.#live
        ? `${mark(paint)} ${title} ${paint("dim", took)}`
        : `${failed ? "failed" : "done  "}  ${title} (${took})`,
    );
    if (this.#live) this.#refresh();
  }

  #refresh(): void {
    const { stderr, clock } = this.#run.host;
    const steps = this.#rows();
    const shown = steps.slice(0, Math.max(1, Math.min(MOST_ROWS, (stderr.rows || 24) - 3)));
    const lines = shown.map(({ title, start, waitsFor }) =>
      [`${title} ${duration(clock.now() - start)}`, waitsFor].filter(Boolean).join(": "),
    );
    if (steps.length > shown.length) lines.push(`and ${steps.length - shown.length} more`);
    if (this.#live) this.#draw(lines);
    else for (const line of lines) this.#run.say(`still   ${line}`);
  }

  /** Of a long series, the step that has run longest stands for all. */
  #rows(): Step[] {
    const seen = new Set<Series>();
    return [...this.#steps.values()].flatMap((step) => {
      const { series } = step;
      if (series.size <= FEW) return [step];
      if (seen.has(series)) return [];
      seen.add(series);
      return [{ ...step, title: `${series.title} (${series.running} of ${series.size} left)` }];
    });
  }

  #draw(lines: readonly string[]): void {
    const { stderr, clock } = this.#run.host;
    const spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏".charAt(Math.floor(clock.now() / 200) % 10);
    const mark = this.#run.paintFor(stderr)("cyan", spinner);
    const room = (stderr.columns || Infinity) - 2;
    const cut = (line: string): string => (line.length > room ? `${line.slice(0, room - 1)}…` : line);
    this.#erase();
    // With wrapping off, each row is one line at any width, so it can be erased.
    stderr.write(`\x1b[?7l${lines.map((line) => `${mark} ${cut(line)}\n`).join("")}\x1b[?7h`);
    this.#drawn = lines.length;
  }

  #erase(): void {
    if (this.#drawn > 0) this.#run.host.stderr.write(`\r\x1b[${this.#drawn}A\x1b[J`);
    this.#drawn = 0;
  }
}

export async function withProgress<Result>(run: Run, work: (progress: Progress) => Promise<Result>): Promise<Result> {
  const progress = new Progress(run);
  try {
    return await work(progress);
  } finally {
    progress.pause();
  }
}
