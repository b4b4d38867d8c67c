import type { Clock } from "../../base/clock.ts";
import type { Problem } from "../../base/problems.ts";
import type { CloudConfig } from "../../openstack/config.ts";
import type { Cluster } from "../../spec/cluster.ts";
import type { Withheld } from "../../spec/secrets.ts";
import type { ExportOptions } from "../clusterapi/out/objects.ts";
import type { Layout, LayoutName } from "./layouts.ts";
import type { ObjectName } from "./objects.ts";
import type { Repository } from "./repository.ts";

export interface FluxOptions extends ExportOptions {
  /** What builds the cluster. Default: Cluster API. */
  target?: "clusterapi" | "operator";
  /** Default: `davit`. */
  layout?: LayoutName;
  /** The name of the repository's GitRepository. Default: flux-system, or sw-catalogs in OSM's layout. */
  source?: string;
  /** age public keys. With these and `credentials`, the repository gets an encrypted Secret. */
  recipients?: readonly string[];
  credentials?: CloudConfig;
  /** The objects that install the operator. Without them it is taken to be there. */
  operatorManifests?: readonly object[];
  /** The repository's files, by their path from its root. */
  existing?: ReadonlyMap<string, string>;
  clock?: Clock;
}

/** One export in the making. */
export interface Job {
  /** With its namespace filled in, and its secrets withheld. */
  cluster: Cluster;
  secrets: Withheld[];
  /** Only for what is encrypted. */
  specWithSecrets: Cluster["spec"];
  named: ObjectName;
  options: FluxOptions;
  layout: Layout;
  repository: Repository;
  problems: Problem[];
}
