// Which files of programs/ a machine gets. They are fixed text; all that differs is in /etc/davit/settings.
import { holdsCredentials, repositoryKeysOf, repositoryOf } from "./host.ts";
import { mirrorOf } from "./images.ts";
import { apiAddressOf, type ClusterFacts, type MachineFacts, type ParcelTime } from "./input.ts";
import { skippedPhases } from "./registration.ts";
import { renewalFile } from "./renewal.ts";
import { file, type NodeFile, readProgram, secretIf, variables } from "./text.ts";
import { joinToken } from "./tokens.ts";
import { templatePaths } from "./user-files.ts";
import { holderOf } from "./vip.ts";

const STEPS = { init: ["init"], join: ["join"], restore: ["init", "restore"] };
const SETTINGS = "/etc/davit/settings";

export function programFiles(cluster: ClusterFacts, machine: MachineFacts, parcel: ParcelTime): NodeFile[] {
  return [
    file(SETTINGS, settings(cluster, machine) + variables({ PARCEL: parcel })),
    executable("bootstrap.sh"),
    ...["common", "prepare", "parcel", "install", "containerd", "complaints", ...STEPS[machine.task]].map(steps),
    ...(parcel === "none" ? [] : [executable("parcel.py")]),
    unit("davit-bootstrap.service"),
    unit("davit-complaints.service"),
    ...(machine.pool.role === "controlPlane" ? controlPlaneFiles(cluster, machine) : []),
  ];
}

/** The rest of the settings. */
export function repositorySettings({ pool }: MachineFacts): NodeFile {
  const lines = variables({ REPOSITORY: repositoryOf(pool), REPOSITORY_KEYS: repositoryKeysOf(pool) });
  return secretIf(holdsCredentials(pool.packages?.repository), { ...file(SETTINGS, lines), append: true });
}

function controlPlaneFiles({ spec }: ClusterFacts, machine: MachineFacts): NodeFile[] {
  const { task } = machine;
  return [
    steps("control-plane"),
    executable("metadata-guard.sh"),
    unit("davit-metadata-guard.service"),
    executable("fence.sh"),
    unit("davit-fence.service"),
    executable("regain-quorum.py"),
    unit("davit-regain-quorum.service"),
    executable("renew-certificates.sh"),
    unit("davit-renew-certificates.service"),
    unit("davit-renew-certificates.timer"),
    renewalFile(machine),
    ...(spec.kubernetes.signedKubeletCertificates ? [executable("approve-renewals.py")] : []),
    executable(task === "join" ? "take-turn.py" : "receive.py"),
  ];
}

function settings(cluster: ClusterFacts, machine: MachineFacts): string {
  const { spec, keys, endpointHost } = cluster;
  const { pool } = machine;
  // A volume would hide one that was mounted inside its path before it.
  const volumes = machine.volumes.toSorted((a, b) => depthOf(a.mountPath) - depthOf(b.mountPath));
  return variables({
    TASK: machine.task,
    ROLE: pool.role,
    NAME: machine.name,
    VERSION: pool.version,
    ADDRESS: machine.addresses[0] ?? "",
    ENDPOINT_HOST: endpointHost,
    PORT: spec.endpoint.port,
    API: `https://${apiAddressOf(cluster)}`,
    HOLDER: pool.role === "controlPlane" ? holderOf(spec) : "none",
    TOKEN_ID: joinToken(keys, machine.tokenLabel).reveal().slice(0, 6),
    SKIP_PHASES: ["preflight", "show-join-command", ...skippedPhases(spec)].join(","),
    REGISTRY: mirrorOf(spec) ?? "",
    RESTART_CONTAINERD: pool.proxy || pool.trustedCAs?.length ? "yes" : "",
    TEMPLATES: templatePaths(machine),
    VOLUME_IDS: volumes.map(({ id }) => id),
    VOLUME_PATHS: volumes.map(({ mountPath }) => mountPath),
  });
}

function depthOf(path: string): number {
  return path.split("/").filter(Boolean).length;
}

function executable(name: string): NodeFile {
  return file(`/etc/davit/${name.replace(/\.\w+$/, "")}`, readProgram(name), "0700");
}

/** Functions that /etc/davit/bootstrap loads. */
function steps(name: string): NodeFile {
  return file(`/etc/davit/steps/${name}.sh`, readProgram(`steps/${name}.sh`));
}

function unit(name: string): NodeFile {
  return file(`/etc/systemd/system/${name}`, readProgram(name), "0644");
}
