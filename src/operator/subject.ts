export type { DavitCluster } from "./object.ts";
