import { compare, type Resource } from "../engine/kind.ts";
import type { Neutron } from "../openstack/neutron.ts";
import type { CloudKind } from "./scope.ts";

/** The file's tags, and those that it had before. Tags that others added stay. */
export interface Tags {
  wanted: readonly string[];
  former: readonly string[];
}

function mergeTags({ wanted, former }: Tags, present: readonly string[]): string[] {
  return [...new Set([...present.filter((tag) => !former.includes(tag)), ...wanted])].sort();
}

/** Neutron takes no tags in a create call, so they follow as an update. */
export function withTags<Spec, Live extends Resource & { tags: string[] }>(
  collection: Parameters<Neutron["setTags"]>[0],
  kind: CloudKind<Spec, Live>,
): CloudKind<Spec & { tags: Tags }, Live> {
  const drift = (tags: Tags, live: Live) => compare("tags", live.tags.toSorted(), mergeTags(tags, live.tags));
  return {
    ...kind,
    diff: (spec, live) => [...(kind.diff?.(spec, live) ?? []), ...drift(spec.tags, live)],
    async update(cache, spec, old) {
      const live = kind.update && kind.diff?.(spec, old).length ? await kind.update(cache, spec, old) : old;
      if (drift(spec.tags, live).length === 0) return live;
      const tags = mergeTags(spec.tags, live.tags);
      await cache.context.os.neutron.setTags(collection, live.id, tags);
      return { ...live, tags };
    },
  };
}
