import type { ChunkSource, Chunks } from "../base/stream.ts";

/** Named blobs, grouped by cluster. A write is whole or absent, whenever the process dies. */
export interface Store {
  /** Where it is, for messages. Holds no secret. */
  readonly location: string;
  /** Undefined only when the store answers that there is no such entry. */
  read(clusterID: string, entry: string): Promise<Uint8Array | undefined>;
  write(clusterID: string, entry: string, data: Uint8Array): Promise<void>;
  remove(clusterID: string, entry: string): Promise<void>;
  entries(clusterID: string): Promise<string[]>;
  clusterIDs(): Promise<string[]>;
  /** For backups. Without it, each is held whole in memory. */
  readonly streams?: StoreStreams;
}

/** The same entries as `read` and `write` have, a chunk at a time. */
export interface StoreStreams {
  read(clusterID: string, entry: string): Promise<Chunks | undefined>;
  /** Stores nothing if the source throws, and throws the same. */
  write(clusterID: string, entry: string, source: ChunkSource): Promise<void>;
}
