import { tolerating } from "../base/problems.ts";
import type { OpenStack } from "../openstack/connect.ts";
import { META } from "../resources/marker.ts";
import type { Instance } from "../resources/server.ts";
import type { MachineStatus } from "./results.ts";

type Details = Pick<MachineStatus, "flavor" | "image" | "created">;

/** By the server's id. An image or flavor that has been deleted, or that cannot be read, is shown by its own id. */
export async function readDetails(os: OpenStack, servers: readonly Instance[]): Promise<Map<string, Details>> {
  const imageOf = ({ metadata }: Instance): string | undefined => metadata[META.image];
  // Before microversion 2.47, Nova gives only the flavor's id.
  const flavorOf = ({ size }: Instance): string | undefined => (size?.original_name ? undefined : size?.id);
  const [images, flavors] = await Promise.all([
    readNames(servers.map(imageOf), (id) => os.glance.images.get(id)),
    readNames(servers.map(flavorOf), (id) => os.nova.flavors.get(id)),
  ]);
  return new Map(
    servers.map((server) => {
      const flavor = server.size?.original_name ?? flavors.get(flavorOf(server));
      return [server.id, { flavor, image: images.get(imageOf(server)), created: server.created }];
    }),
  );
}

async function readNames(
  ids: readonly (string | undefined)[],
  get: (id: string) => Promise<{ name: string } | undefined>,
): Promise<Map<string | undefined, string>> {
  const distinct = [...new Set(ids.flatMap((id) => id || []))];
  const named = distinct.map(async (id): Promise<[string, string]> => {
    const found = await get(id).catch(tolerating());
    return [id, found?.name || id];
  });
  return new Map(await Promise.all(named));
}
