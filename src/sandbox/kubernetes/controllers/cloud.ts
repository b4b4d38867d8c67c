// What the cloud controller and CSI give to Services and claims. Neither makes anything in the cloud.
import { all, amend, drop, find, save } from "../objects.ts";
import { type Claim, dig, isReady, type Pod, type Service } from "../shapes.ts";
import type { Cluster, World } from "../world.ts";
import { hasCloudController } from "./nodes.ts";

const PROVISIONED = "pv.kubernetes.io/provisioned-by";

export const addressOfBalancer = ({ status }: Service): string | undefined => status?.loadBalancer?.ingress?.[0]?.ip;

export function tendBalancers(world: World, cluster: Cluster): void {
  for (const service of all<Service>(cluster, "services")) {
    if (service.spec?.type !== "LoadBalancer" || service.status || !hasCloudController(world, cluster)) continue;
    const taken = Object.values(world.clusters).flatMap((each) =>
      all<Service>(each, "services").map(addressOfBalancer),
    );
    const ip = Array.from({ length: 100 }, (_, index) => `192.0.2.${100 + index}`).find(
      (each) => !taken.includes(each),
    );
    if (ip) amend(cluster, service, { status: { loadBalancer: { ingress: [{ ip }] } } });
  }
}

export function tendClaims(cluster: Cluster): void {
  const claims = all<Claim>(cluster, "persistentvolumeclaims");
  for (const claim of claims) if (!claim.spec?.volumeName) provision(cluster, claim);
  for (const { metadata, spec } of all(cluster, "persistentvolumes")) {
    const deletes = metadata.annotations?.[PROVISIONED] && dig(spec, "persistentVolumeReclaimPolicy") === "Delete";
    if (deletes && !claims.some((claim) => claim.spec?.volumeName === metadata.name))
      drop(cluster, "persistentvolumes", metadata);
  }
}

function provision(cluster: Cluster, claim: Claim): void {
  const storageClass = find(cluster, "storageclasses.storage.k8s.io", { name: claim.spec?.storageClassName ?? "" });
  const isController = (pod: Pod): boolean => /csi.*controller/.test(pod.metadata.name) && isReady(pod);
  if (!storageClass || !all<Pod>(cluster, "pods").some(isController)) return;
  const { name, namespace, uid } = claim.metadata;
  const volumeName = `pvc-${uid}`;
  save(cluster, "persistentvolumes", {
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: { name: volumeName, annotations: { [PROVISIONED]: String(storageClass.provisioner) } },
    spec: { claimRef: { name, namespace }, persistentVolumeReclaimPolicy: storageClass.reclaimPolicy ?? "Delete" },
    status: { phase: "Bound" },
  });
  amend(cluster, claim, { spec: { ...claim.spec, volumeName }, status: { phase: "Bound" } });
}
