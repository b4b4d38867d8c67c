import { Readable } from "node:stream";
import { createGzip } from "node:zlib";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { checkAbsent, writeWhole } from "../../base/files.ts";
import { chunksOf } from "../../base/stream.ts";
import { statusText } from "../../report/status.ts";
import { plain } from "../../report/style.ts";
import { count } from "../../report/words.ts";
import { pack } from "../../store/tar.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { filled, TARGETS } from "../flags.ts";
import type { Run } from "../run.ts";
import { readTarget, targetName } from "../target.ts";

export function bundleCommand(run: Run): CommandUnknownOpts {
  return define("bundle", {
    summary: "gather status, events, consoles and journals into one archive",
    details: "Secrets are removed. The archive's missing.txt lists what could not be collected.",
    examples: ["davit bundle prod", "davit bundle prod --out incident.tar.gz"],
  })
    .argument(...TARGETS)
    .option("-o, --out <file>", "the archive (default: CLUSTER-bundle-TIME.tar.gz)", filled)
    .action(async (words, { out }) => {
      const target = await readTarget(run, words);
      const now = run.host.clock.now();
      const folder = `${targetName(target)}-bundle-${new Date(now).toISOString().replace(/[-:]|\.\d+/g, "")}`;
      const file = out ?? `${folder}.tar.gz`;
      await checkAbsent(file, "Choose another file with --out.");
      const { bundle } = await import("../../lifecycle/bundle.ts");
      const { status, files, missing, problems } = await withCloud(run, target, (options) => bundle(target, options));

      const gaps = missing.map(({ path, reason }) => `${path}: ${reason}.\n`).join("");
      const all = {
        ...files,
        "status.txt": `${statusText(status, plain, now)}\n`,
        ...(gaps && { "missing.txt": gaps }),
      };
      const names = Object.keys(all).sort();
      await writeArchive(file, folder, all, now);
      const next = `Wrote ${count(names.length, "file")} to ${file}.`;
      run.answer({ file, files: names, missing, problems }, { next });
    });
}

function writeArchive(file: string, folder: string, texts: Record<string, string>, now: number): Promise<void> {
  const entries = Object.entries(texts).map(([name, text]) => {
    const bytes = Buffer.from(text);
    return { name: `${folder}/${name}`, size: bytes.length, chunks: chunksOf(bytes) };
  });
  entries.sort((a, b) => a.name.localeCompare(b.name));
  return writeWhole(file, Readable.from(pack(entries, now)).compose(createGzip()), 0o600);
}
