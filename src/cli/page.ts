import { stat } from "node:fs/promises";
import { checkWritable, writeWhole } from "../base/files.ts";
import { DavitError, failure } from "../base/problems.ts";
import type { PageContent } from "../report/html/page.ts";
import type { Run } from "./run.ts";

/** `--html` with its value forgotten takes the next word, which is likely a cluster file. */
export async function checkPagePath(path: string | undefined): Promise<void> {
  if (path === undefined) return;
  await checkWritable(path);
  if (!/\.html?$/i.test(path) && (await stat(path).catch(() => undefined))?.size) {
    throw failure("file-exists", `--html would overwrite ${path}.`, { hint: "Give a name that ends in .html." });
  }
}

/** A page that cannot be written fails the command, but does not hide its result. */
export async function writePage(run: Run, path: string | undefined, subject: PageContent): Promise<void> {
  if (path === undefined) return;
  const { pageOf } = await import("../report/html/page.ts");
  await writeWhole(path, pageOf(run.withoutExpected(subject), run.host.clock.now())).catch((thrown) => {
    if (!(thrown instanceof DavitError)) throw thrown;
    run.tell(thrown.problems);
  });
}
