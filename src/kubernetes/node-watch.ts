import { MINUTE } from "../base/clock.ts";
import type { Kubernetes } from "./connect.ts";
import { follow, listAll } from "./listing.ts";
import { NODES, type Node, type NodeObject, toNode } from "./nodes.ts";

/** A watch through a machine that has gone falls silent without a word, so none is believed for longer. */
const TRUSTED_FOR = MINUTE;

/** The Nodes for someone who waits: one listing, and then only what changes. It may be a moment behind. */
export class NodeWatch {
  readonly #kubernetes: Kubernetes;
  #nodes: Map<string, Node> | undefined;
  #began = -Infinity;
  #stop = new AbortController();

  constructor(kubernetes: Kubernetes) {
    this.#kubernetes = kubernetes;
  }

  async read(): Promise<Node[]> {
    const now = this.#kubernetes.clock.now();
    const isDue = now - this.#began >= TRUSTED_FOR;
    if (this.#nodes && !isDue) return [...this.#nodes.values()];
    const { objects: nodes, version } = await listAll(this.#kubernetes, NODES, {}, toNode);
    // After a watch that has ended early, listings serve until the next is due.
    if (isDue) {
      this.close();
      this.#began = now;
      void this.#follow(new Map(nodes.map((each) => [each.name, each])), version);
    }
    return nodes;
  }

  close(): void {
    this.#stop.abort();
    this.#stop = new AbortController();
    this.#nodes = undefined;
  }

  async #follow(nodes: Map<string, Node>, version: string | undefined): Promise<void> {
    this.#nodes = nodes;
    try {
      for await (const event of follow<NodeObject>(this.#kubernetes, NODES, { signal: this.#stop.signal }, version)) {
        if (event.type === "DELETED") nodes.delete(event.object.metadata.name);
        else if (event.type !== "LISTED") nodes.set(event.object.metadata.name, toNode(event.object));
      }
    } catch {
      // The next listing meets the same fault, and reports it.
    }
    if (this.#nodes === nodes) this.#nodes = undefined;
  }
}
