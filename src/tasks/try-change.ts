// Makes a change on one machine, which undoes it unless Davit gets through again and confirms it.

import { randomBytes } from "node:crypto";
import { stripVTControlCharacters } from "node:util";
import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { DavitError } from "../base/problems.ts";
import { redactor } from "../base/redact.ts";
import {
  type ChangeStatus,
  CONFIRM_WITHIN,
  changeCommand,
  installCommands,
  type MachineChange,
  startCommand,
} from "../bootstrap/change.ts";
import { knownSecrets } from "../cluster/known-secrets.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import { MachineShell } from "../cluster/machine-shell.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Observed } from "../cluster/observe.ts";
import { conditionOf } from "../kubernetes/api.ts";
import { type NodeObject, nodePath } from "../kubernetes/nodes.ts";
import type { ShellCommand } from "../net/ssh-command.ts";

/** `unreached` has not been touched. `unknown` fell silent, and undoes the change unless it heard the confirmation. */
export type ChangeOutcome =
  { outcome: "confirmed" } | { outcome: "unreached" | "undone" | "stuck" | "unknown"; reason: string };

export interface Attempt {
  change: MachineChange;
  /** Called once the machine has been reached, before it is touched. */
  begin(): Promise<void>;
  onWait(reason: string): void;
}

/** Longer than a machine takes to give up on an API server, and to bring back the old one. */
const SILENCE = 10 * MINUTE;
const WAITS_FOR = {
  busy: "it is rolling back an earlier change",
  running: "it is installing the change and restarting",
  undoing: "it is rolling back the change",
  waiting: "its Node is not Ready",
};

export async function tryChange(
  cluster: LockedCluster,
  seen: ObservedMachine,
  attempt: Attempt,
): Promise<ChangeOutcome> {
  const { context, lease, state } = cluster;
  const server = seen.standing?.server;
  if (server?.status !== "ACTIVE")
    return { outcome: "unreached", reason: `Its server is ${server?.status ?? "gone"}.` };
  const shell = new MachineShell(context, () => current(cluster), server, { sendsSecrets: true });
  function quote(text: string): string {
    const hide = redactor(knownSecrets(context.os.config, cluster.desired.record));
    return hide(stripVTControlCharacters(text).replace(/(?!\n)[\p{Cc}\p{Cf}]/gu, ""));
  }
  async function run(commands: ShellCommand[]): Promise<string | Error> {
    await lease.keep();
    return shell.run(commands).then(
      (outputs) => outputs.at(-1) ?? "",
      (thrown: Error) => (context.signal?.aborted || thrown instanceof DavitError ? Promise.reject(thrown) : thrown),
    );
  }

  // A kubelet or an API server that has just restarted may fail one try.
  let installed: string | Error = "";
  await poll(context, { every: 2 * SECOND, rounds: 3 }, async () => {
    installed = await run(installCommands());
    return typeof installed === "string";
  });
  if (typeof installed !== "string") return { outcome: "unreached", reason: quote((installed as Error).message) };
  await attempt.begin();

  const id = randomBytes(8).toString("hex");
  const alone = !state.machines.some(({ machine, member }) => machine.name !== server.name && member);
  const start = startCommand(id, attempt.change, alone);
  let next: ShellCommand = start;
  let heard = context.clock.now();
  let waitingSince: number | undefined;
  let objection: string | undefined;
  const every = (): number => (context.clock.now() - heard < MINUTE ? SECOND / 2 : 10 * SECOND);
  return poll(context, { every }, async (): Promise<ChangeOutcome | undefined> => {
    const output = await run([next]);
    const status = typeof output === "string" ? statusIn(output) : undefined;
    if (!status) {
      attempt.onWait("it does not answer while it restarts");
      const reason = quote(typeof output === "string" ? output : output.message);
      return context.clock.now() - heard > SILENCE ? { outcome: "unknown", reason } : undefined;
    }
    heard = context.clock.now();
    if (status.state === "confirmed") return { outcome: "confirmed" };
    if (status.state === "undone") {
      const reason = quote(objection ?? status.complaint ?? "it was cancelled");
      return status.stillBroken
        ? { outcome: "stuck", reason: `${reason}\nWith the old files back, ${quote(status.stillBroken)}` }
        : { outcome: "undone", reason };
    }
    next = status.state === "busy" ? start : changeCommand("wait", id);
    if (status.state === "waiting") {
      waitingSince ??= heard;
      objection = await findObjection(cluster, seen);
      if (!objection) next = changeCommand("confirm", id);
      else if (heard - waitingSince > (CONFIRM_WITHIN * SECOND) / 2) next = changeCommand("undo", id);
    }
    if (status.state !== "waiting" || objection) attempt.onWait(WAITS_FOR[status.state]);
  });
}

/** The keys and the connection are read anew for each login, since a rotation changes them. */
function current({ observed, state, desired, connection }: LockedCluster): Observed {
  return {
    ...observed,
    ...state,
    record: desired.record,
    api: connection ? { state: "up", connection } : observed.api,
  };
}

/** A login may print a message of the day first. */
function statusIn(output: string): ChangeStatus | undefined {
  const line = output.trim().split("\n").at(-1);
  return line?.startsWith("{") ? JSON.parse(line) : undefined;
}

/** What only the cluster can see. A Node that was not Ready before need not be now: the change may be its cure. */
async function findObjection({ kubernetes }: LockedCluster, { node }: ObservedMachine): Promise<string | undefined> {
  if (!node?.ready) return undefined;
  const now = await kubernetes.get<NodeObject>(nodePath(node.name));
  const ready = now && conditionOf(now, "Ready");
  return ready?.status === "True" ? undefined : `its Node is not Ready: ${ready?.message ?? "it is gone"}`;
}
