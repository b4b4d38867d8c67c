import type { Problem } from "../../base/problems.ts";
import type { Options } from "../../cluster/options.ts";
import { readCluster } from "../../interop/read.ts";
import { plan } from "../../lifecycle/plan.ts";
import { findCloudFiles } from "../../openstack/config/files.ts";
import { connect } from "../../openstack/connect.ts";
import type { Cluster } from "../../spec/cluster.ts";
import { askChoice } from "../ask.ts";
import { loadCredentials } from "../cloud.ts";
import type { Run } from "../run.ts";
import { clusterFile } from "./file.ts";
import { type GivenAnswers, interview } from "./interview.ts";
import { survey } from "./survey.ts";

export interface DraftedFile {
  yaml: string;
  cluster: Cluster;
  /** What preflight says of it. */
  problems: Problem[];
}

/** Looks at the cloud, asks, and tries the file that comes of it. */
export async function draft(
  run: Run,
  given: GivenAnswers & { region?: string },
  options: Options,
): Promise<DraftedFile> {
  const { env = {}, clock, signal, http } = options;
  const cloud = await loadCredentials(
    { ...options, cloud: options.cloud ?? (await chooseEntry(run, given)) },
    { region: given.region },
  );
  const connection = await connect(cloud, { ...http, env, clock, signal });
  try {
    run.say(`Looking at the project ${connection.project.name} on ${cloud.name}.`);
    const answers = await interview(run, await survey(connection), given);
    const isEntry = !run.flags.sandbox && !["envvars", "openrc"].includes(cloud.name);
    const yaml = clusterFile(answers, { cloud: isEntry ? cloud.name : undefined, region: given.region });
    const source = await readCluster(["-"], { stdin: yaml, env: {}, clock });
    // The stage `servers` checks all that the cloud decides, and downloads nothing.
    const { problems } = await plan(source, { ...options, cloud, connection, until: "servers" });
    return { yaml, cluster: source.cluster, problems };
  } finally {
    await connection.close();
  }
}

/** Asks which entry of clouds.yaml, if nothing else says. */
async function chooseEntry(run: Run, { yes }: GivenAnswers): Promise<string | undefined> {
  const { env } = run.host;
  if (!run.interactive || yes || env.OS_CLOUD || env.OS_AUTH_URL) return undefined;
  const { clouds } = await findCloudFiles(env, process.cwd());
  const entries = clouds.root.get("clouds");
  const choices = [...(entries instanceof Map ? entries.keys() : [])].map((name) => ({ value: String(name) }));
  if (choices.length > 1) run.flags.cloud = await askChoice(run, "Cloud", choices);
  return run.flags.cloud;
}
