import { resolve } from "node:path";
import { type Clock, systemClock } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { DavitError, failure, hasErrors, note, type Problem } from "../base/problems.ts";
import { readText } from "../base/text.ts";
import { checkBounds } from "../spec/bounds.ts";
import { clusterFromData, parseCluster } from "../spec/load.ts";
import { withheldAs } from "../spec/secrets.ts";
import type { ClusterSource } from "../spec/source.ts";
import { machineTexts } from "../spec/texts.ts";
import { type ClusterCandidate, chooseCluster, isRoot, readCandidates } from "./choose.ts";
import { type Choices, convert } from "./clusterapi/in/convert.ts";
import { type IdentitySecret, secretReader } from "./clusterapi/in/identity.ts";
import { isClusterAPI, unsupportedSorts } from "./clusterapi/in/objects.ts";
import { expandTopology } from "./clusterapi/topology/expand.ts";
import { compact, mapStrings, overlay, someString } from "./data.ts";
import { folderOf } from "./extends/bases.ts";
import { flatten } from "./extends/flatten.ts";
import { type InputFile, readInputs, type Stdin } from "./inputs.ts";
import { checkKustomizations, readTree, type Tree, unlisted, withResources } from "./kustomize.ts";
import { isDavit, kindOf, type Manifest, nameOf, positionIn, storedValue } from "./manifest.ts";
import { parseVariables } from "./variables/file.ts";
import { type Filled, fill, isTemplate, type Rules, type Variables, variableProblems } from "./variables/fill.ts";
import { covers, findFolder, isKustomization } from "./variables/kustomization.ts";

export interface ReadOptions extends Choices {
  /** These win over `varFiles`, which win over a Kustomization's, which win over `env`. An object is a list or a mapping. */
  vars?: Record<string, string | object>;
  varFiles?: string[];
  /** Default: the process's. */
  env?: Variables["env"];
  /** What the input `-` stands for. Default: the process's. */
  stdin?: Stdin;
  /** Which cluster, if the inputs describe several. */
  name?: string;
  clock?: Clock;
}

export interface ReadSource extends ClusterSource {
  /** From Cluster API's identity Secret, if that is among the inputs. */
  credentials?: IdentitySecret;
  /** Reads a Secret among the inputs, for the lifecycle's option of the same name. */
  readSecret: (name: string, key: string) => Promise<string>;
}

/** Reads a cluster from a Davit file or from Cluster API manifests. Each path is a file, a folder or `-`. */
export async function readCluster(paths: readonly string[], options: ReadOptions = {}): Promise<ReadSource> {
  const inputs = await readInputs(paths, options.stdin);
  const tree = await withTargets(inputs);
  const leftOut = new Set(unlisted(tree));
  const manifests = tree.manifests.filter((each) => !leftOut.has(each));
  const candidate = chooseCluster(await readCandidates(manifests, await readVariables(options)), options.name);
  const now = (options.clock ?? systemClock).now();
  if (!candidate) return explainAbsence(paths, inputs, manifests, now);

  const { root, kustomization, bases, variables } = candidate;
  const directory = resolve(folderOf(root));
  const scope = kustomization && covers(kustomization, root.file) ? kustomization : undefined;
  const inScope = scope
    ? withResources(
        manifests.filter((each) => covers(scope, each.file)),
        manifests,
      )
    : manifests;
  refuseEdits(tree, candidate, inScope);
  const below = bases.map(({ manifest }) => manifest);
  const flat = isDavit(root) ? flatten(root, below, variables, kustomization ? "template" : "careful") : undefined;
  const { filled, problems } = fillAll(candidate, inScope, flat);
  if (hasErrors(problems)) {
    const sorts = isDavit(root) ? [] : unsupportedSorts(root, inScope);
    throw new DavitError(sorts.length > 0 ? sorts : problems);
  }

  const cluster = filled.get(root) ?? root;
  const visible = manifests.flatMap(
    (each) => filled.get(each) ?? (inScope.includes(each) || isSecret(each) ? each : []),
  );
  const readSecret = secretReader(visible, cluster);
  if (flat) {
    const beside = manifests.filter((each) => each !== root && each.file === root.file);
    problems.push(...ignored([...beside, ...bases.flatMap(({ others }) => others)]));
    const data = overlay(flat.data, chosen(options));
    const { locate, written } = flat;
    const source = checked(problems, () => clusterFromData(data, { locate, written, directory, now }));
    return { ...source, filled: filledTexts(source, [root, ...below]), readSecret };
  }
  const expanded = expandTopology(cluster, visible);
  const { data, locate, credentials, problems: reports } = convert(expanded.root, expanded.manifests, options);
  const source = checked([...problems, ...expanded.problems, ...reports], () =>
    clusterFromData(withSecrets(data, candidate), { locate, directory, now }),
  );
  return { ...source, filled: filledTexts(source, inScope.filter(isClusterAPI)), credentials, readSecret };
}

/** The fields whose text is not found as it is in what was read. */
function filledTexts({ cluster }: ClusterSource, written: Manifest[]): string[] {
  const isWritten = (text: string): boolean => written.some(({ data }) => someString(data, (each) => each === text));
  return [...machineTexts(cluster)].flatMap(([field, text]) => (isWritten(text) ? [] : [field]));
}

const isSecret = (manifest: Manifest): boolean => kindOf(manifest) === "Secret";

