import type PQueue from "p-queue";
import { hostPort } from "../base/addresses.ts";
import { SECOND } from "../base/clock.ts";
import { poll, type Waiter } from "../base/poll.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { type Execution, exec } from "../kubernetes/exec.ts";
import type { SecurityGroup } from "../openstack/neutron.ts";
import type { Spec } from "../spec/cluster.ts";
import type { CheckNamespace } from "./namespace.ts";
import type { Miss } from "./rows.ts";

/** What the parts of one check share. */
export interface Trial extends Waiter {
  k: Kubernetes;
  spec: Spec;
  namespace: CheckNamespace;
  image: string;
  /** For pods to start, and for a balancer or a volume to come. */
  timeout: number;
  /** Of the nodes' network, if the cloud tells it. */
  networkMTU?: number;
  /** Those that Davit keeps for the nodes. */
  securityGroups: readonly SecurityGroup[];
  /** Bounds the requests that reach kubelets. */
  queue: PQueue;
  /** Fetches a page from where Davit runs, the way it reaches the cluster. */
  fetchFromOutside(url: string): Promise<string>;
}

/** A pod of the check that runs. */
export interface ServerPod {
  name: string;
  node: string;
  addresses: string[];
}

export const CONTAINER = "server";
/** For a change to reach every node. */
export const SETTLING = 30 * SECOND;

export const podPath = ({ namespace }: Trial, pod: string): string => `${namespace.path}/pods/${pod}`;

export function run(trial: Trial, { name }: ServerPod, command: readonly string[]): Promise<Execution> {
  return trial.queue.add(async () => {
    await trial.heartbeat?.();
    return exec(trial.k, podPath(trial, name), CONTAINER, command);
  });
}

/** The command that prints these pages, or with `output` writes them there. */
export function wget(address: string, port: number, pages: readonly string[], output = "-"): string[] {
  const urls = pages.map((page) => `http://${hostPort(address, port)}/${page}`);
  return ["wget", "-q", "-Y", "off", "-T", "3", "-O", output, ...urls];
}

export interface Probe {
  from: ServerPod;
  where: string;
  command: string[];
  /** A word that it must print. Without one, it must succeed. */
  expected?: string;
}

/** Repeats each probe until it works, and gives those that had not by the timeout. */
export async function findMisses(trial: Trial, probes: readonly Probe[], timeout: number): Promise<Miss[]> {
  const misses = probes.map(({ from, where, command, expected }) =>
    poll(trial, { every: SECOND, timeout }, async ({ isLast }): Promise<Miss[] | undefined> => {
      const { succeeded, stdout, stderr } = await run(trial, from, command);
      if (expected ? stdout.split(/\s+/).includes(expected) : succeeded) return [];
      const said = (stderr.trim() || stdout.trim()).split("\n").at(-1) || "no answer";
      return isLast ? [{ where, said }] : undefined;
    }),
  );
  return (await Promise.all(misses)).flatMap((each) => each ?? []);
}
