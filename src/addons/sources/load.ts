// Reads everything that the add-ons take from outside: the CNI's release, and the file's manifests and charts.

import { readdir, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { DavitError, failure, warning } from "../../base/problems.ts";
import { decodeText, readText } from "../../base/text.ts";
import { localPath } from "../../cluster/local-files.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import { MAX_BYTES, shown } from "../../net/download.ts";
import type { ManifestEntry } from "../../spec/addons.ts";
import type { Spec } from "../../spec/cluster.ts";
import { hasAutoscaling } from "../../spec/pools.ts";
import { ciliumValues, cniObjects } from "../catalog/cni.ts";
import { withMirror } from "../catalog/images.ts";
import { parseKubeObjects } from "../catalog/manifests.ts";
import { SYSTEM } from "../catalog/objects.ts";
import { CNI_VERSIONS, cniArtifact } from "../catalog/releases.ts";
import { ADDONS_FIELD, Findings } from "../findings.ts";
import { type DownloadContext, obtain, readPin, type WantedArtifact } from "./artifacts.ts";
import { findChart, type Rendered, renderChart } from "./helm.ts";

export interface Addon extends Rendered {
  name: string;
  summary?: string;
  /** For its objects that name none. */
  namespace?: string;
}

export interface Sources {
  cni?: Rendered;
  manifests: Addon[];
  artifacts: WantedArtifact[];
}

const BUILT_IN = ["cloud-config", "cloud-controller", "cinder-csi", ...Object.keys(CNI_VERSIONS)];
const isURL = (text: string): boolean => /^[a-z][a-z0-9+]+:\/\//i.test(text);

export async function loadSources(spec: Spec, route: DownloadContext, findings: Findings): Promise<Sources> {
  const sources: Sources = { manifests: [], artifacts: [] };
  const fetch = (artifact: WantedArtifact): Promise<Buffer> => {
    sources.artifacts.push(artifact);
    return obtain(artifact, route);
  };
  const loader = { spec, route, fetch };
  sources.cni = await findings.attempt([...ADDONS_FIELD, "cni"], () => loadCNI(loader, findings));

  const names = new Set([...BUILT_IN, ...(hasAutoscaling(spec) ? ["autoscaler"] : [])]);
  for (const [index, written] of spec.addons.manifests.entries()) {
    const path = [...ADDONS_FIELD, "manifests", index];
    const entry = typeof written !== "string" ? written : isURL(written) ? { url: written } : { path: written };
    const addon = await findings.attempt(path, () => loadManifest(checked(entry), loader));
    if (!addon) continue;
    if (addon.objects.length === 0) {
      findings.add(warning("manifest-empty", `${addon.name} holds no object.`, { hint: "Check the path.", path }));
    }
    const name = names.has(addon.name) ? `${addon.name} (${index + 1})` : addon.name;
    names.add(name);
    sources.manifests.push({ ...addon, name, objects: withMirror(addon.objects, spec.kubernetes.registry) });
  }
  return sources;
}

interface Loader {
  spec: Spec;
  route: DownloadContext;
  fetch(artifact: WantedArtifact): Promise<Buffer>;
}

async function loadCNI({ spec, route, fetch }: Loader, findings: Findings): Promise<Rendered | undefined> {
  const pinned = cniArtifact(spec.addons);
  if (!pinned) return undefined;
  const artifact = await readPin(pinned, route, findings);
  const bytes = await fetch(artifact);
  const release = { name: "cilium", namespace: SYSTEM, chart: bytes, kubernetesVersion: spec.kubernetes.version };
  const rendered =
    spec.addons.cni === "cilium"
      ? await renderChart({ ...release, values: ciliumValues(spec) }, route)
      : { objects: parseRelease(artifact, bytes) };
  // A release that cannot be adjusted should fail now, and not once the machines are up.
  cniObjects(spec, rendered.objects, { mtu: 0, endpointHost: "" });
  return rendered;
}

/** By checksum. Calico takes a third of a second to parse, which the operator would spend on every reconciliation. */
const releases = new Map<string, KubeObject[]>();

function parseRelease({ file, sha256 }: WantedArtifact, bytes: Buffer): KubeObject[] {
  const objects = releases.get(sha256) ?? parseKubeObjects(decodeText(bytes, file), file);
  releases.set(sha256, objects);
  return objects;
}

function checked(entry: ManifestEntry): ManifestEntry {
  const { path, url, chart, repo, version, sha256, values } = entry;
  const refuse = (message: string, hint: string): never => {
    throw failure("manifest-entry-invalid", message, { hint });
  };
  if ([path, url, chart].filter(Boolean).length !== 1)
    refuse("An entry needs one of path, url and chart.", "Give exactly one.");
  if (!chart && (repo || version || values))
    refuse("Only a chart takes repo, version and values.", "Remove those fields.");
  if (Boolean(repo) !== Boolean(version)) refuse("A chart's repo and version go together.", "Give both or neither.");

  const address = url ?? repo ?? (chart && isURL(chart) ? chart : undefined);
  if (address && !(/^https?:/i.test(address) && URL.canParse(address))) {
    refuse(
      "Davit downloads only over HTTP and HTTPS.",
      "Fetch it yourself, as with `helm pull`, and name the local file.",
    );
  }
  if (address && !sha256) {
    throw failure("url-not-pinned", `The download from ${shown(address)} has no sha256.`, {
      hint: `Write it as { ${url ? "url" : "chart"}: ..., sha256: ... }, with the sum that sha256sum prints for the file.`,
    });
  }
  if (!address && sha256) refuse("sha256 is only for downloads, and this entry is local.", "Remove it.");
  return entry;
}

async function loadManifest(entry: ManifestEntry, loader: Loader): Promise<Addon> {
  const { path, url, chart, sha256 = "", namespace } = entry;
  if (chart) return loadChart(entry, chart, loader);
  if (!url) {
    const objects = await readObjects(localPath(loader.route, path ?? ""));
    return { name: entry.name ?? basename(path ?? ""), namespace, objects };
  }
  const text = decodeText(await loader.fetch(pinnedURL(url, sha256)), shown(url));
  return { name: entry.name ?? lastPart(url), namespace, objects: parseKubeObjects(text, shown(url)) };
}

async function loadChart(entry: ManifestEntry, chart: string, { spec, route, fetch }: Loader): Promise<Addon> {
  const { repo, version = "", sha256 = "", namespace = "default", values = {} } = entry;
  const inRepo = (url: string): WantedArtifact => ({
    file: fileName(`${chart}-${version}.tgz`),
    url: () => findChart(url, chart, version, route),
    sha256,
  });
  const artifact = repo ? inRepo(repo) : isURL(chart) ? pinnedURL(chart, sha256) : undefined;
  const source = artifact ? await fetch(artifact) : localPath(route, chart);
  // Without the version: a release that changed its name with each would lose its objects.
  const stem = isURL(chart) ? lastPart(chart) : basename(typeof source === "string" ? source : chart);
  const name = entry.name ?? stem.replace(/(-v?\d+\.\d+.*)?\.tgz$/, "");
  const release = { name, namespace, chart: source, values: [values], kubernetesVersion: spec.kubernetes.version };
  return { name, namespace, summary: version || undefined, ...(await renderChart(release, route)) };
}

/** Half the world's manifests are called install.yaml, so the file's name begins with its sum. */
function pinnedURL(url: string, sha256: string): WantedArtifact {
  return { file: fileName(`${sha256.slice(0, 12)}-${lastPart(url)}`), url, sha256 };
}

function lastPart(url: string): string {
  const { pathname, hostname } = new URL(url);
  return basename(pathname) || hostname;
}

function fileName(text: string): string {
  return text.replace(/[^\w.+-]/g, "_");
}

/** A folder gives its .yaml, .yml and .json files in the order of their names, those of its folders too. */
async function readObjects(path: string): Promise<KubeObject[]> {
  const read = async (file: string): Promise<KubeObject[]> =>
    parseKubeObjects(await readText(file, { maxBytes: MAX_BYTES }), file);
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) return read(path);

  const names = await readdir(path, { recursive: true }).catch((cause) => {
    throw failure("file-unreadable", `Cannot list the folder ${path}.`, { hint: "Check its permissions.", cause });
  });
  const findings = new Findings();
  const objects: KubeObject[] = [];
  for (const name of names.filter((each) => /\.(ya?ml|json)$/i.test(each) && !/(^|[\\/])\./.test(each)).sort()) {
    objects.push(...((await findings.attempt([], () => read(join(path, name)))) ?? []));
  }
  if (findings.problems.length > 0) throw new DavitError(findings.problems.map(({ path: _, ...rest }) => rest));
  return objects;
}
