// The backups of one cluster in a store: their names, and which of them stay.
import { sha256 } from "../base/sha256.ts";
import type { ChunkSource } from "../base/stream.ts";
import type { Store } from "./store.ts";
import { streamsOf } from "./streams.ts";

const ENTRY =
  /^backup-(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d\.\d{3})Z(?:-before-(change|restore|destroy)-([0-9a-f]{6}))?\.age$/;

/** What Davit was about to do when it took a backup of its own accord. */
export interface Occasion {
  before: "change" | "restore" | "destroy";
  /** The same for each try at the same thing. */
  subject: string;
}

export interface StoredBackup {
  entry: string;
  takenAt: number;
  /** Not set for one that was asked for, or was due. */
  before?: Occasion["before"];
  /** Shared by the backups of all tries at one thing. */
  series?: string;
}

interface Saving {
  takenAt: number;
  keep: number;
  occasion?: Occasion;
  /** An entry that must stay. */
  spare?: string;
}

/** Stores a sealed backup, then removes those that it makes surplus. Returns its entry. */
export async function saveBackup(store: Store, id: string, sealed: ChunkSource, saving: Saving): Promise<string> {
  const saved = entryOf(saving);
  await streamsOf(store).write(id, saved, sealed);
  // The new one stays even if a wrong clock makes it look the oldest.
  const others = (await listStoredBackups(store, id)).filter(({ entry }) => entry !== saved && entry !== saving.spare);
  for (const { entry } of surplus(others, parse(saved), saving.keep)) await store.remove(id, entry);
  return saved;
}

/**
 * Automatic backups are counted apart, so they never push out one that was asked for. Of a series, only the first and
 * the newest stay: the first is from before anything went wrong, and a loop of retries takes two places at most.
 */
function surplus(others: StoredBackup[], saved: StoredBackup, keep: number): StoredBackup[] {
  const alike = others.filter(({ before }) => Boolean(before) === Boolean(saved.before));
  const series = alike.filter((each) => saved.series && each.series === saved.series);
  const rest = alike.filter((each) => !series.includes(each));
  const room = keep - (series.length > 0 ? 2 : 1);
  return [...series.slice(1), ...rest.slice(0, Math.max(0, rest.length - room))];
}

/** Oldest first. */
export async function listStoredBackups(store: Store, id: string): Promise<StoredBackup[]> {
  return (await store.entries(id))
    .filter((entry) => ENTRY.test(entry))
    .map(parse)
    .sort((a, b) => a.takenAt - b.takenAt);
}

function entryOf({ takenAt, occasion }: Saving): string {
  const time = new Date(takenAt).toISOString().replace(/[-:]/g, "");
  if (!occasion) return `backup-${time}.age`;
  const series = sha256(`${occasion.before} ${occasion.subject}`).slice(0, 6);
  return `backup-${time}-before-${occasion.before}-${series}.age`;
}

function parse(entry: string): StoredBackup {
  const [before, series] = ENTRY.exec(entry)?.slice(7) ?? [];
  const takenAt = Date.parse(entry.replace(ENTRY, "$1-$2-$3T$4:$5:$6Z"));
  return { entry, takenAt, ...(before && { before: before as Occasion["before"], series }) };
}
