// Destroy reads whole collections of the project, for what the cluster's controllers made. So there the listings
// of Davit's own resources are cut from those, and cost no request.
import type { Read, Resource } from "../engine/kind.ts";
import type { Query } from "../openstack/service.ts";
import { owned } from "./marker.ts";
import type { Cloud, CloudKind, Scope } from "./scope.ts";

export interface ProjectListing<Live extends Resource> {
  /** All that the project has. */
  whole: CloudKind<never, Live>;
  listOwned(cache: Cloud, read: Read<Scope>, roles: readonly string[]): Promise<Live[]>;
}

export function collectionOf<Live extends Resource & { description: string }>(
  name: string,
  list: (scope: Scope, query: Query) => Promise<Live[]>,
): ProjectListing<Live> {
  const whole: CloudKind<never, Live> = {
    name,
    list: ({ context }) => list(context, { project_id: context.os.project.id }),
    key: ({ id }) => id,
  };
  return {
    whole,
    async listOwned({ context }, read, roles) {
      const filter = owned(context, roles);
      if (!context.uses.anything) return list(context, filter);
      return (await read(whole)).filter(({ description }) => filter.description.includes(description));
    },
  };
}
