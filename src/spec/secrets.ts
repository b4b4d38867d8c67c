// The credentials in a cluster file. Outputs get a variable in the place of each, which is never applied as it is.
import { valueAt } from "../base/data.ts";
import { error, type FieldPath, fieldName, type Problem } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import { withoutCredentials } from "../base/url.ts";
import { type Cluster, clusterSchema } from "./cluster.ts";
import { isMarked, mapScalars, pathsOf } from "./marks.ts";

const SECRET_KEY =
  /^(?!existing|.*pull[-_]?secret$).*(password|passwd|passphrase|token|secret|(api|secret|private|access|encryption|signing|licen[cs]e)[-_]?key)$/i;
const PRIVATE_KEY = /PRIVATEKEY-----|^LS0tLS1CRUdJT(?!iBDRVJU)/;
/** As Davit writes it, and as Flux leaves it when the variable is missing. */
const STAND_IN = /^(?:\$\{|\*)(DAVIT_SECRET_\w+)\}?$/;

export interface Withheld {
  path: FieldPath;
  variable: string;
  value: Secret;
  /** A chart's value may be a number. */
  isText: boolean;
}

export const isSecretField = (path: FieldPath): boolean => isMarked(clusterSchema, path, "secret");

/** The variable for which the value stands. */
export function withheldAs(value: unknown): string | undefined {
  return typeof value === "string" ? STAND_IN.exec(value)?.[1] : undefined;
}

/** Within a marked field: what a key or a variable such as `password` holds, a private key, and a URL with a user or a token. */
function isCredential(value: string | number, path: FieldPath, cluster: Cluster): boolean {
  const text = String(value).replace(/\s/g, "");
  const key = String(path.at(-1) === "value" ? valueAt(cluster, ...path.slice(0, -1), "name") : path.at(-1));
  // A proxy, mirror or repository has no use for a query but to carry a token, whatever it is called.
  const hasToken = path[1] !== "addons" && text.includes("?");
  return (
    (SECRET_KEY.test(key) || PRIVATE_KEY.test(text) || withoutCredentials(text) !== text || hasToken) &&
    isSecretField(path)
  );
}

/** Text into which a variable may have put a secret that nothing marks: contents, commands and charts' values. */
export function isFreeText(value: unknown, path: FieldPath): boolean {
  const inValues = path[1] === "addons" && path.includes("values");
  const inMachine = path.at(-1) === "content" || /Commands$/.test(String(path.at(-2)));
  return typeof value === "string" && (inValues || inMachine);
}

/** The cluster with `${DAVIT_SECRET_...}` in the place of each credential, and of whatever `also` picks. */
export function withholdSecrets(
  cluster: Cluster,
  also?: (value: unknown, path: FieldPath) => boolean,
): { cluster: Cluster; secrets: Withheld[] } {
  const secrets: Withheld[] = [];
  const copy = mapScalars(cluster, (value, path) => {
    if (value === "" || (typeof value !== "string" && typeof value !== "number")) return value;
    if (!isCredential(value, path, cluster) && !also?.(value, path)) return value;
    const name = `DAVIT_SECRET_${path.slice(1).join("_").replace(/\W/g, "_").toUpperCase()}`;
    const variable = secrets.some((each) => each.variable === name) ? `${name}_${secrets.length}` : name;
    secrets.push({ path, variable, value: new Secret(String(value)), isText: typeof value === "string" });
    return `\${${variable}}`;
  });
  return { cluster: copy as Cluster, secrets };
}

export function checkWithheld(cluster: unknown): Problem[] {
  const variables: string[] = [];
  const paths = pathsOf(cluster, (value, path) => {
    const variable = withheldAs(value);
    return variable !== undefined && isSecretField(path) && variables.push(variable) > 0;
  });
  return paths.map((path, index) =>
    error("secret-withheld", `${fieldName(path)} holds a placeholder instead of its secret.`, {
      hint: `Write the secret in the file, or set the variable ${variables[index]}.`,
      path,
    }),
  );
}
