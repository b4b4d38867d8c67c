// Every code that Davit reports. docs/reference/troubleshooting.md is generated from this table.

import { ADDONS } from "./addons.ts";
import { ADOPTION } from "./adoption.ts";
import { AUTOSCALING } from "./autoscaling.ts";
import { CHANGES } from "./changes.ts";
import { CHECK } from "./check.ts";
import { CLOUD } from "./cloud.ts";
import { CLUSTER_FILE } from "./cluster-file.ts";
import { COMMAND_LINE } from "./command-line.ts";
import { EXPORT } from "./export.ts";
import { IMPORT } from "./import.ts";
import { KUBERNETES } from "./kubernetes.ts";
import { OPERATOR } from "./operator.ts";
import { PREFLIGHT } from "./preflight.ts";
import { STORES } from "./stores.ts";

export interface CodeSection {
  title: string;
  intro?: string;
  /** What to do is in each problem's own hint, which knows the case. */
  rows: readonly { codes: readonly string[]; cause: string }[];
}

export const CODE_SECTIONS = [
  COMMAND_LINE,
  CLUSTER_FILE,
  CLOUD,
  PREFLIGHT,
  CHANGES,
  KUBERNETES,
  CHECK,
  ADDONS,
  AUTOSCALING,
  STORES,
  IMPORT,
  EXPORT,
  ADOPTION,
  OPERATOR,
] as const satisfies readonly CodeSection[];

export type Code = (typeof CODE_SECTIONS)[number]["rows"][number]["codes"][number];

/** The subjects of which a code says `State`: `image` for `not-found`. */
export type SubjectOf<State extends string, Each = Code> = Each extends `${infer Subject}-${State}` ? Subject : never;
