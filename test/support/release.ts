// What an earlier release stored, put where a user who upgrades Davit has it.
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { newUser } from "./cli.ts";

export const RELEASE = "test/fixtures/0.1.0";
/** Half an hour after the fixture was made, so that its certificates and backups never age. */
const UPGRADED_AT = Date.parse("2026-12-30T00:00:00Z");

/** A user whose saved sandbox is the release's, and is being served. With `realTime`, waits take as long as they say. */
export async function openRelease({ realTime = false } = {}) {
  const user = newUser();
  const offset = UPGRADED_AT - user.clock.now();
  if (realTime) {
    user.clock.now = () => Date.now() + offset;
    user.clock.sleep = (milliseconds, signal) => setTimeout(milliseconds, undefined, { signal });
  } else user.clock.advance(offset);

  const folder = user.path(".local/state/davit/.sandbox");
  cpSync(RELEASE, user.home, { recursive: true, filter: (path) => !path.endsWith("sandbox") });
  cpSync(join(RELEASE, "sandbox"), folder, { recursive: true });
  const saved = () => JSON.parse(readFileSync(join(folder, "cloud.json"), "utf8"));
  const served = await serve(user, saved().port);

  /** Stops the sandbox, and gives the cloud that it saved. */
  async function close() {
    served.stop();
    await served.ended;
    return saved().state;
  }
  onTestFinished(close);
  return { ...user, folder, close, original: saved().state };
}

/** The clusters' cloud-config names the port, so a test waits while another has it. */
async function serve(user, port) {
  for (;;) {
    const served = user.start(["sandbox", "--port", String(port), "--delays", "none"]);
    let ended = false;
    void served.ended.then(() => {
      ended = true;
    });
    while (!ended && !served.seen.stdout) await setTimeout(50);
    if (!ended) return served;
    if (!served.seen.stderr.includes("listen-failed")) throw new Error(served.seen.stderr);
    await setTimeout(1000);
  }
}
