// Who the autoscaler and the provider are to each other, and to the cluster. A certificate that is still good is kept,
// so that a second apply changes nothing.

import { createPrivateKey, X509Certificate } from "node:crypto";
import ipaddr from "ipaddr.js";
import { hostPort } from "../../base/addresses.ts";
import { attempt } from "../../base/attempt.ts";
import { Secret } from "../../base/secret.ts";
import {
  createTimelessAuthority,
  issueClientCertificate,
  issueTimelessCertificate,
} from "../../bootstrap/certificates.ts";
import { renderKubeconfig } from "../../bootstrap/kubeconfig.ts";
import { deriveKey } from "../../bootstrap/labels.ts";
import { bundleOf, clientAuthority } from "../../bootstrap/trust.ts";
import { fromBase64 } from "../../kubernetes/api.ts";
import type { KeyPair } from "../../store/record.ts";
import { PROVIDER_HOST } from "../catalog/autoscaler.ts";
import { AUTOSCALER_USER, PROVIDER_USER } from "../catalog/autoscaler-rights.ts";
import type { ClusterView } from "../context.ts";
import { hostedServer } from "../hosted/identity.ts";

type Files = Record<string, string>;

const SIDES = {
  autoscaler: { user: AUTOSCALER_USER, name: "cluster-autoscaler", usage: "clientAuth" },
  provider: { user: PROVIDER_USER, name: PROVIDER_HOST, usage: "serverAuth" },
} as const;

/** `present` is what its Secret holds now. */
export async function identityFiles(side: keyof typeof SIDES, view: ClusterView, present: Files): Promise<Files> {
  const { record, clock } = view;
  const { user, name, usage } = SIDES[side];
  // An authority that nothing else trusts.
  const own = await createTimelessAuthority("davit-autoscaler-ca", deriveKey(record.keys, "autoscaler", ""));
  const tls =
    ifGood(own, name, present["tls.crt"], present["tls.key"]) ?? (await issueTimelessCertificate(own, name, usage));
  const sameAuthority = attempt(() => publicKeyOf(present["ca.crt"] ?? "").equals(publicKeyOf(own.public)));

  const authority = clientAuthority(record.keys);
  const field = (kind: string): string =>
    fromBase64(new RegExp(`client-${kind}-data: (\\S+)`).exec(present.kubeconfig ?? "")?.[1]);
  // Nothing renews it while Davit does not run. Its role bindings are what can be revoked.
  const credentials =
    ifGood(authority, user, field("certificate"), field("key")) ??
    (await issueClientCertificate(authority, { user, groups: [], ttl: Infinity }, clock));
  const kubeconfig = renderKubeconfig({
    name: record.name,
    server: serverFor(view),
    ca: bundleOf(record.keys),
    user: side,
    credentials,
  });
  return {
    "ca.crt": (sameAuthority && present["ca.crt"]) || own.public,
    "tls.crt": tls.public,
    "tls.key": tls.private.reveal(),
    kubeconfig: kubeconfig.reveal(),
  };
}

const publicKeyOf = (certificate: string) => new X509Certificate(certificate).publicKey;

function ifGood(authority: KeyPair, name: string, pem = "", key = ""): KeyPair | undefined {
  const isGood = attempt(() => {
    const certificate = new X509Certificate(pem);
    const isOurs = certificate.subject === `CN=${name}` && certificate.verify(publicKeyOf(authority.public));
    return isOurs && certificate.checkPrivateKey(createPrivateKey(key));
  });
  return isGood ? { public: pem, private: new Secret(key) } : undefined;
}

/** In the cluster, the Service `kubernetes` has the first address of the first range. */
function serverFor(view: ClusterView): string {
  if (view.spec.addons.cloudController === "hosted") return hostedServer(view);
  const [range = ""] = view.spec.kubernetes.serviceCIDRs;
  const bytes = (range.includes(":") ? ipaddr.IPv6 : ipaddr.IPv4).networkAddressFromCIDR(range).toByteArray();
  return `https://${hostPort(ipaddr.fromByteArray([...bytes.slice(0, -1), (bytes.at(-1) ?? 0) + 1]).toString(), 443)}`;
}
