// The library is loaded on first use, since most commands never need it.
import { pipeline } from "node:stream/promises";
import type { Chunks } from "../base/stream.ts";

export interface TarFile {
  name: string;
  size: number;
  chunks: Chunks;
}

/** A file is asked for only when the one before it has been read. */
export async function* pack(files: Iterable<TarFile>, modified: number): Chunks {
  const archive = (await import("tar-stream")).pack();
  async function fill(): Promise<void> {
    for (const { name, size, chunks } of files)
      await pour(chunks, archive.entry({ name, size, mode: 0o600, mtime: new Date(modified) }));
    archive.finalize();
  }
  fill().catch((thrown) => archive.destroy(thrown));
  yield* archive as Chunks;
}

/** What is not read of a file before the next is asked for is skipped. */
export async function* unpack(chunks: Chunks): AsyncIterable<TarFile> {
  const archive = (await import("tar-stream")).extract();
  pour(chunks, archive).catch((thrown) => archive.destroy(thrown));
  for await (const entry of archive) {
    yield { name: entry.header.name.replace(/^\.\//, ""), size: entry.header.size, chunks: entry as Chunks };
    entry.resume();
  }
}

/** The library has streams of its own, which work with Node's but are not typed so. */
function pour(chunks: Chunks, sink: unknown): Promise<void> {
  return pipeline(chunks, sink as NodeJS.WritableStream);
}
