import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  type KeyObject,
  randomBytes,
  webcrypto,
} from "node:crypto";
import { isIP } from "node:net";
import type * as X509 from "@peculiar/x509";
import { type Clock, DAY, MINUTE } from "../base/clock.ts";
import { Secret } from "../base/secret.ts";
import type { KeyPair } from "../store/record.ts";

const AUTHORITY_LIFE = 3650 * DAY;
/** Certificates start this much in the past, for machines whose clocks run behind. */
const BACKDATE = 5 * MINUTE;
const ECDSA = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const RSA = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };

type Usage = "clientAuth" | "serverAuth";

interface Key {
  publicKey: Uint8Array<ArrayBuffer>;
  privateKey: KeyObject;
}

interface Holder {
  name: string;
  groups: readonly string[];
  usage: Usage;
  hosts?: readonly string[];
}

interface Period {
  notBefore: Date;
  notAfter: Date;
}

/** For what is ended by other means than time, and is checked by a machine that may not have set its clock yet. */
const ALWAYS: Period = { notBefore: new Date(0), notAfter: new Date("2100-01-01") };

/** A self-signed certificate authority with a P-256 key. */
export function createAuthority(name: string, clock: Clock): Promise<KeyPair> {
  return selfSigned(name, newKey(), validity(clock, clock.now() + AUTHORITY_LIFE));
}

/** Made again from the same name and key, it vouches for the same certificates. */
export function createTimelessAuthority(name: string, privateKey: KeyObject): Promise<KeyPair> {
  const publicKey = new Uint8Array(createPublicKey(privateKey).export({ type: "spki", format: "der" }));
  return selfSigned(name, { publicKey, privateKey }, ALWAYS);
}

async function selfSigned(name: string, { publicKey, privateKey }: Key, period: Period): Promise<KeyPair> {
  const x509 = await library();
  const { digitalSignature, keyCertSign, cRLSign } = x509.KeyUsageFlags;
  const certificate = await x509.X509CertificateGenerator.create({
    subject: [{ CN: [name] }],
    issuer: [{ CN: [name] }],
    publicKey,
    serialNumber: newSerialNumber(),
    ...period,
    ...(await signer(privateKey)),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(digitalSignature | keyCertSign | cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
    ],
  });
  return pair(certificate, privateKey);
}

/** A client certificate that lasts `ttl` milliseconds, or as long as its authority if that ends sooner. */
export function issueClientCertificate(
  ca: KeyPair,
  { user, groups, ttl }: { user: string; groups: readonly string[]; ttl: number },
  clock: Clock,
): Promise<KeyPair & { expires: number }> {
  return issue(ca, { name: user, groups, usage: "clientAuth" }, validity(clock, clock.now() + ttl));
}

/** The same for a server, with its names and addresses. */
export function issueServerCertificate(
  ca: KeyPair,
  { user, groups, ttl, hosts }: { user: string; groups: readonly string[]; ttl: number; hosts: readonly string[] },
  clock: Clock,
): Promise<KeyPair> {
  return issue(ca, { name: user, groups, usage: "serverAuth", hosts }, validity(clock, clock.now() + ttl));
}

export function issueTimelessCertificate(ca: KeyPair, name: string, usage: Usage): Promise<KeyPair> {
  return issue(ca, { name, groups: [], usage }, ALWAYS);
}

async function issue(
  ca: KeyPair,
  { name, groups, usage, hosts = [name] }: Holder,
  { notBefore, notAfter }: Period,
): Promise<KeyPair & { expires: number }> {
  const x509 = await library();
  const { publicKey, privateKey } = newKey();
  const authority = new x509.X509Certificate(ca.public);
  // Given as bare strings, names would be parsed for quotes, escapes and hex.
  const subject = [...groups.map((group) => ({ O: [{ utf8String: group }] })), { CN: [{ utf8String: name }] }];
  const names = hosts.map((value) => ({ type: isIP(value) ? ("ip" as const) : ("dns" as const), value }));
  const certificate = await x509.X509CertificateGenerator.create({
    subject: new x509.Name(subject),
    issuer: authority.subjectName,
    publicKey,
    serialNumber: newSerialNumber(),
    notBefore,
    notAfter: notAfter < authority.notAfter ? notAfter : authority.notAfter,
    ...(await signer(createPrivateKey(ca.private.reveal()))),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage[usage]]),
      ...(usage === "serverAuth" ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return { ...pair(certificate, privateKey), expires: certificate.notAfter.getTime() };
}

/** Loaded on first use, since it is slow to import and most runs sign nothing. */
async function library(): Promise<typeof X509> {
  await import("reflect-metadata");
  return import("@peculiar/x509");
}

function newKey(): Key {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return { publicKey: new Uint8Array(publicKey.export({ type: "spki", format: "der" })), privateKey };
}

function newSerialNumber(): string {
  return `01${randomBytes(15).toString("hex")}`;
}

function validity(clock: Clock, end: number): Period {
  return { notBefore: new Date(clock.now() - BACKDATE), notAfter: new Date(end - (end % 1000)) };
}

async function signer(key: KeyObject): Promise<{ signingKey: webcrypto.CryptoKey; signingAlgorithm: typeof RSA }> {
  const signingAlgorithm = key.asymmetricKeyType === "rsa" ? RSA : ECDSA;
  const der = key.export({ type: "pkcs8", format: "der" });
  return {
    signingKey: await webcrypto.subtle.importKey("pkcs8", der, signingAlgorithm, false, ["sign"]),
    signingAlgorithm,
  };
}

function pair(certificate: X509.X509Certificate, key: KeyObject): KeyPair {
  return {
    public: `${certificate.toString("pem")}\n`,
    private: new Secret(key.export({ type: "pkcs8", format: "pem" }).toString()),
  };
}
