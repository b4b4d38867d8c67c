import { dig, type KubeObject, type Labels, type Requirement, type Selector } from "./shapes.ts";

function meets(labels: Labels, requirement: Requirement): boolean {
  return allows(requirement, Object.hasOwn(labels, requirement.key) ? labels[requirement.key] : undefined);
}

function allows({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  if (operator === "Exists") return value !== undefined;
  if (operator === "DoesNotExist") return value === undefined;
  return (value !== undefined && values.includes(value)) === (operator === "In");
}

export function selects({ matchLabels, matchExpressions }: Selector, labels: Labels = {}): boolean {
  return (
    Object.entries(matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (matchExpressions ?? []).every((requirement) => meets(labels, requirement))
  );
}

/** Reads a selector as a query writes it: `a=b,c!=d,e in (f,g),h,!i`. Undefined if it is malformed. */
export function parseSelector(text: string): Requirement[] | undefined {
  const terms = text.trim() === "" ? [] : text.split(/,(?![^(]*\))/);
  const requirements = terms.flatMap((term) => parseTerm(term.trim()) ?? []);
  return requirements.length === terms.length ? requirements : undefined;
}

function parseTerm(term: string): Requirement | undefined {
  const match = /^(!?)([\w./-]+)(?:\s*(==?|!=)\s*([^\s=]*)|\s+(in|notin)\s*\((.*)\))?$/.exec(term);
  if (!match) return undefined;
  const [, not, key = "", sign, value = "", word, set = ""] = match;
  if (sign) return { key, operator: sign === "!=" ? "NotIn" : "In", values: [value] };
  if (word) return { key, operator: word === "in" ? "In" : "NotIn", values: set.split(",").map((item) => item.trim()) };
  return { key, operator: not ? "DoesNotExist" : "Exists" };
}

export function fieldSelector(requirements: Requirement[]): (object: KubeObject) => boolean {
  const terms = requirements.map((requirement) => ({ requirement, path: requirement.key.split(".") }));
  return (object) => terms.every(({ requirement, path }) => allows(requirement, String(dig(object, ...path) ?? "")));
}
