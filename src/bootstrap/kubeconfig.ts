import { stringify } from "yaml";
import { Secret } from "../base/secret.ts";
import { foundedBy } from "../kubernetes/kubeconfig-merge.ts";
import type { KeyPair } from "../store/record.ts";

/** A program that kubectl runs to get a certificate. */
export interface ExecPlugin {
  command: string;
  args: string[];
  env?: { name: string; value: string }[];
  interactiveMode: "Never" | "IfAvailable";
  installHint: string;
}

const EXEC_API = "client.authentication.k8s.io/v1";

export interface KubeconfigParts {
  /** The cluster's name. */
  name: string;
  server: string;
  /** The cluster's CA certificates, as PEM. */
  ca: string;
  /** Its first, by which a merge knows it. */
  foundingCA?: string;
  user: string;
  credentials: KeyPair | ExecPlugin;
  proxyURL?: string;
}

/** A kubeconfig that needs no other file. Its entries carry the cluster's name, so that several can be merged. */
export function renderKubeconfig({
  name,
  server,
  ca,
  foundingCA = ca,
  user,
  credentials,
  proxyURL,
}: KubeconfigParts): Secret {
  const login = `${user}@${name}`;
  const extensions = foundingCA === ca ? undefined : [foundedBy(foundingCA)];
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [
      { name, cluster: { server, "certificate-authority-data": base64(ca), "proxy-url": proxyURL, extensions } },
    ],
    users: [{ name: login, user: userEntry(credentials) }],
    contexts: [{ name: login, context: { cluster: name, user: login } }],
    "current-context": login,
  };
  return new Secret(stringify(kubeconfig, { version: "1.1", compat: "core", lineWidth: 0 }));
}

/** What an exec plugin prints. */
export function renderExecCredential(certificate: KeyPair & { expires: number }): Secret {
  const status = {
    expirationTimestamp: new Date(certificate.expires).toISOString(),
    clientCertificateData: certificate.public,
    clientKeyData: certificate.private.reveal(),
  };
  return new Secret(`${JSON.stringify({ apiVersion: EXEC_API, kind: "ExecCredential", status })}\n`);
}

function userEntry(credentials: KubeconfigParts["credentials"]): object {
  if ("command" in credentials) return { exec: { apiVersion: EXEC_API, ...credentials } };
  return {
    "client-certificate-data": base64(credentials.public),
    "client-key-data": base64(credentials.private.reveal()),
  };
}

function base64(text: string): string {
  return Buffer.from(text).toString("base64");
}
