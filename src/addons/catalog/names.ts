/**
 * What the cloud controller and Cinder CSI call the cluster. They find their balancers and volumes by it, so it never
 * changes and no two clusters share it. It has no underscore, which separates the parts of a balancer's name.
 */
export function cloudClusterName(name: string, id: string): string {
  const plain = (text: string): string => text.toLowerCase().replace(/[^a-z0-9]+/g, "-");
  return `${plain(name).slice(0, 30).replace(/-$/, "")}-${plain(id).replaceAll("-", "").slice(0, 16)}`;
}
