// Encryption with age, a chunk at a time.
import { ReadableStream } from "node:stream/web";
import { type Chunks, chunksOf, piecesOf, readAll } from "../base/stream.ts";
import { type AgeIdentity, createDecrypter, createEncrypter } from "./age.ts";

export type Undecryptable = "wrong-key" | "damaged";

const HEADER = "age-encryption.org/";
const ARMOUR = "-----BEGIN AGE ENCRYPTED FILE-----";

export async function* encryptChunks(chunks: Chunks, recipients: readonly string[]): Chunks {
  const encrypter = await createEncrypter(recipients);
  yield* await encrypter.encrypt(web(chunks));
}

/** What reading `chunks` throws is passed on. Any other failure is the data's, and is what `refusal` makes. */
export async function* decryptChunks(
  chunks: Chunks,
  identities: readonly AgeIdentity[],
  refusal: (why: Undecryptable) => Error,
): Chunks {
  const decrypter = await createDecrypter(identities);
  let unread: unknown;
  async function* input(): Chunks {
    try {
      yield* chunks;
    } catch (thrown) {
      unread = thrown;
      throw thrown;
    }
  }
  const pieces = piecesOf(input(), 2 ** 16);
  try {
    yield* await decrypter.decrypt(web(binary(pieces)));
  } catch (thrown) {
    throw unread ?? refusal(/no identity matched/.test(String(thrown)) ? "wrong-key" : "damaged");
  } finally {
    // The library does not let go of a stream whose header it refuses.
    await pieces.return(undefined);
  }
}

/** Davit writes no armour, so what has it was copied as text, and is small. */
async function* binary(pieces: AsyncGenerator<Buffer>): Chunks {
  const first: Buffer = (await pieces.next()).value ?? Buffer.alloc(0);
  const start = first.toString("latin1", 0, ARMOUR.length);
  if (start === ARMOUR) {
    const { armor } = await import("age-encryption");
    return yield* chunksOf(armor.decode(`${first}${await readAll(pieces)}`));
  }
  if (!start.startsWith(HEADER)) throw new Error("It is not an age file.");
  yield first;
  yield* pieces;
}

function web(chunks: Chunks): globalThis.ReadableStream<Uint8Array> {
  return ReadableStream.from(chunks) as globalThis.ReadableStream<Uint8Array>;
}
