// Of all RBAC, what counts here is a binding to cluster-admin or another ClusterRole, and a Role that is bound in its namespace.
import { all, find } from "./objects.ts";
import { dig, type KubeObject } from "./shapes.ts";
import type { Cluster } from "./world.ts";

const GROUP = "rbac.authorization.k8s.io";

export interface User {
  user: string;
  groups: string[];
}

export interface Action {
  verb: string;
  group: string;
  /** In the plural. */
  resource: string;
  namespace?: string;
  name: string;
}

interface Binding extends KubeObject {
  subjects?: { kind: string; name: string }[];
}

interface Role extends KubeObject {
  rules?: Partial<Record<"apiGroups" | "resources" | "verbs" | "resourceNames", string[]>>[];
}

const bindingsOf = (cluster: Cluster, resource: string, { user, groups }: User): Binding[] =>
  all<Binding>(cluster, `${resource}.${GROUP}`).filter(({ subjects = [] }) =>
    subjects.some(({ kind, name }) => (kind === "Group" ? groups.includes(name) : kind === "User" && name === user)),
  );

export function isAdministrator(cluster: Cluster, who: User): boolean {
  return (
    who.groups.includes("system:masters") ||
    bindingsOf(cluster, "clusterrolebindings", who).some((each) => dig(each, "roleRef", "name") === "cluster-admin")
  );
}

export function roleAllows(cluster: Cluster, who: User, { verb, group, resource, namespace, name }: Action): boolean {
  const has = (values: string[] = [], value: string): boolean => values.includes(value) || values.includes("*");
  const roleName = (binding: Binding): string => String(dig(binding, "roleRef", "name"));
  const everywhere = bindingsOf(cluster, "clusterrolebindings", who).map((each) =>
    find<Role>(cluster, `clusterroles.${GROUP}`, { name: roleName(each) }),
  );
  const here = bindingsOf(cluster, "rolebindings", who)
    .filter((each) => each.metadata.namespace === namespace && dig(each, "roleRef", "kind") === "Role")
    .map((each) => find<Role>(cluster, `roles.${GROUP}`, { namespace, name: roleName(each) }));
  return [...everywhere, ...here]
    .flatMap((role) => role?.rules ?? [])
    .filter(({ resourceNames }) => !resourceNames?.length || resourceNames.includes(name))
    .some((rule) => has(rule.verbs, verb) && has(rule.apiGroups, group) && has(rule.resources, resource));
}
