import { createPrivateKey, generateKeyPairSync, randomBytes, webcrypto, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import type { Duplex } from "node:stream";
import { createSecureContext, type SecureContext, TLSSocket } from "node:tls";
import { memo } from "../../base/memo.ts";
import { sha256 } from "../../base/sha256.ts";
import type { Authority } from "./world.ts";

const CLIENT_AUTH = "1.3.6.1.5.5.7.3.2";

/** `unknown` showed a certificate that does not hold. */
export type Caller = { user: string; groups: string[] } | "anonymous" | "unknown";

export interface Identity {
  context: SecureContext;
  /** Whose clients it knows, as PEM. */
  clients: string;
}

const publicKeyOf = memo((certificate) => new X509Certificate(certificate).publicKey);

/** As kubeadm's discovery writes it. */
export const hashOf = memo((certificate): string => {
  const key = publicKeyOf(certificate).export({ type: "spki", format: "der" });
  return `sha256:${sha256(key)}`;
});

export function certificatesIn(bundle: string): string[] {
  return bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

/** A server's certificate for these names. TLS checks dates by the real clock, so it holds for a century or is long past. */
export async function issue(authority: Authority, names: string[], expired = false): Promise<SecureContext> {
  // Loaded late: it is slow to load, and many a sandbox never sees a cluster.
  await import("reflect-metadata");
  const x509 = await import("@peculiar/x509");
  const caKey = createPrivateKey(authority.key);
  const algorithm = {
    hash: "SHA-256",
    ...(caKey.asymmetricKeyType === "ec" ? { name: "ECDSA", namedCurve: "P-256" } : { name: "RSASSA-PKCS1-v1_5" }),
  };
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(8).toString("hex")}`,
    subject: [{ CN: [names[0] ?? ""] }],
    issuer: new x509.X509Certificate(certificatesIn(authority.certificate)[0] ?? "").subjectName,
    notBefore: new Date("2000-01-01"),
    notAfter: new Date(expired ? "2001-01-01" : "2100-01-01"),
    publicKey: publicKey.export({ type: "spki", format: "der" }),
    signingKey: await webcrypto.subtle.importKey(
      "pkcs8",
      caKey.export({ type: "pkcs8", format: "der" }),
      algorithm,
      false,
      ["sign"],
    ),
    signingAlgorithm: algorithm,
    extensions: [
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(names.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
    ],
  });
  const key = privateKey.export({ type: "pkcs8", format: "pem" });
  return createSecureContext({ key, cert: certificate.toString("pem") });
}

/** From a key and its certificate in one PEM text, and the authority of its clients. */
export function identityOf({ identity, authority }: { identity: string; authority: string }): Identity {
  const context = createSecureContext({ key: identity, cert: identity, ca: authority });
  return { context, clients: authority };
}

/** Serves TLS over the stream. A client's certificate is asked for here, and judged by `callerOf`. */
export function secure(stream: Duplex, { context }: Identity): TLSSocket {
  const socket = new TLSSocket(stream, {
    isServer: true,
    secureContext: context,
    requestCert: true,
    rejectUnauthorized: false,
  });
  return socket.on("error", () => socket.destroy()).on("close", () => stream.destroy());
}

/** Gives who is at the other end at a time of the sandbox's clock, which may be far from the real one. */
export function callerOf(certificate: X509Certificate | undefined, clients: string): (now: number) => Caller {
  if (!certificate) return () => "anonymous";
  const isKnown = certificatesIn(clients).some((ca) => certificate.verify(publicKeyOf(ca)));
  const signed = isKnown && (certificate.keyUsage?.includes(CLIENT_AUTH) ?? true);
  const [from, to] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
  const parts = certificate.subject.split(/\n| \+ /);
  const values = (key: string): string[] =>
    parts.filter((part) => part.startsWith(key)).map((part) => part.slice(key.length));
  const caller = { user: values("CN=")[0] ?? "", groups: values("O=") };
  return (now) => (signed && from <= now && now <= to ? caller : "unknown");
}
