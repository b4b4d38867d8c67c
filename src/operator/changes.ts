import { sha256 } from "../base/sha256.ts";
import type { WatchEvent } from "../kubernetes/listing.ts";
import { objectKey } from "./names.ts";
import type { DavitCluster } from "./object.ts";

export interface Wake {
  key: string;
  /** Whether the work under way, if any, is for an object or a spec that is no more. */
  interrupt: boolean;
}

/** Picks from a watch what people changed. The operator's own writes, to the status and the finalizer, are not among it. */
export class Changes {
  readonly #seen = new Map<string, { intent: string; annotations: string }>();

  of(event: WatchEvent<DavitCluster>): Wake[] {
    if (event.type === "DELETED") return [this.#forget(objectKey(event.object.metadata))];
    if (event.type !== "LISTED") return this.#compare(event.object);
    const present = new Set(event.objects.map(({ metadata }) => objectKey(metadata)));
    const gone = [...this.#seen.keys()].filter((key) => !present.has(key));
    return [...gone.map((key) => this.#forget(key)), ...event.objects.flatMap((object) => this.#compare(object))];
  }

  #compare({ metadata }: DavitCluster): Wake[] {
    const { uid, generation, deletionTimestamp, annotations } = metadata;
    const key = objectKey(metadata);
    const before = this.#seen.get(key);
    const now = {
      intent: [uid, generation, deletionTimestamp].join(),
      annotations: sha256(JSON.stringify(annotations ?? {})),
    };
    this.#seen.set(key, now);
    const interrupt = before?.intent !== now.intent;
    return interrupt || before.annotations !== now.annotations ? [{ key, interrupt }] : [];
  }

  #forget(key: string): Wake {
    this.#seen.delete(key);
    return { key, interrupt: true };
  }
}
