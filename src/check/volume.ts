import type { Metadata } from "../kubernetes/api.ts";
import { ignoring } from "../kubernetes/errors.ts";
import { findLatestWarning } from "../kubernetes/events.ts";
import { FOLDER, greetingOf, serverPod } from "./objects.ts";
import { asServer, awaitPods, explainPod } from "./pods.ts";
import { describeMisses, failed, passed, skipped, type Verdict } from "./rows.ts";
import { findMisses, SETTLING, type ServerPod, type Trial } from "./trial.ts";

const CLASSES = "/apis/storage.k8s.io/v1/storageclasses";
const [CLAIM, POD] = ["data", "check-volume"];

interface StorageClass {
  metadata: Metadata;
  provisioner: string;
}

/** A pod on one of the servers' nodes writes to a new volume, and reads it back. */
export async function checkVolume(trial: Trial, servers: readonly ServerPod[]): Promise<Verdict> {
  const { k, namespace } = trial;
  const chosen = await findClass(trial);
  if (!chosen) {
    const cause = "Set `addons.cinderCSI: true`, or make one of your classes the default.";
    return failed("check-volume-failed", "the cluster has no default StorageClass", cause);
  }
  if (chosen.provisioner === "kubernetes.io/no-provisioner")
    return skipped(`the class ${chosen.metadata.name} provisions no volumes`);
  const claim = {
    storageClassName: await copyClass(trial, chosen),
    accessModes: ["ReadWriteOnce"],
    resources: { requests: { storage: "1Gi" } },
  };
  await namespace.add("persistentvolumeclaims", { metadata: { name: CLAIM }, spec: claim });
  // The scheduler has to place it, or no volume is made.
  const volume = { persistentVolumeClaim: { claimName: CLAIM } };
  await namespace.add("pods", serverPod(trial, POD, { affinity: onNodesOf(servers) }, volume));
  const pod = (await awaitPods(trial, [POD])).get(POD);

  const bound = await k.get<{ spec: { volumeName?: string } }>(`${namespace.path}/persistentvolumeclaims/${CLAIM}`);
  if (!bound?.spec.volumeName) {
    const said = (await findLatestWarning(k, namespace.name, CLAIM)) ?? (await explainPod(trial, POD, pod));
    const cause = /quota|LimitExceeded|Exceeds/i.test(said)
      ? "The project's quota of volumes or gigabytes is used up."
      : "The CSI controller is unhealthy or refused by the cloud, or the class's type or zone does not exist. See `davit status`.";
    return failed("check-volume-failed", `the class ${chosen.metadata.name} provisioned no volume: ${said}`, cause);
  }
  namespace.dependents.push(`/api/v1/persistentvolumes/${bound.spec.volumeName}`);
  const cause = "The CSI plugin on the node is unhealthy, or Nova cannot attach the volume, as across zones.";
  const from = asServer(pod);
  if (!from) return failed("check-volume-failed", `no pod could use it: ${await explainPod(trial, POD, pod)}`, cause);
  const probe = { from, where: from.node, command: ["cat", `${FOLDER}/name`], expected: greetingOf(trial, POD) };
  const misses = await findMisses(trial, [probe], SETTLING);
  if (misses.length === 0) return passed(`of the class ${chosen.metadata.name}, written and read on ${from.node}`);
  return failed("check-volume-failed", `it cannot be read on ${describeMisses(misses)}`, cause);
}

async function findClass({ k, spec: { addons } }: Trial): Promise<StorageClass | undefined> {
  const classes = await k.list<StorageClass>(CLASSES);
  const isDefault = ({ metadata }: StorageClass): boolean =>
    metadata.annotations?.["storageclass.kubernetes.io/is-default-class"] === "true";
  return (
    classes.find(isDefault) ??
    classes.find(({ metadata }) => addons.cinderCSI && metadata.name === addons.storageClass.name)
  );
}

/** The class itself might retain the volume, or hand out one that someone has made. The copy goes with the namespace. */
async function copyClass({ k, namespace }: Trial, chosen: StorageClass): Promise<string> {
  const metadata = { name: namespace.name, ownerReferences: [namespace.owner] };
  await k.create(CLASSES, { ...chosen, metadata, reclaimPolicy: "Delete" }).catch(ignoring(409));
  namespace.dependents.push(`${CLASSES}/${metadata.name}`);
  return metadata.name;
}

function onNodesOf(servers: readonly ServerPod[]): object {
  const nodeSelectorTerms = servers.map(({ node }) => ({
    matchFields: [{ key: "metadata.name", operator: "In", values: [node] }],
  }));
  return { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
}
