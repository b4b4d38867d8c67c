import { execFile } from "node:child_process";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { z } from "zod";
import { MINUTE } from "../../base/clock.ts";
import { withScratch } from "../../base/files.ts";
import { failure } from "../../base/problems.ts";
import { sha256 } from "../../base/sha256.ts";
import { documentsOf } from "../../base/yaml.ts";
import type { Surroundings } from "../../cluster/local-files.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import { MAX_BYTES, shown } from "../../net/download.ts";
import { digest } from "../catalog/digest.ts";
import { parseKubeObjects, withoutLateHooks } from "../catalog/manifests.ts";
import { type DownloadContext, downloadBy } from "./artifacts.ts";
import { type Generated, renderAndCompare } from "./generated.ts";

interface Release {
  name: string;
  namespace: string;
  /** A local path, or an archive's bytes. */
  chart: string | Buffer;
  /** Later ones override earlier ones. */
  values: readonly object[];
  kubernetesVersion: string;
}

export interface Rendered {
  objects: KubeObject[];
  /** What a chart was rendered from. Charts make up passwords and certificates, so their output tells no change. */
  inputs?: unknown;
  generated?: Generated;
}

/** Runs `helm template`, which needs neither a cluster nor the network. */
export async function renderChart(release: Release, around: Surroundings): Promise<Rendered> {
  const { name, namespace, chart, values, kubernetesVersion } = release;
  const content = typeof chart === "string" ? await hashChart(chart) : sha256(chart);
  return withScratch("helm", async (write, home) => {
    const files = await Promise.all(values.map((each, index) => write(`${index}.json`, JSON.stringify(each))));
    const args = [
      ["template", "--include-crds", `--namespace=${namespace}`, `--kube-version=${kubernetesVersion}`],
      files.flatMap((file) => ["--values", file]),
      // A schema can make Helm read files and URLs.
      around.directory === undefined ? ["--skip-schema-validation"] : [],
      ["--", name, typeof chart === "string" ? chart : await write("chart.tgz", chart)],
    ].flat();
    const render = async (): Promise<KubeObject[]> =>
      withoutLateHooks(parseKubeObjects(await runHelm(args, name, home, around), `the chart ${name}`));
    return { ...(await renderAndCompare(render)), inputs: { ...release, chart: content } };
  });
}

async function runHelm(args: string[], name: string, home: string, { env, options }: Surroundings): Promise<string> {
  const program = env.DAVIT_HELM || "helm";
  try {
    // It gets no credential from the environment, and no plugin from the user's home.
    const settings = { env: { PATH: env.PATH, HOME: home }, maxBuffer: MAX_BYTES, timeout: 5 * MINUTE };
    return (await promisify(execFile)(program, args, { ...settings, signal: options.signal })).stdout;
  } catch (thrown) {
    options.signal?.throwIfAborted();
    const { code, stderr } = thrown as { code?: unknown; stderr?: string };
    if (code === "ENOENT" || code === "EACCES") {
      throw failure("helm-missing", `The chart ${name} needs Helm, and ${program} cannot be run.`, {
        hint: "Install Helm 3.16 or later, or give its path in DAVIT_HELM.",
      });
    }
    const said = stderr?.replace(/^Error: |Use --debug.*/gm, "").trim();
    throw failure("chart-failed", `Helm cannot render the chart ${name}: ${said || "it did not finish"}`, {
      hint: "Check its values.",
    });
  }
}

async function hashChart(path: string): Promise<string> {
  const info = await stat(path).catch(() => undefined);
  if (info?.isFile()) return sha256(await readFile(path));
  const names = info?.isDirectory() ? await readdir(path) : [];
  if (!names.includes("Chart.yaml")) {
    throw failure("chart-not-found", `${path} is neither a chart's archive nor a folder with a Chart.yaml.`, {
      hint: "Check the path. For a chart in a repository, add `repo`, `version` and `sha256`.",
    });
  }
  const sums: Record<string, string> = {};
  for (const file of await readdir(path, { recursive: true })) {
    const isContent = !/(^|[\\/])\./.test(file) && (await stat(join(path, file)).catch(() => undefined))?.isFile();
    if (isContent) sums[file.replaceAll("\\", "/")] = sha256(await readFile(join(path, file)));
  }
  return digest(sums);
}

const releases = z.array(z.object({ version: z.string(), urls: z.array(z.string()).default([]) })).catch([]);

/** Where a repository keeps a chart's archive. */
export async function findChart(repo: string, chart: string, version: string, route: DownloadContext): Promise<string> {
  const base = repo.replace(/\/*$/, "/");
  const text = (await downloadBy(route, `${base}index.yaml`)).toString();
  const [index] = documentsOf(text, `The index of ${shown(repo)}`, {
    schema: "failsafe",
    limits: { values: 2_000_000 },
  });
  const listed = releases.parse(JSON.parse(JSON.stringify(index?.getIn(["entries", chart]) ?? [])));
  const plain = (text: string): string => text.replace(/^v/, "");
  const [url] = listed.find((each) => plain(each.version) === plain(version))?.urls ?? [];
  const found = url && URL.canParse(url, base) ? new URL(url, base) : undefined;
  if (found && /^https?:$/.test(found.protocol)) return found.href;
  const newest = listed.slice(0, 5).map((each) => each.version);
  throw failure("chart-not-found", `${shown(repo)} has no archive of the chart ${chart} at version ${version}.`, {
    hint: url
      ? "It is in an OCI registry. Fetch it with `helm pull`, and name the local archive."
      : `It lists ${newest.join(", ") || "no chart of that name"}.`,
  });
}
