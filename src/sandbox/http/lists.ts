import { type OpenCall, refuse } from "./api.ts";

export interface Page<T> {
  items: T[];
  limit: number;
  /** The URL of the next page. Like the real services, it is offered after any full page, even the last. */
  next: string | undefined;
}

export function pageLimit(call: OpenCall, most: number): number {
  const asked = call.query.get("limit") ?? "0";
  if (!/^\d+$/.test(asked)) refuse(400, `Limit must be an integer 0 or greater and not '${asked}'`);
  return Math.min(Number(asked) || Number.POSITIVE_INFINITY, call.cloud.pageSize ?? most);
}

/** One page of the `wanted` among `all`, which are in the list's order. The marker need not be wanted. */
export function paginate<T extends { id: string }>(
  call: OpenCall,
  all: T[],
  wanted: (item: T) => boolean = () => true,
  most = 1000,
): Page<T> {
  const marker = call.query.get("marker");
  const start = all.findIndex((item) => item.id === marker) + 1;
  if (marker !== null && start === 0) refuse(400, `marker [${marker}] not found`);
  const limit = pageLimit(call, most);
  const items = all.slice(start).filter(wanted).slice(0, limit);
  const query = new URLSearchParams(call.query);
  query.set("limit", String(limit));
  query.set("marker", items.at(-1)?.id ?? "");
  return { items, limit, next: items.length === limit ? `${call.href}?${query}` : undefined };
}

/** A list as Nova and Cinder write it. */
export function listBody<T>(key: string, page: Page<T>, view: (item: T) => unknown = (item) => item): object {
  return { [key]: page.items.map(view), ...(page.next && { [`${key}_links`]: [{ rel: "next", href: page.next }] }) };
}

export const TAG_FILTERS = ["tags", "tags-any", "not-tags", "not-tags-any"];

export function tagFilter(query: URLSearchParams): (tags: string[]) => boolean {
  const [all = [], any = [], notAll = [], notAny = []] = TAG_FILTERS.map((name) =>
    query.getAll(name).flatMap((value) => value.split(",")),
  );
  return (tags) => {
    const has = (tag: string): boolean => tags.includes(tag);
    if (any.length > 0 && !any.some(has)) return false;
    if (notAll.length > 0 && notAll.every(has)) return false;
    return all.every(has) && !notAny.some(has);
  };
}

/** Exact matches on the named fields: different fields must all match, and a repeated one may match any value. */
export function fieldFilter(query: URLSearchParams, fields: string[]): (record: object) => boolean {
  const filters = fields.filter((field) => query.has(field)).map((field) => ({ field, values: query.getAll(field) }));
  return (record) =>
    filters.every(({ field, values }) => {
      const value = (record as Record<string, unknown>)[field === "tenant_id" ? "project_id" : field];
      if (typeof value === "boolean") return values.some((each) => /^(true|1)$/i.test(each) === value);
      if (Array.isArray(value)) return value.some((each) => values.includes(each));
      return values.includes(String(value));
    });
}

/** Keeps what `fields=` asks for. */
export function trim(query: URLSearchParams, view: object): object {
  const fields = query.getAll("fields");
  return fields.length === 0 ? view : Object.fromEntries(Object.entries(view).filter(([key]) => fields.includes(key)));
}
