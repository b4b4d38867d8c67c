// The API server's flags, and the files and folders that they name.
import type { Spec } from "../spec/cluster.ts";
import type { ClusterFacts } from "./input.ts";
import { file, type NodeFile, toMachineYAML } from "./text.ts";
import { encryptionKeysOf, UNENCRYPTED } from "./trust.ts";

const FOLDER = "/etc/kubernetes/davit";
const ENCRYPTION = `${FOLDER}/encryption.yaml`;
const AUDIT_POLICY = `${FOLDER}/audit-policy.yaml`;
const OIDC_CA = `${FOLDER}/oidc-ca.crt`;
const AUDIT_LOGS = "/var/log/kubernetes/audit";

const METADATA_OF_WRITES = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    // Leases are renewed every few seconds, and would drown the rest.
    { level: "None", verbs: ["update"], resources: [{ group: "coordination.k8s.io", resources: ["leases"] }] },
    { level: "Metadata", verbs: ["create", "update", "patch", "delete", "deletecollection"] },
  ],
};

export type Flags = Record<string, string | number | undefined>;
type Kubernetes = Spec["kubernetes"];
type Volume = Kubernetes["apiServer"]["extraVolumes"][number];

interface Additions {
  extraArgs: Record<string, string>;
  extraVolumes: Volume[];
  files: { path: string; content: string }[];
}

const FOLDER_VOLUME = folder("davit", FOLDER, true);

/** The audit log and OpenID Connect in kubeadm's terms. An export to Cluster API has these too, and no more. */
export function apiServerAdditions({ audit, oidc }: Pick<Kubernetes, "audit" | "oidc">): Additions {
  const flags = {
    "audit-policy-file": audit && AUDIT_POLICY,
    "audit-log-path": audit && `${AUDIT_LOGS}/audit.log`,
    "audit-log-maxage": audit?.maxAge,
    "audit-log-maxbackup": audit?.maxBackups,
    "audit-log-maxsize": audit?.maxSize,
    "oidc-issuer-url": oidc?.issuerURL,
    "oidc-client-id": oidc?.clientID,
    "oidc-username-claim": oidc?.usernameClaim,
    "oidc-username-prefix": oidc?.usernamePrefix,
    "oidc-groups-claim": oidc?.groupsClaim,
    "oidc-groups-prefix": oidc?.groupsPrefix,
    "oidc-ca-file": oidc?.ca && OIDC_CA,
  };
  const files = [
    ...(audit ? [{ path: AUDIT_POLICY, content: audit.policy ?? toMachineYAML(METADATA_OF_WRITES) }] : []),
    ...(oidc?.ca ? [{ path: OIDC_CA, content: oidc.ca }] : []),
  ];
  return {
    extraArgs: Object.fromEntries(givenFlags(flags)),
    extraVolumes: [
      ...(files.length > 0 ? [FOLDER_VOLUME] : []),
      ...(audit ? [folder("davit-audit", AUDIT_LOGS, false)] : []),
    ],
    files,
  };
}

/** The names and values of those that are set. */
export function givenFlags(flags: Flags): [string, string][] {
  return Object.entries(flags).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
}

export function apiServerFlags({ spec: { kubernetes }, verifiesKubelets }: ClusterFacts): Flags {
  return {
    "encryption-provider-config": ENCRYPTION,
    "kubelet-certificate-authority": verifiesKubelets ? "/etc/kubernetes/pki/ca.crt" : undefined,
    // When told to stop, it fails /readyz and goes on serving until the endpoint has turned away from it.
    "shutdown-delay-duration": "10s",
    ...apiServerAdditions(kubernetes).extraArgs,
    ...kubernetes.apiServer.extraArgs,
  };
}

export function apiServerVolumes(kubernetes: Kubernetes): Volume[] {
  const { extraVolumes } = kubernetes.apiServer;
  const own = [...new Set([FOLDER_VOLUME, ...apiServerAdditions(kubernetes).extraVolumes])];
  // A pod cannot mount two volumes on one path.
  const free = own.filter(({ mountPath }) => !extraVolumes.some((other) => other.mountPath === mountPath));
  return [...free, ...extraVolumes];
}

export function apiServerFiles({ spec }: ClusterFacts): NodeFile[] {
  return apiServerAdditions(spec.kubernetes).files.map(({ path, content }) => file(path, content));
}

export function encryptionFile({ keys }: Pick<ClusterFacts, "keys">): NodeFile {
  const all = encryptionKeysOf(keys).map(({ name, secret }) => ({ name, secret: secret.reveal() }));
  const real = all.filter(({ name }) => name !== UNENCRYPTED);
  const secretbox = real.length > 0 ? [{ secretbox: { keys: real } }] : [];
  // The first writes.
  const providers = all[0] === real[0] ? [...secretbox, { identity: {} }] : [{ identity: {} }, ...secretbox];
  const encryption = {
    apiVersion: "apiserver.config.k8s.io/v1",
    kind: "EncryptionConfiguration",
    resources: [{ resources: ["secrets"], providers }],
  };
  return file(ENCRYPTION, toMachineYAML(encryption));
}

function folder(name: string, path: string, readOnly: boolean): Volume {
  return { name, hostPath: path, mountPath: path, readOnly, pathType: "DirectoryOrCreate" };
}
