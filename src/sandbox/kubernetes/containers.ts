// No container runs. A pod's script is read for what it prints, writes and serves, and three commands of busybox are acted out.
import { addressOfName, carriesFullPackets, connect, mtuOf } from "./network/pods.ts";
import type { Wiring } from "./network/route.ts";
import type { Pod } from "./shapes.ts";
import type { Cluster } from "./world.ts";

export interface Output {
  code: number;
  stdout?: string;
  stderr?: string;
}

/** Stands for a file of at least one full packet. */
const LARGE = "\0";

const scriptOf = ({ spec }: Pod): string => spec.containers[0]?.command?.at(-1) ?? "";

export function outputOf(pod: Pod): string {
  return [...scriptOf(pod).matchAll(/^echo ([^>\n]*)$/gm)].map(([, text]) => `${text}\n`).join("");
}

function fileOf(pod: Pod, path: string): string | undefined {
  const writes = [...scriptOf(pod).matchAll(/^(echo|head) (.*) >(\S+)$/gm)];
  const [, program, text] = writes.findLast(([, , , target]) => target === path) ?? [];
  return program && (program === "echo" ? `${text}\n` : LARGE);
}

/** What the pod's `httpd` has at this path, if it listens on the port. */
export function pageOf(pod: Pod, port: number, path: string): string | undefined {
  const [, listens, folder] = /httpd -f -p (\d+) -h (\S+)/.exec(scriptOf(pod)) ?? [];
  return Number(listens) === port ? fileOf(pod, folder + path) : undefined;
}

export function execute(wiring: Wiring, cluster: Cluster, pod: Pod, [program, ...words]: string[]): Output {
  const [first = ""] = words;
  if (program === "wget") return wget(wiring, cluster, pod, words);
  if (program === "cat") {
    const stdout = first === "/sys/class/net/eth0/mtu" ? `${mtuOf(wiring, cluster, pod)}\n` : fileOf(pod, first);
    return stdout
      ? { code: 0, stdout }
      : { code: 1, stderr: `cat: can't open '${first}': No such file or directory\n` };
  }
  if (program === "nslookup") {
    const { address, error } = addressOfName(wiring, cluster, pod, first);
    return address ? { code: 0, stdout: `Name:\t${first}\nAddress: ${address}\n` } : { code: 1, stdout: `${error}\n` };
  }
  return { code: 127, stderr: "The sandbox runs only cat, nslookup and wget.\n" };
}

function wget(wiring: Wiring, cluster: Cluster, pod: Pod, words: string[]): Output {
  let stdout = "";
  for (const word of words.filter((each) => each.startsWith("http://") && URL.canParse(each))) {
    const { hostname, port, pathname } = new URL(word);
    const target = connect(wiring, cluster, pod, hostname, Number(port || 80));
    const page = target && pageOf(target.pod, target.port, pathname);
    if (target && !page) return { code: 1, stderr: "wget: server returned error: HTTP/1.1 404 Not Found\n" };
    if (!target || (page === LARGE && !carriesFullPackets(wiring, cluster, target.pod, pod)))
      return { code: 1, stderr: "wget: download timed out\n" };
    stdout += page;
  }
  return { code: 0, stdout: words.includes("/dev/null") ? "" : stdout };
}
