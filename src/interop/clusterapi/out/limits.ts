// What Cluster API has no field for. It goes into an annotation for the way back, and what will be missed is reported.
import type { Code } from "../../../base/codes/table.ts";
import { type FieldPath, fieldName, note, type Problem, warning } from "../../../base/problems.ts";
import { taintsOf } from "../../../bootstrap/registration.ts";
import type { MachineSettings } from "../../../spec/machine.ts";
import { type Pool, pathOf } from "../../../spec/pools.ts";
import { compact, type Mapping, overlay, valueAt } from "../../data.ts";
import { shorten } from "../../shorten.ts";
import { ASSUMED_CLOUD } from "../names.ts";
import type { ExportContext } from "./context.ts";
import { isPrivate } from "./endpoint.ts";
import { checkManagementReach } from "./exposure.ts";
import { withoutPasswords } from "./install.ts";
import { isBarredLabel, keyFor, SSH_USER } from "./kubeadm.ts";
import { exportServerGroup } from "./server.ts";

export interface ExportLimits {
  settings: Mapping;
  problems: Problem[];
}

const PREREQUISITES = "Run `davit apply --until prerequisites`, and export again.";
const BY_HAND = "Set it up with files and preKubeadmCommands, or in the image.";

function missed(path: FieldPath, hint: string): Problem {
  return warning("field-not-exported", `${fieldName(path)} cannot be expressed in Cluster API, and is left out.`, {
    hint,
    path,
  });
}

/** Settings by their path below `spec`, each with what to do about its loss. With no advice, nothing is lost. */
function clusterSettings({ spec, endpoint }: ExportContext): [path: string, advice?: string][] {
  const { type, vip } = spec.endpoint;
  const when = (condition: unknown, ...entries: [string, string?][]): [string, string?][] => (condition ? entries : []);
  return [
    ["protect", "Protect the Cluster against deletion in the management cluster."],
    ["backup", "Back up etcd by other means."],
    ["operator"],
    ["kubernetes.audit"],
    ["kubernetes.oidc"],
    ["kubernetes.signedKubeletCertificates", "Set serverTLSBootstrap in kubelet.config, and run an approver."],
    ...when(spec.kubernetes.kubeProxy !== "none", [
      "kubernetes.kubeProxy",
      "Change kube-proxy's ConfigMap afterwards.",
    ]),
    ...when(!spec.operator.repair, ["health"]),
    ...when(type !== "external", ["endpoint.host"]),
    ...when(type !== "loadBalancer", ["endpoint.allowedCIDRs"]),
    [
      "endpoint.existingPort",
      type === "vip" ? undefined : "Cluster API creates its own port. Use fixedIP with a free address.",
    ],
    ["endpoint.vip.image"],
    ...when(vip.holder === "keepalived", ["endpoint.vip.holder", "kube-vip holds the address instead."]),
    ...when(!endpoint.prepared && spec.network.cidrs?.[1], [
      "network.cidrs",
      `The provider creates only the IPv4 subnet. ${PREREQUISITES}`,
    ]),
    ...when(spec.bastion?.host, ["bastion", "The management cluster must reach the endpoint by itself."]),
    ...when(
      !spec.bastion?.host,
      ["bastion.allowedCIDRs"],
      ["bastion.sshAuthorizedKeys", "Give the bastion a keypair."],
      ["bastion.port"],
    ),
  ];
}

export function clusterLimits(context: ExportContext): ExportLimits {
  const { spec, endpoint } = context;
  const short = shorten(context.cluster).spec;
  let settings: unknown = {
    cloud: spec.cloud === undefined && context.cloud === ASSUMED_CLOUD ? null : undefined,
    addons: overlay(valueAt(short, "addons") ?? {}, {
      cni: spec.addons.cni,
      cloudController: spec.addons.cloudController,
    }),
    addedNames: endpoint.names.filter((name) => !spec.kubernetes.apiServer.certSANs.includes(name)),
  };
  const problems: Problem[] = [];
  for (const [dotted, advice] of clusterSettings(context)) {
    const steps = dotted.split(".");
    const value = valueAt(short, ...steps);
    if (value === undefined) continue;
    settings = overlay(
      settings,
      steps.reduceRight((inner, step) => ({ [step]: inner }), value as unknown),
    );
    if (advice) problems.push(missed(["spec", ...steps], advice));
  }
  return {
    settings: compact(overlay(settings, { endpoint: endpointSettings(context) })) as Mapping,
    problems: [...problems, ...endpointProblems(context), ...checkManagementReach(spec), versionInSteps()],
  };
}

function versionInSteps(): Problem {
  return note(
    "install-steps-exported",
    "Machines whose image has no kubeadm install Kubernetes with the files under /etc/davit.",
    {
      hint: "Those files include the Kubernetes version. To change it, export again, or under Flux edit its variable.",
    },
  );
}

