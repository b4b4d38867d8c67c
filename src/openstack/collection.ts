import { z } from "zod";
import { allPages, linkedPage } from "./paging.ts";
import { isSegment, path, type Query, type Service } from "./service.ts";

/** The body of a write: any of the entity's fields, and the `Extra` ones that are only ever sent. */
export type Body<T, Extra extends string = never> = { readonly [Field in keyof T | Extra]?: unknown };

export interface Readable<T> {
  /** All pages. A filter with an empty array of ids or names matches nothing. */
  list(query?: Query): Promise<T[]>;
  /** Undefined if the service says that there is none. */
  get(id: string): Promise<T | undefined>;
}

export interface Collection<T, Extra extends string = never> extends Readable<T> {
  create(body: Body<T, Extra>): Promise<T>;
  /** With a `revision`, Neutron answers 412 if the resource has changed since. */
  update(id: string, body: Body<T, Extra>, options?: { revision?: number }): Promise<T>;
  /** Succeeds too if it is gone already. */
  delete(id: string, query?: Query): Promise<void>;
}

export interface CollectionLayout<T> {
  path: string;
  /** The key of one item in a body. */
  one: string;
  /** The key of a list; `one` with an s unless set. */
  many?: string;
  /** Where the list is, if not at `path`. */
  listPath?: string;
  schema: z.ZodType<T>;
  /**
   * Filters that mean "equals one of these". They are checked again on what comes back, since a service ignores
   * a filter that it does not know, and its database may ignore case.
   */
  exact?: readonly string[];
  /** How many values of such a filter one request can take. */
  valuesPerRequest?: number;
  onPage?(size: number): void;
}

export function collection<T extends { id: string }, Extra extends string = never>(
  service: Service,
  shape: CollectionLayout<T>,
): Collection<T, Extra> {
  const item = under(shape.one, shape.schema);
  const at = (id: string): string => shape.path + path`/${id}`;
  return {
    ...readable(service, shape),
    create: (body) => service.json(item, { method: "POST", path: shape.path, json: { [shape.one]: body } }),
    update: async (id, body, { revision } = {}) =>
      service.json(item, {
        method: "PUT",
        path: at(id),
        json: { [shape.one]: body },
        headers: revision === undefined ? {} : { "if-match": `revision_number=${revision}` },
      }),
    delete: async (id, query) => service.write({ method: "DELETE", path: at(id), query, allow: [404] }),
  };
}

export function readable<T extends { id: string }>(service: Service, shape: CollectionLayout<T>): Readable<T> {
  const { one, many = `${one}s`, schema, listPath = shape.path, exact = [], valuesPerRequest = 1 } = shape;
  const pages = linkedPage(many, schema);
  const item = under(one, schema);

  const listOnce = (query: Query): Promise<T[]> =>
    allPages(service, async (position) => {
      const page = await service.json(pages, { path: listPath, query: { ...query, ...position } });
      shape.onPage?.(page.items.length);
      return page;
    });

  return {
    async list(query = {}) {
      const filters = exact.filter((field) => query[field] !== undefined);
      const queries = filters.reduce((all, field) => all.flatMap((q) => split(q, field, valuesPerRequest)), [query]);
      const items = (await Promise.all(queries.map(listOnce))).flat();
      return filters.reduce((left, field) => {
        const wanted = new Set<unknown>([query[field]].flat());
        return left.filter((each) => wanted.has(each[field as keyof T]));
      }, items);
    },
    get: async (id) => (isSegment(id) ? service.find(item, { path: shape.path + path`/${id}` }) : undefined),
  };
}

/** Queries that share a filter's values between them, so that no URL grows too long. No value gives no query. */
function split(query: Query, field: string, size: number): Query[] {
  const values = [...new Set([query[field] ?? []].flat())];
  return Array.from({ length: Math.ceil(values.length / size) }, (_, index) => ({
    ...query,
    [field]: values.slice(index * size, (index + 1) * size),
  }));
}

/** The value under one key of a body. */
export function under<T>(key: string, schema: z.ZodType<T>): z.ZodType<T> {
  return z.object({ [key]: schema }).transform((body) => body[key] as T);
}
