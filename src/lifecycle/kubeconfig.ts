import { DAY } from "../base/clock.ts";
import { failure } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { issueClientCertificate } from "../bootstrap/certificates.ts";
import { renderKubeconfig } from "../bootstrap/kubeconfig.ts";
import { listResources } from "../cluster/cloud-resources.ts";
import { endpointOf } from "../cluster/connection.ts";
import { type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys } from "../cluster/existing.ts";
import { cacheOf } from "../cluster/identity.ts";
import type { Options } from "../cluster/options.ts";

export interface KubeconfigOptions extends Options {
  /** Default: an administrator. */
  user?: string;
  /** Default: the administrators' group, or none for a named user. */
  groups?: readonly string[];
  /** In milliseconds. Default: a day. A certificate cannot be revoked, so keep it short. */
  ttl?: number;
}

/** A kubeconfig with a new client certificate. It needs no answer from Kubernetes. */
export function kubeconfig(
  target: Target,
  options: KubeconfigOptions = {},
): Promise<{ kubeconfig: Secret; expires: string }> {
  return withContext(target, options, async (context) => {
    const { name, os, clock } = context;
    const { record } = await identifyWithKeys(context);
    const { url: server } = endpointOf(await listResources(cacheOf(context, record.id, [record.cluster.spec])), record);
    if (!server)
      throw failure("endpoint-missing", `The endpoint of ${name} has no address.`, {
        hint: "Run `davit apply` first.",
      });

    const { user = "admin", ttl = DAY, groups = options.user ? [] : ["kubeadm:cluster-admins"] } = options;
    const { ca } = record.keys;
    const credentials = await issueClientCertificate(ca, { user, groups, ttl }, clock);
    const text = renderKubeconfig({ name, server, ca: ca.public, user, credentials, proxyURL: os.config.clusterProxy });
    return { kubeconfig: text, expires: new Date(credentials.expires).toISOString() };
  });
}
