import type { SubjectOf } from "../base/codes/table.ts";
import { listed } from "../base/listed.ts";
import { error, type FieldPath, fieldName, note, type Problem } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import type { OpenStack } from "../openstack/connect.ts";
import { isRefusal } from "../openstack/errors.ts";
import type { Query } from "../openstack/service.ts";
import type { Ref } from "../spec/fields.ts";

/** A cloud, and the problems found so far. Checks add to the list and go on, so that one plan reports them all. */
export interface Inquiry {
  os: OpenStack;
  problems: Problem[];
  /** The cloud has kept a quota to itself, so a plan that passed may still not fit. */
  isQuotaHidden?: boolean;
  /** Asks each question once in a plan. */
  once<Value>(question: string, ask: () => Promise<Value>): Promise<Value>;
}

export function inquiry(os: OpenStack): Inquiry {
  const answers = new Map<string, Promise<unknown>>();
  return {
    os,
    problems: [],
    once<Value>(question: string, ask: () => Promise<Value>): Promise<Value> {
      if (!answers.has(question)) answers.set(question, ask());
      return answers.get(question) as Promise<Value>;
    },
  };
}

export interface Candidate {
  id: string;
  name: string;
  tags?: string[];
  /** Whose it is, and whether others may use it, as Neutron and Glance tell. */
  project_id?: string;
  shared?: boolean;
  "router:external"?: boolean;
  owner?: string;
  visibility?: string;
}

export interface Catalogue<Item> {
  /** Such as `image`. */
  subject: RefSubject;
  /** May answer with more than the query asks for. */
  list(query: Query): Promise<Item[]>;
}

export const UUID = /^[0-9a-f]{8}-?([0-9a-f]{4}-?){3}[0-9a-f]{12}$/;

function matches(ref: Ref, { id, name, tags = [] }: Candidate): boolean {
  if (typeof ref === "string") return ref === id || ref === name;
  return (ref.id ?? id) === id && (ref.name ?? name) === name && (ref.tags ?? []).every((tag) => tags.includes(tag));
}

function showRef(ref: Ref): string {
  return JSON.stringify(typeof ref === "string" ? ref : ref.tags ? ref : (ref.name ?? ref.id));
}

/** The one thing that a ref names. Otherwise it reports the candidates. */
export async function resolveRef<Item extends Candidate>(
  inquiry: Inquiry,
  { subject, list }: Catalogue<Item>,
  ref: Ref,
  path: FieldPath,
): Promise<Item | undefined> {
  const ask = (query: Query): Promise<Item[]> => inquiry.once(`${subject} ${JSON.stringify(query)}`, () => list(query));
  const filter = typeof ref !== "string" ? ref : UUID.test(ref) ? { id: ref } : { name: ref };
  const query = filter.id ? { id: filter.id } : filter.name ? { name: filter.name } : { tags: filter.tags?.join() };
  const narrow = (await ask(query)).filter((each) => matches(ref, each));
  // The whole list gives the nearest names, and finds an id that does not look like one.
  const all = narrow.length > 0 ? narrow : await ask({});
  const meant = narrow.filter((each) => !isAnothers(each, inquiry.os.project.id));
  return pickOne(inquiry, subject, ref, meant.length > 0 ? meant : all, path);
}

/** An administrator's listings also show what other projects keep to themselves. */
function isAnothers(each: Candidate, projectID: string): boolean {
  const isPrivate = each.visibility ? each.visibility === "private" : !each.shared && !each["router:external"];
  return isPrivate && (each.owner || each.project_id || projectID) !== projectID;
}

type RefSubject = SubjectOf<"not-found"> & SubjectOf<"ambiguous">;

export function pickOne<Item extends Candidate>(
  { problems }: Pick<Inquiry, "problems">,
  subject: RefSubject,
  ref: Ref,
  all: Item[],
  path: FieldPath,
): Item | undefined {
  const found = all.filter((each) => matches(ref, each));
  if (found.length === 1) return found[0];
  const noun = subject.replaceAll("-", " ");
  if (found.length === 0) {
    const typed = typeof ref === "string" ? ref : (ref.name ?? "");
    const hint = didYouMean(typed, all.map(({ name }) => name).filter(Boolean));
    problems.push(
      error(`${subject}-not-found`, `${fieldName(path)}: there is no ${noun} ${showRef(ref)}.`, { hint, path }),
    );
  } else {
    const hint = `Name one by its id: ${listed(found.map(({ id, name }) => `${id} (${name})`))}.`;
    problems.push(
      error(`${subject}-ambiguous`, `${fieldName(path)}: ${found.length} ${noun}s match ${showRef(ref)}.`, {
        hint,
        path,
      }),
    );
  }
  return undefined;
}

/** The answer to a question that the cloud may not permit. A refusal is a note. */
export function ifPermitted<Value>(
  inquiry: Inquiry,
  subject: string,
  ask: () => Promise<Value>,
): Promise<Value | undefined> {
  return inquiry.once(subject, () =>
    ask().catch((thrown) => {
      if (!isRefusal(thrown)) throw thrown;
      inquiry.problems.push(unchecked(subject));
      return undefined;
    }),
  );
}

export function unchecked(subject: string): Problem {
  return note("check-skipped", `The cloud does not show its ${subject}, so Davit could not check that.`, {
    hint: "A mistake there will show during apply instead.",
  });
}

/** Whether Neutron has an extension that a field needs. If not, it reports the field. */
export async function checkExtension(inquiry: Inquiry, alias: string, path: FieldPath, hint: string): Promise<boolean> {
  if ((await inquiry.os.neutron.extensions()).has(alias)) return true;
  const message = `${fieldName(path)} needs Neutron's extension ${alias}, which this cloud lacks.`;
  inquiry.problems.push(error("extension-missing", message, { hint, path }));
  return false;
}
