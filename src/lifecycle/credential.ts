// The two halves of a kubeconfig that fetches its own certificates: making it, and answering it.
import { HOUR } from "../base/clock.ts";
import { failure } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { issueClientCertificate } from "../bootstrap/certificates.ts";
import { type ExecPlugin, renderExecCredential, renderKubeconfig } from "../bootstrap/kubeconfig.ts";
import { clientAuthority, trusted } from "../bootstrap/trust.ts";
import { type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys } from "../cluster/existing.ts";
import { shortCAHash } from "../cluster/identity.ts";
import type { CloudConfig } from "../openstack/config.ts";
import { findAccess, type KubeconfigOptions, subjectOf } from "./kubeconfig.ts";

/** What a later process needs to find the same cluster. */
export interface Origin {
  name: string;
  id: string;
  /** Stands for the authority that signs its certificates, so that none is kept past a rotation. */
  authority: string;
  store: string;
  cloud: CloudConfig;
}

export function kubeconfigWithPlugin(
  target: Target,
  options: KubeconfigOptions,
  pluginFor: (origin: Origin) => Promise<ExecPlugin>,
): Promise<{ kubeconfig: Secret }> {
  return withContext(target, options, async (context) => {
    // What every call of the plugin would refuse is refused now.
    subjectOf(context, options);
    const { name, store, os } = context;
    const { anchor, record } = await identifyWithKeys(context);
    const access = await findAccess(context, { anchor, record }, options);
    const authority = shortCAHash(clientAuthority(record.keys).public);
    const credentials = await pluginFor({ name, id: record.id, authority, store: store.location, cloud: os.config });
    return { kubeconfig: renderKubeconfig({ ...access, credentials }) };
  });
}

/** An ExecCredential with a new certificate, which by default lasts an hour. */
export function execCredential(
  { name, id, authority }: Pick<Origin, "name" | "id"> & Partial<Origin>,
  options: KubeconfigOptions,
): Promise<{ credential: Secret; expires: number }> {
  return withContext(name, options, async (context) => {
    const subject = subjectOf(context, { ...options, ttl: options.ttl ?? HOUR });
    const { record } = await identifyWithKeys(context);
    if (record.id !== id) {
      throw failure("cluster-not-found", `This kubeconfig is for an earlier cluster named ${name}.`, {
        hint: `Make a new one with \`davit kubeconfig ${name} --exec\`.`,
      });
    }
    if (authority && !trusted(record.keys, "ca").some((each) => shortCAHash(each) === authority)) {
      throw failure("kubeconfig-outdated", `This kubeconfig is from before the CAs of ${name} were rotated.`, {
        hint: `Make a new one with \`davit kubeconfig ${name} --exec --merge\`.`,
      });
    }
    const certificate = await issueClientCertificate(clientAuthority(record.keys), subject, context.clock);
    return { credential: renderExecCredential(certificate), expires: certificate.expires };
  });
}
