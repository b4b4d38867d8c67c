import { fieldName, type Problem, warning } from "../base/problems.ts";
import { type Withheld, withheldAs } from "../spec/secrets.ts";
import type { ClusterSource } from "../spec/source.ts";
import { mapStrings } from "./data.ts";
import { toYAML } from "./manifest.ts";
import { shorten } from "./shorten.ts";
import { isScript } from "./variables/fill.ts";

/** The shortest Davit file that reads as the same cluster. */
export function importCluster({ cluster }: Pick<ClusterSource, "cluster">): string {
  const escaped = mapStrings(shorten(cluster), (text, path) =>
    isScript(path) || withheldAs(text) ? text : text.replaceAll("${", () => "$${"),
  );
  return toYAML([escaped]);
}

export function reportWithheld(secrets: readonly Withheld[]): Problem[] {
  return secrets.map(({ path, variable }) =>
    warning("secret-withheld", `${fieldName(path)} holds a secret, and is written as the variable ${variable}.`, {
      hint: "Set that variable when Davit reads the output, or pass --with-secrets.",
      path,
    }),
  );
}
