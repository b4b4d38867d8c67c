import { randomInt } from "node:crypto";
import { SECOND } from "../../base/clock.ts";
import { writeWhole } from "../../base/files.ts";
import { failure, warning } from "../../base/problems.ts";
import { readText } from "../../base/text.ts";
import type { Options } from "../../cluster/options.ts";
import { cloudConfigFromText } from "../../openstack/config.ts";
import { writeStandInArtifacts } from "../../sandbox/artifacts.ts";
import { type ProfileName, REALISTIC_DELAYS, SHORT_DELAYS } from "../../sandbox/profiles.ts";
import { type Sandbox, type SandboxOptions, startSandbox } from "../../sandbox/sandbox.ts";
import type { ClusterSource } from "../../spec/source.ts";
import type { Run } from "../run.ts";
import { claim } from "./claim.ts";
import { checkConfined, confinedEnvironment } from "./confine.ts";
import { accessTo, forget, load, makeSandboxFolder, type SandboxAccess, save } from "./folder.ts";

const DELAYS = { none: { server: 0, balancer: 0, change: 0 }, short: SHORT_DELAYS, realistic: REALISTIC_DELAYS };

interface Settings {
  port?: number;
  profile?: ProfileName;
  delays?: keyof typeof DELAYS;
  reset?: boolean;
}

/** `--sandbox`: gives `work` the saved cloud and its store, whatever the flags and the file say about a real one. */
export async function withSandbox<Result>(
  run: Run,
  source: ClusterSource | undefined,
  options: Options,
  work: (options: Options) => Promise<Result>,
): Promise<Result> {
  async function use({ cloudsFile, store, artifacts: standIns }: SandboxAccess): Promise<Result> {
    const cloud = cloudConfigFromText({ cloudsYaml: await readText(cloudsFile), cloud: "sandbox" });
    const artifacts = options.artifacts || run.host.env.DAVIT_ARTIFACTS || standIns;
    if (artifacts === standIns) run.expected.add("artifact-replaced");
    return work({ ...options, cloud, artifacts, state: store, env: confinedEnvironment(run.host.env, cloudsFile) });
  }
  await checkConfined(source, options);
  const folder = await makeSandboxFolder(run);
  const turn = await claim(run, folder);
  if ("url" in turn) return use(accessTo(folder, turn.url));
  return withRunning(run, folder, {}, use).finally(turn.release);
}

/** `davit sandbox`: runs the saved cloud for every process until `work` ends. */
export async function serveSandbox(
  run: Run,
  settings: Settings,
  work: (access: SandboxAccess) => Promise<void>,
): Promise<void> {
  const folder = await makeSandboxFolder(run);
  const turn = await claim(run, folder);
  if ("url" in turn) {
    const hint = `Use that one, or stop process ${turn.pid} first.`;
    throw failure("sandbox-busy", `The sandbox is already served at ${turn.url}.`, { hint });
  }
  await withRunning(run, folder, settings, async (access) => {
    await turn.share(access.url);
    await work(access);
  }).finally(turn.release);
}

async function withRunning<Result>(
  run: Run,
  folder: string,
  settings: Settings,
  work: (access: SandboxAccess) => Promise<Result>,
): Promise<Result> {
  const saved = settings.reset ? undefined : await load(folder);
  const profile = settings.profile ?? saved?.profile ?? "default";
  if (saved && profile !== saved.profile) {
    const hint = "Add --reset to delete that cloud and its clusters, or use another --state to keep both.";
    throw failure("sandbox-profile-mismatch", `The saved cloud has the profile "${saved.profile}".`, { hint });
  }
  const options = { clock: run.host.clock, profile, state: saved?.state, delays: DELAYS[settings.delays ?? "short"] };
  const sandbox = await listen(options, settings.port, saved?.port);
  const port = Number(new URL(sandbox.url).port);
  if (saved && port !== saved.port) {
    const message = `The sandbox has moved from port ${saved.port} to ${port}.`;
    run.tell([warning("sandbox-moved", message, { hint: "Get new kubeconfigs for its clusters." })]);
  }

  let saving = Promise.resolve();
  const keep = (): Promise<void> => {
    saving = saving.catch(() => {}).then(() => save(folder, { port, profile, state: sandbox.snapshot() }));
    return saving;
  };
  // So that even a kill loses no more than a second. A failure shows at the last save.
  const timer = setInterval(() => {
    if (sandbox.requests.splice(0).some(({ write }) => write)) keep().catch(() => {});
  }, SECOND);
  try {
    const access = accessTo(folder, sandbox.url);
    if (settings.reset) await forget(folder);
    await Promise.all([
      writeWhole(access.cloudsFile, sandbox.cloudsYaml, 0o600),
      writeStandInArtifacts(access.artifacts),
    ]);
    return await work(access);
  } finally {
    clearInterval(timer);
    await keep().finally(sandbox.close);
  }
}

/** On the port that was asked for; else on the last one, or any that the system does not hand out by itself. */
async function listen(options: SandboxOptions, asked: number | undefined, last: number | undefined): Promise<Sandbox> {
  for (let port = asked ?? last, tries = 1; ; port = undefined, tries++) {
    try {
      return await startSandbox({ ...options, port: port ?? randomInt(20_000, 30_000) });
    } catch (cause) {
      const { syscall, code } = cause as NodeJS.ErrnoException;
      if (syscall !== "listen") throw cause;
      if (asked === undefined && tries < 20) continue;
      const hint = "Choose another with `davit sandbox --port`.";
      throw failure("listen-failed", `The sandbox cannot listen on ${port ? `port ${port}` : "any port"} (${code}).`, {
        hint,
        cause,
      });
    }
  }
}