/** The export fixes what the file leaves open, and turns the provider's floating IP off where it would get in the way. */
function endpointSettings({ spec, endpoint, prerequisites }: ExportContext): Mapping {
  const port = spec.endpoint.type === "vip" && endpoint.prepared ? prerequisites?.endpoint.portID : undefined;
  const overruled = endpoint.floatingIP === false && spec.endpoint.floatingIP !== false;
  return {
    existingPort: port ?? undefined,
    fixedIP: port || spec.endpoint.existingPort || endpoint.picked ? null : undefined,
    floatingIP: overruled ? spec.endpoint.floatingIP : undefined,
    host: endpoint.host && !spec.endpoint.host ? null : undefined,
  };
}

function endpointProblems({ spec, endpoint, prerequisites }: ExportContext): Problem[] {
  const { type } = spec.endpoint;
  const path = ["spec", "endpoint"];
  const problems: Problem[] = [];
  if (endpoint.picked) {
    const message = `The endpoint needs a fixed address under Cluster API, so it gets ${endpoint.address}.`;
    problems.push(note("address-assumed", message, { hint: "Set spec.endpoint.fixedIP to choose another.", path }));
  }
  if (type === "vip" && !endpoint.prepared && !spec.endpoint.existingPort) {
    const loses = !isPrivate(spec);
    const message = `Cluster API reserves no port for the VIP${loses ? ", so it has no floating IP" : ""}.`;
    problems.push(warning("field-not-exported", message, { hint: PREREQUISITES, path }));
  }
  if (prerequisites?.endpoint.portID && type !== "vip") {
    const message = "Cluster API creates its own endpoint, and does not use the one that Davit has created.";
    problems.push(note("endpoint-unused", message, { hint: "Only a VIP's port can be handed over.", path }));
  }
  return problems;
}

const POOL_SETTINGS = ["proxy", "trustedCAs", "registryMirrors", "packages"] satisfies (keyof MachineSettings)[];

export function poolLimits(context: ExportContext, pool: Pool): ExportLimits {
  const { serverGroup, volumes = [], files = [], labels = {} } = pool;
  const { proxy, packages } = withoutPasswords(pool);
  const exported: Mapping = { proxy, packages };
  const problems = POOL_SETTINGS.filter((key) => pool[key] && !exported[key]).map((key) =>
    missed(pathOf(pool, key), BY_HAND),
  );
  const report = (make: typeof note, code: Code, key: keyof MachineSettings, message: string, hint: string): void =>
    void problems.push(make(code, message, { hint, path: pathOf(pool, key) }));

  if (pool.autoscaling?.flavors?.some((each) => each !== pool.flavor))
    problems.push(missed([...pool.path, "autoscaling", "flavors"], "Define a pool for each flavor."));
  if (pool.autoscaling?.capacity)
    problems.push(missed([...pool.path, "autoscaling", "capacity"], "Use the autoscaler's capacity annotations."));

  const group = exportServerGroup(context, pool);
  if (serverGroup && !group)
    report(
      warning,
      "field-not-exported",
      "serverGroup",
      "Cluster API creates no server group, so machines get none.",
      PREREQUISITES,
    );
  if (typeof group === "string")
    report(
      note,
      "server-group-assumed",
      "serverGroup",
      `The server group ${group} must exist: Cluster API does not create it.`,
      PREREQUISITES,
    );
  for (const [index, { mountPath }] of volumes.entries()) {
    if (mountPath)
      problems.push(
        missed(
          [...pathOf(pool, "volumes"), index, "mountPath"],
          "The volume is attached. Mount it with preKubeadmCommands.",
        ),
      );
  }
  const barred = Object.entries(labels).filter(([key]) => isBarredLabel(key));
  for (const [key] of barred)
    problems.push(missed([...pathOf(pool, "labels"), key], "Use a label in a domain of your own."));
  for (const { path, contentFrom } of files.filter((file) => file.contentFrom && !file.contentFrom.secret)) {
    const message = `${path} takes its content from the key ${keyFor(path)} of the Secret ${context.cluster.metadata.name}-files.`;
    report(
      warning,
      "secret-not-exported",
      "files",
      message,
      `Create that Secret from ${contentFrom?.file ?? contentFrom?.env}.`,
    );
  }
  if (pool.sshAuthorizedKeys?.length) {
    report(
      note,
      "ssh-user-assumed",
      "sshAuthorizedKeys",
      `The SSH keys go to a user named ${SSH_USER}.`,
      "Cluster API cannot give keys to the image's default user.",
    );
  }

  const settings = {
    ...Object.fromEntries(POOL_SETTINGS.map((key) => [key, pool[key]])),
    serverGroup:
      serverGroup && (!group || serverGroup.policy !== "soft-anti-affinity")
        ? { policy: serverGroup.policy }
        : undefined,
    update: pool.update,
    labels: Object.fromEntries(barred),
    mountPaths: Object.fromEntries(volumes.map(({ name, mountPath }) => [name, mountPath])),
    defaultTaints:
      (pool.role === "controlPlane" && !pool.taints && taintsOf(context.spec, pool).length === 0) || undefined,
  };
  return { settings: compact(settings), problems };
}
