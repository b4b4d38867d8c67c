import { createReadStream } from "node:fs";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { attempt } from "./attempt.ts";
import { DavitError, failure, messageOf } from "./problems.ts";
import { readAtMost } from "./stream.ts";

const DEFAULT_MAX_BYTES = 4 * 1024 * 1024;

/** Turns a file's bytes into text with plain line feeds, however an editor or PowerShell saved it. */
export function decodeText(bytes: Uint8Array, file: string): string {
  // As the WHATWG "decode", but strict: a replacement character in a password would go unseen.
  const text = attempt(() => new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes));
  if (text === undefined || text.includes("\0")) {
    throw failure("file-not-text", `${file} is not text in UTF-8, or in UTF-16 with a byte order mark.`, {
      hint: "Check that this is the file you meant, and save it as UTF-8.",
      file,
    });
  }
  return text.replace(/\r\n?/g, "\n");
}

/** Reads a text file, but no more of it than `maxBytes`: the path may be a device or a disk image. */
export async function readText(path: string, { maxBytes = DEFAULT_MAX_BYTES } = {}): Promise<string> {
  const tooLarge = (): Error =>
    failure("file-too-large", `${path} is larger than ${Math.ceil(maxBytes / 1024)} KiB.`, {
      hint: "Check that this is the file you meant.",
      file: path,
    });
  try {
    return decodeText(await readAtMost(createReadStream(path), maxBytes, tooLarge), path);
  } catch (cause) {
    throw cause instanceof DavitError ? cause : unreadable(path, cause);
  }
}

function unreadable(file: string, cause: unknown): Error {
  const details = { hint: "Check the path.", file, cause };
  switch ((cause as NodeJS.ErrnoException).code) {
    case "ENOENT":
    case "ENOTDIR":
      return failure("file-not-found", `There is no file ${file}.`, details);
    case "EISDIR":
      return failure("file-unreadable", `${file} is a folder, not a file.`, details);
    case "EACCES":
    case "EPERM":
      return failure("file-unreadable", `You may not read ${file}.`, { ...details, hint: "Check its permissions." });
    default:
      return failure("file-unreadable", `Cannot read ${file}: ${messageOf(cause)}.`, details);
  }
}
