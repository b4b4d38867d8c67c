import { createPrivateKey, X509Certificate } from "node:crypto";
import { hostPort } from "../../base/addresses.ts";
import { DAY } from "../../base/clock.ts";
import { Secret } from "../../base/secret.ts";
import { issueClientCertificate } from "../../bootstrap/certificates.ts";
import { renderKubeconfig } from "../../bootstrap/kubeconfig.ts";
import { bundleOf, clientAuthority } from "../../bootstrap/trust.ts";
import { fromBase64, type KubeObject } from "../../kubernetes/api.ts";
import type { KeyPair } from "../../store/record.ts";
import { CONTROLLER } from "../catalog/cloud-controller.ts";
import { HOSTED_USER, KUBECONFIG_SECRET } from "../catalog/hosted.ts";
import type { ClusterView } from "../context.ts";

/** As long as the authority, since nothing renews it while Davit does not run. Its role binding is what can be revoked. */
const LIFETIME = Infinity;
/** For the certificates of 0.1.0, which last a year. */
const RENEW_WITHIN = 120 * DAY;

/** The hosted controller's kubeconfig. It keeps the certificate of the Secret among `present` while that is good. */
export async function issueHostedKubeconfig(view: ClusterView, present: readonly KubeObject[] = []): Promise<Secret> {
  const { record, clock } = view;
  const credentials =
    reusable(present, view) ??
    (await issueClientCertificate(
      clientAuthority(record.keys),
      { user: HOSTED_USER, groups: [], ttl: LIFETIME },
      clock,
    ));
  return renderKubeconfig({
    name: record.name,
    server: hostedServer(view),
    ca: bundleOf(record.keys),
    user: CONTROLLER,
    credentials,
  });
}

/** The cluster's API, as a pod in the management cluster reaches it. */
export function hostedServer({ spec, endpoint }: ClusterView): string {
  const { server, openVPN } = spec.addons.controller.hosted;
  return server ?? (openVPN ? `https://${hostPort(endpoint.privateHost, endpoint.port)}` : endpoint.url);
}

function reusable(present: readonly KubeObject[], { record, clock }: ClusterView): KeyPair | undefined {
  const data = present.find(({ metadata }) => metadata.name === KUBECONFIG_SECRET)?.data as
    | { kubeconfig?: string }
    | undefined;
  const field = (name: string): string =>
    fromBase64(new RegExp(`client-${name}-data: (\\S+)`).exec(fromBase64(data?.kubeconfig))?.[1]);
  try {
    const certificate = new X509Certificate(field("certificate"));
    const authority = new X509Certificate(clientAuthority(record.keys).public);
    const good =
      certificate.verify(authority.publicKey) &&
      certificate.checkPrivateKey(createPrivateKey(field("key"))) &&
      Date.parse(certificate.validTo) >= Math.min(clock.now() + RENEW_WITHIN, Date.parse(authority.validTo));
    return good ? { public: field("certificate"), private: new Secret(field("key")) } : undefined;
  } catch {
    return undefined;
  }
}
