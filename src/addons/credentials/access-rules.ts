// The calls that the cluster's credential may make, from the source of cloud-provider-openstack 1.29 to 1.36.
// A rule's path is matched against the whole path of a request, so each allows for any prefix, version and project.

export interface AccessRule {
  service: string;
  method: string;
  path: string;
}

/** A service goes by one of these types, and takes only the rules that name that one. */
const BLOCK_STORAGE = ["block-storage", "volumev3", "volume"];

/** Beside these, each service may be read, which covers version discovery and what services ask of each other. */
const WRITES: Readonly<Record<string, readonly string[]>> = {
  compute: ["POST servers/*/os-volume_attachments", "DELETE servers/*/os-volume_attachments/*"],
  network: [
    "POST floatingips",
    "PUT,DELETE floatingips/*",
    "POST security-groups",
    "DELETE security-groups/*",
    "POST security-group-rules",
    "DELETE security-group-rules/*",
    "PUT ports/*",
    "PUT,DELETE ports/*/tags/*",
  ],
  "load-balancer": ["POST,PUT,DELETE lbaas/**"],
  // Octavia keeps a listener's certificate there, and Cinder the key of an encrypted volume, with the caller's token.
  "key-manager": ["POST secrets", "POST orders", "DELETE secrets/*", "PUT,PATCH,DELETE acl", "POST,DELETE consumers"],
  ...Object.fromEntries(
    BLOCK_STORAGE.map((type) => [
      type,
      [
        ...["volumes", "snapshots", "backups"].flatMap((kind) => [`POST ${kind}`, `DELETE ${kind}/*`]),
        "POST volumes/*/action",
        // Nova attaches a volume with the caller's token.
        "POST attachments",
        "PUT,DELETE attachments/*",
        "POST attachments/*/action",
      ],
    ]),
  ),
};

export const ACCESS_RULES: readonly AccessRule[] = rulesFor(WRITES);

interface ProviderUses {
  volumes: boolean;
  trunks: boolean;
}

/** Those of the autoscaler's provider. It may act on no server, since a rescue would open the control plane's disks. */
export function providerRules({ volumes, trunks }: ProviderUses): AccessRule[] {
  const attaching = ["POST attachments", "PUT,DELETE attachments/*", "POST attachments/*/action"];
  const storage = ["POST volumes", "DELETE volumes/*", "POST volumes/*/action", ...attaching];
  return rulesFor({
    compute: ["POST servers", "DELETE servers/*"],
    network: [
      "POST ports",
      "PUT,DELETE ports/*",
      "PUT ports/*/tags",
      // For the lease. Keystone keeps a rule after its credential has gone, so none may name one cluster's resource.
      "PUT security-groups/*",
      ...(trunks ? ["POST trunks", "DELETE trunks/*"] : []),
    ],
    // Nova and Cinder fetch the image with the caller's token.
    image: [],
    ...(volumes && { "key-manager": ["POST orders", "DELETE secrets/*"] }),
    ...(volumes && Object.fromEntries(BLOCK_STORAGE.map((type) => [type, storage]))),
  });
}

function rulesFor(writesByService: typeof WRITES): AccessRule[] {
  return Object.entries(writesByService).flatMap(([service, writes]) => [
    { service, method: "GET", path: "/**" },
    ...writes.flatMap((write) => {
      const [methods = "", path] = write.split(" ");
      return methods.split(",").map((method) => ({ service, method, path: `/**/${path}` }));
    }),
  ]);
}
