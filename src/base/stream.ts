/** All of a stream. Past `maxBytes` it stops reading, and throws what `tooLarge` makes. */
export async function readAtMost(
  stream: AsyncIterable<Uint8Array | string> | Iterable<string>,
  maxBytes: number,
  tooLarge: () => Error,
): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    const bytes = typeof chunk === "string" ? Buffer.from(chunk) : chunk;
    size += bytes.length;
    if (size > maxBytes) throw tooLarge();
    chunks.push(bytes);
  }
  return Buffer.concat(chunks);
}

const MAX_LINE = 2 ** 24;

/** The lines of a stream that may never end, without the empty ones. It throws where a line does not end. */
export async function* lines(stream: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of stream) {
    const parts = decoder.decode(chunk, { stream: true }).split("\n");
    parts[0] = rest + parts[0];
    rest = parts.pop() ?? "";
    yield* parts.filter(Boolean);
    if (rest.length > MAX_LINE) throw new Error("it sends a line of more than 16 MiB");
  }
  if (rest) yield rest;
}

/** Bytes that may be too many to hold, and can be read once. */
export type Chunks = AsyncIterable<Uint8Array>;

/** Gives its bytes from the start each time, so that whoever reads them can try again. */
export type ChunkSource = () => Chunks;

/** In slices, since a step of a pipeline holds all that it makes of one chunk. */
export async function* chunksOf(data: Uint8Array): Chunks {
  for (let at = 0; at < data.length; at += 2 ** 16) yield data.subarray(at, at + 2 ** 16);
}

export async function readAll(chunks: Chunks): Promise<Buffer> {
  const all: Uint8Array[] = [];
  for await (const chunk of chunks) all.push(chunk);
  return Buffer.concat(all);
}

/** The same bytes, which `see` is shown as they pass. */
export async function* watched(chunks: Chunks, see: (chunk: Uint8Array) => unknown): Chunks {
  for await (const chunk of chunks) {
    await see(chunk);
    yield chunk;
  }
}

/** The same bytes in pieces of one size. Only the last may be smaller. */
export async function* piecesOf(chunks: Chunks, size: number): AsyncGenerator<Buffer> {
  let held: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    held.push(chunk);
    length += chunk.length;
    if (length < size) continue;
    let rest = Buffer.concat(held);
    for (; rest.length >= size; rest = rest.subarray(size)) yield rest.subarray(0, size);
    [held, length] = [[rest], rest.length];
  }
  if (length > 0) yield Buffer.concat(held);
}
