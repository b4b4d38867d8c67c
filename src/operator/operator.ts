import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { type DestinationStream, pino } from "pino";
import type { Clock } from "../base/clock.ts";
import { connectKubernetes } from "../kubernetes/connect.ts";
import type { Access } from "../kubernetes/transport.ts";
import type { Environment } from "../openstack/config.ts";
import { Election } from "./election.ts";
import { Health, type Listen, serveHealth } from "./health.ts";
import { hostPolicy } from "./hosts.ts";
import { lead } from "./lead.ts";
import { Metrics } from "./metrics.ts";
import type { Settings } from "./settings.ts";
import { tenantEnvironment } from "./tenant.ts";

interface Options {
  /** To the cluster that holds the objects. */
  access: Access;
  settings: Settings;
  env: Environment;
  clock: Clock;
  /** Takes the log, one JSON object a line. */
  output: DestinationStream;
  debug?: boolean;
  listen?: Listen;
  signal: AbortSignal;
}

/** Stands for election, and leads whenever it wins, until the signal aborts. */
export async function runOperator({
  access,
  settings,
  env,
  clock,
  output,
  debug,
  listen,
  signal,
}: Options): Promise<void> {
  const allowHost = hostPolicy(settings);
  const identity = `${hostname()}_${randomBytes(4).toString("hex")}`;
  const log = pino(
    {
      level: debug ? "debug" : "info",
      base: { replica: identity },
      formatters: { level: (level) => ({ level }) },
      timestamp: () => `,"time":"${new Date(clock.now()).toISOString()}"`,
    },
    output,
  );
  const [health, metrics] = [new Health(log), new Metrics()];
  const server = listen && (await serveHealth(listen, health, metrics.registry));
  const replica = {
    access: { ...access, clock },
    settings,
    env: tenantEnvironment(env),
    allowHost,
    log,
    health,
    metrics,
  };
  // With a connection of its own, the election never queues behind the work.
  const api = connectKubernetes(replica.access);
  const { namespace, leaseDuration: duration } = settings;
  const election = new Election({
    api,
    namespace,
    identity,
    duration,
    onRound: (thrown) => health.report("election", thrown),
  });

  log.info({ server: access.server, listening: server?.address() }, "Started.");
  try {
    for (;;) {
      const term = await election.win(signal);
      log.info("Leading.");
      await lead(replica, term, signal).finally(term.resign);
      if (!signal.aborted) log.warn("Lost the leader election, and standing by.");
    }
  } catch (thrown) {
    if (!signal.aborted) throw thrown;
  } finally {
    server?.close().closeAllConnections();
    await api.close();
  }
  log.info("Stopped.");
}
