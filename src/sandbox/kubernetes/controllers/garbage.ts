import { all, drop } from "../objects.ts";
import type { Cluster } from "../world.ts";

const RBAC = "rbac.authorization.k8s.io";
const OWNERS: Record<string, string> = { Namespace: "namespaces", Secret: "secrets", Role: `roles.${RBAC}` };

/** Deletes the Secrets, role bindings and storage classes whose owners, of those kinds, are gone. */
export function collectGarbage(cluster: Cluster): void {
  const present = new Set(
    Object.values(OWNERS).flatMap((each) => all(cluster, each).map(({ metadata }) => metadata.uid)),
  );
  for (const resource of ["secrets", `rolebindings.${RBAC}`, "storageclasses.storage.k8s.io"]) {
    for (const { metadata } of all(cluster, resource)) {
      const owners = metadata.ownerReferences ?? [];
      if (owners.length > 0 && owners.every(({ kind, uid }) => kind in OWNERS && !present.has(uid)))
        drop(cluster, resource, metadata);
    }
  }
}
