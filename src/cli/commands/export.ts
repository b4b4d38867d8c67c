import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { DavitError, failure, note, type Problem } from "../../base/problems.ts";
import { withoutCredentials } from "../../base/url.ts";
import type { Topology } from "../../cluster/results.ts";
import type { ReadSource } from "../../interop/read.ts";
import type { CloudConfig } from "../../openstack/config.ts";
import { defaultImage } from "../../operator/settings.ts";
import { printable } from "../../report/printable.ts";
import { columns, paragraphs } from "../../report/style.ts";
import { count } from "../../report/words.ts";
import type { Cluster } from "../../spec/cluster.ts";
import { loadCredentials, withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { FILES, filled, oneOf, repeated, TARGETS } from "../flags.ts";
import type { Run } from "../run.ts";
import { isShared } from "../stores.ts";
import { readSource, readTarget } from "../target.ts";

const apiVersion = oneOf("--api-version <version>", "the Cluster API version (default: v1beta1)", [
  "v1beta1",
  "v1beta2",
]);

export function exportCommand(run: Run): CommandUnknownOpts {
  const parent = define("export", {
    summary: "export a cluster for Cluster API, Flux or a closed network",
    examples: ["davit export clusterapi cluster.yaml", "davit export flux cluster.yaml --out fleet"],
  });
  for (const command of [clusterAPI, flux, cloudConf, cloudController, artifacts]) parent.addCommand(command(run));
  return parent;
}

function clusterAPI(run: Run): CommandUnknownOpts {
  return define("clusterapi", {
    summary: "print the cluster as Cluster API manifests",
    details: "After `apply --until prerequisites`, the manifests refer to those resources by id.",
    examples: ["davit export clusterapi cluster.yaml --api-version v1beta2 > capi.yaml"],
  })
    .argument(...FILES)
    .addOption(apiVersion)
    .option("--with-secrets", "include the identity Secret and passwords in plain text")
    .option("--offline", "do not contact the cloud")
    .action(async (files, { apiVersion, withSecrets, offline }) => {
      const source = await readSource(run, files);
      const { exportClusterAPI } = await import("../../interop/export-clusterapi.ts");
      const options = {
        apiVersion,
        cloud: run.flags.cloud,
        prerequisites: offline ? undefined : await findPrerequisites(run, source).catch(suggestOffline),
        credentials: withSecrets ? await readCredentials(run, source) : undefined,
      };
      const cluster = offline ? source.cluster : await withBalancerNames(run, source);
      const { text, problems } = await located(source, () => exportClusterAPI(cluster, options));
      run.answer({ yaml: text, problems }, { data: text });
    });
}

function flux(run: Run): CommandUnknownOpts {
  return define("flux", {
    summary: "write or update a Flux repository for the cluster",
    details: "It needs no earlier apply, downloads nothing, and overwrites only what an export wrote.",
    examples: [
      "davit export flux cluster.yaml --out fleet",
      'davit export flux cluster.yaml --out fleet --layout osm --age-recipient "$AGE_PUBLIC_KEY"',
    ],
  })
    .argument(...FILES)
    .requiredOption("-o, --out <folder>", "the repository's root", filled)
    .addOption(
      oneOf("--target <builder>", "what creates the cluster (default: clusterapi)", ["clusterapi", "operator"]),
    )
    .addOption(oneOf("--layout <name>", "`osm` follows ETSI OSM's sw-catalogs", ["davit", "osm"]))
    .addOption(apiVersion)
    .option("--operator-image <image>", "the operator's image, for --target operator", filled)
    .option("--source <name>", "the name of the repository's GitRepository", filled)
    .option("--age-recipient <key>", "encrypt secrets to this age public key with SOPS; may be repeated", repeated)
    .option("--prerequisites", "use the resources from `apply --until prerequisites`")
    .action(async (files, { out, ageRecipient: recipients, prerequisites, operatorImage, ...choices }) => {
      const source = await readSource(run, files);
      const { writeFlux } = await import("../../interop/flux/write.ts");
      const { operatorManifests } = await import("../../operator/manifests.ts");
      const options = {
        ...choices,
        recipients,
        operatorManifests: operatorManifests({ image: operatorImage ?? defaultImage(run.host.version) }),
        cloud: run.flags.cloud,
        clock: run.host.clock,
        prerequisites: prerequisites && ((await findPrerequisites(run, source)) ?? notApplied()),
        credentials: recipients && (await readCredentials(run, source)),
      };
      const cluster = choices.target === "operator" ? source.cluster : await withBalancerNames(run, source);
      const result = await located(source, () => writeFlux(out, cluster, options));
      const summary = `Wrote ${count(result.written.length, "file")} in ${out}; ${result.unchanged.length} unchanged.`;
      run.answer(result, { report: () => printable([...result.written, summary].join("\n")) });
    });
}

function cloudConf(run: Run): CommandUnknownOpts {
  return define("cloud-conf", {
    summary: "print the cluster's cloud.conf, with its credential",
    examples: ["davit export cloud-conf dev > cloud.conf"],
  })
    .argument(...TARGETS)
    .action(async (words) => {
      const target = await readTarget(run, words);
      const { exportCloudConf } = await import("../../lifecycle/exports.ts");
      const { cloudConf, problems } = await withCloud(run, target, (options) => exportCloudConf(target, options));
      run.answer({ cloudConf: cloudConf.reveal(), problems }, { data: cloudConf.reveal() });
    });
}

function cloudController(run: Run): CommandUnknownOpts {
  return define("cloud-controller", {
    summary: "print the manifests of the cluster's cloud controller",
    details: "They are for the management cluster if the file says `hosted`, and otherwise for the cluster itself.",
    examples: ["davit export cloud-controller dev --with-secrets | kubectl apply -f -"],
  })
    .argument(...TARGETS)
    .option("--with-secrets", "include its Secrets in plain text")
    .action(async (words, flags) => {
      const target = await readTarget(run, words);
      const { exportCloudController } = await import("../../lifecycle/exports.ts");
      const { manifest, problems } = await withCloud(run, target, (options) =>
        exportCloudController(target, { ...options, ...flags }),
      );
      run.answer({ yaml: manifest.reveal(), problems }, { data: manifest.reveal() });
    });
}

function artifacts(run: Run): CommandUnknownOpts {
  return define("artifacts", {
    summary: "list every file and image that a closed network needs",
    details: "Each line is `file NAME URL SHA256`, for the --artifacts folder, or `image SOURCE [MIRROR]`.",
    examples: ["davit export artifacts cluster.yaml", "davit export artifacts cluster.yaml --json"],
  })
    .argument(...FILES)
    .option("--with-secrets", "include the passwords and tokens of URLs")
    .action(async (paths, { withSecrets }) => {
      const source = await readSource(run, paths);
      const { exportArtifacts } = await import("../../lifecycle/exports.ts");
      const found = await withCloud(run, source, (options) => exportArtifacts(source, options));
      const shown = (url: string): string => (withSecrets ? url : withoutCredentials(url));
      const result = { ...found, files: found.files.map((each) => ({ ...each, url: shown(each.url) })) };
      const { files, images } = printable(result);
      const lines = [
        ...columns(files.map(({ file, url, sha256 }) => ["file ", file, url, sha256])),
        ...columns(images.map(({ image, mirror = "" }) => ["image", image, mirror])),
      ];
      run.answer(result, { report: () => paragraphs(lines) });
    });
}

function readCredentials(run: Run, source: ReadSource): Promise<CloudConfig> {
  return withCloud(run, source, (options) => loadCredentials(options, source.cluster.spec));
}

/** A cluster that a folder store has never heard of needs no login, and so no credentials. */
function findPrerequisites(run: Run, source: ReadSource): Promise<Topology | undefined> {
  return withCloud(run, source, async (options) => {
    const { state, env = {} } = options;
    if (typeof state !== "object" && !isShared(state ?? env.DAVIT_STATE)) {
      const { openStore } = await import("../../store/open.ts");
      const { findRecords } = await import("../../store/records.ts");
      const records = await findRecords(await openStore({ state, env }), source.cluster.metadata.name);
      if (records.length === 0) return undefined;
    }
    const { plan } = await import("../../lifecycle/plan.ts");
    const topology = await plan(source, { ...options, until: "prerequisites" });
    return topology.network?.id ? topology : undefined;
  });
}

/** Asks Octavia what Cluster API must be told by name. If it does not answer, the export refuses what is left open. */
async function withBalancerNames(run: Run, source: ReadSource): Promise<Cluster> {
  const { cluster } = source;
  const { needsNames, withNames } = await import("../../interop/clusterapi/out/balancer.ts");
  if (!needsNames(cluster.spec)) return cluster;
  const { connect } = await import("../../openstack/connect.ts");
  return withCloud(run, source, async (options) => {
    const { env, clock, signal, http } = options;
    const os = await connect(await loadCredentials(options, cluster.spec), { ...http, env, clock, signal });
    return withNames(cluster, os.octavia).finally(() => os.close());
  }).catch((thrown) => {
    if (!(thrown instanceof DavitError)) throw thrown;
    run.tell(thrown.problems.map((each) => ({ ...each, severity: "note" })));
    return cluster;
  });
}

function suggestOffline(cause: unknown): never {
  if (!(cause instanceof DavitError)) throw cause;
  const hint = "Add --offline to export without them.";
  const why = note("prerequisites-unknown", "Davit tried to look up the resources that an earlier apply created.", {
    hint,
  });
  throw new DavitError([why, ...cause.problems], { cause });
}

function notApplied(): never {
  const hint = "Run `davit apply --until prerequisites` first, or drop --prerequisites.";
  throw failure("prerequisites-missing", "The cluster's prerequisites have not been created.", { hint });
}

/** The exports know fields, and only the source knows their files and lines. */
async function located<Result extends { problems: Problem[] }>(
  source: ReadSource,
  work: () => Result | Promise<Result>,
): Promise<Result> {
  const place = (problem: Problem): Problem => ({ ...(problem.path && source.locate(problem.path)), ...problem });
  try {
    const result = await work();
    return { ...result, problems: result.problems.map(place) };
  } catch (thrown) {
    throw thrown instanceof DavitError ? new DavitError(thrown.problems.map(place), { cause: thrown }) : thrown;
  }
}
