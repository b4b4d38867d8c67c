import { z } from "zod";
import { OpenStackError, titleOf } from "./errors.ts";
import type { Query, Service } from "./service.ts";

const MAX_PAGES = 10_000;
const MAX_ITEMS = 100_000;
const MAX_RESTARTS = 5;

interface Page<T> {
  items: T[];
  /** What to add to the query for the next page; not set on the last. */
  next?: Query;
}

/** A page whose items are under `key`. Glance links the next one as `next`, and the others in `*_links`. */
export function linkedPage<T>(key: string, item: z.ZodType<T>): z.ZodType<Page<T>> {
  return z.looseObject({ [key]: z.array(item) }).transform((body) => {
    const links = Object.entries(body).flatMap(([name, value]): unknown[] => (name.endsWith("_links") ? value : []));
    const href: unknown = links.map((link) => nextLink.safeParse(link).data?.href).find(Boolean) ?? body.next;
    return { items: body[key] ?? [], next: typeof href === "string" && href ? positionIn(href) : undefined };
  });
}

const nextLink = z.object({ rel: z.literal("next"), href: z.string() });

/**
 * Only the position is taken from a link. Its host may be internal or a stranger's, and must not get the token;
 * and Octavia leaves the filters out of it. An Octavia with no cap on pages writes `limit=None`, and then refuses that.
 */
function positionIn(href: string): Query {
  const parameters = [...new URLSearchParams(href.slice(href.indexOf("?") + 1))];
  const isPosition = ([name, value]: [string, string]): boolean =>
    name === "marker" || (["limit", "offset", "page"].includes(name) && /^\d+$/.test(value));
  return Object.fromEntries(parameters.filter(isPosition));
}

/** Every item of every page, each once. */
export async function allPages<T extends { id: string }>(
  service: Service,
  fetchPage: (position: Query) => Promise<Page<T>>,
): Promise<T[]> {
  const items = new Map<string, T>();
  const visited = new Set<string>();
  let position: Query | undefined = {};
  let previous: Query = {};
  let restarts = 0;

  // The last item of a page is the marker for the next, and someone may have deleted it in between. Most services
  // then refuse the marker. For some kinds Neutron starts from the top instead, so that a page comes twice.
  // And for OVN's routers and floating IPs it answers with an empty page, just as after a last page that was full.
  function startOver(reason: unknown): Query {
    if (restarts++ >= MAX_RESTARTS) throw reason;
    items.clear();
    visited.clear();
    return {};
  }

  async function checkForLostPage({ marker }: Query, page: Page<T>): Promise<boolean> {
    if (service.type !== "network" || !marker || page.items.length > 0 || page.next) return false;
    return (await fetchPage(previous)).next?.marker !== marker;
  }

  while (position) {
    if (visited.size >= MAX_PAGES || items.size > MAX_ITEMS) throw endless(service);
    if (visited.has(JSON.stringify(position))) position = startOver(endless(service));
    visited.add(JSON.stringify(position));
    try {
      const page: Page<T> = await fetchPage(position);
      for (const item of page.items) items.set(item.id, item);
      const lost: boolean = await checkForLostPage(position, page);
      previous = position;
      position = lost ? startOver(endless(service)) : page.next;
    } catch (thrown) {
      const lostMarker = thrown instanceof OpenStackError && [400, 404].includes(thrown.status ?? 0);
      if (!lostMarker || !position?.marker) throw thrown;
      position = startOver(thrown);
    }
  }
  return [...items.values()];
}

function endless({ type }: Service): OpenStackError {
  const hint =
    "Its pages repeat, or exceed Davit's limit. Tell the cloud's operator; a proxy may be dropping the query.";
  const message = `A listing from ${titleOf(type)} does not end.`;
  return new OpenStackError({ code: "listing-endless", message, hint }, { service: type, method: "GET" });
}
