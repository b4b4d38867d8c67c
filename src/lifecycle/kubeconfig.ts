import { DAY } from "../base/clock.ts";
import { DavitError, failure } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { issueClientCertificate } from "../bootstrap/certificates.ts";
import { type KubeconfigParts, renderKubeconfig } from "../bootstrap/kubeconfig.ts";
import { bundleOf, clientAuthority } from "../bootstrap/trust.ts";
import { listResources } from "../cluster/cloud-resources.ts";
import { endpointOf } from "../cluster/connection.ts";
import { type Context, type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys } from "../cluster/existing.ts";
import { isStale } from "../cluster/generation.ts";
import { cacheOf, type Identity } from "../cluster/identity.ts";
import { isAhead, keysRotated } from "../cluster/key-status.ts";
import type { Options } from "../cluster/options.ts";
import { type ClusterRecord, foundingCAOf } from "../store/record.ts";

export interface KubeconfigOptions extends Options {
  /** Default: your OpenStack user, as an administrator. */
  user?: string;
  /** Default: the administrators' group, or none for a named user. */
  groups?: readonly string[];
  /** In milliseconds. Default: a day. A certificate cannot be revoked, so keep it short. */
  ttl?: number;
  /** Allows the group `system:masters`, and a `ttl` of more than 31 days. */
  irrevocable?: boolean;
}

const LONGEST = 31 * DAY;
/** The API server lets this group past every role binding. */
const MASTERS = "system:masters";

/** A kubeconfig with a new client certificate. It needs no answer from Kubernetes. */
export function kubeconfig(
  target: Target,
  options: KubeconfigOptions = {},
): Promise<{ kubeconfig: Secret; expires: string }> {
  return withContext(target, options, async (context) => {
    const subject = subjectOf(context, options);
    const { anchor, record } = await identifyWithKeys(context);
    const access = await findAccess(context, { anchor, record }, options);
    const credentials = await issueClientCertificate(clientAuthority(record.keys), subject, context.clock);
    const expires = new Date(credentials.expires).toISOString();
    return { kubeconfig: renderKubeconfig({ ...access, credentials }), expires };
  });
}

/** Whom a certificate names, and how long it lasts. Every certificate for a person passes through here. */
export function subjectOf(
  { os }: Context,
  options: KubeconfigOptions,
): { user: string; groups: readonly string[]; ttl: number } {
  const { ttl = DAY, groups = options.user ? [] : ["kubeadm:cluster-admins"] } = options;
  if (!options.irrevocable) refuseIrrevocable(groups, ttl);
  // The prefix keeps a cloud's user from passing for one of the cluster's own, such as a node.
  return { user: options.user ?? `openstack:${os.user.name}`, groups, ttl };
}

/** All of a kubeconfig but its credentials. */
export async function findAccess(
  context: Context,
  { anchor, record }: Pick<Identity, "anchor"> & { record: ClusterRecord },
  { user = "admin" }: KubeconfigOptions,
): Promise<Omit<KubeconfigParts, "credentials">> {
  const { name, os } = context;
  const cloud = await listResources(cacheOf(context, record.id, [record.cluster.spec]));
  // It would open nothing, and a merge would put it in the place of one that works.
  if (isStale(record, anchor) && cloud.servers.some((each) => isAhead(record, each)))
    throw new DavitError([keysRotated(name)]);
  const { url: server } = endpointOf(cloud, record);
  if (!server) throw endpointMissing(name);
  return {
    name,
    server,
    ca: bundleOf(record.keys),
    foundingCA: foundingCAOf(record.keys),
    user,
    proxyURL: os.config.clusterProxy,
  };
}

export function endpointMissing(name: string): DavitError {
  return failure("endpoint-missing", `The endpoint of ${name} has no address.`, { hint: "Run `davit apply` first." });
}

function refuseIrrevocable(groups: readonly string[], ttl: number): void {
  const excess = [
    ...(groups.includes(MASTERS) ? [`be in ${MASTERS}, which bypasses RBAC`] : []),
    ...(ttl > LONGEST ? [`last ${Math.ceil(ttl / DAY)} days`] : []),
  ];
  if (excess.length === 0) return;
  throw failure(
    "certificate-irrevocable",
    `This certificate would ${excess.join(", and ")}, and Kubernetes cannot revoke it.`,
    {
      hint: "The default group already has administrator rights, and up to 31 days need no flag. To go ahead anyway, pass --irrevocable.",
    },
  );
}
