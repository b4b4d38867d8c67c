// `logs` and `exec`, which the API server passes on to each node's kubelet.
import { SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { DavitError } from "../base/problems.ts";
import { blameSecurityGroup } from "./firewall.ts";
import { greetingOf, MTU_FILE } from "./objects.ts";
import { describeMisses, failed, type Miss, passed, type Verdict } from "./rows.ts";
import { CONTAINER, podPath, run, type ServerPod, type Trial } from "./trial.ts";

const KUBELET = { protocol: "tcp", ports: [10250, 10250] } as const;
const PATIENCE = 10 * SECOND;

export async function checkLogs(trial: Trial, servers: readonly ServerPod[]): Promise<Verdict> {
  const { misses } = await askEach(trial, servers, async ({ name }) => {
    const request = { path: `${podPath(trial, name)}/log`, query: { container: CONTAINER }, patience: 0 };
    const log = await trial.queue.add(() => trial.k.request<string>({ method: "GET", ...request }));
    return log.includes(greetingOf(trial, name)) || undefined;
  });
  return misses.length > 0 ? diagnose(trial, misses) : passed("read from each pod");
}

/** Also gives the MTU of each pod in which commands run. */
export async function checkExec(
  trial: Trial,
  servers: readonly ServerPod[],
): Promise<[Verdict, Map<ServerPod, number>]> {
  const { answers, misses } = await askEach(trial, servers, async (server) => {
    const { stdout } = await run(trial, server, ["cat", MTU_FILE]);
    return Number(stdout) || undefined;
  });
  return [misses.length > 0 ? diagnose(trial, misses) : passed("ran a command in each pod"), answers];
}

async function askEach<Value>(
  trial: Trial,
  servers: readonly ServerPod[],
  ask: (server: ServerPod) => Promise<Value | undefined>,
): Promise<{ answers: Map<ServerPod, Value>; misses: Miss[] }> {
  const outcomes = await Promise.all(
    servers.map(async (server) => {
      let said = "it did not print what it should";
      const value = await poll(trial, { every: SECOND, timeout: PATIENCE }, () =>
        ask(server).catch((thrown): undefined => {
          if (!(thrown instanceof DavitError)) throw thrown;
          said = thrown.message.replace(/^Kubernetes answered .*? with \d+: /, "");
        }),
      );
      return { server, value, said };
    }),
  );
  return {
    answers: new Map(outcomes.flatMap(({ server, value }) => (value === undefined ? [] : [[server, value]]))),
    misses: outcomes.flatMap(({ server, value, said }) => (value === undefined ? [{ where: server.node, said }] : [])),
  };
}

function diagnose(trial: Trial, misses: readonly Miss[]): Verdict {
  const detail = `failed on ${describeMisses(misses)}`;
  const closed = blameSecurityGroup(trial, [KUBELET]);
  if (closed) return failed("check-port-closed", detail, closed);
  const cause = /\btls\b|x509/.test(detail)
    ? "The kubelet's certificate is not approved, or not trusted. Run `davit apply`, and see `kubectl get csr`."
    : /denied|forbidden/i.test(detail)
      ? "An admission policy or the kubelet's authorization refuses it."
      : "The API server does not reach the kubelet on TCP 10250. Check the machine's own firewall, and the MTU of the nodes' network.";
  return failed("check-kubelet-unreachable", detail, cause);
}
