// The objects in which a cluster keeps what its keys have made, and which do not follow new keys by themselves.
import { path } from "../openstack/service.ts";
import { type Metadata, toBase64 } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import { ignoring } from "./errors.ts";

const CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info";
const EXTENSIONS = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
const AT_ONCE = 10;

interface Data {
  metadata: Metadata;
  data?: Record<string, string>;
}

/** Where a machine that joins learns what to trust. The controller manager signs it again for each join token. */
export async function publishAuthorities(k: Kubernetes, bundle: string): Promise<void> {
  const { kubeconfig: before } = (await k.get<Data>(CLUSTER_INFO))?.data ?? {};
  const kubeconfig = before?.replace(/(?<=certificate-authority-data: )\S+/, toBase64(bundle));
  if (kubeconfig !== before) await k.patch(CLUSTER_INFO, { data: { kubeconfig } });
}

/** Whose clients the scheduler and extension API servers admit. The API servers add to it, and never take away. */
export async function limitClientAuthorities(k: Kubernetes, clients: string, frontProxy: string): Promise<void> {
  const data = { "client-ca-file": clients, "requestheader-client-ca-file": frontProxy };
  await k.patch(EXTENSIONS, { data }).catch(ignoring(404));
}

/** The namespaces in which a pod that starts now would not trust this authority. */
export async function listDistrusting(k: Kubernetes, authority: string): Promise<string[]> {
  const roots = await k.list<Data>("/api/v1/configmaps", { fieldSelector: "metadata.name=kube-root-ca.crt" });
  return roots.flatMap(({ metadata, data }) =>
    data?.["ca.crt"]?.includes(authority) ? [] : (metadata.namespace ?? []),
  );
}

/** An empty patch changes nothing, but the API server stores again what it read with any key but its first. */
export async function rewriteSecrets(k: Kubernetes): Promise<void> {
  const paths = (await k.list<Data>("/api/v1/secrets")).map(secretPath);
  while (paths.length > 0)
    await Promise.all(paths.splice(0, AT_ONCE).map((each) => k.patch(each, {}).catch(ignoring(404))));
}

/** The tokens in these never expire, and so are never made again. */
export function listTokenSecrets(k: Kubernetes): Promise<Data[]> {
  return k.list<Data>("/api/v1/secrets", { fieldSelector: "type=kubernetes.io/service-account-token" });
}

/** The controller manager fills in a token that is missing. */
export async function renewTokenSecrets(k: Kubernetes): Promise<void> {
  for (const secret of await listTokenSecrets(k))
    await k.patch(secretPath(secret), { data: { token: null } }).catch(ignoring(404, 422));
}

function secretPath({ metadata: { namespace = "", name } }: Data): string {
  return path`/api/v1/namespaces/${namespace}/secrets/${name}`;
}
