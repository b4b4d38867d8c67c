import type { FieldPath, Problem } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import type { Cluster } from "./cluster.ts";

/** A checked cluster, with what is known of where it came from. */
export interface ClusterSource {
  cluster: Cluster;
  /** Warnings and notes from reading it. */
  problems: Problem[];
  /** The folder that its relative paths start from. Without one, it may name no local file or variable. */
  directory?: string;
  /** @internal Set for the file as it was last applied: what its `contentFrom` entries held then. */
  contents?: Record<string, Secret>;
  /** @internal The fields of the machines' texts that a variable went into. Not set where that is unknown. */
  filled?: string[];
  /** The file and line of a field, or of its nearest parent that is written down. */
  locate(path: FieldPath): Pick<Problem, "file" | "line">;
}