async function readVariables({ vars = {}, varFiles = [], env = process.env }: ReadOptions): Promise<Variables> {
  const files = await Promise.all(varFiles.map(async (file) => [...parseVariables(await readText(file), file)]));
  const own = Object.entries(vars).map(([name, value]) => {
    if (typeof value !== "object" || value === null) return [name, value] as const;
    checkBounds(value);
    return [name, { value, written: () => undefined }] as const;
  });
  return { given: new Map([...files.flat(), ...own]), env };
}

/** Kustomizations that come without a cluster bring in the folders that they point at. */
async function withTargets(inputs: InputFile[]): Promise<Tree> {
  const tree = await readTree(inputs);
  if (tree.manifests.some(isRoot)) return tree;
  const folders = await Promise.all(tree.manifests.filter(isKustomization).map(findFolder));
  return readTree([...inputs, ...(await readInputs(folders.filter((folder) => folder !== undefined)))]);
}

function refuseEdits(tree: Tree, { root, kustomization }: ClusterCandidate, inScope: Manifest[]): void {
  const own = isDavit(root) ? [root] : inScope.filter(isClusterAPI);
  // Of several Kustomizations that fill one template, only the chosen one makes this cluster.
  const applied = kustomization ?? root;
  const above = tree.manifests.filter((each) => isKustomization(each) && covers(each, applied.file));
  const chosen = kustomization ? [kustomization] : [];
  const problems = checkKustomizations(tree, [...own, ...chosen], [...new Set([...chosen, ...above])]);
  if (problems.length > 0) throw new DavitError(problems);
}

/** Fills the cluster's manifests and the Secrets that they name. `flat` is a Davit file, which is filled already. */
function fillAll(
  { root, kustomization, variables }: ClusterCandidate,
  manifests: Manifest[],
  flat: Filled | undefined,
): { filled: Map<Manifest, Filled>; problems: Problem[] } {
  const own = isDavit(root) ? [root] : manifests.filter(isClusterAPI);
  const rulesFor = (some: Manifest[]): Rules =>
    kustomization || (!isDavit(root) && some.some(isTemplate)) ? "template" : "careful";
  const rules = rulesFor(own);
  const filled = new Map(own.map((each) => [each, flat ?? fill(each, variables, rules)]));
  const objects = [...filled.values()];

  const secrets = manifests.filter(isSecret).flatMap((original) => {
    const secret = fill(original, variables, isTemplate(original) ? rulesFor([original]) : "careful");
    if (!objects.some(({ data }) => someString(data, (text) => text === nameOf(secret)))) return [];
    filled.set(original, secret);
    return [secret];
  });
  // An identity that is left blank gives way to the local clouds.yaml, and its certificate is optional.
  const isBlank = (secret: Filled): boolean => {
    const [first = "", second] = new Set(secret.missing.map(({ name }) => name));
    const lacksOnlyCA = !second && /cacert/i.test(first);
    return (
      someString(secret.data, (text) => text === "clouds.yaml") && (!storedValue(secret, "clouds.yaml") || lacksOnlyCA)
    );
  };
  const problems = variableProblems([...objects, ...secrets.filter((each) => !isBlank(each))], variables);
  return { filled, problems: hasErrors(problems) ? variableProblems([...objects, ...secrets], variables) : problems };
}

/** An export's annotation is no template, so the secrets that were withheld from it are filled in here. */
function withSecrets(data: unknown, { root, variables }: ClusterCandidate): unknown {
  return mapStrings(data, (text) => {
    if (!withheldAs(text)) return text;
    const filled = fill({ ...root, data: text }, variables, "template");
    return filled.missing.length > 0 ? text : filled.data || text;
  });
}

/** The choices as an overlay for a Davit file. */
function chosen({ cni, cloudController, vipHolder }: Choices): unknown {
  return compact({ spec: { addons: { cni, cloudController }, endpoint: { vip: { holder: vipHolder } } } });
}

function checked(problems: Problem[], check: () => ClusterSource): ClusterSource {
  try {
    const source = check();
    return { ...source, problems: [...problems, ...source.problems] };
  } catch (thrown) {
    throw thrown instanceof DavitError ? new DavitError([...thrown.problems, ...problems]) : thrown;
  }
}

function ignored(manifests: Manifest[]): Problem[] {
  return manifests
    .filter((each) => !isSecret(each) && !isKustomization(each) && !isRoot(each))
    .map((each) =>
      note("document-ignored", "A document that is not part of the cluster is ignored.", {
        hint: "To install it in the cluster, list its file under spec.addons.manifests.",
        ...positionIn(each),
      }),
    );
}

/** A single file is most likely a cluster file with a mistake at its head, which its own reader explains best. */
function explainAbsence(
  paths: readonly string[],
  [only, other]: InputFile[],
  manifests: Manifest[],
  now: number,
): never {
  const kinds = [...new Set(manifests.map(kindOf))];
  const areOthers = kinds.length > 0 && kinds.every((kind) => /^\w+$/.test(kind) && !/davit/i.test(kind));
  if (only && !other && !areOthers) parseCluster(only.text, { file: only.file, now });
  throw failure(
    "cluster-not-described",
    `There is no cluster in ${listed([...paths]) || "the inputs"}${areOthers ? `, only ${listed(kinds)}` : ""}.`,
    {
      hint: "Give a DavitCluster, or Cluster API manifests with a Cluster. `davit init` writes a cluster file.",
    },
  );
}
